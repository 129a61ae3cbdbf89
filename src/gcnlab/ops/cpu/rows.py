"""Loops over one row's entries or channels, shared by the kernels."""

from typing import Any

from gcnlab.jit.kernel import LANES, Helper
from gcnlab.jit.tiles import at, load, prefetch, store, tile, zeros
from gcnlab.jit.vector import total

# How many entries ahead to ask for memory: enough to cover a miss to main memory.
AHEAD = 32


@Helper
def upcoming(indices: Any, entry: int) -> Any:
    return at(indices, min(entry + AHEAD, len(indices) - 1))


@Helper
def add_to(array: Any, row: int, span: Any, value: Any) -> None:
    store(array, row, span, load(array, row, span) + value)


@Helper
def clear(array: Any, row: int) -> None:
    for column in range(0, array.shape[1], LANES):
        span = tile(column, array.shape[1], LANES)
        store(array, row, span, zeros(array, span))


@Helper
def gather(x: Any, indices: Any, low: int, high: int, span: Any) -> Any:
    """The sum of the entries' rows of x."""
    result = zeros(x, span)
    for entry in range(low, high):
        prefetch(x, upcoming(indices, entry), span)
        result += load(x, at(indices, entry), span)
    return result


@Helper
def weighted_gather(
    x: Any, indices: Any, low: int, high: int, span: Any, weights: Any, first: int, step: int
) -> Any:
    """As `gather`, with weights at flat positions `first`, `first + step` and so on."""
    result = zeros(x, span)
    for entry in range(low, high):
        prefetch(x, upcoming(indices, entry), span)
        result += at(weights, first + (entry - low) * step) * load(x, at(indices, entry), span)
    return result


@Helper
def dot(a: Any, a_row: int, b: Any, b_row: int, b_next: int, first: int, stop: int) -> Any:
    """The dot product of two rows over some columns, while row `b_next` is fetched."""
    span = tile(first, stop, LANES)
    prefetch(b, b_next, span)
    products = load(a, a_row, span) * load(b, b_row, span)
    for column in range(first + LANES, stop, LANES):
        span = tile(column, stop, LANES)
        prefetch(b, b_next, span)
        products += load(a, a_row, span) * load(b, b_row, span)
    return total(products)
