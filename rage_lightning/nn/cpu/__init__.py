"""Compiled CPU passes over the built-in layers, with exact second derivatives."""
