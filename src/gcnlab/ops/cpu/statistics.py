"""The Numba kernels of `standardize` and its gate: one pass forward and two backward."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.graph.pattern import Array, Pattern
from gcnlab.jit.kernel import LANES, Helper, Kernel, lanes_for
from gcnlab.jit.tape import do
from gcnlab.jit.threads import even_bounds, run_parts, sum_parts
from gcnlab.jit.tiles import at, load, prefetch, store, tile, zeros
from gcnlab.jit.vector import at_least, if_positive, sqrt, total
from gcnlab.ops.buffers import array, empty
from gcnlab.ops.cpu.rows import add_to, dot, upcoming
from gcnlab.ops.reference import FAR, Settings

# Two accumulators and the centre must fit in the registers together.
_MOST_LANES = 32


@Helper
def _rms(x: Any, row: int) -> Any:
    return math.sqrt(dot(x, row, x, row, row, 0, x.shape[1]) / x.shape[1])


@Helper
def _is_far(x: Any, saved: Any, row: int, floor: float) -> Any:
    """Whether the row lies `FAR` deviations from 0 in a channel whose variance has a gradient."""
    found = zeros(x, tile(0, x.shape[1], LANES))
    for column in range(0, x.shape[1], LANES):
        span = tile(column, x.shape[1], LANES)
        own, variance = load(x, row, span), load(saved, 2 * row + 1, span)
        found += if_positive(variance - floor, at_least(own * own - variance * FAR**2, 0), 0)
    return total(found) > 0


@Kernel
def _forward(start: int, stop: int, inputs: Any, settings: Any, out: Any, saved: Any) -> None:
    """Row v's shift and variance go to rows 2v and 2v + 1 of `saved`, unless it is empty."""
    x, gate, gain, indptr, indices = inputs
    eps, floor, match_rms = settings
    width = x.shape[1]
    for row in range(start, stop):
        low, high = at(indptr, row), at(indptr, row + 1)
        share = 1 / (high - low + 1)
        scale = _rms(x, row) if match_rms else 1.0
        for column in range(0, width, LANES):
            span = tile(column, width, LANES)
            own = load(x, row, span)
            sums = squares = zeros(x, span)
            for entry in range(low, high):
                prefetch(x, upcoming(indices, entry), span)
                deviation = load(x, at(indices, entry), span) - own
                sums += deviation
                squares += deviation * deviation
            shift = sums * share
            variance = at_least(squares * share - shift * shift, 0)
            z = shift * -scale / (sqrt(at_least(variance, floor)) + eps)
            mix = at(gate, row) * load(gain, 0, span)
            store(out, row, span, mix * z + (1 - mix) * own)
            if len(saved):
                store(saved, 2 * row, span, shift)
                store(saved, 2 * row + 1, span, variance)


@Kernel
def _backward_own(
    start: int, stop: int, inputs: Any, settings: Any, outputs: Any, d_gain: Any
) -> None:
    """Compute each row's gradient for its own features, and the terms that its members get.

    A member u of row v gets pulls[2v] + pulls[2v + 1] * x_u. Where far[v], these two would
    cancel, and so x_u - x_v stands in for x_u.
    """
    x, gate, gain, indptr, saved, gradient = inputs
    eps, floor, match_rms = settings
    d_x, d_gate, pulls, far = outputs
    width = x.shape[1]
    for row in range(start, stop):
        share = 1 / (at(indptr, row + 1) - at(indptr, row) + 1)
        scale = _rms(x, row) if match_rms else 1.0
        far[row] = is_far = _is_far(x, saved, row, floor)
        to_gate = to_scale = zeros(x, tile(0, width, LANES))
        for column in range(0, width, LANES):
            span = tile(column, width, LANES)
            own, upstream = load(x, row, span), load(gradient, row, span)
            shift, variance = load(saved, 2 * row, span), load(saved, 2 * row + 1, span)
            sigma = sqrt(at_least(variance, floor))
            inverse = 1 / (sigma + eps)
            z = 0 - shift * inverse
            mix = at(gate, row) * load(gain, 0, span)
            to_mix = upstream * (scale * z - own)
            to_gate += to_mix * load(gain, 0, span)
            add_to(d_gain, 0, span, to_mix * at(gate, row))
            to_scale += upstream * mix * z
            to_centre = upstream * mix * scale * inverse
            by_mean = to_centre * -share
            by_variance = if_positive(variance - floor, by_mean * (z / sigma), 0)
            direct = upstream * (1 - mix) + to_centre
            store(d_x, row, span, direct + by_mean - by_variance * shift)
            mean = shift if is_far else own + shift
            store(pulls, 2 * row, span, by_mean - by_variance * mean)
            store(pulls, 2 * row + 1, span, by_variance)
        d_gate[row] = total(to_gate)
        if match_rms and scale > 0:
            to_own = total(to_scale) / (scale * width)
            for column in range(0, width, LANES):
                span = tile(column, width, LANES)
                add_to(d_x, row, span, to_own * load(x, row, span))


