"""What every op does before its loop: check shapes, widen precision, choose a back end."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph import CSR
from gcnlab.jit.torch_private import in_forward_mode, is_tracing

_TRITON_TYPES = (torch.float32, torch.bfloat16, torch.float16)

_reference_wanted = ContextVar("reference_wanted", default=False)


@contextmanager
def use_reference() -> Iterator[None]:
    """Runs every op as plain torch: slower and larger, but differentiable to any order."""
    token = _reference_wanted.set(True)
    try:
        yield
    finally:
        _reference_wanted.reset(token)


def _kernels_allowed() -> bool:
    """Kernels are invisible to torch's tracer and to its forward-mode differentiation."""
    if is_tracing():
        raise RuntimeError("gcnlab's layers cannot be traced by torch.jit; use torch.compile")
    return not _reference_wanted.get() and not in_forward_mode()


@cache
def _has_triton() -> bool:
    return find_spec("triton") is not None


def on_gpu(x: Tensor) -> bool:
    """The one place that asks, so that Triton's interpreter can stand in for a GPU."""
    return x.is_cuda


def on_kernels(x: Tensor) -> bool:
    """Whether the loops in `cpu` serve x."""
    return _kernels_allowed() and x.is_cpu


def on_triton(x: Tensor) -> bool:
    """Whether the kernels in `cuda` serve x."""
    return on_gpu(x) and x.dtype in _TRITON_TYPES and _kernels_allowed() and _has_triton()


def needs_gradient(*tensors: Tensor | None) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    return False


def require_first_order() -> None:
    """For a kernel's backward pass to call."""
    # `once_differentiable` would let a penalty on this gradient pass silently as a constant.
    if torch.is_grad_enabled():
        raise RuntimeError(
            "gcnlab's kernels have no second derivative (create_graph=True); "
            "run the forward pass inside `with gcnlab.ops.use_reference():`"
        )


def widened(x: Tensor) -> Tensor:
    """Half precision is summed as float32."""
    if x.dtype is torch.float32 or x.dtype is torch.float64:
        return x
    if not x.is_floating_point():
        raise InputError(f"features must be floating point, not {x.dtype}")
    return x.float()


def matched[MaybeTensor: (Tensor, Tensor | None)](tensor: MaybeTensor, like: Tensor) -> MaybeTensor:
    if tensor is None or (tensor.dtype is like.dtype and tensor.is_cpu and like.is_cpu):
        return tensor
    return tensor.to(like.device, like.dtype)


def single[MaybeTensor: (Tensor, Tensor | None)](tensor: MaybeTensor, like: Tensor) -> MaybeTensor:
    """Triton's kernels read features in their own type, and all else as float32."""
    return tensor if tensor is None else tensor.to(like.device, torch.float32).contiguous()


def placed(csr: CSR, like: Tensor) -> CSR:
    """The matrix with any values on `like`'s device, in the type that its sums are made in."""
    if csr.values is None or not on_gpu(like):
        return csr
    return csr.to(like.device, torch.promote_types(like.dtype, torch.float32))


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
