"""Each kind of attention score, and its gradient, for one row.

Features are [nodes, heads * channels]. A `side` is what the query or the key brings:
(features, terms, vector). `terms` holds a number for each node and head: its inverse length for
cosine scores, and its product with `vector` for additive ones. `constant` is the score's scale
or slope.
"""

import math
from typing import Any

from gcnlab.jit.kernel import HEADS, LANES, SCORE, Helper, Kernel
from gcnlab.jit.tiles import at, load, prefetch, store, tile, zeros
from gcnlab.jit.vector import if_positive, total
from gcnlab.ops.cpu.rows import add_to, dot, upcoming, weighted_gather
from gcnlab.ops.scores import SHORTEST_ROW

DOT, COSINE, ADDITIVE, GATV2 = range(4)  # as in `scores.SCORE_TYPES`


@Kernel
def node_terms(start: int, stop: int, x: Any, vector: Any, terms: Any) -> None:
    heads = terms.shape[1]
    channels = x.shape[1] // heads
    for node in range(start, stop):
        for head in range(heads):
            first, last = head * channels, (head + 1) * channels
            if SCORE == COSINE:
                length = math.sqrt(dot(x, node, x, node, node, first, last))
                terms[node, head] = 0 if length < SHORTEST_ROW else 1 / length
            else:
                terms[node, head] = dot(vector, 0, x, node, node, first, last)


@Helper
def _leaky(value: Any, slope: float) -> Any:
    return if_positive(value, value, value * slope)


@Helper
def score_row(
    row: int, indices: Any, low: int, high: int, query: Any, key: Any, constant: float, out: Any
) -> None:
    """Write the [entries, heads] scores of one row."""
    (queries, query_terms, _), (keys, key_terms, vector) = query, key
    heads = out.shape[1]
    if SCORE == ADDITIVE:
        for head in range(0, heads, HEADS):
            group = tile(head, heads, HEADS)
            own = load(query_terms, row, group)
            for entry in range(low, high):
                prefetch(key_terms, upcoming(indices, entry), group)
                both = own + load(key_terms, at(indices, entry), group)
                store(out, entry, group, _leaky(both, constant))
        return
    channels = keys.shape[1] // heads
    for entry in range(low, high):
        node, ahead = at(indices, entry), upcoming(indices, entry)
        for head in range(heads):
            first, last = head * channels, (head + 1) * channels
            one = tile(head, head + 1, 1)
            if SCORE == GATV2:
                products = zeros(keys, tile(first, last, LANES))
                for column in range(first, last, LANES):
                    span = tile(column, last, LANES)
                    prefetch(keys, ahead, span)
                    summed = load(queries, row, span) + load(keys, node, span)
                    products += load(vector, 0, span) * _leaky(summed, constant)
                store(out, entry, one, zeros(out, one) + total(products))
            else:
                factor = zeros(out, one) + constant
                if SCORE == COSINE:
                    prefetch(key_terms, ahead, one)
                    factor *= load(query_terms, row, one) * load(key_terms, node, one)
                store(out, entry, one, factor * dot(queries, row, keys, node, ahead, first, last))


@Helper
def inner_gradient(
    d_score: Any, row: int, node: int, group: Any, query: Any, key: Any, constant: float
) -> Any:
    """Backpropagate from a score to the sum over channels inside it: the inner gradient."""
    if SCORE == DOT:
        return d_score * constant
    if SCORE == COSINE:
        return d_score * constant * load(query[1], row, group) * load(key[1], node, group)
    if SCORE == ADDITIVE:
        both = load(query[1], row, group) + load(key[1], node, group)
        return if_positive(both, d_score, d_score * constant)
    return d_score


@Helper
def add_side_gradient(
    node: int, entries: Any, side: Any, others: Any, gradients: Any, constant: float, outputs: Any
) -> None:
    """Add the gradient that one node gets from its entries' scores, as their query or their key.

    `others` are the opposite side's features. `gradients` are the inner gradients, as (array,
    flat position of the first entry's, step to the next entry's).
    """
    indices, low, high = entries
    inner, offset, step = gradients
    d_features, d_vector = outputs
    features, terms, vector = side
    heads = terms.shape[1]
    channels = features.shape[1] // heads
    for head in range(heads):
        first, last = head * channels, (head + 1) * channels
        along_own = zeros(features, tile(first, last, LANES))
        for column in range(first, last, LANES):
            span = tile(column, last, LANES)
            own = load(features, node, span)
            summed = to_vector = zeros(features, span)
            if SCORE == ADDITIVE:
                for entry in range(high - low):
                    summed += at(inner, offset + head + entry * step)
                to_vector = summed * own
            elif SCORE == GATV2:
                for entry in range(low, high):
                    prefetch(others, upcoming(indices, entry), span)
                    both = own + load(others, at(indices, entry), span)
                    position = offset + head + (entry - low) * step
                    upstream = zeros(features, span) + at(inner, position)
                    passed = if_positive(both, upstream, upstream * constant)
                    summed += passed
                    to_vector += passed * both
            else:
                summed = weighted_gather(
                    others, indices, low, high, span, inner, offset + head, step
                )
                along_own += summed * own
            if SCORE >= ADDITIVE:
                summed *= load(vector, 0, span)
                add_to(d_vector, 0, span, to_vector)
            add_to(d_features, node, span, summed)
        if SCORE == COSINE:  # a row's length does not matter, so take out that direction
            inverse = at(terms, node * heads + head)
            excess = total(along_own) * inverse * inverse
            for column in range(first, last, LANES):
                span = tile(column, last, LANES)
                add_to(d_features, node, span, -excess * load(features, node, span))
