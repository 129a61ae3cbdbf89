"""From measured noise to an interval, and from an interval to a verdict."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from scipy.special import chdtri, stdtr, stdtrit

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


class Scatter(NamedTuple):
    """The t distribution of a mean around the truth."""

    deviation: float
    freedom: float

    def half_width(self, error: float) -> float:
        return -self.deviation * float(stdtrit(self.freedom, error / 2))

    def beyond(self, distance: float) -> float:
        """Return the chance that the mean lies this far above the truth, or further."""
        if not self.deviation:
            return float(distance <= 0)
        return float(stdtr(self.freedom, -distance / self.deviation))


class Passed(NamedTuple):
    """An earlier look. The row would have stopped there with a mean outside these limits."""

    scatter: Scatter
    below: float
    above: float


def scatter_of(spreads: Sequence[Spread], error: float) -> Scatter:
    """Return the reading of the noise that gives the widest interval at this error rate."""
    readings = [Scatter(math.sqrt(spread.total), _freedom(spread)) for spread in spreads]
    readings += [Scatter(math.sqrt(spread.least), spread.units - 1) for spread in spreads]
    return max(readings, key=lambda scatter: scatter.half_width(error))


def interval_around(
    mean: float, spreads: Sequence[Spread], error: float, passed: Sequence[Passed] = ()
) -> tuple[float, float]:
    """Return the interval that misses with chance `error`, given any looks that were `passed`."""
    scatter = scatter_of(spreads, error)
    below = _reach(scatter, error, [(look.scatter, look.above - mean) for look in passed])
    above = _reach(scatter, error, [(look.scatter, mean - look.below) for look in passed])

    # Allow for disagreements too rare to be in the sample by adding t^2 of them. Models that agree
    # on all n items then get t^2 / n, close to Wilson's bound for a share observed to be zero.
    by_item = spreads[0]
    unseen = Scatter(1.0, by_item.units - 1).half_width(error) ** 2 * by_item.step

    def widened(reach: float, to_zero: float) -> float:
        """Reaching back as far as zero takes no unseen disagreement, as in McNemar's test."""
        share = 1.0 if to_zero <= 0 else 1 - to_zero / max(reach, to_zero)
        return math.sqrt(reach**2 + share * unseen**2)

    return mean - widened(below, mean), mean + widened(above, -mean)


def _reach(scatter: Scatter, error: float, exits: list[tuple[Scatter, float]]) -> float:
    """Return how far an interval reaches on one side, by the stagewise ordering of outcomes.

    A truth that far away is unlikely to give this mean *or* to stop the row earlier on the other
    side. Each exit has an earlier look, and how far beyond the mean the row would have stopped.
    """
    plain = scatter.half_width(error)

    def excess(reach: float) -> float:
        earlier = sum(then.beyond(reach + further) for then, further in exits)
        return scatter.beyond(reach) + earlier - error / 2

    if not exits or excess(plain) <= 0:
        return plain
    from scipy.optimize import brentq

    # Here each chance is at most its share of half the error.
    share = error / (2 * (len(exits) + 1))
    furthest = max(then.half_width(share) - further for then, further in [(scatter, 0), *exits])
    return float(brentq(excess, plain, furthest + 1e-12))


def _freedom(spread: Spread) -> float:
    """Return the degrees of freedom of the total variance, by Satterthwaite's formula."""
    by_runs, by_units = spread.runs - 1, spread.units - 1
    bound = spread.between_runs * by_runs / float(chdtri(by_runs, _RUN_VARIANCE_BOUND))
    if not bound:
        return by_units
    share = bound / (bound + spread.shared)
    return min(1 / (share**2 / by_runs + (1 - share) ** 2 / by_units), by_units)
