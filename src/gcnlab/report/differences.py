"""The figures of a study's table: the forest plot, and scores against each swept key."""

import math
from collections import defaultdict
from statistics import median
from typing import Any

from gcnlab.report.axes import Axis, categories, fitted
from gcnlab.report.figures import STYLES, VERDICT_STYLES, Lines, Mark, Series, Strip, Strips, lines
from gcnlab.report.stored import Stored, family
from gcnlab.report.table import difference_text, in_points, metric_name
from gcnlab.spec.text import format_changes, format_value
from gcnlab.store import Row

_MOST_STRIPS = 48
_MOST_PANELS = 6  # for one swept key
_FAR = 5  # times the usual difference: one so large would squash the others, and is left off scale


def forest(stored: Stored) -> list[Strips]:
    results = stored.results
    compared = [row for row in results.variants if row.baseline]
    if all(row.difference is None for row in compared):
        return []
    groups: dict[str | None, list[Row]] = {name: [] for name in stored.rows}
    shown = stored.leading(_MOST_STRIPS, compared)
    for row in sorted(shown, key=lambda row: row.role == "control"):
        groups[row.baseline].append(row)
    strips = []
    for baseline, rows in groups.items():
        strips += [_strip(row) for row in rows]
        if rows and any(row.baseline != "baseline" for row in shown):
            strips[-len(rows)].heading = f"against {baseline}"
    margin = 100 * results.margin
    caption = (
        "Bars are 95% intervals that hold together. "
        f"The shaded band is the margin, ±{margin:g}: an interval inside it means equivalent."
    )
    x = _difference_axis(shown, margin)
    if any(not 0 <= x.share(mark.value) <= 1 for strip in strips for mark in strip.marks):
        caption += " An arrow points to a value off the scale."
    if len(shown) < len(compared):
        caption += f" {len(shown)} of {len(compared):,} rows are drawn; the table has them all."
    label = f"difference in test {metric_name(results.metric)}, in points"
    return [Strips("differences", "Differences", label, x, strips, caption, margin)]


def _strip(row: Row) -> Strip:
    label = f"{row.name} (control)" if row.role == "control" else row.name
    if row.difference is None:
        return Strip(label, [], verdict=row.verdict or "not judged")
    spans = [[100 * end for end in row.interval]] if row.interval else []
    mark = Mark("", VERDICT_STYLES[row.verdict or ""], 100 * row.difference, spans)
    return Strip(label, [mark], difference_text(row), row.verdict or "")


def _difference_axis(rows: list[Row], margin: float) -> Axis:
    def ends(row: Row) -> list[float]:
        return [100 * end for end in row.interval or [row.difference or 0.0]]

    judged = [row for row in rows if row.difference is not None]
    usual = [row for row in judged if row.role != "control"] or judged
    reach = _FAR * median([max(margin, *map(abs, ends(row))) for row in usual] or [margin])
    near = [row for row in judged if row.verdict == "better" or min(ends(row)) >= -reach]
    return fitted([-1.5 * margin, 1.5 * margin, *(end for row in near for end in ends(row))])


def sweeps(stored: Stored) -> list[Lines]:
    """For each swept key, a panel at each combination of the others."""
    order = sorted(stored.rows.values(), key=lambda row: row.role == "control")
    swept = [row for row in order if row.sweep]
    names = dict.fromkeys(family(row) for row in swept)
    styles = dict(zip(names, STYLES, strict=False))
    figures = []
    for number, key in enumerate(dict.fromkeys(key for row in swept for key in row.sweep), 1):
        acting = [row for row in swept if key in row.sweep]
        values = list(dict.fromkeys(row.sweep[key] for row in acting))
        if all(isinstance(value, int | float) for value in values):
            values.sort()
        panels: dict[str, list[Row]] = defaultdict(list)
        for row in acting:
            panels[format_changes({k: v for k, v in row.sweep.items() if k != key})].append(row)
        for panel, (others, own) in enumerate(list(panels.items())[:_MOST_PANELS], 1):
            series = []
            for name, style in styles.items():
                at = {row.sweep[key]: row for row in own if family(row) == name}
                # A row in which the key does not act stands at every value.
                level = stored.rows.get(f"{name},{others}" if others else name)
                series.append(_scores(Series(name, style, []), values, at, level))
            caption = "The mean of the runs, in a band of one standard deviation."
            if any(row.mean is None for row in own):
                caption += " A gap is a failed row."
            if len(names) > len(styles):
                caption += f" The first {len(styles)} of {len(names):,} variants are drawn."
            if len(panels) > _MOST_PANELS:
                caption += f" This is panel {panel} of {len(panels):,}; {_MOST_PANELS} are drawn."
            title = f"Test {metric_name(stored.results.metric)} against {key}"
            figures += lines(
                f"sweep-{number}-{panel}",
                f"{title}, at {others}" if others else title,
                key,
                categories([format_value(value) for value in values]),
                series,
                caption,
            )
    for figure in figures:
        figure.height = 240
    return figures


def _scores(series: Series, values: list[Any], at: dict[Any, Row], level: Row | None) -> Series:
    for place, value in enumerate(values):
        row = at.get(value, level)
        mean = in_points(row.mean) if row else math.nan
        series.points.append((place, mean))
        if row and row.std is not None:
            series.band.append((place, mean - 100 * row.std, mean + 100 * row.std))
    return series
