"""Keeping a chart's lines readable: fewer points, and no line or marker hidden by another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Point = tuple[float, float]

_THINNEST = 1.7  # in pixels, as are the distances below
_SAME_LINE = 2.0
_SAME_MARKER = 6.0


def with_peaks(points: list[Point], most: int) -> list[Point]:
    """Thin a line to at most `most` points: its ends, and the extremes of each stretch.

    A stretch with no finite point keeps one gap.
    """
    if len(points) <= most:
        return points
    heights = np.array([y for _, y in points])
    kept = {0, len(points) - 1}
    for stretch in np.array_split(np.arange(len(points)), most // 2 - 1):
        finite = stretch[np.isfinite(heights[stretch])]
        if len(finite):
            kept |= {finite[heights[finite].argmin()], finite[heights[finite].argmax()]}
        else:
            kept.add(stretch[0])
    return [points[place] for place in sorted(kept)]


def line_widths(lines: Sequence[Sequence[Point]]) -> list[float]:
    """Make each line wider than those that run along it, so that it shows on both sides of them.

    Heights are in pixels, and earlier lines are drawn on top.
    """
    arrays = [np.array(line, float).reshape(-1, 2) for line in lines]
    depths: list[int] = []
    for line in arrays:
        above = zip(arrays, depths, strict=False)
        depths.append(max((depth + 1 for top, depth in above if _covers(top, line)), default=0))
    step = 2.6 if max(depths, default=0) < 3 else 1.8
    return [round(_THINNEST + step * depth, 1) for depth in depths]


def _covers(top: NDArray[np.float64], line: NDArray[np.float64]) -> bool:
    line = line[np.isfinite(line[:, 1])]
    if not len(top) or not len(line):
        return False
    heights = np.interp(line[:, 0], top[:, 0], top[:, 1], left=np.nan, right=np.nan)
    return bool(np.mean(abs(heights - line[:, 1]) < _SAME_LINE) > 0.7)


def marker_shifts(heights: Sequence[float], pitch: float) -> list[float]:
    """Return how far to move each marker at one x sideways, so that close ones stand in a row."""
    clusters: list[list[int]] = []
    for place in sorted(range(len(heights)), key=heights.__getitem__):
        if clusters and heights[place] - heights[clusters[-1][-1]] < _SAME_MARKER:
            clusters[-1].append(place)
        else:
            clusters.append([place])
    shifts = [0.0] * len(heights)
    for cluster in clusters:
        for rank, place in enumerate(sorted(cluster)):
            shifts[place] = round(pitch * (rank - (len(cluster) - 1) / 2), 1)
    return shifts
