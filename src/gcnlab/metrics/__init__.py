"""Scores of a model's outputs against labels, and the choice of one that suits the labels.

| kind               | outputs                      | labels            |
|--------------------|------------------------------|-------------------|
| binary, multiclass | logits [n, classes]          | class numbers [n] |
| multilabel         | logits [n, K]                | 0 or 1 [n, K]     |
| numeric            | [n, 1], in the label's units | [n]               |
| triples            | ranks [n, 3]: see `triple`   | relations [n]     |
| link, events       | [n, 2 or 3]: see `link`      | zeros [n]         |
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcnlab.errors import InputError, unknown

Array = NDArray[Any]

MIN_EVENNESS = 0.85


@dataclass(frozen=True)
class Metric:
    """A named score for some kinds of target."""

    name: str
    kinds: tuple[str, ...]
    formula: Callable[[Array, Array], float]
    lower_is_better: bool = False
    in_percent: bool = True  # whether it is a fraction, to be shown in percent

    @property
    def sign(self) -> int:
        """The factor that makes a higher value of this metric the better one."""
        return -1 if self.lower_is_better else 1

    def identity(self) -> str:
        """Return what a run's key records of this metric."""
        return self.name

    def default_margin(self, labels: Array) -> float:
        """The largest difference that does not matter, given training and validation labels."""
        return 0.01

    def score(self, outputs: Array, labels: Array) -> float:
        """NaN with no items or a non-finite output, which argmax would turn into a guess."""
        if not len(labels) or not np.isfinite(outputs).all():
            return math.nan
        return self.formula(outputs, labels)


def accuracy(outputs: Array, labels: Array) -> float:
    """The share of items whose largest logit is that of their class."""
    return int(np.count_nonzero(outputs.argmax(1) == labels)) / len(labels)


def class_counts(predicted: Array, labels: Array, classes: int) -> tuple[Array, Array]:
    """Per class: its hits, and its mentions as a label or as a prediction."""
    hits = np.bincount(labels[predicted == labels], minlength=classes)
    mentions = np.bincount(labels, minlength=classes) + np.bincount(predicted, minlength=classes)
    return hits, mentions


def macro_f1(outputs: Array, labels: Array) -> float:
    """The mean F1 of the classes that occur as a label or as a prediction."""
    hits, mentions = class_counts(outputs.argmax(1), labels, outputs.shape[1])
    return float(2 * (hits / np.maximum(mentions, 1)).sum() / np.count_nonzero(mentions))


def share_below(ordered: Array, values: Array) -> Array:
    """The share of the ascending array `ordered` that lies below each value; ties count half."""
    twice = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    return twice / (2 * len(ordered))


def roc_auc(outputs: Array, labels: Array) -> float:
    """The chance that a positive outranks a negative; 0.5 when either class is absent."""
    log_odds = outputs[:, 1] - outputs[:, 0]
    positive = labels == 1
    positives, negatives = np.sort(log_odds[positive]), np.sort(log_odds[~positive])
    if not len(positives) or not len(negatives):
        return 0.5
    return float(share_below(negatives, positives).sum()) / len(positives)


def micro_f1(outputs: Array, labels: Array) -> float:
    """F1 over all (item, label) pairs; 1 when none is true and none is predicted."""
    predicted, true = outputs > 0, labels > 0
    mentions = int(np.count_nonzero(predicted) + np.count_nonzero(true))
    return 2 * int(np.count_nonzero(predicted & true)) / mentions if mentions else 1.0


def r2(outputs: Array, labels: Array) -> float:
    """The share of variance explained; for constant labels, 1 if they are met exactly, else 0."""
    true = labels.astype(np.float64)
    error = np.square(outputs[:, 0] - true).sum()
    spread = np.square(true - true.mean()).sum()
    return float(1 - error / spread if spread else error == 0)


@dataclass(frozen=True)
class MeanOf:
    """A formula that is the mean of a figure from 0 to 1 for each item."""

    by_item: Callable[[Array], Array]

    def __call__(self, outputs: Array, labels: Array) -> float:
        return float(self.by_item(outputs).mean())


@dataclass(frozen=True)
class LinkAuc:
    """The chance that a true link outranks any of the negatives in one column of the outputs."""

    column: int

    def __call__(self, outputs: Array, labels: Array) -> float:
        return float(share_below(np.sort(outputs[:, self.column]), outputs[:, 0]).mean())


def _hits(most: int) -> MeanOf:
    return MeanOf(lambda ranks: (ranks[:, :2] <= most).mean(1))


RANKING = {
    "mrr": MeanOf(lambda ranks: (1 / ranks[:, :2].astype(np.float64)).mean(1)),
    **{f"hits@{most}": _hits(most) for most in (1, 3, 10)},
    "relation_accuracy": MeanOf(lambda ranks: (ranks[:, 2] == 1).astype(np.float64)),
}
METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Metric("accuracy", ("binary", "multiclass"), accuracy),
        Metric("macro_f1", ("binary", "multiclass"), macro_f1),
        Metric("roc_auc", ("binary",), roc_auc),
        Metric("micro_f1", ("multilabel",), micro_f1),
        Metric("r2", ("numeric",), r2),
        Metric("link_auc", ("link", "events"), LinkAuc(1)),
        Metric("historical_auc", ("events",), LinkAuc(2)),
        *(Metric(name, ("triples",), formula) for name, formula in RANKING.items()),
    )
}


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise unknown("metric", name, METRICS)
    return METRICS[name]


def as_metric_name(given: str | Callable[..., Any]) -> str:
    """Return the name by which a study knows a metric."""
    if not isinstance(given, str):
        raise InputError(f"metric must be a name, not {given!r}")
    return given


def choose_metric(name: str | None, kind: str, labels: Array) -> Metric:
    """The metric of that name or, for None, the default for these labels."""
    suitable = [metric.name for metric in METRICS.values() if kind in metric.kinds]
    if not suitable:
        raise unknown("kind of label", kind, (k for m in METRICS.values() for k in m.kinds))
    if name is None:
        name = suitable[0]
        if name == "accuracy" and _imbalanced(labels):
            name = "roc_auc" if kind == "binary" else "macro_f1"
    if name not in METRICS:
        raise unknown("metric", name, METRICS)
    if name not in suitable:
        raise InputError(
            f"metric {name!r} does not suit {kind} labels; choose from {', '.join(suitable)}"
        )
    return METRICS[name]


def _imbalanced(labels: Array) -> bool:
    """Whether accuracy would flatter a model that ignores the small classes.

    Either guessing one class is right two times in three, or the entropy of the classes is well
    below that of equal ones. The ratio of largest to smallest would hang on one stray label.
    """
    counts = np.unique(labels[labels >= 0], return_counts=True)[1]
    if len(counts) < 2:
        return False
    shares = counts / counts.sum()
    evenness = -(shares * np.log(shares)).sum() / math.log(len(shares))
    return bool(3 * counts.max() >= 2 * counts.sum() or evenness < MIN_EVENNESS)
