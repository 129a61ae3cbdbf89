"""The three passes of attention: forward by row, and backward by row and then by column.

They store `heads` numbers for each entry, never a row of channels. `scratch` holds one
row's entries.
"""

import math
from typing import Any

from gcnlab.jit.kernel import HEADS, LANES, Helper, Kernel
from gcnlab.jit.tiles import at, load, prefetch, store, tile, zeros
from gcnlab.jit.vector import at_least, at_most, exp, if_positive, total
from gcnlab.ops.cpu.attention_scores import add_side_gradient, inner_gradient, score_row
from gcnlab.ops.cpu.dropout import dropped
from gcnlab.ops.cpu.rows import add_to, clear, dot, upcoming, weighted_gather
from gcnlab.ops.scores import LARGEST_EXPONENT


@Helper
def _weight(weights: Any, entry: int, like: Any, group: Any) -> Any:
    return zeros(like, group) + at(weights, entry) if len(weights) else zeros(like, group) + 1


@Helper
def _add_messages(node: int, entries: Any, x: Any, heads: int, used: Any, out: Any) -> None:
    """`used` is (array, flat position of the first entry's weights, step to the next entry's)."""
    indices, low, high = entries
    weights, offset, step = used
    channels = x.shape[1] // heads
    for head in range(heads):
        last = (head + 1) * channels
        for column in range(head * channels, last, LANES):
            span = tile(column, last, LANES)
            summed = weighted_gather(x, indices, low, high, span, weights, offset + head, step)
            add_to(out, node, span, summed)


@Kernel
def forward(start: int, stop: int, inputs: Any, bias: Any, outputs: Any, scratch: Any) -> None:
    """`softmax` gets the weights before edge weights and dropout; `used`, if not empty, after."""
    indptr, indices, weights, query, key, constant, value, noise = inputs
    softmax, used, out = outputs
    heads, width = softmax.shape[1], value.shape[1]
    for row in range(start, stop):
        low, high = at(indptr, row), at(indptr, row + 1)
        score_row(row, indices, low, high, query, key, constant, softmax)
        for head in range(0, heads, HEADS):
            group = tile(head, heads, HEADS)
            sums = zeros(softmax, group)
            highest = sums - math.inf
            for entry in range(low, high):
                if len(weights) == 0 or at(weights, entry) != 0:
                    highest = at_least(highest, load(softmax, entry, group))
            for entry in range(low, high):
                raised = exp(at_most(load(softmax, entry, group) - highest, LARGEST_EXPONENT))
                store(softmax, entry, group, raised)
                sums += raised * _weight(weights, entry, softmax, group)
            inverse = if_positive(sums, 1 / sums, sums)
            for entry in range(low, high):
                share = load(softmax, entry, group) * inverse
                store(softmax, entry, group, share)
                share *= _weight(weights, entry, softmax, group)
                share = dropped(share, entry * heads + head, noise)
                store(scratch, entry - low, group, share)
                if len(used):
                    store(used, entry, group, share)
        for column in range(0, width, LANES):
            span = tile(column, width, LANES)
            store(out, row, span, load(bias, 0, span))
        _add_messages(row, (indices, low, high), value, heads, (scratch, 0, heads), out)


@Kernel
def backward_rows(
    start: int, stop: int, inputs: Any, saved: Any, outputs: Any, scratch: Any, d_vector: Any
) -> None:
    """Leave each entry's used weights and inner gradients in `by_column`, in transposed order."""
    indptr, indices, weights, query, key, constant, value, noise = inputs
    softmax, gradient, d_used, rank = saved
    by_column, d_weights, d_query = outputs
    heads = softmax.shape[1]
    channels = value.shape[1] // heads
    for row in range(start, stop):
        low, high = at(indptr, row), at(indptr, row + 1)
        for entry in range(low, high):
            node, ahead = at(indices, entry), upcoming(indices, entry)
            prefetch(by_column, 2 * upcoming(rank, entry), tile(0, heads, HEADS))
            if len(key[1]):
                prefetch(key[1], ahead, tile(0, heads, HEADS))
            for head in range(heads):
                first, one = head * channels, tile(head, head + 1, 1)
                product = dot(gradient, row, value, node, ahead, first, first + channels)
                store(scratch, entry - low, one, zeros(scratch, one) + product)
        for head in range(0, heads, HEADS):
            group = tile(head, heads, HEADS)
            expected = zeros(softmax, group)
            for entry in range(low, high):
                upstream = load(scratch, entry - low, group)
                if len(d_used):
                    upstream += load(d_used, entry, group)
                upstream = dropped(upstream, entry * heads + head, noise)
                store(scratch, entry - low, group, upstream)
                share = load(softmax, entry, group) * _weight(weights, entry, softmax, group)
                expected += share * upstream
            for entry in range(low, high):
                share, weight = load(softmax, entry, group), _weight(weights, entry, softmax, group)
                d_weight = share * (load(scratch, entry - low, group) - expected)
                if len(d_weights):
                    d_weights[entry] += total(d_weight)
                node, place = at(indices, entry), 2 * at(rank, entry)
                inner = inner_gradient(d_weight * weight, row, node, group, query, key, constant)
                store(scratch, entry - low, group, inner)
                used = dropped(share * weight, entry * heads + head, noise)
                store(by_column, place, group, used)
                store(by_column, place + 1, group, inner)
        clear(d_query, row)
        entries, targets = (indices, low, high), (d_query, d_vector)
        add_side_gradient(row, entries, query, key[0], (scratch, 0, heads), constant, targets)


@Kernel
def backward_columns(
    start: int, stop: int, inputs: Any, by_column: Any, outputs: Any, written: Any, d_vector: Any
) -> None:
    """`written` says how many rows of `d_key` and of `d_value` the row pass has begun."""
    indptr, indices, queries, key, constant, gradient = inputs
    d_key, d_value = outputs
    heads = by_column.shape[1]
    step = 2 * heads
    for node in range(start, stop):
        low = at(indptr, node)
        entries = indices, low, at(indptr, node + 1)
        if node >= written[0]:
            clear(d_key, node)
        if node >= written[1]:
            clear(d_value, node)
        _add_messages(node, entries, gradient, heads, (by_column, low * step, step), d_value)
        inner = by_column, low * step + heads, step
        add_side_gradient(node, entries, key, queries, inner, constant, (d_key, d_vector))
