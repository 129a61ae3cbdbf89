"""Running a kernel over parts of its rows, on as many threads as torch is set to use."""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from gcnlab.jit.tape import do
from gcnlab.jit.torch_private import openmp_entry

_WORK_PER_PART = 1 << 19
_MOST_PARTS = 64
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def count_parts(work: int) -> int:
    """How many parts to cut `work` multiply-adds into.

    The count ignores the number of threads, so that sums of the parts are reproducible.
    """
    if work < 2 * _WORK_PER_PART:
        return 1
    return min(1 << ((work // _WORK_PER_PART).bit_length() + 1) // 2, _MOST_PARTS)


def even_bounds(size: int, width: int = 1) -> list[int]:
    parts = count_parts(size * width)
    return [0, size] if parts == 1 else [size * part // parts for part in range(parts + 1)]


@cache
def _openmp_parallel() -> Any:
    """The C function that runs a callback on torch's OpenMP threads, or None if there is none.

    Those threads spin for a while after each torch operation, so a pool of our own would compete
    with them for the cores.
    """
    entry = openmp_entry()
    if entry is not None:
        entry.argtypes = [_Callback, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
        entry.restype = None
    return entry


def run_parts[Result](
    loop: Callable[..., Result], bounds: Sequence[int], *args: Any
) -> list[Result]:
    """Call `loop(start, stop, *args)` between consecutive bounds. Results are in order."""
    if len(bounds) == 2:
        return [do(loop, bounds[0], bounds[1], *args)]
    return do(_run_spans, loop, list(pairwise(bounds)), args)


def _run_spans[Result](
    loop: Callable[..., Result], spans: list[tuple[int, int]], args: Any
) -> list[Result]:
    threads = torch.get_num_threads()
    if threads == 1:
        return [loop(*span, *args) for span in spans]
    if _openmp_parallel() is None:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(lambda span: loop(*span, *args), spans))

    waiting = enumerate(spans)
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def work(_: object) -> None:
        try:
            for part, span in waiting:
                results[part] = loop(*span, *args)
        except BaseException as failure:  # nothing, Ctrl-C included, can cross the C frames
            failures.append(failure)

    _openmp_parallel()(_Callback(work), None, threads, 0)
    if failures:
        raise failures[0]
    return [results[part] for part in range(len(spans))]


def sum_parts(
    loop: Callable[..., None], bounds: Sequence[int], like: NDArray[Any], *args: Any
) -> NDArray[Any]:
    """Like `run_parts`, but give each part a zeroed `like` to add into, and return their sum."""
    bounds = sorted({*bounds}) if len(bounds) > 2 else bounds
    partials = np.empty((len(bounds) - 1, *like.shape), like.dtype)
    do(partials.fill, 0)
    if len(partials) == 1:
        run_parts(loop, bounds, *args, partials[0])
        return partials[0]  # type: ignore[no-any-return]
    own = dict(zip(bounds, partials, strict=False))
    run_parts(lambda start, stop: loop(start, stop, *args, own[start]), bounds)
    return do(np.add.reduce, partials, 0, None, np.empty_like(like))  # type: ignore[no-any-return]
