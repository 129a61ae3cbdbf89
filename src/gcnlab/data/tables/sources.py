"""Opening a table from whatever the user gave."""

import csv
import os
from pathlib import Path
from typing import Any

from gcnlab.data.names import quoted
from gcnlab.data.raw import DataFrame
from gcnlab.data.tables.database import Database, database
from gcnlab.data.tables.table import Table
from gcnlab.data.tables.text import open_text
from gcnlab.data.tables.typed import open_pandas, open_parquet, open_polars, open_workbook
from gcnlab.errors import InputError


def read_table(
    source: Any, *, what: str, encoding: str | None = None, header: bool | None = None
) -> DataFrame:
    """Read a file or data frame into a frame indexed by each row's number in its source.

    Text files give text, and typed sources keep their types. Columns without a header are named
    "1", "2", ... `what` names the table in messages, and picks the sheet of a workbook.
    """
    with database() as db:
        table = open_table(db, source, what=what, encoding=encoding, header=header)
        require_sure_header(table)
        return table.frame()


def require_sure_header(table: Table) -> None:
    if table.unsure_header:
        raise InputError(
            f"{table.origin}: cannot tell whether the first row ({quoted(table.names)}) "
            "names the columns; say so with --header or --no-header"
        )


def open_table(
    db: Database, source: Any, *, what: str, encoding: str | None, header: bool | None
) -> Table:
    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return open_pandas(source, origin=what)
    if type(source).__module__.startswith("polars.") and hasattr(source, "lazy"):
        return open_polars(source, origin=what)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"{what} must be a file's path or a pandas or polars frame, "
            f"not a {type(source).__name__}"
        )

    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's version raises on `~name.csv`)
    try:
        if not path.is_file():
            cause = "is not a regular file" if path.exists() else "does not exist"
            raise InputError(f"{what}: {os.fspath(source)!r} {cause}")
        with path.open("rb") as stream:
            magic = stream.read(4)
        if magic == b"PAR1":
            return open_parquet(db, path)
        if magic == b"PK\x03\x04":
            return open_workbook(path, what, header)
        if magic == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{path.name} is an old or encrypted workbook; save it as xlsx or CSV")
        return open_text(db, path, what, encoding, header)
    except OSError as error:
        raise InputError(f"cannot read {os.fspath(source)!r}: {error.strerror}") from None
    except csv.Error as error:
        raise InputError(f"{path.name} is not a readable table: {error}") from None
