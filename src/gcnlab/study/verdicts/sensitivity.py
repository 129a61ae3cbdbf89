"""How much each metric depends on single test items, in closed form rather than n rescorings."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gcnlab.metrics import Array, LinkAuc, MeanOf, Metric, classes, ranking, regression
from gcnlab.metrics.classes import LARGEST_LOG_LOSS, class_counts
from gcnlab.metrics.grouped_jackknife import grouped_jackknife
from gcnlab.metrics.links import OnLinks, link_classes
from gcnlab.metrics.metric import Formula
from gcnlab.metrics.mock_outputs import is_numeric
from gcnlab.metrics.ranking import AtTop, chance_in_top, log_odds, share_below
from gcnlab.metrics.user_function import UserFunction

_FEWEST_AROUND_CUTOFF = 3  # items on each side


class Sensitivity(NamedTuple):
    """How one metric responds to single items. No two scores differ by more than `largest_gap`.

    `leave_one_out(outputs, labels)` is the score without each item in turn, or a smooth estimate of
    that. `step(labels)` is about how far it moves when one item goes from right to wrong, or inf if
    the labels tell nothing. All three are in the metric's own units.
    """

    leave_one_out: Callable[[Array, Array], Array]
    step: Callable[[Array], float]
    largest_gap: float = 1.0


def _accuracy(outputs: Array, labels: Array) -> Array:
    hit = outputs.argmax(1) == labels
    return _ratio(np.count_nonzero(hit) - hit, len(labels) - 1)


def _balanced_accuracy(outputs: Array, labels: Array) -> Array:
    hit = outputs.argmax(1) == labels
    sizes, hits = np.bincount(labels), np.bincount(labels, hit)
    recalls = _ratio(hits, sizes)
    own_recall = _ratio(hits[labels] - hit, sizes[labels] - 1)
    classes_left = np.count_nonzero(sizes) - (sizes[labels] == 1)
    return _ratio(recalls.sum() - recalls[labels] + own_recall, classes_left)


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


def _roc_auc(scores: Array, positive: Array) -> Array:
    order = scores.argsort()
    positives, negatives = order[positive[order]], order[~positive[order]]
    without = np.full(len(scores), 0.5)
    for own, others, sign in ((positives, negatives, 1), (negatives, positives, -1)):
        if len(own) > 1 and len(others):
            lead = sign * (share_below(scores[others], scores[own]) - 0.5)
            without[own] += (lead.sum() - lead) / (len(own) - 1)
    return without


def _average_precision(scores: Array, positive: Array) -> Array:
    """An item changes the precision only at its own score and at lower ones."""
    _, level, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    found = np.bincount(level, positive)
    hits, taken = found.cumsum(), sizes.cumsum()
    terms = found * hits / taken
    above = terms.cumsum() - terms

    def from_each_level_down(precisions: Array) -> Array:
        return (found * precisions)[::-1].cumsum()[::-1]

    less_negative = from_each_level_down(_ratio(hits, taken - 1))
    lowered = _ratio(hits - 1, taken - 1)
    less_positive = from_each_level_down(lowered) - lowered
    sums = above[level] + np.where(positive, less_positive[level], less_negative[level])
    return _ratio(sums, hits[-1] - positive)


def _over_labels(
    of_one: Callable[[Array, Array], Array], otherwise: float, outputs: Array, labels: Array
) -> Array:
    """Average over labels. One that loses its last positive or negative leaves the mean."""
    if labels.ndim == 1:
        return of_one(log_odds(outputs), labels == 1)
    sums, counts = np.zeros(len(labels)), np.zeros(len(labels))
    for scores, positive in zip(outputs.T, labels.T > 0, strict=True):
        positives_left = np.count_nonzero(positive) - positive
        stays = (positives_left > 0) & (positives_left < len(labels) - 1)
        sums += stays * of_one(scores, positive)
        counts += stays
    return _ratio(sums, counts, otherwise)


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


def _mean_of_others(figures: Array) -> Array:
    return _ratio(figures.sum() - figures, len(figures) - 1)


def _log_loss(outputs: Array, labels: Array) -> Array:
    return _mean_of_others(classes.log_losses(outputs, labels))


def _rmse(outputs: Array, labels: Array) -> Array:
    return np.sqrt(_mean_of_others(np.square(regression.residuals(outputs, labels))))


def _mae(outputs: Array, labels: Array) -> Array:
    return _mean_of_others(np.abs(regression.residuals(outputs, labels)))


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


def _ranking_step(of_one: Callable[[Array], float], labels: Array) -> float:
    """Return the step of a mean over labels, whose steps add up as independent errors do."""
    columns = [labels] if labels.ndim == 1 else (labels.T > 0).astype(np.int64)
    steps = [of_one(column) for column in columns if _varied(column)]
    return math.hypot(*steps) / len(steps) if steps else math.inf


def _one_positive(labels: Array) -> float:
    return _one_of(int(np.count_nonzero(labels)))


def _log_loss_step(labels: Array) -> float:
    """An item goes wrong when the 90% that its class had moves to another class."""
    others = 1 if labels.ndim == 2 else max(int(labels.max()), 1)
    return math.log(9 * others) * _one_of(len(labels))


def _error_step(labels: Array) -> float:
    """An item goes wrong when it is missed by the labels' standard deviation."""
    return regression.label_spread(labels) / len(labels) if _varied(labels) else math.inf


