"""Each kind of attention score, and its gradient, for a tile of entries.

A `term` is the one number that a query or a key brings beside its channels: its inverse length
for cosine scores, and its product with a vector for additive ones. `constant` is the score's
scale or slope.
"""

import triton.language as tl

from gcnlab.ops.cuda.language import Tile, across, helper
from gcnlab.ops.scores import SHORTEST_ROW

DOT, COSINE, ADDITIVE, GATV2 = map(tl.constexpr, range(4))  # as in `scores.SCORE_TYPES`
_SHORTEST_ROW = tl.constexpr(SHORTEST_ROW)


@helper
def term_of(x: Tile, vector: Tile, SCORE: tl.constexpr) -> Tile:
    if SCORE == COSINE:
        length = tl.sqrt(across(x * x))
        term = tl.where(length < _SHORTEST_ROW, 0.0, 1 / length)
    elif SCORE == ADDITIVE:
        term = across(x * vector)
    else:
        term = tl.zeros((x.shape[0], 1), tl.float32)
    return term


@helper
def scored(
    own: Tile,
    own_term: Tile,
    other: Tile,
    other_term: Tile,
    vector: Tile,
    constant: float,
    SCORE: tl.constexpr,
) -> tuple[Tile, Tile]:
    """The score, which is the same from either side, and its slope for `side_gradient`."""
    if SCORE == DOT:
        score, slope = constant * across(own * other), other
    elif SCORE == COSINE:
        score, slope = constant * (own_term * other_term) * across(own * other), other * other_term
    elif SCORE == ADDITIVE:
        slope = tl.where(own_term + other_term > 0, 1.0, constant)
        score = slope * (own_term + other_term)
    else:
        slope = tl.where(own + other > 0, 1.0, constant)
        score = across(vector * (slope * (own + other)))
    return score, slope


@helper
def no_slopes(LANES: tl.constexpr, BLOCK: tl.constexpr, SCORE: tl.constexpr) -> Tile:
    return tl.zeros((LANES, 1 if SCORE == ADDITIVE else BLOCK), tl.float32)


@helper
def side_gradient(
    slopes: Tile, own: Tile, own_term: Tile, vector: Tile, constant: float, SCORE: tl.constexpr
) -> Tile:
    """A query's or key's gradient, from the sum over its entries of slope * score's gradient.

    The gradient of its vector, if it has one, is `slopes * own`.
    """
    if SCORE == DOT:
        gradient = constant * slopes
    elif SCORE == COSINE:  # a row's length does not matter, so take out that direction
        unit = own * own_term
        gradient = constant * own_term * (slopes - unit * across(unit * slopes))
    else:
        gradient = slopes * vector
    return gradient
