"""How much each metric depends on single test items, in closed form rather than n rescorings."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gcnlab.metrics import METRICS, Array, LinkAuc, MeanOf, Metric, class_counts, share_below


class Sensitivity(NamedTuple):
    """How one metric responds to single items. No two scores differ by more than `largest_gap`.

    `leave_one_out(outputs, labels)` is the score without each item in turn. `step(labels)` is about
    how far it moves when one item goes from right to wrong, or inf if the labels tell nothing.
    """

    leave_one_out: Callable[[Array, Array], Array]
    step: Callable[[Array], float]
    largest_gap: float = 1.0


def _accuracy(outputs: Array, labels: Array) -> Array:
    hit = outputs.argmax(1) == labels
    return _ratio(np.count_nonzero(hit) - hit, len(labels) - 1)


def _macro_f1(outputs: Array, labels: Array) -> Array:
    predicted = outputs.argmax(1)
    hits, mentions = class_counts(predicted, labels, outputs.shape[1])
    f1 = _ratio(2 * hits, mentions)
    # A hit leaves with two mentions of its class, a miss with one mention of each of two classes.
    # A class that loses its last mention leaves the mean.
    less_hit = _ratio(2 * hits - 2, mentions - 2) - f1
    less_miss = _ratio(2 * hits, mentions - 1) - f1
    last_mention = (mentions == 1).astype(np.int64)
    hit = predicted == labels
    change = np.where(hit, less_hit[labels], less_miss[labels] + less_miss[predicted])
    gone = np.where(hit, mentions[labels] == 2, last_mention[labels] + last_mention[predicted])
    return _ratio(f1.sum() + change, np.count_nonzero(mentions) - gone)


def _roc_auc(outputs: Array, labels: Array) -> Array:
    log_odds = outputs[:, 1] - outputs[:, 0]
    order = log_odds.argsort()
    positive = labels[order] == 1
    positives, negatives = order[positive], order[~positive]
    scores = np.full(len(labels), 0.5)
    for own, others, sign in ((positives, negatives, 1), (negatives, positives, -1)):
        if len(own) > 1 and len(others):
            lead = sign * (share_below(log_odds[others], log_odds[own]) - 0.5)
            scores[own] += (lead.sum() - lead) / (len(own) - 1)
    return scores


def _micro_f1(outputs: Array, labels: Array) -> Array:
    predicted, true = outputs > 0, labels > 0
    hits, mentions = (predicted & true).sum(1), predicted.sum(1) + true.sum(1)
    return _ratio(2 * (hits.sum() - hits), mentions.sum() - mentions, otherwise=1.0)


def _r2(outputs: Array, labels: Array) -> Array:
    n, true = len(labels), labels.astype(np.float64)
    errors, deviations = np.square(outputs[:, 0] - true), np.square(true - true.mean())
    spread = deviations.sum() - deviations * n / max(n - 1, 1)
    # Where the other labels are all equal, the subtraction leaves rounding error, not spread.
    spread[spread < 1e-12 * deviations.sum()] = 0
    return 1 - _ratio(errors.sum() - errors, spread, otherwise=1.0)


def _ratio(above: Array, below: Array | int, otherwise: float = 0.0) -> Array:
    quotients = np.full(len(above), otherwise)
    np.divide(above, below, out=quotients, where=below > 0)
    return quotients


def _one_of(items: int) -> float:
    return 1 / items if items > 1 else math.inf


def _class_step(labels: Array) -> float:
    """Return an item's root-mean-square weight when every class weighs the same."""
    sizes = np.bincount(labels)
    weights = 1 / (np.count_nonzero(sizes) * sizes[sizes > 0])
    return math.sqrt(weights @ weights / len(weights))


def _varied(labels: Array) -> bool:
    return bool(labels.min() < labels.max())


def _of_mean(formula: MeanOf) -> Sensitivity:
    def leave_one_out(outputs: Array, labels: Array) -> Array:
        figures = formula.by_item(outputs)
        return _ratio(figures.sum() - figures, len(labels) - 1)

    return Sensitivity(leave_one_out, lambda y: _one_of(len(y)))


def _of_links(formula: LinkAuc) -> Sensitivity:
    def leave_one_out(outputs: Array, labels: Array) -> Array:
        """Leave out each link together with its negative."""
        n, true, false = len(labels), outputs[:, 0], outputs[:, formula.column]
        wins, losses = (
            n * share_below(np.sort(false), true),
            n - n * share_below(np.sort(true), false),
        )
        return _ratio(wins.sum() - wins - losses + (np.sign(true - false) + 1) / 2, (n - 1) ** 2)

    return Sensitivity(leave_one_out, lambda y: _one_of(len(y)))


SENSITIVITIES = {
    **{m.name: _of_links(m.formula) for m in METRICS.values() if isinstance(m.formula, LinkAuc)},
    **{m.name: _of_mean(m.formula) for m in METRICS.values() if isinstance(m.formula, MeanOf)},
    "accuracy": Sensitivity(_accuracy, lambda y: _one_of(len(y))),
    "macro_f1": Sensitivity(_macro_f1, lambda y: _class_step(y) if len(y) > 1 else math.inf),
    "roc_auc": Sensitivity(_roc_auc, lambda y: _class_step(y) if _varied(y) else math.inf),
    "micro_f1": Sensitivity(_micro_f1, lambda y: _one_of(int(np.count_nonzero(y.any(1))))),
    "r2": Sensitivity(_r2, lambda y: _one_of(len(y)) if _varied(y) else math.inf, math.inf),
}


def sensitivity_of(metric: Metric) -> Sensitivity:
    return SENSITIVITIES[metric.name]
