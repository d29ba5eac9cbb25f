"""Phases, checkpoints, the run folder and multi-process glue, shared by all methods."""
