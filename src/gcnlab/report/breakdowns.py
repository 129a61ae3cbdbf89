"""Scores by class, relation or period, side by side for all variants."""

import re
from dataclasses import dataclass, field
from typing import Any

from gcnlab.report.axes import categories, fitted, number, shorten
from gcnlab.report.figures import Figure, Mark, Series, Strip, Strips, Table, lines
from gcnlab.report.stored import MOST_DETAILED, Stored
from gcnlab.report.table import in_points, metric_name, points

_MOST_GROUPS, _MOST_PERIODS, _MOST_MEASURES = 12, 200, 6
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
    tables: dict[str, Table] = field(default_factory=dict)  # by measure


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
            made.tables[""] = self._one_group()
        elif self._groups and self._measures:
            over_time = self._title == _OVER_TIME
            chosen, made.note = self._periods() if over_time else self._weakest()
            if self._sizes or over_time or len(self._groups) > _SUMMARY_ROWS:
                draw = self._lines if over_time else self._strips
                for measure in self._measures[:_DRAWN_MEASURES]:
                    made.figures += draw(f"{self._title} {measure}", measure, chosen)
            for measure in self._measures[:_MOST_MEASURES]:
                made.tables[self._heading(measure)] = self._table(measure, chosen)
        if self._left_out:
            made.note += f" {self._left_out:,} more variants are in study.json."
        return made

    def _cell(self, variant: str, measure: str, group: int) -> Any:
        column = self._tables[variant].get(measure, [])
        return column[group] if group < len(column) else None

    def _in_points(self, measure: str) -> bool:
        return measure == self._stored.results.metric or bool(_FRACTION.search(measure))

    def _value(self, variant: str, measure: str, group: int) -> float | None:
        cell = self._cell(variant, measure, group)
        if not isinstance(cell, int | float):
            return None
        return in_points(cell) if self._in_points(measure) else cell

    def _text(self, variant: str, measure: str, group: int) -> str:
        cell = self._cell(variant, measure, group)
        if isinstance(cell, str):
            return shorten(cell, 40)
        return points(cell) if self._in_points(measure) else number(cell)

    def _periods(self) -> tuple[list[int], str]:
        count = len(self._groups)
        step = (count - 1) // _MOST_PERIODS + 1
        note = f"One in {step} of the {count:,} periods is drawn." if step > 1 else ""
        return list(range(0, count, step)), note

    def _weakest(self) -> tuple[list[int], str]:
        """Choose the groups to show by size times error, since a rare group's score says little."""
        measure, count = self._measures[0], len(self._groups)
        if count <= _MOST_GROUPS:
            return list(range(count)), ""

        def loss(group: int) -> float:
            size = self._sizes[group] or 0 if self._sizes else 1
            score = self._value(self._reference, measure, group)
            if score is None:
                return -1.0
            return size * (100 - score) if self._in_points(measure) else size

        lost = f"in which {self._reference} loses the most {metric_name(measure)}"
        which = lost if self._in_points(measure) else "largest" if self._sizes else "first"
        note = f"Of {count:,}, these are the {_MOST_GROUPS} {which}; study.json has the rest."
        return sorted(range(count), key=loss, reverse=True)[:_MOST_GROUPS], note

    def _heading(self, measure: str) -> str:
        return f"Test {metric_name(measure)} {self._title}"

    def _lines(self, name: str, measure: str, chosen: list[int]) -> list[Figure]:
        series = [
            Series.of(one, style, (self._value(one, measure, group) for group in chosen))
            for one, style in self._styles.items()
        ]
        x = categories([self._groups[group] for group in chosen])
        return [*lines(name, self._heading(measure), self._key, x, series)]

    def _strips(self, name: str, measure: str, chosen: list[int]) -> list[Figure]:
        strips = []
        for group in chosen:
            values = {one: self._value(one, measure, group) for one in self._styles}
            marks = [Mark(one, self._styles[one], v) for one, v in values.items() if v is not None]
            note = f"n = {number(self._sizes[group])}" if self._sizes else ""
            strips.append(Strip(shorten(self._groups[group], 80), marks, note))
        drawn = [mark.value for strip in strips for mark in strip.marks]
        figure = Strips(name, self._heading(measure), metric_name(measure), fitted(drawn), strips)
        return [figure] if drawn else []

    def _table(self, measure: str, chosen: list[int]) -> Table:
        chosen = chosen[:: (len(chosen) - 1) // _MOST_GROUPS + 1]
        header = ["variant", *(shorten(self._groups[group], 40) for group in chosen)]
        rows = [[one, *(self._text(one, measure, g) for g in chosen)] for one in self._tables]
        return Table(header, rows)

    def _one_group(self) -> Table:
        """Lay out a one-row table with a column for each measure, or any other number."""
        named = isinstance(self._first[self._key][0], str)
        measures = (self._measures if named else [self._key, *self._measures])[:_MOST_GROUPS]
        rows = [[one, *(self._text(one, name, 0) for name in measures)] for one in self._tables]
        return Table(["variant", *map(metric_name, measures)], rows)
