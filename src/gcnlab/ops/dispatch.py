"""What every op does before its kernel: check shapes, convert types and choose a back end."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph import CSR
from gcnlab.jit.torch_private import in_forward_mode, is_tracing

_TRITON_TYPES = (torch.float32, torch.bfloat16, torch.float16)

_reference_wanted = ContextVar("reference_wanted", default=False)


@contextmanager
def use_reference() -> Iterator[None]:
    """Run every op as plain torch, which needs more time and memory but has higher derivatives."""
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
    """Whether x is on a GPU. Tests replace this to run Triton's interpreter on the CPU."""
    return x.is_cuda


def on_kernels(x: Tensor) -> bool:
    """Whether ops on x use the Numba kernels in `cpu`."""
    return _kernels_allowed() and x.is_cpu


def on_triton(x: Tensor) -> bool:
    """Whether ops on x use the Triton kernels in `cuda`."""
    return on_gpu(x) and x.dtype in _TRITON_TYPES and _kernels_allowed() and _has_triton()


_load = cache(import_module)


def choose_kernels(name: str, x: Tensor) -> tuple[ModuleType | None, Tensor]:
    """The module `cuda.<name>` or `cpu.<name>`, or None for the reference, and x as it reads it.

    The two modules have the same functions. Only Triton's read half precision directly.
    """
    if on_triton(x):
        return _load(f"gcnlab.ops.cuda.{name}"), x.contiguous()
    return _load(f"gcnlab.ops.cpu.{name}") if on_kernels(x) else None, widened(x)


def needs_gradient(*tensors: Tensor | None) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor is not None and tensor.requires_grad:
                return True
    return False


def widened(x: Tensor) -> Tensor:
    """Convert half precision to float32, in which it is summed."""
    if x.dtype is torch.float32 or x.dtype is torch.float64:
        return x
    if not x.is_floating_point():
        raise InputError(f"features must be floating point, not {x.dtype}")
    return x.float()


def matched[MaybeTensor: (Tensor, Tensor | None)](tensor: MaybeTensor, like: Tensor) -> MaybeTensor:
    if tensor is None or (tensor.dtype is like.dtype and tensor.is_cpu and like.is_cpu):
        return tensor
    return tensor.to(like.device, like.dtype)


def as_weight[MaybeTensor: (Tensor, Tensor | None)](tensor: MaybeTensor, x: Tensor) -> MaybeTensor:
    """Convert a weight or a bias to the device and type of x, but to float32 at the least."""
    if tensor is not None and x.element_size() < 4:
        return tensor.to(x.device, torch.float32)
    return matched(tensor, x)


def placed(csr: CSR, like: Tensor) -> CSR:
    """Move the matrix's values to the GPU of `like`, in the type that sums are made in."""
    if csr.values is None or not on_gpu(like):
        return csr
    return csr.to(like.device, torch.promote_types(like.dtype, torch.float32))


def require_shape(name: str, tensor: Tensor | None, *sizes: int | None) -> None:
    """Raise unless the tensor has these sizes, where None is any. Kernels check no bounds."""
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
