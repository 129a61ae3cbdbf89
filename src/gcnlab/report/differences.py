"""The figures of a study's table: the forest plot, and scores against each swept key."""

import math
from itertools import islice, product
from statistics import median
from typing import Any

from gcnlab.report.axes import Axis, categories, fitted, minus
from gcnlab.report.figures import STYLES, VERDICT_STYLES, Lines, Mark, Series, Strip, Strips, lines
from gcnlab.report.stored import Stored, beaten, beside_baseline, family
from gcnlab.report.table import difference_text, in_points, metric_name
from gcnlab.spec.text import format_changes, format_value
from gcnlab.store import Row

_MOST_STRIPS = 48
_MOST_PANELS = 6  # for one swept key
_FAR = 5  # a loss this many times the median difference is drawn off the scale


def forest(stored: Stored) -> list[Strips]:
    results = stored.results
    compared = [row for row in results.variants if row.baseline]
    if all(row.difference is None for row in compared):
        return []
    groups: dict[str | None, list[Row]] = {name: [] for name in stored.rows}
    shown = stored.leading(_MOST_STRIPS, compared)
    for row in sorted(shown, key=lambda row: row.role == "control"):
        groups.setdefault(row.baseline, []).append(row)
    strips = []
    for baseline, rows in groups.items():
        strips += [_strip(row, results.margin) for row in rows]
        if rows and any(row.baseline != "baseline" for row in shown):
            strips[-len(rows)].heading = f"against {baseline}"
    margin = 100 * results.margin
    caption = (
        "Bars are 95% intervals, corrected for comparing several variants. "
        f"An interval inside the shaded band (±{margin:g}) means equivalent."
    )
    x = _difference_axis(shown, margin)
    if any(mark.off_scale(x) for strip in strips for mark in strip.marks):
        caption += " An arrow marks a bar that runs off the scale."
    if len(shown) < len(compared):
        caption += f" {len(shown)} of {len(compared):,} rows are drawn; the table has them all."
    label = f"difference in test {metric_name(results.metric)}, in points"
    return [Strips("differences", "Differences", label, x, strips, caption, margin)]


def _strip(row: Row, margin: float) -> Strip:
    label = beside_baseline(row) + " (control)" * (row.role == "control")
    if row.difference is None:
        return Strip(label, [], verdict=row.verdict or "not judged")
    spans = [[100 * end for end in row.interval]] if row.interval else []
    mark = Mark("", VERDICT_STYLES[row.verdict or ""], 100 * row.difference, spans)
    return Strip(label, [mark], minus(difference_text(row, margin)), row.verdict or "")


def _difference_axis(rows: list[Row], margin: float) -> Axis:
    def ends(row: Row) -> list[float]:
        return [100 * end for end in row.interval or [row.difference or 0.0]]

    judged = [row for row in rows if row.difference is not None]
    usual = [row for row in judged if not beaten(row)] or judged
    reach = _FAR * median([max(margin, *map(abs, ends(row))) for row in usual] or [margin])
    near = [row for row in usual if row.verdict != "worse" or min(ends(row)) >= -reach]
    return fitted([-1.5 * margin, 1.5 * margin, *(end for row in near for end in ends(row))])


def sweeps(stored: Stored) -> list[Lines]:
    """Plot the score against each swept key, with a panel for each setting of the other keys."""
    families: dict[str, list[Row]] = {}
    for row in sorted(stored.rows.values(), key=lambda row: row.role == "control"):
        families.setdefault(family(row), []).append(row)
    families = {name: rows for name, rows in families.items() if not all(map(beaten, rows))}
    swept = _swept_values(stored)
    figures = []
    for key, values in swept.items():
        others = {other: own for other, own in swept.items() if other != key}
        caption = "Lines are means over runs, and bands are one standard deviation."
        if any(row.mean is None for rows in families.values() for row in rows):
            caption += " A row with failed runs leaves a gap."
        if len(families) > len(STYLES):
            caption += f" The first {len(STYLES)} of {len(families):,} variants are drawn."
        if (panels := math.prod(map(len, others.values()))) > _MOST_PANELS:
            caption += f" The first {_MOST_PANELS} of {panels:,} such panels are drawn."
        x = categories([format_value(value) for value in values])
        for panel, chosen in enumerate(islice(product(*others.values()), _MOST_PANELS), 1):
            fixed = dict(zip(others, chosen, strict=True))
            cells = [fixed | {key: value} for value in values]
            series = [
                _scores(Series(name, style, []), rows, cells)
                for (name, rows), style in zip(families.items(), STYLES, strict=False)
            ]
            title = f"Test {metric_name(stored.results.metric)} against {key}"
            title += f", at {format_changes(fixed)}" if fixed else ""
            figures += lines(f"sweep {key} {panel}", title, key, x, series, caption)
    for figure in figures:
        figure.height = 240 if len(figures) == 1 else 160
    return figures


def _swept_values(stored: Stored) -> dict[str, list[Any]]:
    """Collect each swept key's values, sorted if they are numbers."""
    seen: dict[str, dict[Any, None]] = {}
    for row in stored.rows.values():
        for key, value in row.sweep.items():
            seen.setdefault(key, {})[value] = None
    return {
        key: sorted(values) if all(isinstance(v, int | float) for v in values) else list(values)
        for key, values in seen.items()
    }


def _scores(series: Series, rows: list[Row], cells: list[dict[str, Any]]) -> Series:
    """Add each cell's score. A row that ignores a swept key is repeated at each of its values."""
    for place, cell in enumerate(cells):
        fitting = (row for row in rows if row.sweep.items() <= cell.items())
        row = max(fitting, key=lambda row: len(row.sweep), default=None)
        mean = in_points(row.mean if row else None)
        std = in_points(row.std if row else None)
        series.points.append((place, mean))
        series.band.append((place, mean - std, mean + std))
    return series
