"""Cleaning edges, and reading their weights, types and sides."""
