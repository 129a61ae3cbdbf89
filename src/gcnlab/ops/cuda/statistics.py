"""The Triton kernels of `standardize` and its gate: one pass forward and two backward."""

from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from gcnlab.graph.devices import cached_on
from gcnlab.graph.pattern import Pattern
from gcnlab.ops.cuda.language import (
    Pointer,
    Several,
    Tile,
    across,
    aligned,
    given,
    helper,
    kernel,
    read,
)
from gcnlab.ops.cuda.launch import ceil_div, floats, launch, optional, tiling
from gcnlab.ops.cuda.schedule import assigned, schedule, summed, visit
from gcnlab.ops.reference import FAR, Settings

_FAR_SQUARED = tl.constexpr(FAR**2)


@helper
def _scale(own: Pointer, valid: Tile, width: int, match_rms: int, BLOCK: tl.constexpr) -> Tile:
    """The root mean square of the rows that start at `own`, or 1."""
    squares = tl.zeros((own.shape[0], BLOCK), tl.float32)
    for first in range(0, width * match_rms, BLOCK):
        channel = first + tl.arange(0, BLOCK)[None, :]
        value = read(own + channel, valid & (channel < width))
        squares += value * value
    return tl.where(match_rms != 0, tl.sqrt(across(squares) / width), 1.0)


@helper
def _is_far(
    own: Pointer, variances: Pointer, valid: Tile, width: int, floor: float, BLOCK: tl.constexpr
) -> Tile:
    """Whether a row lies `FAR` deviations from 0 in a channel whose variance has a gradient."""
    found = tl.zeros((own.shape[0], BLOCK), tl.float32)
    for first in range(0, width, BLOCK):
        channel = first + tl.arange(0, BLOCK)[None, :]
        mask = valid & (channel < width)
        value, variance = read(own + channel, mask), read(variances + channel, mask)
        found += tl.where((variance > floor) & (value * value > variance * _FAR_SQUARED), 1.0, 0.0)
    return across(found) > 0


@helper
def _factor(pointer: Pointer, place: Tile, mask: Tile) -> Tile:
    return tl.load(pointer + place, mask=mask & given(pointer), other=1)


@kernel
def _forward(
    work: Several,
    shared: int,
    total: int,
    abreast: int,
    counts: Pointer,
    x: Pointer,
    gate: Pointer,
    gain: Pointer,
    out: Pointer,
    saved: Pointer,
    width: int,
    eps: float,
    floor: float,
    match_rms: int,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    VECTOR: tl.constexpr,
    UNROLL: tl.constexpr,
) -> None:
    """Row v's shift and variance go to rows 2v and 2v + 1 of `saved`, if that is given."""
    lanes, width = assigned(work, shared, total, abreast, LANES), aligned(width, VECTOR)
    channel = lanes.group * BLOCK + tl.arange(0, BLOCK)[None, :]
    row, inside = lanes.row, channel < width
    own = read(x + row * width + channel, lanes.valid & inside)
    sums, squares = tl.zeros_like(own), tl.zeros_like(own)
    for step in tl.range(lanes.steps, loop_unroll_factor=UNROLL):
        _, live, node = visit(lanes, step)
        deviation = tl.where(live, read(x + node * width + channel, live & inside) - own, 0.0)
        sums += deviation
        squares += deviation * deviation
    share, mask = 1 / (read(counts + row, lanes.valid) + 1), lanes.writes & inside
    shift = summed(lanes, sums, 0, 2, BLOCK) * share
    variance = summed(lanes, squares, 1, 2, BLOCK) * share - shift * shift
    variance = tl.where(variance < 0, 0.0, variance)
    scale = _scale(x + row * width, lanes.writes, width, match_rms, BLOCK)
    z = shift * -scale / (tl.sqrt(tl.maximum(variance, floor)) + eps)
    mix = _factor(gate, row, lanes.writes) * _factor(gain, channel, inside)
    tl.store(out + row * width + channel, mix * z + (1 - mix) * own, mask=mask)
    tl.store(saved + 2 * row * width + channel, shift, mask=mask & given(saved))
    tl.store(saved + (2 * row + 1) * width + channel, variance, mask=mask & given(saved))


