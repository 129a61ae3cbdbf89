"""From measured noise to simultaneous intervals, and from an interval to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from gcnlab.errors import InputError
from gcnlab.metrics import Array, Metric
from gcnlab.study.verdicts.max_t import error_per_interval
from gcnlab.study.verdicts.noise import Comparison, Noise, measure_noise
from gcnlab.study.verdicts.sensitivity import SENSITIVITIES

Verdict = Literal["equivalent", "better", "worse", "cannot tell"]
Advice = Literal["more runs", "more labels", ""]

ERROR_RATE = 0.05


@dataclass(frozen=True)
class Judgement:
    """A variant's score minus its baseline's. With too little data, the interval is None."""

    difference: float
    interval: tuple[float, float] | None
    verdict: Verdict
    advice: Advice = ""


IDENTICAL = Judgement(0.0, (0.0, 0.0), "equivalent")


def judge(
    metric: Metric,
    labels: Array,
    items: Sequence[Array],
    comparisons: Sequence[tuple[Sequence[Array], Sequence[Array], bool]],
    *,
    margin: float = 0.01,
    seed: int = 0,
    subjects: Array | None = None,
) -> list[Judgement]:
    """Judge each `Comparison`. The 95% intervals are corrected for comparing several variants.

    `items[r]` are the distinct positions in `labels` that run r was tested on, and each side's
    r-th outputs follow their order. Items that have the same number in `subjects`, such as one
    node at several times, count as one piece of evidence.
    """
    if not margin >= 0:
        raise InputError(f"margin must be zero or more, not {margin}")
    given = [Comparison(*comparison) for comparison in comparisons]
    in_doubt = [comparison for comparison in given if not comparison.identical]
    if not in_doubt:
        return [IDENTICAL] * len(given)
    sizes = [len(tested) for tested in items]
    sides = (side for baseline, variant, _ in in_doubt for side in (baseline, variant))
    if not sizes or any([len(outputs) for outputs in side] != sizes for side in sides):
        raise ValueError("each side needs outputs for every test item of every run")

    noise = measure_noise(metric, labels, items, in_doubt, subjects)
    judged = iter(_judgements(noise, SENSITIVITIES[metric.name].largest_gap, margin, seed))
    return [IDENTICAL if comparison.identical else next(judged) for comparison in given]


def verdict_of(low: float, high: float, margin: float) -> Verdict:
    """A difference that is surely within the margin is equivalent, even if surely not zero."""
    if -margin <= low and high <= margin:
        return "equivalent"
    if low > 0:
        return "better"
    return "worse" if high < 0 else "cannot tell"


def _judgements(noise: Noise, largest_gap: float, margin: float, seed: int) -> list[Judgement]:
    means: list[float] = noise.differences.mean(1).tolist()
    if math.isinf(noise.step):
        return [Judgement(mean, None, "cannot tell", "more labels") for mean in means]
    if noise.differences.shape[1] == 1:
        return [Judgement(mean, None, "cannot tell", "more runs") for mean in means]

    judgements = []
    for mean, from_runs, from_items in zip(means, *_half_widths(noise, seed), strict=True):
        half_width = math.hypot(from_runs, from_items)
        low, high = max(mean - half_width, -largest_gap), min(mean + half_width, largest_gap)
        verdict = verdict_of(low, high, margin)
        remedy: Advice = "more runs" if from_runs > from_items else "more labels"
        advice: Advice = remedy if verdict == "cannot tell" else ""
        judgements.append(Judgement(mean, (low, high), verdict, advice))
    return judgements


def _half_widths(noise: Noise, seed: int) -> tuple[Array, Array]:
    """Return the intervals' half-widths due to runs, and those due to test items.

    Each has its own t quantile. Pooled degrees of freedom would be narrowest just when a few runs
    agree by luck.
    """
    runs = noise.differences.shape[1]
    run_variance = noise.differences.var(1, ddof=1) / runs
    # A handful of runs shows correlations that are not there, so only those seen in items count.
    variance = np.maximum(run_variance + noise.item_variance, noise.item_covariance.diagonal())
    scale = np.sqrt(variance + noise.step**2)
    correlation = noise.item_covariance / np.outer(scale, scale)
    np.fill_diagonal(correlation, 1)
    level = 1 - error_per_interval(ERROR_RATE, correlation, seed) / 2
    t_runs, t_items = stdtrit([runs - 1, noise.effective_items - 1], level)
    # Allow for disagreements too rare to be in the sample by adding t^2 of them. Models that agree
    # on all n items then get t^2 / n, close to Wilson's bound for a share observed to be zero.
    unseen = (t_items * noise.step) ** 2
    return t_runs * np.sqrt(run_variance), t_items * np.sqrt(noise.item_variance + unseen)
