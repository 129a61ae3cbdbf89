"""The methods that a study compares. Importing them does not import torch."""
