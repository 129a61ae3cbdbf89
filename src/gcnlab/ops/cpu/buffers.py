"""Passing tensors to kernels and back."""

import math

import numpy as np
import torch
from torch import Tensor

from gcnlab.graph.pattern import Array
from gcnlab.ops.cpu.pool import SMALLEST_BYTES, pooled
from gcnlab.ops.dispatch import require_first_order

# In bytes. Unlike NumPy's arrays, torch's start on a cache line, so rows straddle fewer of them.
_WORTH_ALIGNING = 1 << 15


def array(tensor: Tensor) -> Array:
    return tensor.contiguous().numpy(force=True)


def optional(tensor: Tensor | None, like: Array, dimensions: int = 1) -> Array:
    """Kernels take an empty array for None, which spares a compiled variant."""
    return np.empty((0,) * dimensions, like.dtype) if tensor is None else array(tensor)


def empty(like: Array, *shape: int) -> Array:
    size = math.prod(shape) * like.itemsize
    if size >= SMALLEST_BYTES:
        return pooled(shape, like.dtype, size)
    if size < _WORTH_ALIGNING:
        return np.empty(shape, like.dtype)
    return np.ndarray(shape, like.dtype, torch.empty(size, dtype=torch.uint8, device="cpu").numpy())


def incoming(gradient: Tensor) -> Array:
    """The gradient that a backward pass starts from."""
    require_first_order()
    if gradient.is_contiguous():
        return array(gradient)
    return array(empty_tensor(gradient, *gradient.shape).copy_(gradient))


def empty_tensor(like: Tensor, *shape: int) -> Tensor:
    return torch.from_numpy(empty(like.new_empty(0).numpy(), *shape))
