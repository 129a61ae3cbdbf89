"""Turning a table's columns into numbers."""
