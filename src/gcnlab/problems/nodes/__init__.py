"""Predicting a label for each node of a fixed graph, whose edges may have types."""