def _of_mean(formula: MeanOf) -> Sensitivity:
    return Sensitivity(
        lambda outputs, labels: _mean_of_others(formula.by_item(outputs)),
        lambda labels: _one_of(len(labels)),
    )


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


def _of_top(formula: AtTop) -> Sensitivity:
    """Use the influence function, since the jackknife of a count above a cutoff is inconsistent.

    When an item leaves the top, the next one takes its place. The jackknife would credit that one
    item's label to every removal, so here the newcomer is worth the precision around the cutoff.
    """

    def leave_one_out(outputs: Array, labels: Array) -> Array:
        n, scores, positive = len(labels), log_odds(outputs), labels == 1
        count, score = formula.count(n), formula(outputs, labels)
        at_cutoff = _precision_around(scores, positive, count)
        extra_hits = chance_in_top(scores, count) * (positive - at_cutoff)
        if formula.is_recall:
            influence = (extra_hits - score * positive) / max(np.count_nonzero(positive), 1)
        else:
            influence = extra_hits / count
        without: Array = score - (influence - influence.mean()) * n / max(n - 1, 1)
        return without

    def step(labels: Array) -> float:
        count = formula.count(len(labels))
        if count == len(labels) or not _varied(labels):
            return math.inf
        return 1 / (int(np.count_nonzero(labels)) if formula.is_recall else count)

    return Sensitivity(leave_one_out, step)


def _precision_around(scores: Array, positive: Array, rank: int) -> float:
    """Return the share of positives in a window of ranks, which widens more slowly than the top."""
    n = len(scores)
    reach = max(round(min(rank, n - rank) ** 0.8), _FEWEST_AROUND_CUTOFF)
    window = chance_in_top(scores, min(rank + reach, n))
    window -= chance_in_top(scores, max(rank - reach, 0))
    return float(window[positive].sum() / window.sum())


def _on_links(formula: OnLinks) -> Sensitivity:
    """A link and its negative are one item, whose influence is the sum of theirs."""
    binary = _of_formula(formula.binary)

    def leave_one_out(outputs: Array, labels: Array) -> Array:
        without = binary.leave_one_out(*formula.as_classes(outputs))
        of_links, of_negatives = np.split(without, 2)
        return np.asarray(of_links + of_negatives - formula(outputs, labels))

    def step(labels: Array) -> float:
        return binary.step(link_classes(len(labels))) if len(labels) > 1 else math.inf

    return Sensitivity(leave_one_out, step, binary.largest_gap)


def _of_function(formula: UserFunction) -> Sensitivity:
    def step(labels: Array) -> float:
        """Share out among the items the gap between random and perfect outputs."""
        extremes = formula.extremes(labels) if len(labels) > 1 and _varied(labels) else None
        if extremes is None:
            return math.inf
        gap = abs(extremes[1] - extremes[0])
        if is_numeric(labels) or labels.ndim == 2:
            return gap / len(labels)
        wrong_by_chance = 1 - 1 / len(np.unique(labels))
        return gap / wrong_by_chance * _class_step(labels)

    return Sensitivity(partial(grouped_jackknife, formula), step, math.inf)


def _each_class(labels: Array) -> float:
    return _class_step(labels) if len(labels) > 1 else math.inf


_BY_FORMULA: dict[Formula, Sensitivity] = {
    classes.accuracy: Sensitivity(_accuracy, lambda y: _one_of(len(y))),
    classes.balanced_accuracy: Sensitivity(_balanced_accuracy, _each_class),
    classes.macro_f1: Sensitivity(_macro_f1, _each_class),
    classes.micro_f1: Sensitivity(_micro_f1, lambda y: _one_positive(y.any(1))),
    classes.f1: Sensitivity(lambda *given: _micro_f1(*classes.as_one_label(*given)), _one_positive),
    classes.log_loss: Sensitivity(_log_loss, _log_loss_step, LARGEST_LOG_LOSS),
    ranking.roc_auc: Sensitivity(
        partial(_over_labels, _roc_auc, 0.5), partial(_ranking_step, _class_step)
    ),
    ranking.average_precision: Sensitivity(
        partial(_over_labels, _average_precision, 0.0),
        partial(_ranking_step, lambda y: 1 / int(np.count_nonzero(y))),
    ),
    regression.r2: Sensitivity(
        _r2, lambda y: _one_of(len(y)) if _varied(y) else math.inf, math.inf
    ),
    regression.rmse: Sensitivity(_rmse, _error_step, math.inf),
    regression.mae: Sensitivity(_mae, _error_step, math.inf),
}
_BY_TYPE: dict[type, Callable[..., Sensitivity]] = {
    MeanOf: _of_mean,
    LinkAuc: _of_links,
    AtTop: _of_top,
    OnLinks: _on_links,
    UserFunction: _of_function,
}


def _of_formula(formula: Formula) -> Sensitivity:
    build = _BY_TYPE.get(type(formula))
    return build(formula) if build else _BY_FORMULA[formula]


def sensitivity_of(metric: Metric) -> Sensitivity:
    return _of_formula(metric.formula)
