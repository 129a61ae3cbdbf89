"""Readers of graph files and objects, and the built-in data sets."""
