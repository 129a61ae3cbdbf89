"""A study's results as a table of text or HTML."""

import math
from collections.abc import Container, Iterable, Sequence
from html import escape

from rich.cells import cell_len

from gcnlab.report.units import Units
from gcnlab.store import Effect, Results, Row

PERCENT = Units()
RIGHT_ALIGNED = (1, 2, 4, 5)
_MOST_DECIMALS = 12
_CAPITALS = {"auc", "f1", "mrr", "roc"}


def points(fraction: float | None, sign: str = "", decimals: int = 1) -> str:
    """Format a fraction as percentage points. A hugely negative R² gets an exponent."""
    if fraction is None:
        return ""
    form = f".{decimals}f" if abs(fraction) < 1e4 else ".1e"
    return f"{100 * fraction:{sign}z{form}}"


def decimals_needed(value: float, marks: Iterable[float], least: int = 1) -> int:
    """Find the fewest decimals at which rounding moves `value` onto or past none of the `marks`."""

    def side(number: float, mark: float) -> int:
        gap = round(number - mark, _MOST_DECIMALS)
        return (gap > 0) - (gap < 0)

    sides = {mark: side(value, mark) for mark in marks}
    for decimals in range(least, _MOST_DECIMALS):
        if all(side(round(value, decimals), mark) == own for mark, own in sides.items()):
            return decimals
    return _MOST_DECIMALS


def difference_decimals(row: Row | Effect, margin: float, units: Units = PERCENT) -> int:
    """Find how many decimals the printed interval needs to agree with the row's verdict."""
    if row.interval is None:
        return units.decimals
    marks = (0, units.scaled(margin), -units.scaled(margin))
    return max(decimals_needed(units.scaled(end), marks, units.decimals) for end in row.interval)


def in_points(fraction: float | None) -> float:
    return math.nan if fraction is None else 100 * fraction


def counted(count: float, noun: str) -> str:
    return f"{count:,g} {noun}{'s' * (count != 1)}"


def metric_name(key: str) -> str:
    """Spell a metric's key for a sentence: `roc_auc` is "ROC AUC" there."""
    words = (word.upper() if word in _CAPITALS else word for word in key.split("_"))
    return "R²" if key == "r2" else " ".join(words)


def difference_text(
    row: Row | Effect, margin: float, units: Units = PERCENT, padded: bool = False
) -> str:
    decimals = difference_decimals(row, margin, units)
    difference = units.text(row.difference, "+", decimals)
    if row.interval is None:
        return difference
    low, high = (units.text(end, "+", decimals) for end in row.interval)
    return f"{difference} [{low:>5},{high:>5}]" if padded else f"{difference} [{low}, {high}]"


def remarks(row: Row) -> list[str]:
    """List a row's flags, its baseline if the name does not show it, and any advice."""
    against, *swept = (row.baseline or "baseline").split(",")
    own = against != "baseline" or not set(swept) <= set(row.name.split(","))
    advice = [f"{row.advice} would help"] if row.advice else []
    return row.flags + [f"against {row.baseline}"] * own + advice


def _cells(row: Row, margin: float, padded: bool) -> list[str]:
    score, difference = points(row.mean), difference_text(row, margin, padded=padded)
    if row.std is not None:
        score += f" ± {points(row.std):>3}"
    numbers = [f"{row.parameters:,}", f"{row.seconds:.2f}"]
    return [row.name, score, difference, row.verdict or "", *numbers, "; ".join(remarks(row))]


def grid(results: Results, padded: bool = False) -> list[list[str]]:
    """Return the header and the rows as cells. `padded` aligns the intervals for a terminal."""
    header = ["variant", results.metric, "vs baseline (95%)", "verdict", "params", "s/run", ""]
    return [header, *(_cells(row, results.margin, padded) for row in results.variants)]


def footnote(results: Results, with_leaks: bool = True) -> list[str]:
    data, runs = results.data, counted(results.runs, "run")
    lines = [f"{data['name']}: test scores in percent, {runs}, {data['split']}."]
    if any(row.interval for row in results.variants):
        margin = counted(100 * results.margin, "point")
        lines += [
            "The 95% intervals cover noise from runs and from test items (assumed independent).",
            f"They are corrected for comparing several variants. Equivalent means within {margin}.",
        ]
    leaks = data["leaks"] if with_leaks else []
    return lines + [f"A leak may inflate these scores: {leak}" for leak in leaks]


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = (), gap: int = 3) -> list[str]:
    """Align rows of cells for a terminal. The columns numbered in `right` are right-aligned."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(number: int, cell: str) -> str:
        spaces = " " * (widths[number] - cell_len(cell))
        return spaces + cell if number in right else cell + spaces

    return [(" " * gap).join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]


def as_text(results: Results) -> str:
    return "\n".join([*aligned(grid(results, padded=True), RIGHT_ALIGNED), "", *footnote(results)])


def as_html(results: Results) -> str:
    def line(tag: str, cells: list[str]) -> str:
        sides = ("right" if number in RIGHT_ALIGNED else "left" for number in range(len(cells)))
        pairs = zip(sides, map(escape, cells), strict=True)
        inner = "".join(f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in pairs)
        return f"<tr>{inner}</tr>"

    header, *rows = grid(results)
    body = line("th", header) + "".join(line("td", cells) for cells in rows)
    # These classes keep a notebook from reading a label's dollar signs as mathematics.
    plain = 'class="tex2jax_ignore mathjax_ignore"'
    return f"<div {plain}><table>{body}</table><p>{escape(' '.join(footnote(results)))}</p></div>"
