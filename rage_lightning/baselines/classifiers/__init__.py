"""Graph classifiers, some of which explain themselves."""
