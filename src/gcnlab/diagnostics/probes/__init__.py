"""Hooks that measure the layers, gradients and costs of any PyTorch module."""
