"""A study of several data sets as text, Markdown, LaTeX and CSV."""

from collections.abc import Sequence
from dataclasses import replace

from gcnlab.report.across.answer import closing_lines
from gcnlab.report.across.table import (
    COLUMNS,
    effects_table,
    footnote,
    pooling_lines,
    remarks,
    rows_table,
)
from gcnlab.report.exports import Columns, Record, chosen_columns
from gcnlab.report.table import aligned
from gcnlab.report.typeset import Cell, Table, latex, markdown, spreadsheet
from gcnlab.store import Row
from gcnlab.store.multi_results import MultiResults, Part, Pooled

_BEST = "*"


def screen_tables(results: MultiResults, padded: bool = False) -> dict[str, Table]:
    """Return the tables by title. Scores and pooled verdicts are apart, to fit on a screen."""
    tables = {"Scores": rows_table(results, ("variant", "score", "rank"))}
    pooled = rows_table(results, ("variant", "difference", "verdict", "notes"), padded)
    if pooled.header[1:] or any(pooled.notes):
        pooled = replace(pooled, header=pooled.header if pooled.header[1:] else ["notes"])
        tables["Over the data sets"] = replace(pooled, caption=" ".join(pooling_lines(results)))
    if results.effects:
        tables["Effects in the grid"] = effects_table(results, padded=padded)
    return tables


def as_text(results: MultiResults) -> str:
    blocks = [_aligned(table) for table in screen_tables(results, padded=True).values()]
    blocks += [footnote(results, best=_BEST), closing_lines(results)]
    return "\n\n".join("\n".join(lines) for lines in blocks)


def _aligned(table: Table) -> list[str]:
    marked = {place for row in table.rows for place, cell in enumerate(row) if cell.mark}

    def text(place: int, cell: Cell) -> str:
        mark = f" {cell.mark or ' '}" if place in marked else ""
        return _BEST * cell.bold + cell.text + mark

    header = [Cell(title) for title in table.header]
    rows = zip([header, *table.rows], ["", *table.notes], strict=True)
    cells = [[*(text(*placed) for placed in enumerate(row)), note] for row, note in rows]
    return aligned(cells, table.numeric)


def as_markdown(results: MultiResults, columns: Columns = None) -> str:
    return markdown(_tables(results, columns))


def as_latex(results: MultiResults, columns: Columns = None) -> str:
    return latex(_tables(results, columns))


def as_csv(results: MultiResults, columns: Columns = None) -> str:
    return spreadsheet(records(results, chosen_columns(columns, COLUMNS, COLUMNS)))


def effects_as_csv(results: MultiResults) -> str:
    columns = [column for column in COLUMNS if column != "rank"]
    return spreadsheet([_record(one, results, columns, is_effect=True) for one in results.effects])


def records(results: MultiResults, columns: Sequence[str] = COLUMNS) -> list[Record]:
    """Return the rows as flat records of unrounded figures."""
    return [_record(pooled, results, columns, is_effect=False) for pooled in results.variants]


def _tables(results: MultiResults, columns: Columns) -> list[Table]:
    names = chosen_columns(columns, COLUMNS, COLUMNS)
    tables = [rows_table(results, names)]
    if results.effects:
        tables.append(effects_table(results, names))
    return tables


def _record(
    pooled: Pooled, results: MultiResults, columns: Sequence[str], is_effect: bool
) -> Record:
    low, high = pooled.interval or (None, None)
    scores: Record = {}
    for part in results.data_sets:
        scores |= _part_fields(part, pooled.name, is_effect)
    by_column: dict[str, Record] = {
        "variant": {"effect" if is_effect else "variant": pooled.name},
        "score": scores,
        "rank": {"mean_rank": pooled.mean_rank},
        "difference": {"difference": pooled.difference, "low": low, "high": high},
        "verdict": {"verdict": pooled.verdict},
        "notes": {"notes": "; ".join(remarks(pooled, results, is_effect))},
    }
    return {field: cell for column in columns for field, cell in by_column[column].items()}


def _part_fields(part: Part, name: str, is_effect: bool) -> Record:
    entry = part.find(name, is_effect)
    fields: Record = {}
    if not is_effect:
        fields["mean"] = entry.mean if isinstance(entry, Row) else None
        fields["std"] = entry.std if isinstance(entry, Row) else None
    fields["difference"] = entry and entry.difference
    fields["verdict"] = entry and entry.verdict
    return {f"{part.name}: {field}": cell for field, cell in fields.items()}
