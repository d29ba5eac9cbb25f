"""The frozen models that post-hoc explainers explain, behind one interface."""
