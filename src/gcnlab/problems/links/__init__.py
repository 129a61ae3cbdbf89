"""Predicting the links that are missing from a fixed graph."""
