"""A study's tables for a paper or a spreadsheet, with the columns that the user chose."""

from collections.abc import Collection, Sequence
from typing import Any

from gcnlab.errors import InputError, unknown
from gcnlab.report import table
from gcnlab.report.typeset import Cell, Table, latex, markdown, spreadsheet
from gcnlab.report.units import Units
from gcnlab.store import Results

type Columns = Sequence[str] | str | None
type Record = dict[str, Any]

# The unrounded figures that a CSV file has for each column.
CSV_FIELDS = {
    "variant": ("variant",),
    "score": ("mean", "std"),
    "validation": ("valid_mean",),
    "difference": ("difference", "low", "high"),
    "verdict": ("verdict", "advice"),
    "runs": ("runs",),
    "params": ("parameters",),
    "seconds": ("seconds",),
    "notes": ("flags",),
}
EFFECTS_CAPTION = (
    "A main effect is the difference that one change makes, averaged over the other keys of the "
    "grid. An interaction is how much one change alters the effect of another."
)


def chosen_columns(columns: Columns, known: Collection[str], default: Sequence[str]) -> list[str]:
    """Check the columns that a user asked for. The rows' names always come first."""
    if columns is None:
        return list(default)
    typed = columns.split(",") if isinstance(columns, str) else columns
    names = [name for one in typed if (name := str(one).strip().lower())]
    if not names:
        raise InputError(f"no column was named; choose from {', '.join(known)}")
    for name in names:
        if name not in known:
            raise unknown("column", name, known)
    return list(dict.fromkeys(["variant", *names]))


def best_rows(results: Results) -> set[str]:
    """Name the row with the best test score, and any whose score prints the same.

    The row that validation chose only repeats runs of the others, so it does not compete.
    """
    means = {
        row.name: row.mean
        for row in results.variants
        if row.mean is not None and row.role != "chosen"
    }
    if len(means) < 2:
        return set()
    units = Units.of(results)
    best = min(means.values()) if results.lower_is_better else max(means.values())
    return {name for name, mean in means.items() if units.text(mean) == units.text(best)}


def as_markdown(results: Results, columns: Columns = None) -> str:
    return markdown(_tables(results, columns))


def as_latex(results: Results, columns: Columns = None) -> str:
    return latex(_tables(results, columns))


def as_csv(results: Results, columns: Columns = None) -> str:
    """Write the rows with unrounded figures: by default, all that `Study.table` has."""
    records = results.records()
    if columns is None:
        return spreadsheet(records)
    fields = [field for column in _checked(columns) for field in CSV_FIELDS[column]]
    for record, row in zip(records, results.variants, strict=True):
        record["runs"] = len(row.runs)
    return spreadsheet([{field: record[field] for field in fields} for record in records])


def effects_as_csv(results: Results) -> str:
    records = []
    for effect in results.effects:
        low, high = effect.interval or (None, None)
        record: Record = {"effect": effect.name, "kind": effect.kind}
        record |= {"difference": effect.difference, "low": low, "high": high}
        record |= {"verdict": effect.verdict, "advice": effect.advice, "runs": effect.runs}
        records.append(record)
    return spreadsheet(records)


def _checked(columns: Columns) -> list[str]:
    return chosen_columns(columns, table.COLUMNS, table.DEFAULT_COLUMNS)


def _tables(results: Results, columns: Columns) -> list[Table]:
    names = _checked(columns)
    tables = [_scores(results, names)]
    if results.effects:
        # An effect has nothing to show without its size.
        kept = [name for name in table.EFFECT_COLUMNS if name in (*names, "difference")]
        cells = table.effects_grid(results)
        tables.append(_table(cells, table.EFFECT_COLUMNS, kept, EFFECTS_CAPTION))
    return tables


def _scores(results: Results, names: list[str]) -> Table:
    cells = table.grid(results, table.COLUMNS)
    cells[0][table.COLUMNS.index("score")] = table.metric_name(results.metric)
    best = best_rows(results) if "score" in names else set()
    caption = table.footnote(results) + ["The best test score is in bold."] * bool(best)
    return _table(cells, table.COLUMNS, names, " ".join(caption), best)


def _table(
    cells: list[list[str]],
    columns: Sequence[str],
    kept: list[str],
    caption: str,
    best: Collection[str] = (),
) -> Table:
    """Keep some of a grid's `columns`, and set the notes apart."""
    header, *rows = (dict(zip(columns, row, strict=True)) for row in cells)
    shown = [name for name in kept if name != "notes"]
    body = [
        [Cell(row[name], bold=name == "score" and row["variant"] in best) for name in shown]
        for row in rows
    ]
    notes = [row["notes"] if "notes" in kept else "" for row in rows]
    return Table([header[name] for name in shown], body, table.right_places(shown), notes, caption)
