"""Passing tensors to kernels and back."""

import math

import numpy as np
import torch
from torch import Tensor

from gcnlab.graph.pattern import Array
from gcnlab.ops import dispatch
from gcnlab.ops.pool import SMALLEST_BYTES, pooled

# In bytes. Unlike NumPy's arrays, torch's start on a cache line, so rows straddle fewer of them.
_WORTH_ALIGNING = 1 << 15


def array(tensor: Tensor) -> Array:
    return tensor.contiguous().numpy(force=True)


def optional(tensor: Tensor | None, like: Array, dimensions: int = 1) -> Array:
    """Pass None as an empty array, so that one compiled kernel serves both cases."""
    return np.empty((0,) * dimensions, like.dtype) if tensor is None else array(tensor)


def empty(like: Array, *shape: int) -> Array:
    size = math.prod(shape) * like.itemsize
    if size >= SMALLEST_BYTES:
        return pooled(shape, like.dtype, size)
    if size < _WORTH_ALIGNING:
        return np.empty(shape, like.dtype)
    return np.ndarray(shape, like.dtype, torch.empty(size, dtype=torch.uint8, device="cpu").numpy())


def incoming(gradient: Tensor) -> Tensor:
    """The contiguous gradient that a kernel's backward pass starts from, on any device."""
    # `once_differentiable` would let a penalty on this gradient pass silently as a constant.
    if torch.is_grad_enabled():
        raise RuntimeError(
            "gcnlab's kernels have no second derivative (create_graph=True); "
            "run the forward pass inside `with gcnlab.ops.use_reference():`"
        )
    if gradient.is_contiguous() or dispatch.on_gpu(gradient):
        return gradient.contiguous()
    return empty_tensor(gradient, *gradient.shape).copy_(gradient)


def empty_tensor(like: Tensor, *shape: int) -> Tensor:
    return torch.from_numpy(empty(like.new_empty(0).numpy(), *shape))
