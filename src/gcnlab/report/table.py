"""A study's results as a table of text or HTML."""

from collections.abc import Container, Iterable, Sequence
from html import escape

from rich.cells import cell_len

from gcnlab.report.units import Units
from gcnlab.store import Effect, Results, Row

PERCENT = Units()
COLUMNS = (
    *("variant", "score", "validation", "difference", "verdict"),
    *("runs", "params", "seconds", "notes"),
)
DEFAULT_COLUMNS = tuple(column for column in COLUMNS if column != "validation")
RIGHT_ALIGNED = frozenset(COLUMNS) - {"variant", "verdict", "notes"}
EFFECT_COLUMNS = ("variant", "difference", "verdict", "runs", "notes")
_MOST_DECIMALS = 12
_CAPITALS = {"auc", "f1", "mae", "mrr", "rmse", "roc"}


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


def evidence_name(results: Results) -> str:
    """Name what a study needs more of when runs will not do."""
    items = results.data.get("items", "nodes")
    return "labels" if items == "nodes" else f"test {items}"


def advice_text(row: Row | Effect, results: Results) -> str:
    """Say what would decide an undecided row."""
    if not row.advice:
        return ""
    what = "runs" if row.advice == "more runs" else evidence_name(results)
    if row.needs is None:
        return f"more {what} would help"
    return (
        "more runs are unlikely to decide it; " * (what != "runs")
        + f"needs about {row.needs:,} more {what}"
    )


def remarks(row: Row, results: Results) -> list[str]:
    """List a row's flags, any advice, and its baseline unless the table's header names that."""
    notes, reference = list(row.flags), results.against or "baseline"
    if row.baseline:
        against, *swept = row.baseline.split(",")
        is_usual = against == reference and set(swept) <= set(row.name.split(","))
        if not is_usual and row.baseline != reference:
            notes.append(f"against {row.baseline}")
    return notes + [advice_text(row, results)] * bool(row.advice)


def grid(
    results: Results, columns: Sequence[str] = DEFAULT_COLUMNS, padded: bool = False
) -> list[list[str]]:
    """Return the header and the rows as cells. `padded` aligns the intervals for a terminal."""
    units = Units.of(results)
    reference = results.against or "baseline"
    titles = {
        "score": results.metric,
        "difference": f"vs {reference} (95%)",
        "seconds": "s/run",
        "notes": "",
    }

    def cells(row: Row) -> dict[str, str]:
        spread = "" if row.std is None else f" ± {units.text(row.std):>3}"
        return {
            "variant": row.name,
            "score": units.text(row.mean) + spread,
            "validation": units.text(row.valid_mean),
            "difference": difference_text(row, results.margin, units, padded),
            "verdict": row.verdict or "",
            "runs": f"{len(row.runs):,}",
            "params": f"{row.parameters:,}",
            "seconds": f"{row.seconds:.2f}",
            "notes": "; ".join(remarks(row, results)),
        }

    header = [titles.get(column, column) for column in columns]
    return [header, *([own[column] for column in columns] for own in map(cells, results.variants))]


def effects_grid(results: Results, padded: bool = False) -> list[list[str]]:
    """Return a grid's effects as `grid` does its rows, in the `EFFECT_COLUMNS`."""
    units = Units.of(results)
    rows = [["effect", "size (95%)", "verdict", "runs", ""]]
    for effect in results.effects:
        size = difference_text(effect, results.margin, units, padded)
        advice = advice_text(effect, results)
        rows.append([effect.name, size, effect.verdict or "", str(effect.runs), advice])
    return rows


def runs_text(results: Results) -> str:
    fewest = min(len(row.runs) for row in results.variants)
    return f"{fewest:,} to " * (fewest < results.runs) + counted(results.runs, "run")


def footnote(results: Results, with_leaks: bool = True) -> list[str]:
    data, units = results.data, Units.of(results)
    scores = "test scores" + " in percent" * results.in_percent
    scores += " (lower is better)" * results.lower_is_better
    lines = [f"{data['name']}: {scores}, {runs_text(results)}, {data['split']}."]
    if any(row.interval for row in results.variants):
        margin = f"{results.margin:,g}"
        if units.word:
            margin = counted(units.scaled(results.margin), "point")
        items = data.get("dependence") or "assumed independent"
        corrected = "comparing several variants" + " and for stopping early" * bool(
            results.max_runs
        )
        lines += [
            f"The 95% intervals cover noise from runs and from test items ({items}).",
            f"They are corrected for {corrected}.",
            f"Equivalent means within {margin}; no gain means that any gain is less than that.",
        ]
        if len({len(row.runs) for row in results.variants}) > 1:
            lines.append("Each difference uses only the runs that both rows have.")
    leaks = data["leaks"] if with_leaks else []
    return lines + [f"A leak may inflate these scores: {leak}" for leak in leaks]


def aligned(rows: Sequence[Sequence[str]], right: Container[int] = (), gap: int = 3) -> list[str]:
    """Align rows of cells for a terminal. The columns numbered in `right` are right-aligned."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(number: int, cell: str) -> str:
        spaces = " " * (widths[number] - cell_len(cell))
        return spaces + cell if number in right else cell + spaces

    return [(" " * gap).join(padded(*cell) for cell in enumerate(row)).rstrip() for row in rows]


def right_places(columns: Sequence[str]) -> list[int]:
    return [place for place, column in enumerate(columns) if column in RIGHT_ALIGNED]


def as_text(results: Results) -> str:
    lines = aligned(grid(results, padded=True), right_places(DEFAULT_COLUMNS))
    if results.effects:
        lines += ["", *aligned(effects_grid(results, padded=True), right_places(EFFECT_COLUMNS))]
    return "\n".join([*lines, "", *footnote(results)])


def as_html(results: Results) -> str:
    def line(tag: str, cells: list[str], columns: Sequence[str]) -> str:
        sides = ("right" if column in RIGHT_ALIGNED else "left" for column in columns)
        pairs = zip(sides, map(escape, cells), strict=True)
        inner = "".join(f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in pairs)
        return f"<tr>{inner}</tr>"

    def table(cells: list[list[str]], columns: Sequence[str]) -> str:
        body = "".join(line("td", row, columns) for row in cells[1:])
        return f"<table>{line('th', cells[0], columns)}{body}</table>"

    tables = table(grid(results), DEFAULT_COLUMNS)
    if results.effects:
        tables += table(effects_grid(results), EFFECT_COLUMNS)
    return f"{tables}<p>{escape(' '.join(footnote(results)))}</p>"
