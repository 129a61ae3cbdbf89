"""The decorators, types and small helpers that the Triton kernels are written with."""

from collections.abc import Callable
from typing import Any, TypeAlias

import triton
import triton.language as tl

# Triton evaluates the annotations of a kernel's parameters, and knows only its own types.
# ruff: noqa: UP040
Pointer: TypeAlias = tl.tensor
Scalar: TypeAlias = tl.tensor
Tile: TypeAlias = tl.tensor  # [lanes, channels], or [lanes, 1] for one number a lane
Several: TypeAlias = tl.tuple


def helper(function: Callable[..., Any]) -> Any:
    return triton.jit(function)


def kernel(function: Callable[..., None]) -> Any:
    """`triton.jit`, without compiling again when an integer is 1 or a multiple of 16."""
    counts = [name for name, kind in function.__annotations__.items() if kind in (int, tl.int64)]
    return triton.jit(function, do_not_specialize=counts)


@helper
def given(pointer: Pointer) -> Any:
    """Whether an optional tensor was passed. None arrives as an empty tensor."""
    return pointer.to(tl.int64) != 0


@helper
def read(pointer: Pointer, mask: Tile) -> Tile:
    return tl.load(pointer, mask=mask, other=0).to(tl.float32)


@helper
def across(x: Tile) -> Tile:
    """Each lane's sum over its channels."""
    return tl.sum(x, 1, keep_dims=True)


@helper
def aligned(width: int, VECTOR: tl.constexpr) -> Any:
    """Show the compiler that `width` is a multiple of VECTOR, so that it loads whole vectors."""
    return width // VECTOR * VECTOR
