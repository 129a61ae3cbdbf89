"""The max-t correction for several correlated confidence intervals."""

import numpy as np
from scipy.special import ndtri

from gcnlab.metrics import Array

DRAWS = 1024


def error_per_interval(error: float, correlation: Array, seed: int) -> float:
    """Return the two-sided error rate per interval that gives a family-wise rate of `error`.

    Bonferroni's bound counts a draw once for each statistic beyond the threshold. Drawing given
    that one of them is beyond it measures this overcount, with far fewer draws than waiting for
    rare maxima would take. It grows as the threshold falls, so measuring it at Bonferroni's own
    threshold errs on the wide side.
    """
    count = len(correlation)
    if count == 1:
        return error
    rng = np.random.default_rng(seed)
    tail = error / (2 * count)
    forced = np.tile(np.arange(count), -(-DRAWS // count))
    values, vectors = np.linalg.eigh(correlation)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    draws = rng.standard_normal((len(forced), count)) @ root
    beyond = -ndtri(tail * (1 - rng.random(len(forced))))
    draws += (beyond - draws[np.arange(len(forced)), forced])[:, None] * correlation[forced]
    exceeding = np.maximum((np.abs(draws) >= -ndtri(tail)).sum(1), 1)
    return float(error / (count * np.mean(1 / exceeding)))
