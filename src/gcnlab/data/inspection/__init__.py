"""Describing a data set, and searching its features for leaks."""
