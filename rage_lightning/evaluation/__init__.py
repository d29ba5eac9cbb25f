"""Scores for predictions and for explanations."""
