"""Readers, generators, features, splits and the LightningDataModules."""
