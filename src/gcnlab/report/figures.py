"""The data of line charts and strip charts. templates/marks.svg draws them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import ClassVar

from gcnlab.report.axes import Axis, fitted
from gcnlab.report.crowding import Point, line_widths, marker_shifts


@dataclass(frozen=True)
class Style:
    """A colour, with a marker and dashes that tell series apart without colour.

    The colour has a contrast of at least 3 on white. page.css gives its twin for a dark page.
    """

    colour: str
    shape: str  # an SVG path centred on the origin; empty for a line with no markers
    dash: str = "none"
    hollow: bool = False

    def as_dot(self) -> "Style":
        """Keep only the colour, for a labelled row whose marker could be taken for a verdict."""
        return Style(self.colour, _CIRCLE)


_CIRCLE = "M-3.6 0a3.6 3.6 0 1 0 7.2 0a3.6 3.6 0 1 0-7.2 0"
_SQUARE, _DIAMOND = "M-3.2-3.2h6.4v6.4h-6.4z", "M0-4.5 4.5 0 0 4.5-4.5 0z"
_UP, _DOWN = "M0-4.5 4.3 3.2h-8.6z", "M0 4.5 4.3-3.2h-8.6z"
_BAR = "M-4.5-1.4h9v2.8h-9z"
_GREY = "#59636e"

STYLES = (
    Style("#22272e", _CIRCLE),
    Style("#0072b2", _SQUARE),
    Style("#d55e00", _UP),
    Style("#009e73", _DIAMOND, "7 3"),
    Style("#c2569b", _DOWN, "7 3"),
    Style("#a67c00", _CIRCLE, "2 2", hollow=True),
    Style("#7b5cd6", _SQUARE, "2 2", hollow=True),
)
UNSTYLED = Style(_GREY, _DIAMOND, hollow=True)
# Verdicts differ by shape alone, so that a colour always stands for a variant.
VERDICT_STYLES = {
    "better": Style(_GREY, _UP),
    "worse": Style(_GREY, _DOWN),
    "equivalent": Style(_GREY, _SQUARE),
    "no gain": Style(_GREY, _BAR),
    "cannot tell": Style(_GREY, _CIRCLE, hollow=True),
}

_FEW_POINTS = 6  # up to this many, every point has a marker
_SOME_POINTS = 16  # up to this many, the series take turns; a longer line gets about three
_NARROWEST = 170  # pixels that the points of a chart span on a phone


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

    def down(self, y: float) -> float:
        """Return how many pixels below the top of the chart a value is drawn."""
        if not math.isfinite(y):
            return math.nan
        return min(max(1 - self.y.share(y), -1), 2) * self.height

    def path(self, points: Iterable[Point]) -> str:
        steps, joined = [], False
        for x, y in points:
            if math.isfinite(y):
                across = self.x.share(x) * self.width
                steps.append(f"{'ML'[joined]}{across:.1f} {self.down(y):.1f}")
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

    def widths(self) -> list[float]:
        """Return the width of each series' line."""
        return line_widths([[(x, self.down(y)) for x, y in one.points] for one in self.series])

    def markers(self) -> list[list[tuple[float, float, float]]]:
        """List each series' markers: x, y, and a shift in pixels that keeps them apart."""
        at_x: dict[float, list[tuple[int, float]]] = {}
        for number in range(len(self.series)):
            for x, y in self._marked(number):
                at_x.setdefault(x, []).append((number, y))
        columns = min(max(len(one.points) for one in self.series), _FEW_POINTS)
        pitch = min(9, _NARROWEST / columns / len(self.series))
        markers: list[list[tuple[float, float, float]]] = [[] for _ in self.series]
        for x, marked in at_x.items():
            shifts = marker_shifts([self.down(y) for _, y in marked], pitch)
            for (number, y), shift in zip(marked, shifts, strict=True):
                markers[number].append((x, y, shift))
        return markers

    def _marked(self, number: int) -> list[Point]:
        every = self.series[number].points
        points = [(x, y) for x, y in every if 0 <= self.y.share(y) <= 1]
        if len(points) <= _FEW_POINTS:
            return points
        count = len(self.series)
        if len(points) <= _SOME_POINTS:
            marked = points[number::count]
        else:
            step = len(points) // 3
            marked = points[step * (number + 1) // (count + 1) :: step]
        # A point between two gaps has no line to show it.
        runs = [list(run) for _, run in groupby(every, lambda point: math.isfinite(point[1]))]
        alone = [run[0] for run in runs if len(run) == 1 and run[0] in points]
        return list(dict.fromkeys(marked + alone))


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
    title: str = ""
    caption: str = ""
