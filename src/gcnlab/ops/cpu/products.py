"""`propagate` and `edge_dot`. Each is the other's gradient."""

from typing import Any

import torch
from torch import Tensor

from gcnlab.graph import CSR
from gcnlab.graph.pattern import Array, Pattern
from gcnlab.jit.kernel import LANES, Helper, Kernel, lanes_for
from gcnlab.jit.tape import do
from gcnlab.jit.threads import run_parts
from gcnlab.jit.tiles import at, load, store, tile, zeros
from gcnlab.ops.cpu.buffers import array, empty, incoming, optional
from gcnlab.ops.cpu.rows import add_to, dot, gather, upcoming, weighted_gather
from gcnlab.ops.cpu.sums import column_sums
from gcnlab.ops.dispatch import needs_gradient

_CACHED = 1 << 19  # numbers of x up to which fetching ahead costs more than it saves


@Helper
def _sum_cached_rows(
    start: int,
    stop: int,
    indptr: Any,
    indices: Any,
    weights: Any,
    x: Any,
    bias: Any,
    out: Any,
    width: int,
) -> None:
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
            _sum_cached_rows(start, stop, indptr, indices, weights, x, bias, out, LANES)
        else:
            _sum_cached_rows(start, stop, indptr, indices, weights, x, bias, out, width)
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


def _multiply(pattern: Pattern, weight: Tensor | None, x: Array, bias: Tensor | None) -> Tensor:
    width = x.shape[1]
    out = empty(x, pattern.shape[0], width)
    loop = _sum_rows.compiled(x.dtype, LANES=lanes_for(width))
    operands = optional(weight, x), x, optional(bias, x), out
    run_parts(loop, pattern.bounds(width), pattern.indptr, pattern.indices, *operands)
    return torch.from_numpy(out)


def _multiply_transposed(csr: CSR, weight: Tensor | None, x: Array) -> Tensor:
    pattern, width = csr.pattern, x.shape[1]
    if len(pattern.bounds(width)) == 2:  # one thread's work, which can do without a transpose
        out = empty(x, pattern.shape[1], width)
        do(out.fill, 0)
        loop = _spread_rows.compiled(x.dtype, LANES=lanes_for(width))
        do(loop, pattern.indptr, pattern.indices, optional(weight, x), x, out)
        return torch.from_numpy(out)
    transposed = (csr if weight is csr.values else csr.with_values(weight)).transposed()
    return _multiply(transposed.pattern, transposed.values, x, None)


def _dots(pattern: Pattern, at_rows: Array, at_columns: Array) -> Tensor:
    width = at_rows.shape[1]
    out = empty(at_rows, len(pattern.indices))
    loop = _dot_entries.compiled(out.dtype, LANES=lanes_for(width))
    operands = at_rows, at_columns, out
    run_parts(loop, pattern.bounds(width), pattern.indptr, pattern.indices, *operands)
    return torch.from_numpy(out)


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, csr: CSR, x: Tensor, weight: Tensor | None, bias: Tensor | None
    ) -> Tensor:
        ctx.csr = csr
        ctx.save_for_backward(x if ctx.needs_input_grad[2] else None, weight)
        return _multiply(csr.pattern, weight, array(x), bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient = incoming(gradients[0])
        x, weight = ctx.saved_tensors
        _, for_x, for_weight, for_bias = ctx.needs_input_grad
        return (
            None,
            _multiply_transposed(ctx.csr, weight, gradient) if for_x else None,
            _dots(ctx.csr.pattern, gradient, array(x)) if for_weight else None,
            column_sums(gradients[0]) if for_bias else None,
        )


class _EdgeDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, csr: CSR, at_rows: Tensor, at_columns: Tensor) -> Tensor:
        ctx.csr = csr
        ctx.save_for_backward(at_rows, at_columns)
        return _dots(csr.pattern, array(at_rows), array(at_columns))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient = torch.from_numpy(incoming(gradients[0]))
        at_rows, at_columns = map(array, ctx.saved_tensors)
        _, for_rows, for_columns = ctx.needs_input_grad
        return (
            None,
            _multiply(ctx.csr.pattern, gradient, at_columns, None) if for_rows else None,
            _multiply_transposed(ctx.csr, gradient, at_rows) if for_columns else None,
        )


def propagate(csr: CSR, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    if not needs_gradient(x, weight, bias):
        return _multiply(csr.pattern, weight, array(x), bias)
    out: Tensor = _Propagate.apply(csr, x, weight, bias)
    return out


def edge_dot(csr: CSR, at_rows: Tensor, at_columns: Tensor) -> Tensor:
    out: Tensor = _EdgeDot.apply(csr, at_rows, at_columns)
    return out
