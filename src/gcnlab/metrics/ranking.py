"""Metrics of the order in which a model puts the items, from most to least likely positive."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from gcnlab.metrics.metric import Array


def share_below(ordered: Array, values: Array) -> Array:
    """The share of the ascending array `ordered` that lies below each value; ties count half."""
    twice = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    return twice / (2 * len(ordered))


def log_odds(outputs: Array) -> Array:
    """Rank by these, since probabilities would tie where the softmax saturates."""
    return outputs[:, 1] - outputs[:, 0]


def _mean_over_labels(
    of_one: Callable[[Array, Array], float], outputs: Array, labels: Array, otherwise: float
) -> float:
    """Average over the labels that some items have and others lack. Two classes are one label."""
    if labels.ndim == 1:
        return of_one(log_odds(outputs), labels == 1)
    scores = [
        of_one(column, positive)
        for column, positive in zip(outputs.T, labels.T > 0, strict=True)
        if positive.any() and not positive.all()
    ]
    return math.fsum(scores) / len(scores) if scores else otherwise


def _roc_auc(scores: Array, positive: Array) -> float:
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    if not len(positives) or not len(negatives):
        return 0.5
    return float(share_below(negatives, positives).sum()) / len(positives)


def roc_auc(outputs: Array, labels: Array) -> float:
    """The chance that a positive outranks a negative; 0.5 when either class is absent."""
    return _mean_over_labels(_roc_auc, outputs, labels, otherwise=0.5)


def _average_precision(scores: Array, positive: Array) -> float:
    positives = np.sort(scores[positive])
    if not len(positives):
        return 0.0
    hits = len(positives) - positives.searchsorted(positives)
    taken = len(scores) - np.sort(scores).searchsorted(positives)
    return float((hits / taken).mean())


def average_precision(outputs: Array, labels: Array) -> float:
    """The mean, over positives, of the precision among the items that score at least as high."""
    return _mean_over_labels(_average_precision, outputs, labels, otherwise=0.0)


def chance_in_top(scores: Array, count: int) -> Array:
    """Each item's chance of being among the `count` highest, were ties broken at random."""
    if count == 0:
        return np.zeros(len(scores))
    cutoff = np.partition(scores, -count)[-count]
    above, tied = scores > cutoff, scores == cutoff
    chances: Array = above + tied * ((count - above.sum()) / tied.sum())
    return chances


@dataclass(frozen=True)
class AtTop:
    """Precision or recall among the items with the highest scores.

    Items that tie at the cutoff share the remaining places, so their order does not matter.
    """

    size: int | Fraction  # a number of items, or a share of them
    is_recall: bool

    def count(self, items: int) -> int:
        """How many of so many items are taken. A share is rounded up."""
        wanted = self.size if isinstance(self.size, int) else math.ceil(self.size * items)
        return min(wanted, items)

    def __call__(self, outputs: Array, labels: Array) -> float:
        count, positive = self.count(len(labels)), labels == 1
        hits = float(chance_in_top(log_odds(outputs), count)[positive].sum())
        return hits / (max(int(positive.sum()), 1) if self.is_recall else count)
