"""Writing a table so that no program takes its text for a formula."""

import csv
import os
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import numpy as np

from gcnlab.data import limits
from gcnlab.data.raw import DataFrame
from gcnlab.data.tables.database import database, literal_path, reason
from gcnlab.errors import InputError
from gcnlab.files import atomic_path
from gcnlab.formulas import escape_formula

_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's limits
_EXCEL_DIGITS = 15
_LONGEST_HEADER = 1 << 24  # characters


def write_table(frame: DataFrame, path: str | os.PathLike[str] | TextIO) -> None:
    """Write a frame without its index as CSV, TSV, Parquet or xlsx, atomically.

    An open text file gets CSV.
    """
    if not isinstance(path, str | os.PathLike):
        _write_text(frame, path)
        return
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".parquet", ".xlsx"):
        raise InputError(f"cannot write {str(path)!r}: end its name in .csv, .tsv, .parquet, .xlsx")
    write = {".parquet": _write_parquet, ".xlsx": _write_workbook}.get(suffix, _write_text)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as partial:
            write(frame.rename(columns=str), partial)
    except OSError as error:
        raise InputError(f"cannot write {str(path)!r}: {error.strerror or reason(error)}") from None


def written_columns(path: Path) -> list[str]:
    """Return the column names of a file from `write_table`, or [] for any other file."""
    import duckdb
    from python_calamine import CalamineError, CalamineWorkbook

    with suppress(ValueError, csv.Error, duckdb.Error, CalamineError, *limits.ZIP_DAMAGE):
        if path.suffix.lower() == ".parquet":
            with database() as db:
                return db.sql.read_parquet(literal_path(path), hive_partitioning=False).columns
        if path.suffix.lower() == ".xlsx":
            limits.check_workbook(path)
            with CalamineWorkbook.from_path(path) as book:
                if len(book.sheet_names) > 1:
                    return []
                rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python(nrows=1)
            return [str(cell) for row in rows for cell in row]
        with path.open(encoding="utf-8", newline="\r\n") as file:
            header = file.readline(_LONGEST_HEADER)
        if header.endswith("\r\n"):
            return next(csv.reader([header], delimiter=_delimiter(path)))
    return []


def _delimiter(path: Path) -> str:
    return "\t" if path.suffix.lower() == ".tsv" else ","


def _write_text(frame: DataFrame, path: Path | TextIO) -> None:
    frame = frame.rename(columns=escape_formula)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            cells = [
                escape_formula(c) if isinstance(c, str) else c for c in frame.iloc[:, position]
            ]
            frame.isetitem(position, np.array(cells, dtype=object))
    # With this line end the csv module quotes a cell that holds either CR or LF.
    delimiter = _delimiter(path) if isinstance(path, Path) else ","
    frame.to_csv(path, sep=delimiter, index=False, lineterminator="\r\n")


def _write_parquet(frame: DataFrame, path: Path) -> None:
    import duckdb

    with database() as db:
        try:
            db.sql.from_df(frame).write_parquet(str(path.resolve()))
        except duckdb.IOException as error:
            raise OSError(reason(error)) from None


def _write_workbook(frame: DataFrame, path: Path) -> None:
    import pandas as pd
    from xlsxwriter import Workbook  # type: ignore[import-untyped, unused-ignore]

    if len(frame) >= _SHEET_ROWS or len(frame.columns) > _SHEET_COLUMNS:
        raise InputError(
            f"a sheet holds {_SHEET_ROWS - 1:,} rows and {_SHEET_COLUMNS:,} columns, but this "
            f"table has {len(frame):,} and {len(frame.columns):,}; write it as .csv or .parquet"
        )
    options = {
        "constant_memory": True,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with path.open("wb") as stream, Workbook(stream, options) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([frame.columns, *frame.itertuples(index=False, name=None)]):
            for column, cell in enumerate(cells):
                cell = cell.item() if isinstance(cell, np.generic) else cell
                if isinstance(cell, int) and abs(cell) >= 10**_EXCEL_DIGITS:
                    cell = str(cell)
                if not isinstance(cell, str):
                    if not pd.isna(cell):
                        sheet.write(row, column, cell)
                elif len(cell) <= _CELL_CHARACTERS:
                    sheet.write_string(row, column, cell)  # `write` would make formulas and links
                else:
                    raise InputError(
                        f"row {row + 1} has a text longer than the {_CELL_CHARACTERS:,} characters "
                        "that a sheet's cell holds; write the table as .csv or .parquet"
                    )
