"""Figures of the test score against each swept key."""

import math
from itertools import islice, product
from typing import Any

from gcnlab.report.axes import categories
from gcnlab.report.figures import Lines, Series, lines
from gcnlab.report.stored import Stored, beaten, family
from gcnlab.report.table import metric_name
from gcnlab.report.units import Units
from gcnlab.spec.text import format_changes, format_value
from gcnlab.store import Row

_MOST_PANELS = 6  # for one swept key


def sweeps(stored: Stored) -> list[Lines]:
    """Plot the score against each swept key, with a panel for each setting of the other keys."""
    families: dict[str, list[Row]] = {}
    for row in stored.rows.values():
        if row.role != "chosen":
            families.setdefault(family(row), []).append(row)
    families = {name: rows for name, rows in families.items() if not all(map(beaten, rows))}
    styles, swept = stored.family_styles, _swept_values(stored)
    figures = []
    for key, values in swept.items():
        others = {other: own for other, own in swept.items() if other != key}
        caption = "Lines are means over runs, and bands are one standard deviation."
        caption += " Lower is better." * stored.results.lower_is_better
        if any(row.mean is None for rows in families.values() for row in rows):
            caption += " A row with failed runs leaves a gap."
        if len(families) > len(styles):
            caption += f" {len(styles)} of {len(families):,} variants are drawn."
        if (panels := math.prod(map(len, others.values()))) > _MOST_PANELS:
            caption += f" The first {_MOST_PANELS} of {panels:,} such panels are drawn."
        x = categories([format_value(value) for value in values])
        for panel, chosen in enumerate(islice(product(*others.values()), _MOST_PANELS), 1):
            fixed = dict(zip(others, chosen, strict=True))
            cells = [fixed | {key: value} for value in values]
            series = [
                _scores(Series(name, style, []), families[name], cells, stored.units)
                for name, style in styles.items()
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


def _scores(series: Series, rows: list[Row], cells: list[dict[str, Any]], units: Units) -> Series:
    """Add each cell's score. A row that ignores a swept key is repeated at each of its values."""
    for place, cell in enumerate(cells):
        fitting = (row for row in rows if row.sweep.items() <= cell.items())
        row = max(fitting, key=lambda row: len(row.sweep), default=None)
        mean = units.scaled(row.mean if row else None)
        std = units.scaled(row.std if row else None)
        series.points.append((place, mean))
        series.band.append((place, mean - std, mean + std))
    return series