@Kernel
def _backward_members(
    start: int, stop: int, indptr: Any, indices: Any, x: Any, pulls: Any, far: Any, d_x: Any
) -> None:
    width = x.shape[1]
    for node in range(start, stop):
        for column in range(0, width, LANES):
            span = tile(column, width, LANES)
            constant = slope = zeros(x, span)
            for entry in range(at(indptr, node), at(indptr, node + 1)):
                row, ahead = np.int64(at(indices, entry)), np.int64(upcoming(indices, entry))
                prefetch(pulls, 2 * ahead, span)
                prefetch(pulls, 2 * ahead + 1, span)
                constant += load(pulls, 2 * row, span)
                if at(far, row):
                    deviation = load(x, node, span) - load(x, row, span)
                    constant += load(pulls, 2 * row + 1, span) * deviation
                else:
                    slope += load(pulls, 2 * row + 1, span)
            add_to(d_x, node, span, constant + slope * load(x, node, span))


def _compiled(kernel: Kernel, x: Array) -> Any:
    return kernel.compiled(x.dtype, LANES=lanes_for(x.shape[1], _MOST_LANES))


def _arrays(pattern: Pattern, operands: Any) -> tuple[Array, ...]:
    x, gate, gain = operands
    x = array(x)
    gate = np.ones(pattern.shape[0], x.dtype) if gate is None else array(gate)
    gain = np.ones(x.shape[1], x.dtype) if gain is None else array(gain)
    return x, gate, gain


def forward(pattern: Pattern, operands: Any, settings: Settings, save: bool) -> tuple[Tensor, ...]:
    """`operands` are x, gate and gain. Returns the result, and what `backward` needs."""
    x, gate, gain = _arrays(pattern, operands)
    inputs = x, gate, gain, pattern.indptr, pattern.indices
    rows, width = pattern.shape[0], x.shape[1]
    out, saved = empty(x, rows, width), empty(x, 2 * rows * save, width)
    run_parts(_compiled(_forward, x), pattern.bounds(width), inputs, settings, out, saved)
    return torch.from_numpy(out), torch.from_numpy(saved)


def backward(
    pattern: Pattern, operands: Any, settings: Settings, saved: Tensor, gradient: Tensor
) -> list[Tensor | None]:
    x, gate, gain = _arrays(pattern, operands)
    inputs = x, gate, gain, pattern.indptr, array(saved), array(gradient)
    rows, width = gradient.shape
    d_x, d_gate, pulls = empty(x, *x.shape), empty(x, rows), empty(x, 2 * rows, width)
    far = np.empty(rows, np.uint8)
    do(d_x[rows:].fill, 0)
    loop, bounds = _compiled(_backward_own, x), even_bounds(rows, 8 * width)
    d_gain = sum_parts(loop, bounds, gain, inputs, settings, (d_x, d_gate, pulls, far))
    members = pattern.by_column
    loop, bounds = _compiled(_backward_members, x), members.bounds(2 * width)
    run_parts(loop, bounds, members.indptr, members.indices, x, pulls, far, d_x)
    pairs = zip(operands, (d_x, d_gate, d_gain), strict=True)
    return [None if operand is None else torch.from_numpy(result) for operand, result in pairs]
