"""The methods that a study compares. Importing them does not import torch."""

import gcnlab.methods.controls  # noqa: F401 - these register first, which fixes the order of rows
