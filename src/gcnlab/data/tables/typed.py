"""Opening the sources whose cells have types: data frames, Parquet and workbooks."""

import uuid
from pathlib import Path
from typing import Any

import numpy as np

from gcnlab.data import limits
from gcnlab.data.names import quoted
from gcnlab.data.raw import DataFrame
from gcnlab.data.tables.database import Database, literal_path, reason
from gcnlab.data.tables.ids import id_text
from gcnlab.data.tables.layout import SAMPLE_ROWS, column_names, find_layout
from gcnlab.data.tables.table import FrameTable, SqlTable
from gcnlab.errors import InputError


def open_pandas(frame: DataFrame, *, origin: str) -> FrameTable:
    # An index that has a name, or is not made of numbers, is data: most often the ids.
    index = frame.index
    if any(name is not None for name in index.names) or (len(index) and index.dtype.kind == "O"):
        frame = frame.reset_index(drop=any(name in frame.columns for name in index.names))
    header = [str(name) for name in frame.columns]
    if list(frame.columns) == list(range(len(header))):  # pandas' names for a headerless table
        header = [""] * len(header)
    frame = frame.set_axis(column_names(header, origin=origin), axis=1)
    return _frame_table(frame.set_axis(np.arange(1, len(frame) + 1)), origin)


def open_polars(frame: Any, *, origin: str) -> FrameTable:
    import pandas as pd

    def convert(column: Any) -> Any:  # polars' own to_pandas needs pyarrow
        if column.dtype.is_integer() and column.null_count():
            return pd.array(column.to_list())  # floats would round long ids
        return column.to_list() if column.dtype.is_nested() else column.to_numpy()

    columns = frame.lazy().collect().get_columns()
    return open_pandas(pd.DataFrame({c.name: convert(c) for c in columns}), origin=origin)


def _frame_table(frame: DataFrame, origin: str) -> FrameTable:
    if not len(frame.columns):
        raise InputError(f"{origin} has no columns")
    if frame.iloc[:, 0].isna().any():
        frame = frame.dropna(how="all")
    rows = frame.index.to_numpy()
    return FrameTable(origin=origin, names=list(frame.columns), rows=rows, cells=frame)


def open_parquet(db: Database, path: Path) -> SqlTable:
    import duckdb

    origin = path.name
    table = f"t{uuid.uuid4().hex}"
    scan = "read_parquet(?, hive_partitioning = false)"
    where = [literal_path(path)]
    try:
        schema = db.sql.execute(f"DESCRIBE FROM {scan}", where).fetchall()
        metadata = db.sql.execute("SELECT num_rows FROM parquet_file_metadata(?)", where)
        ((count,),) = metadata.fetchall()
        limits.refuse_above(count, limits.MAX_ROWS, "rows", origin)
        limits.refuse_above(count * len(schema), limits.MAX_PARQUET_CELLS, "cells", origin)
        columns = [f"c{position}" for position in range(len(schema))]
        # pandas would get a whole DECIMAL as a float, which rounds long ids.
        cells = [
            f"{column}::VARCHAR AS {column}" if kind.endswith(",0)") or kind == "UUID" else column
            for column, (_, kind, *_) in zip(columns, schema, strict=True)
        ]
        renamed = f"{scan} t({', '.join(columns)})"
        db.sql.execute(f"CREATE TABLE {table} AS SELECT {', '.join(cells)} FROM {renamed}", where)
    except duckdb.Error as error:
        raise InputError(f"{origin} is not a readable Parquet file: {reason(error)}") from None
    names = column_names([name for name, *_ in schema], origin=origin)
    return SqlTable(
        origin=origin,
        names=names,
        rows=np.arange(1, count + 1, dtype=np.int32),
        sql=db.sql,
        table=table,
        columns=dict(zip(names, columns, strict=True)),
        text={name for name, (_, kind, *_) in zip(names, schema, strict=True) if kind == "VARCHAR"},
    )


def open_workbook(path: Path, what: str, header: bool | None) -> FrameTable:
    import pandas as pd

    origin = path.name
    grid = [
        [(cell.strip() or None) if isinstance(cell, str) else cell for cell in row]
        for row in _read_sheet(path, origin, what)
    ]
    sample = [id_text(row).tolist() for row in grid[:SAMPLE_ROWS]]
    layout = find_layout(sample, header, origin=origin)
    names = sample[layout.start] if layout.header else [""] * len(grid[0])
    frame = pd.DataFrame(grid, index=np.arange(1, len(grid) + 1), dtype=object)
    frame = frame.iloc[layout.start + layout.header :]
    used = [place for place, name in enumerate(names) if name or frame[place].notna().any()]
    frame = frame[used].set_axis(column_names([names[p] for p in used], origin=origin), axis=1)
    table = _frame_table(frame.infer_objects(), origin)
    table.unsure_header = layout.unsure
    return table


def _read_sheet(path: Path, origin: str, what: str) -> list[list[Any]]:
    """Read the cells of the only sheet with a table, or of the one named like `what`."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        limits.check_workbook(path)
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            sheets = [
                book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                for sheet in book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
                and sheet.typ == SheetTypeEnum.WorkSheet
            ]
    except (CalamineError, *limits.ZIP_DAMAGE) as error:
        raise InputError(
            f"{origin} is not a readable xlsx workbook ({reason(error)}); unpack it if it is a zip"
        ) from None
    sheets = [sheet for sheet in sheets if sheet.start is not None]
    sheets = [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1] or sheets
    sheets = [sheet for sheet in sheets if what[:4].casefold() in sheet.name.casefold()] or sheets
    if len(sheets) > 1:
        raise InputError(
            f"{origin} has tables on the sheets {quoted(sheet.name for sheet in sheets)}; "
            f"name the right one {what!r}, or save it alone"
        )
    return sheets[0].to_python(skip_empty_area=False) if sheets else []
