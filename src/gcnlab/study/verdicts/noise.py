"""Paired differences, and the two sources of noise in their mean.

If the differences of R runs have sample variance s2, and any two of them have covariance c because
they were tested on the same items, their mean has variance s2 / R + c. The jackknife over items
gives c. Summing it over pairs of *different* runs leaves out the luck of one run on one item, which
s2 already holds and a two-way bootstrap counts again.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gcnlab.metrics import Array, Metric
from gcnlab.study.verdicts.sensitivity import sensitivity_of

# A weighted sum of scores. Each term has a weight, and a model's test outputs by run.
type Contrast = Sequence[tuple[float, Sequence[Array]]]


def difference(baseline: Sequence[Array], variant: Sequence[Array]) -> Contrast:
    return [(-1.0, baseline), (1.0, variant)]


class Spread(NamedTuple):
    """The variance of one mean difference, if the test items come in independent units."""

    runs: int
    units: float  # their effective number
    step: float  # how far one more disagreement would move the mean
    between_runs: float  # s2 / R
    shared: float  # c
    lasting: float  # the part of the total that no number of runs removes
    least: float  # the variance if the trained models were fixed, which the total cannot be below

    @property
    def total(self) -> float:
        return self.between_runs + self.shared


class Noise(NamedTuple):
    """The uncertainty in the means of several contrasts."""

    means: Array
    spreads: list[list[Spread]]  # for each contrast: by single items, and then by any clusters
    correlation: Array  # between the means, as far as the items show it
    items: int  # how many were tested


def measure_noise(
    metric: Metric,
    labels: Array,
    items: Sequence[Array],
    contrasts: Sequence[Contrast],
    subjects: Array | None = None,
    clusters: Array | None = None,
) -> Noise:
    """Estimate the noise run by run, keeping one number per contrast and tested item."""
    runs = len(items)
    subjects = np.arange(len(labels)) if subjects is None else subjects
    groupings = [subjects] if clusters is None else [subjects, clusters]
    sums = [_UnitSums(units, items, len(contrasts)) for units in groupings]

    differences = np.empty((len(contrasts), runs))
    for run, tested in enumerate(items):
        truth = labels[tested]
        known: dict[int, tuple[float, Array]] = {}  # so that a baseline is scored once
        for row, contrast in enumerate(contrasts):
            total, influences = 0.0, np.zeros(len(tested))
            for weight, outputs in contrast:
                if id(outputs) not in known:
                    known[id(outputs)] = _score_and_influence(metric, outputs[run], truth)
                score, influence = known[id(outputs)]
                total += weight * score
                influences += weight * influence
            differences[row, run] = total
            for by_unit in sums:
                by_unit.add(row, run, influences)

    step = _step(metric, labels, items, subjects)
    spreads = [by_unit.spreads(differences, step) for by_unit in sums]
    covariance = sums[0].summed @ sums[0].summed.T / runs**2
    # A handful of runs shows correlations that are not there, so only those seen in items count.
    variances = np.maximum([spread.total for spread in spreads[0]], covariance.diagonal())
    scale = np.sqrt(variances + step**2)
    correlation = covariance / np.outer(scale, scale)
    np.fill_diagonal(correlation, 1)
    by_contrast = [list(own) for own in zip(*spreads, strict=True)]
    return Noise(differences.mean(1), by_contrast, correlation, sums[0].summed.shape[1])


class _UnitSums:
    """Sums the items' influences within each unit, over the runs."""

    def __init__(self, units: Array, items: Sequence[Array], contrasts: int) -> None:
        is_tested = np.zeros(units.max() + 1, bool)
        for tested in items:
            is_tested[units[tested]] = True
        self._column = (np.cumsum(is_tested) - 1)[units]
        self._items, self._width = items, int(is_tested.sum())
        self.summed = np.zeros((contrasts, self._width))
        self._squares = np.zeros(contrasts)
        self._along_shares = np.zeros((contrasts, len(items)))
        self._run, self._columns, self._shares = -1, self._column, self._squares

    def _shares_in(self, run: int) -> Array:
        """Return each unit's share of a run's test items."""
        if run != self._run:
            self._run, self._columns = run, self._column[self._items[run]]
            self._shares = np.bincount(self._columns, minlength=self._width) / len(self._columns)
        return self._shares

    def add(self, row: int, run: int, influences: Array) -> None:
        shares = self._shares_in(run)
        by_unit = np.bincount(self._columns, influences, self._width)
        self.summed[row] += by_unit
        self._squares[row] += by_unit @ by_unit
        self._along_shares[row, run] = by_unit @ shares

    def spreads(self, differences: Array, step: float) -> list[Spread]:
        runs = differences.shape[1]
        deviations = differences - differences.mean(1, keepdims=True)
        # Influences sum to zero in each run. Adding the run's own deviation centres them on the
        # mean of all runs instead, which matters if a fold has few units.
        weights, own_overlap = np.zeros(self._width), 0.0
        for run in range(runs):
            shares, deviation = self._shares_in(run), deviations[:, run]
            self.summed += np.outer(deviation, shares)
            concentration = shares @ shares
            self._squares += 2 * deviation * self._along_shares[:, run]
            self._squares += deviation**2 * concentration
            weights += shares
            own_overlap += concentration

        all_overlap = float(weights @ weights)
        units = runs**2 / all_overlap
        unbiased = units / max(units - 1, 1e-9)
        products = np.einsum("ij,ij->i", self.summed, self.summed)
        pairs = max(runs * (runs - 1), 1)
        between_runs = np.square(deviations).sum(1) / pairs
        covariance = (products - self._squares) / pairs
        total = np.maximum(unbiased * (covariance + between_runs), between_runs)
        shared = total - between_runs
        # Few rounds of folds overlap less than many would, and one round not at all.
        overlap = (all_overlap - own_overlap) / pairs * units
        lasting = np.minimum(shared / overlap, total) if overlap > 1e-6 else 0 * total
        steps = [_usual_step(summed / runs, step) for summed in self.summed]
        columns = steps, between_runs, shared, lasting, unbiased * products / runs**2
        return [Spread(runs, units, *own) for own in np.stack(columns, 1).tolist()]