@kernel
def _backward_own(
    inputs: Several,
    gradient: Pointer,
    outputs: Several,
    rows: int,
    width: int,
    eps: float,
    floor: float,
    match_rms: int,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    VECTOR: tl.constexpr,
) -> None:
    """Compute each row's gradient for its own features, and the terms that its members get.

    Row v gets direct[v] + stretch[v] * x_v, and its member u gets pulls[2v] + pulls[2v + 1] * x_u.
    Where far[v], these two would cancel, and so x_u - x_v stands in for x_u.
    Each program writes one row of `d_gains`.
    """
    counts, x, gate, gain, saved = inputs
    direct, stretch, pulls, far, d_gate, d_gains = outputs
    program, width = tl.program_id(0).to(tl.int64), aligned(width, VECTOR)
    row = program * LANES + tl.arange(0, LANES)[:, None]
    valid = row < rows
    share, opening = 1 / (read(counts + row, valid) + 1), _factor(gate, row, valid)
    scale = _scale(x + row * width, valid, width, match_rms, BLOCK)
    is_far = _is_far(x + row * width, saved + (2 * row + 1) * width, valid, width, floor, BLOCK)
    tl.store(far + row, tl.where(is_far, 1.0, 0.0), mask=valid)
    to_gate, to_scale = tl.zeros((LANES, BLOCK), tl.float32), tl.zeros((LANES, BLOCK), tl.float32)
    for first in range(0, width, BLOCK):
        channel = first + tl.arange(0, BLOCK)[None, :]
        inside = channel < width
        place, pair, mask = row * width + channel, 2 * row * width + channel, valid & inside
        own, upstream = read(x + place, mask), read(gradient + place, mask)
        shift, variance = read(saved + pair, mask), read(saved + pair + width, mask)
        sigma = tl.sqrt(tl.maximum(variance, floor))
        inverse, factor = 1 / (sigma + eps), _factor(gain, channel, inside)
        z, mix = -shift * inverse, opening * factor
        to_mix = upstream * (scale * z - own)
        to_gate += to_mix * factor
        to_scale += upstream * mix * z
        to_gain = tl.sum(to_mix * opening, 0, keep_dims=True)
        tl.store(d_gains + program * width + channel, to_gain, mask=inside)
        to_centre = upstream * mix * scale * inverse
        by_mean = to_centre * -share
        by_variance = tl.where(variance > floor, by_mean * (z / sigma), 0.0)
        to_own = upstream * (1 - mix) + to_centre + by_mean - by_variance * shift
        tl.store(direct + place, to_own, mask=mask)
        mean = tl.where(is_far, shift, own + shift)
        tl.store(pulls + pair, by_mean - by_variance * mean, mask=mask)
        tl.store(pulls + pair + width, by_variance, mask=mask)
    tl.store(d_gate + row, across(to_gate), mask=valid)
    along = tl.where((match_rms != 0) & (scale > 0), across(to_scale) / (scale * width), 0.0)
    tl.store(stretch + row, along, mask=valid)


@kernel
def _backward_members(
    work: Several,
    shared: int,
    total: int,
    abreast: int,
    x: Pointer,
    direct: Pointer,
    stretch: Pointer,
    pulls: Pointer,
    far: Pointer,
    d_x: Pointer,
    rows: int,
    width: int,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    VECTOR: tl.constexpr,
    UNROLL: tl.constexpr,
) -> None:
    lanes, width = assigned(work, shared, total, abreast, LANES), aligned(width, VECTOR)
    channel = lanes.group * BLOCK + tl.arange(0, BLOCK)[None, :]
    place, inside = lanes.row * width + channel, channel < width
    mask, has_row = lanes.writes & inside, lanes.writes & (lanes.row < rows)
    own, constant = read(x + place, lanes.valid & inside), read(direct + place, has_row & inside)
    result = constant + read(stretch + lanes.row, has_row) * own
    for step in tl.range(lanes.steps, loop_unroll_factor=UNROLL):
        _, live, row = visit(lanes, step)
        pair = pulls + 2 * row * width + channel
        origin = read(x + row * width + channel, (read(far + row, live) > 0) & inside)
        result += read(pair, live & inside) + read(pair + width, live & inside) * (own - origin)
    tl.store(d_x + place, summed(lanes, result, 0, 1, BLOCK), mask=mask)


def _inputs(pattern: Pattern, x: Tensor, gate: Tensor | None, gain: Tensor | None) -> Any:
    lengths = pattern.cached("lengths", lambda: torch.from_numpy(pattern.row_lengths()))
    return cached_on(lengths, x.device), x, optional(gate, x), optional(gain, x)


def forward(pattern: Pattern, operands: Any, settings: Settings, save: bool) -> tuple[Tensor, ...]:
    """`operands` are x, gate and gain. Returns the result, and what `backward` needs."""
    x = operands[0]
    rows, width = pattern.shape[0], x.shape[1]
    out, saved = x.new_empty(rows, width), optional(floats(x, rows, 2, width) if save else None, x)
    tile = tiling(x, width)
    arguments = *_inputs(pattern, *operands), out, saved, width, *settings[:2], int(settings[2])
    schedule(pattern, x).run(_forward, ceil_div(width, tile["BLOCK"]), 2, *arguments, **tile)
    return out, saved


def backward(
    pattern: Pattern, operands: Any, settings: Settings, saved: Tensor, gradient: Tensor
) -> list[Tensor | None]:
    x, gate, gain = operands
    rows, width = gradient.shape
    d_x, tile = torch.empty_like(x), tiling(x, width)
    programs = ceil_div(rows, tile["LANES"])
    direct = d_x if x.dtype is torch.float32 else floats(x, rows, width)
    terms = direct, floats(x, rows), floats(x, rows, 2, width), floats(x, rows)
    d_gate, d_gains = floats(x, rows), floats(x, programs, width)
    tensors = (*_inputs(pattern, *operands), saved), gradient, (*terms, d_gate, d_gains)
    scalars = rows, width, *settings[:2], int(settings[2])
    launch(_backward_own, (programs,), x, *tensors, *scalars, **tile)
    members, groups = schedule(pattern.by_column, x), ceil_div(width, tile["BLOCK"])
    members.run(_backward_members, groups, 1, x, *terms, d_x, rows, width, **tile)
    d_gain = d_gains.sum(0) if gain is not None and gain.requires_grad else None
    return [d_x, None if gate is None else d_gate, d_gain]
