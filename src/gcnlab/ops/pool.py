"""Reusing large buffers.

Touching fresh pages costs more than most kernels do, and the C allocator hands large blocks
back to the system as soon as they are freed. A training step asks for the same sizes each time.
"""

import mmap
import time
import weakref
from collections import defaultdict, deque
from contextlib import suppress
from typing import Any

import numpy as np

from gcnlab.graph.pattern import Array

SMALLEST_BYTES = 1 << 18
_HUGE_PAGE = 1 << 21
_IDLE_SECONDS = 10.0

# By size, with the time at which each was given back.
_spare: defaultdict[int, deque[tuple[mmap.mmap, float]]] = defaultdict(deque)


def pooled(shape: tuple[int, ...], dtype: Any, size: int) -> Array:
    """An uninitialised, page-aligned array of `size` bytes, which returns to the pool if freed."""
    step = 1 << (size.bit_length() - 4)  # sizes within an eighth of each other share blocks
    step = max(step, _HUGE_PAGE) if size >= _HUGE_PAGE else step
    size += -size % step
    try:
        block, _ = _spare[size].pop()
    except IndexError:
        release_memory(_IDLE_SECONDS)
        block = _new_block(size)
    array: Array = np.ndarray(shape, dtype, block)
    weakref.finalize(array, _give_back, block).atexit = False
    return array


def release_memory(idle_seconds: float = 0.0) -> None:
    """Free the spare CPU buffers that the ops have not used for `idle_seconds`."""
    cutoff = time.monotonic() - idle_seconds
    for blocks in list(_spare.values()):
        with suppress(IndexError):
            while blocks[0][1] <= cutoff:
                blocks.popleft()


def _new_block(size: int) -> mmap.mmap:
    try:
        block = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError:
        raise MemoryError(f"cannot allocate {size / 1e9:,.1f} GB") from None
    _advise(block, "MADV_HUGEPAGE")
    return block


def _give_back(block: mmap.mmap) -> None:
    if len(block) > 4 * _HUGE_PAGE:  # the system may take these pages whenever it runs short
        _advise(block, "MADV_FREE")
    _spare[len(block)].append((block, time.monotonic()))


def _advise(block: mmap.mmap, advice: str) -> None:
    with suppress(AttributeError, OSError):  # only a hint, which some platforms lack
        block.madvise(getattr(mmap, advice))