def _step(metric: Metric, labels: Array, items: Sequence[Array], subjects: Array) -> float:
    """Return how far the mean of all runs moves if one subject goes from right to wrong."""
    times_tested = np.zeros(len(labels))
    in_one_run = 0.0
    for tested in items:
        is_tested = np.bincount(subjects[tested], minlength=len(labels)) > 0
        times_tested += is_tested
        items_each = len(tested) / np.count_nonzero(is_tested)
        in_one_run += sensitivity_of(metric).step(labels[tested]) * items_each / len(items)
    share_of_runs = times_tested @ times_tested / times_tested.sum() / len(items)
    return float(in_one_run * share_of_runs)


def _usual_step(influences: Array, step: float) -> float:
    """Return the size of a typical disagreement, as if one more item had changed by a whole `step`.

    It is less than a step where models disagree on an item in only some of their runs.
    """
    if not 0 < step < math.inf:
        return step
    sizes = np.minimum(np.abs(influences) / step, 1)
    squares = sizes * sizes
    return step * float((squares @ sizes + 1) / (squares.sum() + 1))


def _score_and_influence(metric: Metric, outputs: Array, labels: Array) -> tuple[float, Array]:
    """Return the score and each item's influence, which for a mean is its deviation over n."""
    score, n = metric.score(outputs, labels), len(labels)
    if math.isnan(score):
        raise ValueError("cannot judge a run with non-finite outputs or no test items")
    without = sensitivity_of(metric).leave_one_out(outputs, labels)
    return score, (without.sum() / n - without) * ((n - 1) / n)
