"""Where a value falls along an axis, and which values get a label."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

_INTERVALS = 5
_LOG_RATIO = 50  # values that span this factor may get a log scale
# The characters that fit along an axis. page.css has the width at which one becomes the other.
_WIDE_CELLS, _NARROW_CELLS = 56, 33
_LONGEST_LABEL = 15
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?")


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[tuple[float, str]]
    log: bool = False
    is_crowded: bool = False  # a narrow chart shows only every second label

    def share(self, value: float) -> float:
        """Return the value's position, from 0 at the low end to 1 at the high end."""
        if not self.log:
            return (value - self.low) / (self.high - self.low)
        return math.log(value / self.low) / math.log(self.high / self.low) if value > 0 else -1.0


def shorten(text: str, cells: int) -> str:
    """Cut text in the middle to fit `cells`, since long names often differ only at their ends."""
    if cell_len(text) <= cells:
        return text
    half = (cells - 1) // 2
    return f"{set_cell_size(text, half)}…{set_cell_size(text[::-1], half)[::-1]}"


def minus(figures: str) -> str:
    """Replace hyphens with minus signs, so that columns of signed figures line up."""
    return figures.replace("-", "\N{MINUS SIGN}")


def number(value: float | None) -> str:
    """Format with three significant figures, or in full from a thousand to a million."""
    if value is None:
        return ""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e6 else f"{value:z.3g}"


def fitted(values: Iterable[float], *, may_log: bool = False, whole: bool = False) -> Axis:
    """Build an axis around the finite values, with round ticks. `whole` keeps them integers."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    smallest = min((value for value in finite if value > 0), default=math.inf)
    if may_log and low >= 0 and high > _LOG_RATIO * smallest:
        return _logarithmic(smallest, high)
    if high - low <= 1e-4 * abs(high):
        gap = 0.5 if whole else abs(high) / 10 or 1
        low, high = low - gap, high + gap
    rough = (high - low) / _INTERVALS
    unit = 10.0 ** math.floor(math.log10(rough))
    step = max(next(n * unit for n in (1, 2, 5, 10) if 1.2 * n * unit >= rough), whole)
    low, high = low - rough / 6, high + rough / 6
    ticks = (n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1))
    return Axis(low, high, [(tick, _tick(tick)) for tick in ticks])


def _logarithmic(low: float, high: float) -> Axis:
    low, high = low / 1.5, high * 1.5
    powers = range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
    ticks = (10.0**power for power in powers[:: math.ceil(len(powers) / _INTERVALS)])
    return Axis(low, high, [(tick, _tick(tick)) for tick in ticks], log=True)


def _tick(value: float) -> str:
    plain = value == 0 or 1e-3 <= abs(value) < 1e5
    return minus(f"{value:z,.6g}" if plain else re.sub(r"\.?0*e\+?(-?)0?", r"e\1", f"{value:.4e}"))


def categories(names: Sequence[str]) -> Axis:
    """Build an axis with the names at 0, 1, 2 and so on, labelling as many as fit."""
    labels = [shorten(name, _LONGEST_LABEL) for name in names]
    cells = max(map(cell_len, labels)) + 1
    padding = max(0.5, len(labels) / 12)  # for the half of a label that lies beyond its tick
    span = len(labels) - 1 + 2 * padding
    step = math.ceil(span * cells / _WIDE_CELLS)
    ticks = [(float(place), labels[place]) for place in range(0, len(labels), step)]
    is_crowded = span * cells > step * _NARROW_CELLS
    return Axis(-padding, span - padding, ticks, is_crowded=is_crowded)


def periods(names: Sequence[str]) -> tuple[Axis, str]:
    """Build an axis of periods named "to <time>", with short ticks, and its label."""
    ends = [name.removeprefix("to ") for name in names]
    label = "period" if ends == list(names) else "end of period"
    if not all(map(_MOMENT.fullmatch, ends)):
        whole = [re.sub(r"(?<=\d)\.\d+$", "", end) for end in ends]
        return categories(whole if len(set(whole)) == len(ends) else ends), label

    moments = [f"{end} 00:00:00"[:19] for end in ends]
    days = [moment[:10] for moment in moments]
    if len(set(days)) == 1:
        return categories([moment[11:] for moment in moments]), f"{label}, on {days[0]}"
    if len(set(days)) >= min(len(days), _WIDE_CELLS // 2):  # no two ticks fall on one day
        return categories(days), label
    return categories([moment[5:16] for moment in moments]), f"{label}, from {days[0]}"
