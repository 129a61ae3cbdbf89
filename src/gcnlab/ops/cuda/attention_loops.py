"""The Triton kernels of attention, which store nothing for each entry.

A lane works on one head of one node. The forward pass keeps a running softmax, and leaves four
`stats` for each row and head, from which later passes work the weights out again: the highest
score, the inverse of the sum, the query's term and, after `backward_rows`, the mean gradient of
the weights. `KEYED` says that the keys are not the values, and must be fetched too;
`PLAIN`, that there are no edge weights and no dropout.
"""

from typing import Any, NamedTuple

import triton.language as tl

from gcnlab.ops.cuda.attention_scores import ADDITIVE, no_slopes, scored, side_gradient, term_of
from gcnlab.ops.cuda.dropout import mask_at, seeded
from gcnlab.ops.cuda.language import (
    Pointer,
    Scalar,
    Several,
    Tile,
    across,
    aligned,
    given,
    helper,
    kernel,
    read,
)
from gcnlab.ops.cuda.schedule import PARTS, Lanes, assigned, kept_at, summed, visit
from gcnlab.ops.scores import LARGEST_EXPONENT

FORWARD, WEIGHTS, BACKWARD_ROWS, BACKWARD_COLUMNS = map(tl.constexpr, range(4))
SUMS = tl.constexpr(3)
_LOWEST, _LARGEST_EXPONENT = tl.constexpr(-3e38), tl.constexpr(LARGEST_EXPONENT)


class Call(NamedTuple):
    """What every pass reads."""

    lanes: Lanes
    value: Pointer
    key: Pointer
    query: Pointer
    key_vector: Tile
    query_vector: Tile
    weights: Pointer
    stats: Pointer
    channel: Tile
    channels: Scalar
    key_channels: Scalar
    constant: Scalar
    seed: Scalar
    threshold: Scalar
    scale: Scalar


@helper
def _at(call: Call, x: Pointer, node: Tile, channels: int) -> Pointer:
    return x + (call.lanes.group * channels + call.channel) + node * (call.lanes.groups * channels)


@helper
def _fetch(call: Call, x: Pointer, node: Tile, channels: int, live: Tile) -> Tile:
    return read(_at(call, x, node, channels), live & (call.channel < channels))


@helper
def _write(call: Call, x: Pointer, channels: int, result: Tile) -> None:
    mask = call.lanes.writes & (call.channel < channels) & given(x)
    tl.store(_at(call, x, call.lanes.row, channels), result, mask=mask)


@helper
def _stats(call: Call, row: Tile) -> Pointer:
    return call.stats + 4 * call.lanes.group + row * (4 * call.lanes.groups)


@helper
def _source(call: Call, node: Tile, live: Tile, SCORE: tl.constexpr, KEYED: tl.constexpr) -> Any:
    """A node's value, key and key's term."""
    value = _fetch(call, call.value, node, call.channels, live)
    key = _fetch(call, call.key, node, call.key_channels, live) if KEYED else value
    return value, key, term_of(key, call.key_vector, SCORE)


@helper
def _entry(call: Call, entry: Tile, live: Tile, PLAIN: tl.constexpr) -> tuple[Tile, Tile, Tile]:
    """An entry's place among [entries, heads], its weight (0 if not live) and its dropout mask."""
    place = entry.to(tl.int64) * call.lanes.groups + call.lanes.group
    if PLAIN:
        weight, kept = 1.0, 1.0
    else:
        weight = tl.load(call.weights + entry, mask=live & given(call.weights), other=1)
        kept = mask_at(place, call.seed, call.threshold, call.scale)
    return place, tl.where(live, weight, 0.0), kept


@helper
def _d_share(upstream: Tile, value: Tile, d_used: Pointer, place: Tile, live: Tile) -> Tile:
    """The gradient of the weight that an entry used. `d_used` is None unless that was returned."""
    gradient = across(upstream * value)
    if d_used is not None:
        gradient += read(d_used + place, live)
    return gradient


@helper
def _softmax(score: Tile, highest: Tile, inverse: Tile, live: Tile) -> Tile:
    """An entry's share, before its weight and dropout."""
    exponent = tl.where(score - highest > _LARGEST_EXPONENT, _LARGEST_EXPONENT, score - highest)
    return tl.where(live, tl.exp(exponent) * inverse, 0.0)


@helper
def _merged(running: Several, highest: Tile, total: Tile, result: Tile) -> Any:
    """Merge two running softmaxes, each a highest score and two sums relative to it."""
    top = tl.maximum(running[0], highest)
    old, new = tl.exp(running[0] - top), tl.exp(highest - top)
    return top, running[1] * old + total * new, running[2] * old + result * new


