"""Statistics of a layer's [nodes, channels] output. None needs nodes x nodes memory.

They take float64 arrays, and give NaN where they are undefined.
"""

import math
from typing import Any

import numpy as np

from gcnlab.data.raw import Array

BINS = 24
_WIDEST_FOR_RANK = 2048
# A channel that varies this much less than the widest one is lost in float32 rounding.
_DEAD_BELOW = 1e-6


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def ratio(part: Any, whole: Any) -> float:
    return float(part / whole) if whole > 0 else math.nan


def _squares(x: Array) -> Array:
    lengths: Array = np.einsum("nc,nc->n", x, x)
    return lengths


def mean_cosine(x: Array) -> float:
    """Average the cosine over all pairs of distinct rows, in linear time. A zero row counts 0."""
    lengths = np.sqrt(_squares(x))
    total = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0) @ x
    return ratio(total @ total - np.count_nonzero(lengths), len(x) * (len(x) - 1))


def zero_rows(x: Array) -> float:
    return ratio(np.count_nonzero(_squares(x) == 0), len(x))


def spread(x: Array) -> float:
    """The Frobenius norm of x after centring its columns."""
    return float(np.linalg.norm(x - x.mean(0)))


def energy(at_targets: Array, at_sources: Array, weights: Array) -> float:
    """The Laplacian's Rayleigh quotient, from the scaled rows at both ends of A + I's entries."""
    return ratio(weights @ _squares(at_targets - at_sources) / 2, weights @ _squares(at_targets))


def ranks(x: Array) -> tuple[float, float]:
    """The numerical rank, sum(s^2) / max(s)^2, and the effective rank, exp(entropy(s / sum(s)))."""
    if min(x.shape) > _WIDEST_FOR_RANK or not x.any():
        return math.nan, math.nan
    squares = np.linalg.eigvalsh(x.T @ x if len(x) >= x.shape[1] else x @ x.T)
    singular = np.sqrt(squares[squares > 1e-14 * squares[-1]])
    shares = singular / singular.sum()
    return ratio(singular @ singular, squares[-1]), math.exp(-shares @ np.log(shares))


def separation(x: Array, classes: Array) -> float:
    """The share of the rows' variance that lies between the means of their classes."""
    centred, order = x - x.mean(0), np.argsort(classes, kind="stable")
    _, starts, sizes = np.unique(classes[order], return_index=True, return_counts=True)
    between = _squares(np.add.reduceat(centred[order], starts)) @ (1 / sizes)
    return ratio(between, _squares(centred).sum())


def dead_units(x: Array) -> float:
    """The share of channels that are the same on every row."""
    ranges = np.ptp(x, axis=0)
    return float(np.mean(ranges <= _DEAD_BELOW * ranges.max()))


def histogram(x: Array) -> tuple[list[int], list[float]]:
    low, high = float(x.min()), float(x.max())
    high = max(high, low + max(1e-6 * abs(low), 1e-30))
    bins = np.minimum((x.ravel() - low) * (BINS / (high - low)), BINS - 1).astype(np.intp)
    return np.bincount(bins, minlength=BINS).tolist(), np.linspace(low, high, BINS + 1).tolist()


def attention_entropy(weights: Array, targets: Array) -> float:
    """Average the normalised entropy over heads, and over targets with several neighbours.

    `weights` is [entries, heads], and `targets` is [entries], with each entry's target.
    """
    choices = np.bincount(targets)
    terms = -(weights * np.log(np.maximum(weights, 1e-300))).mean(1)
    entropies = np.bincount(targets, terms)[choices > 1] / np.log(choices[choices > 1])
    return ratio(entropies.sum(), len(entropies))
