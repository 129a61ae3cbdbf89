"""What every op does before its loop: check shapes, widen precision, choose a back end."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gcnlab.errors import InputError

MaybeTensor = TypeVar("MaybeTensor", Tensor, Tensor | None)

_reference_wanted = ContextVar("reference_wanted", default=False)


@contextmanager
def use_reference() -> Iterator[None]:
    """Runs every op as plain torch: slower and larger, but differentiable to any order."""
    token = _reference_wanted.set(True)
    try:
        yield
    finally:
        _reference_wanted.reset(token)


def on_kernels(x: Tensor) -> bool:
    """Kernels are invisible to torch's tracer and to its forward-mode differentiation."""
    if torch._C._get_tracing_state() is not None:
        raise RuntimeError("gcnlab's layers cannot be traced by torch.jit; use torch.compile")
    return x.is_cpu and not _reference_wanted.get() and forward_ad._current_level < 0


def widened(x: Tensor) -> Tensor:
    """Half precision is summed as float32."""
    if x.dtype is torch.float32 or x.dtype is torch.float64:
        return x
    if not x.is_floating_point():
        raise InputError(f"features must be floating point, not {x.dtype}")
    return x.float()


def matched(tensor: MaybeTensor, like: Tensor) -> MaybeTensor:
    if tensor is None or (tensor.dtype is like.dtype and tensor.is_cpu and like.is_cpu):
        return tensor
    return tensor.to(like.device, like.dtype)


def require_shape(name: str, tensor: Tensor | None, *sizes: int | None) -> None:
    """None stands for any size. The kernels check no bounds, so this guards their memory."""
    if tensor is None:
        return
    shape = tensor.shape
    if len(shape) == len(sizes):
        for actual, wanted in zip(shape, sizes, strict=True):
            if wanted is not None and actual != wanted:
                break
        else:
            return
    wanted_shape = ", ".join("any" if size is None else str(size) for size in sizes)
    raise InputError(f"{name} must have shape [{wanted_shape}], not {list(shape)}")
