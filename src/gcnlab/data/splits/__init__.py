"""Dividing items into training, validation and test parts."""
