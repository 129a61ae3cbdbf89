"""Batch norm in training, with the ReLU and dropout after it: two passes each way."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.graph.pattern import Array
from gcnlab.jit.kernel import LANES, Helper, Kernel, lanes_for
from gcnlab.jit.tape import do
from gcnlab.jit.threads import even_bounds, run_parts, sum_parts
from gcnlab.jit.tiles import load, store, tile, zeros
from gcnlab.jit.vector import at_least, if_positive
from gcnlab.ops.buffers import array, empty, incoming
from gcnlab.ops.cpu.dropout import dropped
from gcnlab.ops.cpu.rows import add_to
from gcnlab.ops.noise import Noise

# The rows of `terms`, by channel. Forward, out = (x - mean) * slope + offset.
# The remainder is what rounding took off the mean, which counts when features lie far from 0.
_MEAN, _REMAINDER, _VARIANCE, _INVERSE, _SLOPE, _OFFSET, _BY_MEAN, _BY_VARIANCE = range(8)
# Sums are taken over this many rows at a time, which keeps them in cache and precise.
_BLOCK = 128


@Kernel
def _block_moments(start: int, stop: int, x: Any, shifts: Any, squares: Any) -> None:
    """Compute each block's mean minus its first row, and its sum of squared deviations."""
    for block in range(start, stop):
        first, last = block * _BLOCK, min((block + 1) * _BLOCK, len(x))
        for column in range(0, x.shape[1], LANES):
            span = tile(column, x.shape[1], LANES)
            origin = load(x, first, span)
            sums = summed_squares = zeros(x, span)
            for row in range(first, last):
                deviation = load(x, row, span) - origin
                sums += deviation
                summed_squares += deviation * deviation
            shift = sums * (1 / (last - first))
            store(shifts, block, span, shift)
            store(squares, block, span, at_least(summed_squares - shift * sums, 0))


@Helper
def _normalized(centred: Any, terms: Any, span: Any) -> Any:
    return centred * load(terms, _SLOPE, span) + load(terms, _OFFSET, span)


@Kernel
def _forward(start: int, stop: int, x: Any, terms: Any, relu: bool, noise: Any, out: Any) -> None:
    width = x.shape[1]
    for row in range(start, stop):
        for column in range(0, width, LANES):
            span = tile(column, width, LANES)
            value = _normalized(load(x, row, span) - load(terms, _MEAN, span), terms, span)
            value = at_least(value, 0) if relu else value
            store(out, row, span, dropped(value, row * width + column, noise))


@Kernel
def _through_tail(
    start: int, stop: int, x: Any, terms: Any, tail: Any, gradient: Any, d_x: Any, sums: Any
) -> None:
    """Backpropagate through dropout and the ReLU. `sums` gets sum(d_x) and sum(d_x * centred)."""
    relu, noise = tail
    width = x.shape[1]
    for first in range(start, stop, _BLOCK):
        for column in range(0, width, LANES):
            span = tile(column, width, LANES)
            plain = weighted = zeros(x, span)
            for row in range(first, min(first + _BLOCK, stop)):
                centred = load(x, row, span) - load(terms, _MEAN, span)
                passed = dropped(load(gradient, row, span), row * width + column, noise)
                if relu:
                    passed = if_positive(_normalized(centred, terms, span), passed, 0)
                store(d_x, row, span, passed)
                plain += passed
                weighted += passed * centred
            add_to(sums, 0, span, plain)
            add_to(sums, 1, span, weighted)


@Kernel
def _through_norm(start: int, stop: int, x: Any, terms: Any, d_x: Any) -> None:
    for row in range(start, stop):
        for column in range(0, x.shape[1], LANES):
            span = tile(column, x.shape[1], LANES)
            centred = load(x, row, span) - load(terms, _MEAN, span)
            shared = load(terms, _BY_MEAN, span) + load(terms, _BY_VARIANCE, span) * centred
            store(d_x, row, span, (load(d_x, row, span) - shared) * load(terms, _SLOPE, span))


