"""Scores by test period, and how far they spread."""

from collections.abc import Callable, Mapping
from statistics import fmean, pstdev

import numpy as np

from gcnlab.data.clock import Clock
from gcnlab.data.raw import Array
from gcnlab.problems.learner import Columns


def period_tables(
    clock: Clock, periods: Array, measures: Mapping[str, Callable[[Array], float]]
) -> dict[str, Columns]:
    """Tables of each period's scores, and of their mean, spread and worst.

    `periods` numbers each item's period. A measure scores the items that a mask selects.
    """
    numbers, sizes = np.unique(periods, return_counts=True)
    scores = {name: [of(periods == n) for n in numbers] for name, of in measures.items()}
    names = [f"to {clock.text(clock.cuts[number])}" for number in numbers]
    by_period: Columns = {"period": names, "items": sizes.tolist()}
    over_time: Columns = {"over the periods": ["mean", "standard deviation", "worst"]}
    over_time |= {name: [fmean(own), pstdev(own), min(own)] for name, own in scores.items()}
    return {"by period": by_period | scores, "over time": over_time}
