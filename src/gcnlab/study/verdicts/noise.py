"""Paired differences, and the two sources of noise in their mean.

If the differences of R runs have sample variance s2, and any two of them have covariance c because
they were tested on the same items, their mean has variance s2 / R + c. More runs shrink the first
term alone. The jackknife over items gives c. Summing it over pairs of *different* runs leaves out
the luck of one run on one item, which s2 already holds and a two-way bootstrap counts again.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gcnlab.metrics import Array, Metric
from gcnlab.study.verdicts.sensitivity import SENSITIVITIES


class Comparison(NamedTuple):
    """The test outputs of a baseline and of a variant, one array per run.

    `identical` says that they have the very same spec. Comparisons that hold the same `baseline`
    object share the work done on it.
    """

    baseline: Sequence[Array]
    variant: Sequence[Array]
    identical: bool = False


class Noise(NamedTuple):
    """The uncertainty in the mean differences of several comparisons."""

    differences: Array  # [comparisons, runs]
    item_variance: Array  # [comparisons]: c, which no number of runs removes
    item_covariance: Array  # [comparisons, comparisons], of the means, were the runs fixed
    step: float  # how far one more disagreement would move a mean
    effective_items: float  # the size of one shared test set that would tell as much


def measure_noise(
    metric: Metric,
    labels: Array,
    items: Sequence[Array],
    comparisons: Sequence[Comparison],
    subjects: Array | None = None,
) -> Noise:
    """Estimate the noise run by run, keeping one number per comparison and tested item."""
    runs = len(items)
    subjects = np.arange(len(labels)) if subjects is None else subjects
    times_tested = np.zeros(len(labels))
    for tested in items:
        times_tested[subjects[tested]] += 1
    column = np.cumsum(times_tested > 0) - 1

    differences = np.empty((len(comparisons), runs))
    summed = np.zeros((len(comparisons), column[-1] + 1))
    within_runs = np.zeros(len(comparisons))
    step = 0.0
    for run, tested in enumerate(items):
        truth, columns = labels[tested], column[subjects[tested]]
        baselines: dict[int, tuple[float, Array]] = {}
        for row, (baseline, variant, _) in enumerate(comparisons):
            if id(baseline) not in baselines:
                baselines[id(baseline)] = _score_and_influence(metric, baseline[run], truth)
            baseline_score, baseline_influence = baselines[id(baseline)]
            score, influence = _score_and_influence(metric, variant[run], truth)
            influence -= baseline_influence
            differences[row, run] = score - baseline_score
            influence = np.bincount(columns, influence, summed.shape[1])
            summed[row] += influence
            within_runs[row] += influence @ influence
        items_each = len(columns) / np.count_nonzero(np.bincount(columns))
        step += SENSITIVITIES[metric.name].step(truth) * items_each / runs

    products = summed @ summed.T
    between_runs = (products.diagonal() - within_runs) / max(runs * (runs - 1), 1)
    tests = float(times_tested.sum())
    effective_items = tests**2 / float(times_tested @ times_tested)
    return Noise(
        differences=differences,
        item_variance=np.maximum(between_runs, 0),
        item_covariance=products / runs**2,
        step=step * tests / runs / effective_items,
        effective_items=effective_items,
    )


def _score_and_influence(metric: Metric, outputs: Array, labels: Array) -> tuple[float, Array]:
    """Return the score and each item's influence. Their squares sum to the jackknife variance."""
    score, n = metric.score(outputs, labels), len(labels)
    if math.isnan(score):
        raise ValueError("cannot judge a run with non-finite outputs or no test items")
    without = SENSITIVITIES[metric.name].leave_one_out(outputs, labels)
    return score, (without.sum() / n - without) * math.sqrt((n - 1) / n)
