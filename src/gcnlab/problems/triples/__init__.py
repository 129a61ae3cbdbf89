"""Completing the triples of a knowledge graph."""
