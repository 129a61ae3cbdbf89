"""Every private torch name that gcnlab uses, each with a public way to do without it.

A torch release may remove any of them. gcnlab is then slower, and gives the same results.
"""

import ctypes
import pkgutil
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad


def _find(name: str) -> Any:
    """The object called `module:attribute`, or None."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return None


_eval_frame_callback = _find("torch._C._dynamo.eval_frame:get_eval_frame_callback")
_has_dual_level = _find("torch.autograd.forward_ad:_current_level") is not None
_dispatch_mode = _find("torch.utils._python_dispatch:TorchDispatchMode")
_foreach_add = _find("torch:_foreach_add_")
_foreach_copy = _find("torch:_foreach_copy_")
_foreach_lerp = _find("torch:_foreach_lerp_")
_foreach_norm = _find("torch:_foreach_norm")
_fused_adam = _find("torch:_fused_adam_")

# torch.jit is being taken apart, and nothing can be traced once its public name has gone too.
is_tracing: Callable[[], bool] = (
    _find("torch._C:_is_tracing") or _find("torch.jit:is_tracing") or (lambda: False)
)
without_autograd: Callable[[], AbstractContextManager[Any]] = (
    _find("torch._C:_AutoDispatchBelowADInplaceOrView") or torch.no_grad
)


def compiler_is_loaded() -> bool:
    """Whether `torch.compile` can have been used. Its import takes seconds."""
    return "torch._dynamo" in sys.modules


def in_compiled_call() -> bool:
    """Whether a function under `torch.compile` may be among the callers."""
    if _eval_frame_callback is None:
        return compiler_is_loaded()
    return _eval_frame_callback() is not None


def in_forward_mode() -> bool:
    """Whether forward-mode differentiation is on."""
    if _has_dual_level:
        return forward_ad._current_level >= 0
    probe = torch.empty(0)
    return forward_ad.unpack_dual(probe).primal is not probe


def copy_each(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    """`target.copy_(source)` for each pair, in one call."""
    if _foreach_copy is not None:
        _foreach_copy(targets, sources)
        return
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)


def lerp_each(targets: Sequence[Tensor], ends: Sequence[Tensor], weight: float) -> None:
    """`target.lerp_(end, weight)` for each pair, in one call."""
    if _foreach_lerp is not None:
        _foreach_lerp(targets, ends, weight)
        return
    for target, end in zip(targets, ends, strict=True):
        target.lerp_(end, weight)


def norm_each(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """The L2 norm of each tensor, in one call."""
    if _foreach_norm is None:
        return [torch.linalg.vector_norm(tensor) for tensor in tensors]
    lengths: Sequence[Tensor] = _foreach_norm(tensors)
    return lengths


def fused_adam(
    weights: list[Tensor],
    gradients: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    steps: list[Tensor],
    **settings: Any,
) -> None:
    """One Adam step by torch's fused kernel. It also adds one to each of `steps`."""
    operands: Any = weights, gradients, means, squares, [], steps
    if _fused_adam is None or _foreach_add is None:
        from torch.optim.adam import adam

        adam(*operands, fused=True, amsgrad=False, maximize=False, **settings)  # type: ignore[misc]
        return
    _foreach_add(steps, 1)
    _fused_adam(*operands, amsgrad=False, maximize=False, **settings)


@cache
def openmp_entry() -> Any:
    """The C function that starts torch's own OpenMP team, or None."""
    library = _find("torch._C:__file__")
    return library and getattr(ctypes.CDLL(library), "GOMP_parallel", None)


# Gets a torch operation that has just run: the operation, its arguments, keywords and result.
type Observer = Callable[[Any, tuple[Any, ...], dict[str, Any], Any], None]

CAN_OBSERVE = _dispatch_mode is not None
CAN_REPLAY = CAN_OBSERVE and all(
    _find(f"torch:ops.aten.add.out.{name}") is not None
    for name in ("_op", "_schema.is_mutable", "_schema.arguments", "is_view", "overloadpacket")
)


class _Observing(_dispatch_mode or object):  # type: ignore[misc]
    def __init__(self, observer: Observer) -> None:
        super().__init__()
        self._observer = observer

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would spend seconds importing its compiler

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self._observer(func, args, kwargs or {}, result)
        return result


def observing(observer: Observer) -> AbstractContextManager[Any]:
    """A context that shows each torch operation to `observer`. It needs `CAN_OBSERVE`."""
    return _Observing(observer)


class Operation(NamedTuple):
    """What a replay needs to know of a torch operation."""

    call: Callable[..., Any]
    is_in_place: bool
    computes: bool  # false for one that only allocates, or gives a view
    call_with_outputs: Callable[..., Any] | None  # its `out=` form
    output_names: list[str]


@cache
def describe(operation: Any) -> Operation:
    """Describe an operation that an `Observer` was given. It needs `CAN_REPLAY`."""
    name = operation.__name__
    computes = not (operation.is_view or "empty" in name or "view" in name)
    facts = operation._op, operation._schema.is_mutable, computes
    inputs = [(argument.name, str(argument.type)) for argument in operation._schema.arguments]
    for overload_name in operation.overloadpacket.overloads():
        overload = getattr(operation.overloadpacket, overload_name)
        arguments = overload._schema.arguments
        outputs = [argument.name for argument in arguments if argument.is_out]
        if outputs and inputs == [(a.name, str(a.type)) for a in arguments if not a.is_out]:
            return Operation(*facts, overload._op, outputs)
    return Operation(*facts, None, [])
