"""Explainers of a frozen model."""
