"""Scores by class, relation or period, side by side for all variants."""

import math
import re
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

from gcnlab.report.axes import fitted, minus, number, periods, shorten
from gcnlab.report.crowding import with_peaks
from gcnlab.report.figures import Figure, Mark, Series, Strip, Strips, Table, lines
from gcnlab.report.stored import MOST_DETAILED, Stored
from gcnlab.report.table import PERCENT, metric_name
from gcnlab.report.units import Units

_MOST_DRAWN, _MOST_POINTS = 12, 200  # groups in a strip chart, and periods on a line
_MOST_LISTED = 2000  # groups in a table
_MOST_CELLS = 50_000  # in all the tables of one breakdown
_MOST_COLUMNS, _PRINTED_WIDTH = 12, 84  # of one table's scores; the width is in characters
_MOST_MEASURES = 6
_DRAWN_MEASURES = 2
_SUMMARY_ROWS = 4  # a table this short, with no sizes, holds statistics and gets no figure
_OVER_TIME = "by period"
# These are shown in points. Any other column is shown as it is stored.
_FRACTION = re.compile(r"recall|precision|accuracy|confusion|f1\b|auc\b|\bmrr\b|\bhits|^r2$", re.I)


@dataclass
class Breakdown:
    title: str
    note: str = ""
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    listed: str = ""  # what the tables hold


def breakdowns(stored: Stored) -> list[Breakdown]:
    titles = dict.fromkeys(title for row in stored.rows.values() for title in row.breakdown)
    made = (_BreakdownBuilder(stored, title).build() for title in titles)
    return [one for one in made if one.figures or one.tables]


