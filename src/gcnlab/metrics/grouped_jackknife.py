"""Each item's influence on a user's function, from a bounded number of calls.

The groups of the usual grouped jackknife are random. Those would tell a run's variance, but not
which items cause it, and so would miss the covariance of runs that test the same items in
different folds. Here a group holds items with similar labels and outputs, which therefore have a
similar influence. Each item gets the mean influence of its group.
"""

import hashlib
import heapq
import math
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from gcnlab.metrics.classes import log_losses, log_probabilities
from gcnlab.metrics.metric import Array, UndefinedScore
from gcnlab.metrics.mock_outputs import is_numeric
from gcnlab.metrics.user_function import UserFunction, quietly

MOST_GROUPS = 128
_KEEP_APART = 10.0  # the weight of a trait in which no group should be mixed
_MOST_REMEMBERED = 4096  # runs of one function

# A study judges the same runs again after each round, so each group's result is kept.
_remembered: WeakKeyDictionary[UserFunction, dict[bytes, list[float]]] = WeakKeyDictionary()


def grouped_jackknife(formula: UserFunction, outputs: Array, labels: Array) -> Array:
    """Estimate the score without each item, calling the function at most `MOST_GROUPS` + 1 times.

    It is exact if there are no more distinct items than groups, as with predictions of few classes.
    """
    true, predicted = formula.arguments(outputs, labels)
    groups = _split(_traits(formula, outputs, labels))
    known = _remembered.setdefault(formula, {})
    key = hashlib.sha256(true.tobytes() + predicted.tobytes()).digest()
    if key not in known:
        if len(known) >= _MOST_REMEMBERED:
            known.clear()
        with quietly():
            score = formula(outputs, labels)
            known[key] = [_without_one(formula, true, predicted, score, one) for one in groups]
    without = np.empty(len(labels))
    for group, value in zip(groups, known[key], strict=True):
        without[group] = value
    return without


def _without_one(
    formula: UserFunction, true: Array, predicted: Array, score: float, group: Array
) -> float:
    """Estimate the score without one member of a group, from the score without several."""
    n = len(true)
    # Removing several smooths a median or a cutoff, but removing too many would not be linear.
    count = min(len(group), math.ceil(2 * n / MOST_GROUPS))
    if all((values[group] == values[group[0]]).all() for values in (true, predicted)):
        count = 1
    removed = group[((np.arange(count) + 0.5) * len(group) / count).astype(np.intp)]
    with suppress(UndefinedScore):  # as when the last positive is gone
        rest = formula.call(np.delete(true, removed, 0), np.delete(predicted, removed, 0))
        return score + (rest - score) * (n - count) / (count * max(n - 1, 1))  # exact for a mean
    return score


def _split(traits: Array) -> list[Array]:
    """Group the items, by halving the most varied group along its most varied trait.

    Each group lists its members in the order of that trait.
    """
    heap: list[tuple[float, int, int, Array]] = []

    def add(members: Array) -> None:
        own = traits[:, members]
        spreads = np.where(np.ptp(own, axis=1) > 0, own.var(1) * len(members), 0)
        trait = int(spreads.argmax())
        members = members[own[trait].argsort(kind="stable")]
        heapq.heappush(heap, (-spreads.sum(), int(members[0]), trait, members))

    add(np.arange(traits.shape[1]))
    while len(heap) < MOST_GROUPS and heap[0][0] < 0:
        _, _, trait, members = heapq.heappop(heap)
        values = traits[trait, members]
        cut = int(np.clip(values.searchsorted(values.mean()), 1, len(members) - 1))
        add(members[:cut])
        add(members[cut:])
    return [members for *_, members in heap]


def _traits(formula: UserFunction, outputs: Array, labels: Array) -> Array:
    """Return [traits, items]: the figures on which an item's influence is likely to depend."""
    if is_numeric(labels):
        traits = _of_numbers(outputs[:, 0].astype(np.float64), labels.astype(np.float64))
    elif labels.ndim == 2:
        traits = _of_several_labels(outputs, labels, formula.takes_probabilities)
    else:
        traits = _of_classes(outputs, labels, formula.takes_probabilities)
    return np.array(traits)


def _standard(values: Array) -> Array:
    values = values.astype(np.float64)
    standard: Array = (values - values.mean()) / (values.std() or 1.0)
    return standard


def _ranks(values: Array) -> Array:
    """Count the values that are at least as high as each."""
    return len(values) - np.sort(values).searchsorted(values)


def _of_numbers(predicted: Array, true: Array) -> list[Array]:
    errors = predicted - true
    of_errors = [errors, np.square(errors), _ranks(np.abs(errors))]
    return [*map(_standard, of_errors), _standard(true) / 2, _standard(_ranks(true)) / 2]


def _of_classes(outputs: Array, labels: Array, probabilities: bool) -> list[Array]:
    predicted, sizes = outputs.argmax(1), np.bincount(labels, minlength=outputs.shape[1])
    right = _KEEP_APART * _standard(predicted == labels)
    rarity = np.sqrt(len(labels) / np.maximum(sizes, 1))
    if not probabilities:
        per_class = (np.arange(len(sizes)), rarity)
        return [right, *(_standard(of[own]) for of in per_class for own in (labels, predicted))]

    logarithms = log_probabilities(outputs)
    own = np.take_along_axis(logarithms, labels[:, None], 1)
    traits = [own[:, 0], np.exp(own[:, 0])]
    if len(sizes) == 2:
        ranks = _ranks(logarithms[:, 1])
        traits += [ranks, np.log(ranks)]  # the logarithm tells apart the items at the very top
    else:
        traits += [np.minimum((logarithms > own).sum(1), 5), np.exp(logarithms.max(1))]
    # The items of a rare class often weigh more, so they get smaller groups.
    weights = rarity[labels] / rarity[labels].mean()
    of_label = _standard(labels) * (_KEEP_APART if len(sizes) == 2 else 1)
    return [right, of_label, *(weights * _standard(trait) for trait in traits)]


def _of_several_labels(outputs: Array, labels: Array, probabilities: bool) -> list[Array]:
    true = labels > 0
    said = np.exp(-np.logaddexp(0, -outputs.astype(np.float64))) if probabilities else outputs > 0
    hits, misses, false_alarms = true * said, true * (1.0 - said), ~true * said
    weights = (np.ones(true.shape[1]), 1 / np.maximum(true.sum(0), 1))  # of micro and macro means
    traits = [part @ weight for part in (hits, misses, false_alarms) for weight in weights]
    if probabilities:
        traits.append(log_losses(outputs, labels))
    return list(map(_standard, traits))
