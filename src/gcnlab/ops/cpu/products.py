"""The Numba kernels of `propagate` and `edge_dot`."""

from typing import Any

import torch
from torch import Tensor

from gcnlab.graph import CSR
from gcnlab.graph.pattern import Pattern
from gcnlab.jit.kernel import LANES, Helper, Kernel, lanes_for
from gcnlab.jit.tape import do
from gcnlab.jit.threads import run_parts
from gcnlab.jit.tiles import at, load, store, tile, zeros
from gcnlab.ops.buffers import array, empty, optional
from gcnlab.ops.cpu.rows import add_to, dot, gather, upcoming, weighted_gather

_CACHED = 1 << 19  # up to this size of x, prefetching costs more than it saves


@Helper
def _sum_cached_rows(
    start: int, stop: int, csr: Any, x: Any, bias: Any, out: Any, width: int
) -> None:
    indptr, indices, weights = csr
    for row in range(start, stop):
        for column in range(0, width, LANES):
            span = tile(column, width, LANES)
            result = zeros(x, span)
            for entry in range(at(indptr, row), at(indptr, row + 1)):
                result += at(weights, entry) * load(x, at(indices, entry), span)
            store(out, row, span, result + load(bias, 0, span) if len(bias) else result)


@Kernel
def _sum_rows(
    start: int, stop: int, indptr: Any, indices: Any, weights: Any, x: Any, bias: Any, out: Any
) -> None:
    width = x.shape[1]
    if len(weights) and x.size <= _CACHED:
        if width == LANES:  # as a constant, it removes the masks and the loop over tiles
            _sum_cached_rows(start, stop, (indptr, indices, weights), x, bias, out, LANES)
        else:
            _sum_cached_rows(start, stop, (indptr, indices, weights), x, bias, out, width)
        return
    for row in range(start, stop):
        low, high = at(indptr, row), at(indptr, row + 1)
        for column in range(0, width, LANES):
            span = tile(column, width, LANES)
            if len(weights):
                result = weighted_gather(x, indices, low, high, span, weights, low, 1)
            else:
                result = gather(x, indices, low, high, span)
            if len(bias):
                result += load(bias, 0, span)
            store(out, row, span, result)


@Kernel
def _spread_rows(indptr: Any, indices: Any, weights: Any, x: Any, out: Any) -> None:
    for column in range(0, x.shape[1], LANES):
        span = tile(column, x.shape[1], LANES)
        for row in range(len(indptr) - 1):
            sent = load(x, row, span)
            for entry in range(at(indptr, row), at(indptr, row + 1)):
                weighted = at(weights, entry) * sent if len(weights) else sent
                add_to(out, at(indices, entry), span, weighted)


@Kernel
def _dot_entries(
    start: int, stop: int, indptr: Any, indices: Any, at_rows: Any, at_columns: Any, out: Any
) -> None:
    for row in range(start, stop):
        for entry in range(at(indptr, row), at(indptr, row + 1)):
            column, ahead = at(indices, entry), upcoming(indices, entry)
            out[entry] = dot(at_rows, row, at_columns, column, ahead, 0, at_rows.shape[1])


def multiply(
    pattern: Pattern, given: Tensor, weight: Tensor | None, bias: Tensor | None = None
) -> Tensor:
    x, width = array(given), given.shape[1]
    out = empty(x, pattern.shape[0], width)
    loop = _sum_rows.compiled(x.dtype, LANES=lanes_for(width))
    operands = optional(weight, x), x, optional(bias, x), out
    run_parts(loop, pattern.bounds(width), pattern.indptr, pattern.indices, *operands)
    return torch.from_numpy(out)


def multiply_transposed(csr: CSR, given: Tensor, weight: Tensor | None) -> Tensor:
    pattern, width = csr.pattern, given.shape[1]
    if len(pattern.bounds(width)) == 2:  # one thread can scatter, and so needs no transpose
        x = array(given)
        out = empty(x, pattern.shape[1], width)
        do(out.fill, 0)
        loop = _spread_rows.compiled(x.dtype, LANES=lanes_for(width))
        do(loop, pattern.indptr, pattern.indices, optional(weight, x), x, out)
        return torch.from_numpy(out)
    transposed = (csr if weight is csr.values else csr.with_values(weight)).transposed()
    return multiply(transposed.pattern, given, transposed.values)


def dots(pattern: Pattern, at_rows: Tensor, at_columns: Tensor) -> Tensor:
    x, width = array(at_rows), at_rows.shape[1]
    out = empty(x, len(pattern.indices))
    loop = _dot_entries.compiled(x.dtype, LANES=lanes_for(width))
    operands = x, array(at_columns), out
    run_parts(loop, pattern.bounds(width), pattern.indptr, pattern.indices, *operands)
    return torch.from_numpy(out)
