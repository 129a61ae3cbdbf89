"""From measured noise to an interval, and from an interval to a verdict."""

import math
from collections.abc import Sequence
from typing import Literal

from scipy.special import chdtri, stdtrit

from gcnlab.study.verdicts.noise import Spread

Verdict = Literal["equivalent", "better", "worse", "no gain", "cannot tell"]

# Degrees of freedom are pooled as if the runs' variance were at this upper confidence bound.
# Taken as measured, it would give the narrowest interval just when a few runs agree by luck.
_RUN_VARIANCE_BOUND = 0.8


def verdict_of(low: float, high: float, margin: float) -> Verdict:
    """Read an interval in which higher is better. The first verdict that fits is given."""
    if -margin <= low and high <= margin:
        return "equivalent"
    if low > 0:
        return "better"
    if high < 0:
        return "worse"
    return "no gain" if high < margin else "cannot tell"


def interval_around(mean: float, spreads: Sequence[Spread], error: float) -> tuple[float, float]:
    """Return the interval that misses with chance `error`, by the widest of the `spreads`."""
    half_width = max(_half_width(spread, error) for spread in spreads)
    # Allow for disagreements too rare to be in the sample by adding t^2 of them. Models that agree
    # on all n items then get t^2 / n, close to Wilson's bound for a share observed to be zero.
    by_item = spreads[0]
    unseen = (_quantile(by_item.units - 1, error) ** 2 * by_item.step) ** 2
    # Reaching back to zero takes no unseen disagreement, as in McNemar's test.
    past_zero = max(1 - abs(mean) / half_width, 0) if half_width else 1.0
    inward = math.sqrt(half_width**2 + past_zero * unseen)
    outward = math.sqrt(half_width**2 + unseen)
    return (mean - inward, mean + outward) if mean > 0 else (mean - outward, mean + inward)


def _half_width(spread: Spread, error: float) -> float:
    by_runs, by_units = spread.runs - 1, spread.units - 1
    bound = spread.between_runs * by_runs / float(chdtri(by_runs, _RUN_VARIANCE_BOUND))
    freedom = by_units
    if bound:  # Satterthwaite's formula
        share = bound / (bound + spread.shared)
        freedom = min(1 / (share**2 / by_runs + (1 - share) ** 2 / by_units), by_units)
    return max(
        _quantile(freedom, error) * math.sqrt(spread.total),
        _quantile(by_units, error) * math.sqrt(spread.least),
    )


def _quantile(freedom: float, error: float) -> float:
    return -float(stdtrit(freedom, error / 2))