class _BreakdownBuilder:
    """Combines the variants' tables of one title. A *group* is a row of them, such as a class."""

    def __init__(self, stored: Stored, title: str) -> None:
        self._stored = stored
        self._title = title
        having = [row for row in stored.rows.values() if title in row.breakdown]
        self._tables = {r.name: r.breakdown[title] for r in stored.leading(MOST_DETAILED, having)}
        self._styles = {name: own for name, own in stored.styles.items() if name in self._tables}
        self._left_out = len(having) - len(self._tables)
        self._reference = stored.leading(1, having)[0].name
        self._first = self._tables[self._reference]
        self._key, *columns = self._first or [""]
        self._groups = [str(name) for name in self._first.get(self._key, [])]
        self._sizes = self._first.get("items")
        self._measures = [name for name in columns if name != "items"]

    def build(self) -> Breakdown:
        made = Breakdown(self._title[:1].upper() + self._title[1:])
        if len(self._groups) == 1:
            made.tables = [self._one_group()]
        elif self._groups and self._measures:
            order, which = self._order()
            if self._title == _OVER_TIME:
                made.figures = self._lines()
            elif self._sizes or len(order) > _SUMMARY_ROWS:
                made.figures = self._strips(order[:_MOST_DRAWN])
                if len(order) > _MOST_DRAWN:
                    made.note = f"Of {len(order):,}, the figures show the {_MOST_DRAWN} {which}."
            self._list(made, order, which)
        if self._left_out:
            made.note += f" {self._left_out:,} more variants are left out."
        return made

    def _cell(self, variant: str, measure: str, group: int) -> Any:
        column = self._tables[variant].get(measure, [])
        return column[group] if group < len(column) else None

    def _units(self, measure: str) -> Units | None:
        """Return a score's units, or None for a column that is shown as it is stored."""
        if measure == self._stored.results.metric:
            return self._stored.units
        return PERCENT if _FRACTION.search(measure) else None

    def _lower_is_better(self, measure: str) -> bool:
        return measure == self._stored.results.metric and self._stored.results.lower_is_better

    def _value(self, variant: str, measure: str, group: int) -> float | None:
        cell = self._cell(variant, measure, group)
        if not isinstance(cell, int | float):
            return None
        units = self._units(measure)
        return units.scaled(cell) if units else cell

    def _text(self, variant: str, measure: str, group: int) -> str:
        cell = self._cell(variant, measure, group)
        if isinstance(cell, str):
            return shorten(cell, 40)
        units = self._units(measure)
        return minus(units.text(cell)) if units else number(cell)

    def _order(self) -> tuple[list[int], str]:
        """Order the groups, and say which come first.

        Many groups go by size times error, since a rare group's score says little.
        """
        measure, groups = self._measures[0], range(len(self._groups))
        if len(groups) <= _MOST_DRAWN or self._title == _OVER_TIME:
            return list(groups), "first"
        units, is_error = self._units(measure), self._lower_is_better(measure)
        is_share = bool(units and units.word) and not is_error

        def loss(group: int) -> float:
            size = self._sizes[group] or 0 if self._sizes else 1
            score = self._value(self._reference, measure, group)
            if score is None:
                return -1.0
            return size * (score if is_error else 100 - score if is_share else 1)

        if is_error:
            which = f"that add most to the {metric_name(measure)} of {self._reference}"
        elif is_share:
            which = f"in which {self._reference} loses the most {metric_name(measure)}"
        else:
            which = "largest" if self._sizes else "first"
        return sorted(groups, key=loss, reverse=True), which

    def _heading(self, measure: str) -> str:
        return f"Test {metric_name(measure)} {self._title}"

    def _caption(self, measure: str) -> str:
        return "Lower is better." * self._lower_is_better(measure)

    def _lines(self) -> list[Figure]:
        x, x_label = periods(self._groups)
        groups = range(len(self._groups))
        figures: list[Figure] = []
        for measure in self._measures[:_DRAWN_MEASURES]:
            series = [
                Series.of(one, style, (self._value(one, measure, group) for group in groups))
                for one, style in self._styles.items()
            ]
            for one in series:
                one.points = with_peaks(one.points, _MOST_POINTS)
            name, title = f"{self._title} {measure}", self._heading(measure)
            figures += lines(name, title, x_label, x, series, self._caption(measure))
        return figures

    def _strips(self, chosen: list[int]) -> list[Figure]:
        figures: list[Figure] = []
        for measure in self._measures[:_DRAWN_MEASURES]:
            strips = [self._strip(measure, group) for group in chosen]
            if drawn := [mark.value for strip in strips for mark in strip.marks]:
                name, title = f"{self._title} {measure}", self._heading(measure)
                x_label, caption = metric_name(measure), self._caption(measure)
                figures.append(Strips(name, title, x_label, fitted(drawn), strips, caption))
        return figures

    def _strip(self, measure: str, group: int) -> Strip:
        values = {one: self._value(one, measure, group) for one in self._styles}
        marks = [Mark(one, self._styles[one], v) for one, v in values.items() if v is not None]
        note = f"n = {number(self._sizes[group])}" if self._sizes else ""
        return Strip(shorten(self._groups[group], 80), marks, note)

    def _list(self, made: Breakdown, order: list[int], which: str) -> None:
        """Add tables with a row for each group, and say what their bounds leave out."""
        listed = order[:_MOST_LISTED]
        affordable = _MOST_CELLS // (len(listed) * len(self._tables))
        measures = self._measures[: min(affordable, _MOST_MEASURES)]
        for measure in measures:
            made.tables += self._tables_of(measure, listed)
        made.listed = f"The numbers for all {len(order):,}"
        if len(listed) < len(order):
            made.listed = f"The numbers for {len(listed):,} of {len(order):,}"
            made.note += f" The tables list the {len(listed):,} {which}."
        if dropped := self._measures[len(measures) :]:
            made.note += f" The tables leave out {', '.join(map(metric_name, dropped))}."

    def _tables_of(self, measure: str, groups: list[int]) -> list[Table]:
        """Tabulate a measure, with the variants shared among tables that fit a printed page."""
        shared = [(self._key, [shorten(self._groups[group], 200) for group in groups])]
        if self._sizes:
            shared.append(("n", [number(self._sizes[group]) for group in groups]))
        scores = [
            (shorten(variant, 60), [self._text(variant, measure, group) for group in groups])
            for variant in self._tables
        ]
        widest = max(len(cell) for _, cells in scores for cell in cells)
        fitting = min(_PRINTED_WIDTH // (widest + 2), _MOST_COLUMNS)
        count = math.ceil(len(scores) / fitting)
        tables = []
        for part in batched(scores, math.ceil(len(scores) / count)):
            header, columns = zip(*shared, *part, strict=True)
            rows = [list(row) for row in zip(*columns, strict=True)]
            tables.append(Table(list(header), rows, self._heading(measure)))
        return tables

    def _one_group(self) -> Table:
        """Lay out a one-row table with a column for each measure, or any other number."""
        named = isinstance(self._first[self._key][0], str)
        measures = self._measures if named else [self._key, *self._measures]
        measures = measures[:_MOST_COLUMNS]
        rows = [[one, *(self._text(one, name, 0) for name in measures)] for one in self._tables]
        return Table(["variant", *map(metric_name, measures)], rows)
