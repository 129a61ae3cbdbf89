"""The data of line charts and strip charts. templates/marks.svg draws them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import ClassVar

from gcnlab.report.axes import Axis, fitted


@dataclass(frozen=True)
class Style:
    """An Okabe-Ito colour, with a marker and dashes that tell series apart without colour."""

    colour: str
    shape: str  # an SVG path centred on the origin
    dash: str = "none"
    hollow: bool = False


_CIRCLE = "M-3.6 0a3.6 3.6 0 1 0 7.2 0a3.6 3.6 0 1 0-7.2 0"
_SQUARE, _DIAMOND = "M-3.2-3.2h6.4v6.4h-6.4z", "M0-4.5 4.5 0 0 4.5-4.5 0z"
_UP, _DOWN = "M0-4.5 4.3 3.2h-8.6z", "M0 4.5 4.3-3.2h-8.6z"

STYLES = (
    Style("#22272e", _CIRCLE),
    Style("#0072b2", _SQUARE),
    Style("#d55e00", _UP),
    Style("#009e73", _DIAMOND, "7 3"),
    Style("#cc79a7", _DOWN, "7 3"),
    Style("#e69f00", _CIRCLE, "2 2", hollow=True),
    Style("#56b4e9", _SQUARE, "2 2", hollow=True),
)
VERDICT_STYLES = {
    "better": Style("#0072b2", _UP),
    "worse": Style("#d55e00", _DOWN),
    "equivalent": Style("#009e73", _SQUARE),
    "cannot tell": Style("#59636e", _CIRCLE, hollow=True),
}

_MOST_MARKERS = 16  # a line with more points gets only a few

Point = tuple[float, float]


@dataclass
class Series:
    name: str
    style: Style
    points: list[Point]  # a line breaks at a y that is not finite
    band: list[tuple[float, float, float]] = field(default_factory=list)  # x, low, high

    @staticmethod
    def of(name: str, style: Style, values: Iterable[float | None], start: int = 0) -> "Series":
        points = enumerate((math.nan if value is None else value for value in values), start)
        return Series(name, style, list(points))

    def __bool__(self) -> bool:
        return any(math.isfinite(y) for _, y in self.points)

    def heights(self) -> list[float]:
        return [y for _, y in self.points] + [y for _, *ends in self.band for y in ends]


@dataclass
class Lines:
    """A line chart: several series over one x axis."""

    kind: ClassVar[str] = "lines"
    width: ClassVar[int] = 480  # in an SVG file; the HTML page stretches it

    name: str  # the stem of its file name
    title: str
    x_label: str
    x: Axis
    y: Axis
    series: list[Series]
    caption: str = ""
    height: int = 160

    def path(self, points: Iterable[Point]) -> str:
        steps, joined = [], False
        for x, y in points:
            if math.isfinite(y):
                down = min(max(1 - self.y.share(y), -1), 2) * self.height
                steps.append(f"{'ML'[joined]}{self.x.share(x) * self.width:.1f} {down:.1f}")
            joined = math.isfinite(y)
        return "".join(steps)

    def outline(self, series: Series) -> str:
        """Return the SVG path of a series' band, which has gaps where the line does."""
        known = groupby(series.band, lambda ends: all(map(math.isfinite, ends)))
        bands = [list(band) for finite, band in known if finite]
        return "".join(
            self.path([(x, y) for x, y, _ in band] + [(x, y) for x, _, y in reversed(band)])
            for band in bands
        )

    def markers(self, series: Series) -> list[Point]:
        points = [(x, y) for x, y in series.points if 0 <= self.y.share(y) <= 1]
        if len(points) <= _MOST_MARKERS:
            return points
        step = len(points) // 3
        return points[step * (self.series.index(series) + 1) // (len(self.series) + 1) :: step]


def lines(
    name: str,
    title: str,
    x_label: str,
    x: Axis,
    series: Iterable[Series],
    caption: str = "",
    may_log: bool = False,
) -> list[Lines]:
    """Build a line chart with a fitted y axis. The list is empty if there is nothing to draw."""
    drawn = list(filter(None, series))
    y = fitted((y for one in drawn for y in one.heights()), may_log=may_log)
    return [Lines(name, title, x_label, x, y, drawn, caption)] if drawn else []


@dataclass
class Mark:
    name: str
    style: Style
    value: float
    spans: Sequence[Sequence[float]] = ()  # each is drawn thicker than the one before

    def off_scale(self, x: Axis) -> list[int]:
        """List the ends of the axis that the mark runs past: 0 for left, and 1 for right."""
        shares = [x.share(value) for span in ([self.value], *self.spans) for value in span]
        return [0] * (min(shares) < 0) + [1] * (max(shares) > 1)


@dataclass
class Strip:
    label: str
    marks: list[Mark]
    note: str = ""
    verdict: str = ""
    heading: str = ""  # set on the first strip of a group


@dataclass
class Strips:
    """A strip chart, such as a forest plot: labelled rows of marks over one x axis."""

    kind: ClassVar[str] = "strips"

    name: str
    title: str
    x_label: str
    x: Axis
    strips: list[Strip]
    caption: str = ""
    margin: float | None = None  # shaded on both sides of zero

    @property
    def series(self) -> list[Mark]:
        """One mark of each name, for the legend."""
        return list({m.name: m for strip in self.strips for m in strip.marks if m.name}.values())


Figure = Lines | Strips


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]  # the first cell names the row