def _compiled(kernel: Kernel, x: Array) -> Any:
    return kernel.compiled(x.dtype, LANES=lanes_for(x.shape[1], most=32))


@Helper
def _block_mean(x: Any, shifts: Any, block: int, column: int) -> Any:
    return np.float64(x[block * _BLOCK, column]) + shifts[block, column]


@Kernel
def _merge_blocks(
    x: Any, shifts: Any, squares: Any, weight: Any, bias: Any, eps: float, terms: Any
) -> None:
    rows = len(x)
    for column in range(len(weight)):
        mean = variance = 0.0
        for block in range(len(shifts)):
            size = min(_BLOCK, rows - block * _BLOCK)
            mean += size / rows * _block_mean(x, shifts, block, column)
        for block in range(len(shifts)):
            size = min(_BLOCK, rows - block * _BLOCK)
            between = size * (_block_mean(x, shifts, block, column) - mean) ** 2
            variance += (squares[block, column] + between) / rows
        inverse = 1 / math.sqrt(variance + eps)
        terms[_MEAN, column], terms[_VARIANCE, column] = mean, variance
        terms[_INVERSE, column], terms[_SLOPE, column] = inverse, inverse * weight[column]
        terms[_REMAINDER, column] = remainder = mean - terms[_MEAN, column]
        terms[_OFFSET, column] = bias[column] - remainder * terms[_SLOPE, column]


@Kernel
def _merge_gradients(sums: Any, rows: int, terms: Any) -> None:
    """Leave the bias's and the weight's gradients in `sums`."""
    for column in range(sums.shape[1]):
        remainder, inverse = terms[_REMAINDER, column], terms[_INVERSE, column]
        sums[1, column] = (sums[1, column] - remainder * sums[0, column]) * inverse
        terms[_BY_VARIANCE, column] = by_variance = sums[1, column] * inverse / rows
        terms[_BY_MEAN, column] = sums[0, column] / rows - by_variance * remainder


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, given: Tensor, weight: Tensor, bias: Tensor, eps: float, relu: bool, noise: Noise
    ) -> tuple[Tensor, Tensor, Tensor]:
        x, width = array(given), given.shape[1]
        blocks = math.ceil(len(x) / _BLOCK)
        shifts, squares = empty(x, blocks, width), empty(x, blocks, width)
        bounds = even_bounds(blocks, 4 * _BLOCK * width)
        run_parts(_compiled(_block_moments, x), bounds, x, shifts, squares)
        terms, out = empty(x, 8, width), empty(x, *x.shape)
        affine = array(weight), array(bias)
        do(_merge_blocks.compiled(x.dtype), x, shifts, squares, *affine, float(eps), terms)
        bounds = even_bounds(len(x), 4 * width)
        run_parts(_compiled(_forward, x), bounds, x, terms, relu, noise, out)
        ctx.save_for_backward(given)
        ctx.terms, ctx.tail = terms, (relu, noise)
        mean, variance = torch.from_numpy(terms[_MEAN]), torch.from_numpy(terms[_VARIANCE])
        ctx.mark_non_differentiable(mean, variance)
        return torch.from_numpy(out), mean, variance

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient = array(incoming(gradients[0]))
        x, terms = array(ctx.saved_tensors[0]), ctx.terms
        d_x, bounds = empty(x, *x.shape), even_bounds(len(x), 4 * x.shape[1])
        arguments = x, terms, ctx.tail, gradient, d_x
        sums = sum_parts(_compiled(_through_tail, x), bounds, terms[:2], *arguments)
        do(_merge_gradients.compiled(x.dtype), sums, len(x), terms)
        run_parts(_compiled(_through_norm, x), bounds, x, terms, d_x)
        return *map(torch.from_numpy, (d_x, sums[1], sums[0])), None, None, None


def batch_norm(
    x: Tensor, weight: Tensor, bias: Tensor, eps: float, relu: bool, noise: Noise
) -> tuple[Tensor, Tensor, Tensor]:
    result: tuple[Tensor, Tensor, Tensor] = _BatchNorm.apply(x, weight, bias, eps, relu, noise)
    return result
