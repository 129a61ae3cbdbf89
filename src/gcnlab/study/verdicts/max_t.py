"""Sharing one error rate among correlated intervals: those of several variants, or of looks."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from gcnlab.metrics import Array

DRAWS = 1024


def error_per_interval(error: float, correlation: Array, seed: int) -> float:
    """Return the two-sided error rate per interval that gives a family-wise rate of `error`."""
    shares = np.full(len(correlation), error / len(correlation))
    return float(shares[0] * _overcount(shares, correlation, seed))


def error_per_look(error: float, looks: Sequence[int], seed: int) -> list[float]:
    """Share `error` among intervals that are taken after these numbers of runs.

    A look's share grows as the square of its runs, so that little is lost at the last. The means
    are taken to be as little correlated as they can be, which is when runs are the only noise.
    """
    runs = np.array(looks, np.float64)
    shares = error * runs**2 / (runs @ runs)
    correlation = np.sqrt(np.minimum.outer(runs, runs) / np.maximum.outer(runs, runs))
    levels: list[float] = (shares * _overcount(shares, correlation, seed)).tolist()
    return levels


def _overcount(errors: Array, correlation: Array, seed: int) -> float:
    """Return the sum of the two-sided `errors` over the chance that any of them is made.

    The sum counts a draw once for each statistic beyond its threshold. Drawing given that one of
    them is beyond it measures this overcount, with far fewer draws than waiting for rare maxima
    would take. It grows as the thresholds fall, so raising the errors by it errs on the wide side.
    """
    count = len(correlation)
    if count == 1:
        return 1.0
    rng = np.random.default_rng(seed)
    tails = errors / 2
    forced = np.tile(np.arange(count), -(-DRAWS // count))
    values, vectors = np.linalg.eigh(correlation)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    draws = rng.standard_normal((len(forced), count)) @ root
    beyond = -ndtri(tails[forced] * (1 - rng.random(len(forced))))
    draws += (beyond - draws[np.arange(len(forced)), forced])[:, None] * correlation[forced]
    exceeding = np.maximum((np.abs(draws) >= -ndtri(tails)).sum(1), 1)
    return float(1 / np.average(1 / exceeding, weights=tails[forced]))
