"""Where a value falls along an axis, and which values get a label."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

_INTERVALS = 5
_LOG_RATIO = 50  # values that span this factor may get a log scale
_LABEL_CELLS = 36  # the text that fits along an axis on a phone


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[tuple[float, str]]
    log: bool = False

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
    labels = [shorten(name, 24) for name in names]
    room = _LABEL_CELLS // (max(map(cell_len, labels)) + 1)
    step = math.ceil(len(labels) / room)
    shown = range((step - 1) // 2, len(labels) - step // 2, step)
    return Axis(-0.5, len(labels) - 0.5, [(place, labels[place]) for place in shown])
