"""Predicting a label for each node of a graph that grows over time."""
