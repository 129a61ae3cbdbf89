"""Whether a label of numbers holds classes or amounts."""

from typing import Literal

import numpy as np

from gcnlab.data.raw import Array

FEW_CLASSES = 20
_FEWEST_STEPS = 8  # that can show the shape of a distribution


def guess_kind(numbers: Array) -> Literal["classes", "amounts"] | None:
    """From every labelled node's number. None where they could well be either."""
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) <= 2:
        return "classes"
    if (values != np.round(values)).any():
        return "amounts"
    span = values[-1] - values[0] + 1
    tails_off = len(values) >= max(_FEWEST_STEPS, span / 2) and _tails_off(counts)
    if len(values) <= FEW_CLASSES:
        return None if tails_off else "classes"
    if not _repeat(counts):
        return "amounts"
    if values[0] in (0, 1) and span == len(values):
        return "classes" if counts.mean() >= 10 and not tails_off else None
    if tails_off:
        return "amounts"
    # Amounts that repeat so often would fill their range. Codes leave gaps, or start as 101 does.
    low, high = np.quantile(numbers, (0.1, 0.9), method="lower")
    has_gaps = np.count_nonzero((values >= low) & (values <= high)) < (high - low + 1) / 2
    is_numbered = (values[0] == -1 or values[0] % 100 in (0, 1)) and span < 1.25 * len(values)
    return None if has_gaps or is_numbered else "amounts"


def _repeat(counts: Array) -> bool:
    """Whether most nodes share their value with others, apart from a usual one such as 0."""
    others = np.sort(counts)[:-1]
    return bool(others.mean() >= 3 and np.count_nonzero(others == 1) < others.sum() / 4)


def _tails_off(counts: Array) -> bool:
    """Whether the counts run smoothly down to a few nodes at one end, as those of an amount do."""
    end = min(counts[0], counts[-1])
    if end > 3 or counts.max() < 10 * end:
        return False
    heights = np.log(counts)
    return bool(np.square(np.diff(heights)).mean() < heights.var())
