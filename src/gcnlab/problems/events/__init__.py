"""Predicting each event of a stream from the earlier ones."""