@helper
def _whole_row(call: Call, highest: Tile, total: Tile, result: Tile, BLOCK: tl.constexpr) -> Any:
    """Merge the running softmaxes of the lanes that share a row, as `summed` does for sums."""
    lanes = call.lanes
    if lanes.together:
        if lanes.slot < 0:
            for first in range(0, PARTS, result.shape[0]):
                live = first + lanes.lane < PARTS
                kept = kept_at(lanes, first + lanes.lane, 0, SUMS, BLOCK)
                theirs = tl.load(kept, mask=live, other=_LOWEST), read(kept + 1, live)
                highest, total, result = _merged(
                    (highest, total, result), *theirs, read(kept + BLOCK + call.channel, live)
                )
        top = tl.broadcast_to(tl.max(highest, 0, keep_dims=True), highest.shape)
        factor, highest = tl.exp(highest - top), top
        total = tl.broadcast_to(tl.sum(total * factor, 0, keep_dims=True), total.shape)
        result = tl.broadcast_to(tl.sum(result * factor, 0, keep_dims=True), result.shape)
        if lanes.slot > 0:
            kept = kept_at(lanes, 0, 0, SUMS, BLOCK)
            tl.store(kept, highest, mask=lanes.lane == 0)
            tl.store(kept + 1, total, mask=lanes.lane == 0)
            tl.store(kept + BLOCK + call.channel, result, mask=lanes.lane == 0)
    return highest, total, result


@helper
def _forward(
    call: Call,
    operands: Several,
    SCORE: tl.constexpr,
    KEYED: tl.constexpr,
    PLAIN: tl.constexpr,
    UNROLL: tl.constexpr,
) -> None:
    bias, out = operands
    lanes = call.lanes
    query = _fetch(call, call.query, lanes.row, call.key_channels, lanes.valid)
    term = term_of(query, call.query_vector, SCORE)
    total, result = tl.zeros_like(term), tl.zeros_like(query)
    highest = total + _LOWEST
    for step in tl.range(lanes.steps, loop_unroll_factor=UNROLL):
        entry, live, node = visit(lanes, step)
        value, key, key_term = _source(call, node, live, SCORE, KEYED)
        _, weight, kept = _entry(call, entry, live, PLAIN)
        score = scored(query, term, key, key_term, call.key_vector, call.constant, SCORE)[0]
        score = tl.where(weight != 0, score, _LOWEST)
        highest, total, result = _merged(
            (highest, total, result), score, weight, weight * kept * value
        )
    highest, total, result = _whole_row(call, highest, total, result, query.shape[1])
    inverse = tl.where(total == 0, 0.0, 1 / total)
    offset = _fetch(call, bias, 0, call.channels, lanes.writes & given(bias))
    _write(call, out, call.channels, result * inverse + offset)
    stats = _stats(call, lanes.row)
    tl.store(stats, highest, mask=lanes.writes)
    tl.store(stats + 1, inverse, mask=lanes.writes)
    tl.store(stats + 2, term, mask=lanes.writes)


@helper
def _target(call: Call, row: Tile, live: Tile) -> Any:
    """A row's query, and its first three stats."""
    stats, query = _stats(call, row), _fetch(call, call.query, row, call.key_channels, live)
    return query, read(stats, live), read(stats + 1, live), read(stats + 2, live)


@helper
def _weights(
    call: Call, operands: Several, SCORE: tl.constexpr, KEYED: tl.constexpr, PLAIN: tl.constexpr
) -> None:
    lanes = call.lanes
    query, highest, inverse, term = _target(call, lanes.row, lanes.valid)
    for step in range(lanes.steps):
        entry, live, node = visit(lanes, step)
        _, key, key_term = _source(call, node, live, SCORE, KEYED)
        place, weight, kept = _entry(call, entry, live, PLAIN)
        score = scored(query, term, key, key_term, call.key_vector, call.constant, SCORE)[0]
        used = _softmax(score, highest, inverse, live) * weight * kept
        tl.store(operands[0] + place, used, mask=live)


@helper
def _backward_rows(
    call: Call,
    operands: Several,
    SCORE: tl.constexpr,
    KEYED: tl.constexpr,
    PLAIN: tl.constexpr,
    UNROLL: tl.constexpr,
) -> None:
    """A score's gradient is share * (d_share - mean). The mean is known only after the loop."""
    gradient, d_used, d_query, to_vector = operands
    lanes = call.lanes
    query, highest, inverse, term = _target(call, lanes.row, lanes.valid)
    upstream = _fetch(call, gradient, lanes.row, call.channels, lanes.valid)
    BLOCK: tl.constexpr = query.shape[1]
    mean, pulled = tl.zeros_like(term), no_slopes(query.shape[0], BLOCK, SCORE)
    plain = tl.zeros_like(pulled)
    for step in tl.range(lanes.steps, loop_unroll_factor=UNROLL):
        entry, live, node = visit(lanes, step)
        value, key, key_term = _source(call, node, live, SCORE, KEYED)
        place, weight, kept = _entry(call, entry, live, PLAIN)
        score, slope = scored(query, term, key, key_term, call.key_vector, call.constant, SCORE)
        share = _softmax(score, highest, inverse, live) * weight
        d_share = kept * _d_share(upstream, value, d_used, place, live)
        mean += share * d_share
        pulled += share * d_share * slope
        plain += share * slope
    mean = summed(lanes, mean, 0, SUMS, BLOCK)
    pulled, plain = summed(lanes, pulled, 1, SUMS, BLOCK), summed(lanes, plain, 2, SUMS, BLOCK)
    slopes = pulled - mean * plain
    result = side_gradient(slopes, query, term, call.query_vector, call.constant, SCORE)
    tl.store(_stats(call, lanes.row) + 3, mean, mask=lanes.writes)
    _write(call, d_query, call.key_channels, result)
    if SCORE >= ADDITIVE:
        _write(call, to_vector, call.key_channels, slopes * query)


