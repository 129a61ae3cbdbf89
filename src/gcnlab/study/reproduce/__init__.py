"""Checking the claims of published papers against finished studies."""
