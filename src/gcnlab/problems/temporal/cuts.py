"""Cutting a timeline into training, validation and test periods."""

import numpy as np

from gcnlab.data.clock import Clock, Timeline
from gcnlab.data.raw import Array, Split
from gcnlab.data.splits import splitters as splits
from gcnlab.data.splits.splitters import Shares

TEST_PERIODS = 5


def split_events(timeline: Timeline, shares: Shares, clock: Clock) -> Split:
    every = np.ones(len(timeline.time), bool)
    return splits.by_time(timeline.time, every, shares, clock.column or "time", "events").splits[0]


def period_ends(times: Array, count: int) -> list[float]:
    """Cuts ascending times into up to `count` periods of equal size, and gives their ends."""
    cuts: list[float] = np.unique(
        times[(np.arange(1, count + 1) * len(times) - 1) // count]
    ).tolist()
    return cuts