@helper
def _backward_columns(
    call: Call,
    operands: Several,
    queried: int,
    SCORE: tl.constexpr,
    KEYED: tl.constexpr,
    PLAIN: tl.constexpr,
    UNROLL: tl.constexpr,
) -> None:
    """Run over the transpose. The first `queried` rows of `d_key` hold a gradient to add to."""
    gradient, d_used, origins, d_value, d_key, to_vector, d_weights = operands
    lanes = call.lanes
    value, key, term = _source(call, lanes.row, lanes.valid, SCORE, KEYED)
    BLOCK: tl.constexpr = value.shape[1]
    received, slopes = tl.zeros_like(value), no_slopes(value.shape[0], BLOCK, SCORE)
    for step in tl.range(lanes.steps, loop_unroll_factor=UNROLL):
        entry, live, row = visit(lanes, step)
        upstream = _fetch(call, gradient, row, call.channels, live)
        query, highest, inverse, query_term = _target(call, row, live)
        origin = tl.load(origins + entry, mask=live & given(origins), other=0)
        place, weight, kept = _entry(call, origin, live, PLAIN)
        score, slope = scored(key, term, query, query_term, call.key_vector, call.constant, SCORE)
        share = _softmax(score, highest, inverse, live)
        d_share = kept * _d_share(upstream, value, d_used, place, live)
        d_weight = share * (d_share - read(_stats(call, row) + 3, live))
        if d_weights is not None:  # a variant of its own, since a store here slows the loop
            tl.store(d_weights + place, d_weight, mask=live)
        received += share * weight * kept * upstream
        slopes += weight * d_weight * slope
    received = summed(lanes, received, 0, SUMS, BLOCK)
    slopes = summed(lanes, slopes, 1, SUMS, BLOCK)
    result = side_gradient(slopes, key, term, call.key_vector, call.constant, SCORE)
    earlier = lanes.writes & (lanes.row < queried)
    result += _fetch(call, d_key, lanes.row, call.key_channels, earlier)
    if KEYED:
        _write(call, d_value, call.channels, received)
    else:
        result += received
    _write(call, d_key, call.key_channels, result)
    if SCORE >= ADDITIVE:
        _write(call, to_vector, call.key_channels, slopes * key)


@kernel
def attention(
    work: Several,
    shared: int,
    total: int,
    abreast: int,
    inputs: Several,
    operands: Several,
    queried: int,
    channels: int,
    key_channels: int,
    constant: float,
    call_number: int,
    threshold: tl.int64,
    scale: float,
    PASS: tl.constexpr,
    SCORE: tl.constexpr,
    KEYED: tl.constexpr,
    PLAIN: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    VECTOR: tl.constexpr,
    UNROLL: tl.constexpr,
) -> None:
    """Run one pass, on the `inputs` that all share and on `operands` of its own."""
    value, key, query, key_vector, query_vector, weights, stats, state = inputs
    lanes, channel = assigned(work, shared, total, abreast, LANES), tl.arange(0, BLOCK)[None, :]
    channels, key_channels = aligned(channels, VECTOR), aligned(key_channels, VECTOR)
    place, mask = lanes.group * key_channels + channel, (channel < key_channels) & given(key_vector)
    call = Call(
        lanes, value, key, query, read(key_vector + place, mask), read(query_vector + place, mask),
        weights, stats, channel, channels, key_channels, constant,
        seeded(state, call_number), threshold, scale,
    )  # fmt: skip
    if PASS == FORWARD:
        _forward(call, operands, SCORE, KEYED, PLAIN, UNROLL)
    elif PASS == WEIGHTS:
        _weights(call, operands, SCORE, KEYED, PLAIN)
    elif PASS == BACKWARD_ROWS:
        _backward_rows(call, operands, SCORE, KEYED, PLAIN, UNROLL)
    else:
        _backward_columns(call, operands, queried, SCORE, KEYED, PLAIN, UNROLL)
