"""Allocating the Triton kernels' buffers, choosing their tile sizes and launching them."""

import time
from functools import cache
from typing import Any

import torch
from torch import Tensor

from gcnlab.jit.clock import count_as_compiling

_TILE = 512  # numbers; four for each of 128 threads
_WARPS = 4
# With fewer lanes than threads, Triton loads a lane's index in each thread that needs it, and
# does not pass it through shared memory.
_MOST_LANES = 64
_WIDEST = 32

_launched: set[Any] = set()  # Triton's compiled kernels


@cache
def _nothing(device: torch.device, dtype: torch.dtype) -> Tensor:
    with torch.inference_mode(False):  # or it could never be saved for a backward pass
        return torch.empty(0, dtype=dtype, device=device)


def optional(tensor: Tensor | None, like: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Pass None as an empty tensor, so that one compiled kernel serves both cases."""
    return _nothing(like.device, dtype) if tensor is None else tensor.contiguous()


def floats(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.float32)


def power_of_two(least: int) -> int:
    return 1 << (max(least, 1) - 1).bit_length()


def ceil_div(total: int, size: int) -> int:
    return -(-total // size)


def tiling(like: Tensor, *widths: int, whole: bool = False) -> dict[str, int]:
    """A kernel's constants for rows of these widths. `whole` rows must fit in one tile."""
    block = max(power_of_two(max(widths)), 8)
    block = block if whole else min(block, _WIDEST)
    vector = next(
        size for size in (16 // like.element_size(), 4, 1) if not any(w % size for w in widths)
    )
    lanes, warps = max(min(_TILE // block, _MOST_LANES), 1), min(max(block // 128, _WARPS), 16)
    return {"LANES": lanes, "BLOCK": block, "VECTOR": vector, "num_warps": warps}


def launch(
    function: Any, grid: tuple[int, ...], like: Tensor, *args: Any, **constants: Any
) -> None:
    if not all(grid):
        return
    started = time.perf_counter()
    with torch.cuda.device_of(like):
        # Triton 3.10 stops fusing multiply-adds by default, which would change every result.
        compiled = function[grid](*args, enable_fp_fusion=True, **constants)
    if compiled not in _launched:  # so this launch compiled it, or loaded it
        _launched.add(compiled)
        count_as_compiling(time.perf_counter() - started)
