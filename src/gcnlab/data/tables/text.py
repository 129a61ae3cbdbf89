"""Reading delimited text into duckdb."""

import gzip
import re
import uuid
import zlib
from io import TextIOWrapper
from pathlib import Path

import numpy as np

from gcnlab.data import limits
from gcnlab.data.tables import dialect
from gcnlab.data.tables.database import Database, literal_path, reason
from gcnlab.data.tables.dialect import COMMENT, MARKED, SPACES, split_rows
from gcnlab.data.tables.layout import Row, TableLayout, column_names, find_layout, most_common
from gcnlab.data.tables.not_edges import IS_ADJACENCY_LIST, could_be_lists
from gcnlab.data.tables.plain_copy import LAST_LINE, PlainCopy, first_lines, write_copy
from gcnlab.data.tables.table import SqlTable, tidy
from gcnlab.errors import InputError
from gcnlab.formulas import unescape_formula

_UNCLOSED = 'a quoted cell does not end at a closing quote; write "" for a quote inside one'


def open_text(
    db: Database, path: Path, what: str, encoding: str | None, header: bool | None
) -> SqlTable:
    """Load a delimited text file, gzipped or not, finding its delimiter, comments and header."""
    origin = path.name
    copy = PlainCopy(db.scratch / f"t{uuid.uuid4().hex}")
    try:
        limits.check_text_size(path, limits.MAX_TABLE_BYTES)
        with TextIOWrapper(limits.open_bytes(path), encoding or "utf-8") as stream:
            comments, lines = first_lines(stream, origin)
            if dialect.is_matrix_market(comments + lines):
                raise InputError(
                    f"{origin} is a Matrix Market file, not a table; give it as the data "
                    "argument, with --features and --label as npy files"
                )
            named_csv = bool({".csv", ".tsv"} & set(path.suffixes))
            delimiter = dialect.find_delimiter(lines, named_csv=named_csv)
            copy.comment = dialect.comment_pattern(lines, delimiter)
            count = dialect.count_leading(lines, delimiter, copy.comment, header)
            comments, lines = comments + lines[:count], lines[count:]
            # The first line is no comment, though a header may start like one.
            kept = " " if delimiter == SPACES and lines else ""
            write_copy(copy, kept + "".join(lines), stream, delimiter, origin)
    except UnicodeError:
        raise InputError(
            f"{origin} is not {encoding or 'UTF-8'} text; name its encoding with --encoding "
            "(cp1252 and utf-16 are usual on Windows), or save it as UTF-8"
        ) from None
    except LookupError:
        raise InputError(f"unknown --encoding {encoding!r}; try cp1252 or utf-16") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{origin} is a damaged gzip file: {reason(error)}") from None

    lines[1:] = dialect.without_comments(lines[1:], delimiter, copy.comment)
    rows = split_rows(lines, delimiter)

    def ragged(message: str) -> InputError:
        is_list = what == "edges" and could_be_lists(rows)
        return InputError(f"{origin} {IS_ADJACENCY_LIST}" if is_list else message)

    layout = find_layout(rows, header, origin=origin)
    names, body = rows[layout.start], rows[layout.start + layout.header :]
    if not layout.header:
        others = {len(row) for row in body[1:] if any(row)}
        if header is None and len(body) > 10 and len(others) == 1 and max(others) != len(names):
            raise ragged(
                f"{origin}, row {len(comments) + layout.start + 1}: {len(names)} cells where the "
                f"next rows have {max(others)}; delete it if it is a title, or pass --no-header"
            )
        names = [""] * max(len(names), most_common(len(row) for row in body if any(row)))
    spaced = comments and re.match(COMMENT, comments[-1])
    if (header is None and (layout.unsure or not layout.header)) and delimiter in ",;" and spaced:
        # As numpy.savetxt writes a header, and as a first column named `# of posts` looks.
        commented = split_rows(comments[-1:], delimiter)[0]
        if len(commented) == len(names) > 1 and all(commented) and ", " not in comments[-1]:
            names, layout = commented, TableLayout(layout.start, header=False, unsure=False)
    limits.refuse_above(len(names), limits.MAX_COLUMNS, "columns", origin)

    skipped = layout.start + layout.header
    try:
        _load(db, copy, delimiter, len(names), skipped, origin=origin, above=len(comments))
    except InputError as error:
        if any(len(row) > len(names) for row in body):
            raise ragged(str(error)) from None
        raise
    table = _describe(db, copy, names, body, origin=origin, above=len(comments) + skipped)
    table.unsure_header = layout.unsure
    table.decimal_mark = dialect.find_decimal_mark(body, delimiter)
    table.numbered_apart = dialect.declared_sides(comments)
    return table


def _load(
    db: Database, copy: PlainCopy, delimiter: str, width: int, skip: int, *, origin: str, above: int
) -> None:
    import duckdb

    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(width))
    # Short rows are padded, which duckdb cannot do in parallel if a quoted cell spans lines.
    query = f"""CREATE TABLE {copy.path.name} AS FROM read_csv($path, columns = {{{columns}}},
        auto_detect = false, header = false, hive_partitioning = false, skip = {skip},
        delim = $delimiter, quote = $quote, escape = $quote, new_line = '\\n', null_padding = true,
        parallel = {not copy.quoted}, max_line_size = {limits.MAX_ROW_BYTES},
        buffer_size = {2 * limits.MAX_ROW_BYTES})"""
    settings = {"path": literal_path(copy.path), "delimiter": delimiter, "quote": '"'}
    try:
        db.sql.execute(query, settings)
    except duckdb.Error as error:
        message = str(error)
        line = re.search(r"Line: (\d+)", message)
        where = f"{origin}, row {int(line[1]) + above}" if line else origin
        cause = _UNCLOSED if "unterminated quote" in message else reason(error)
        if "Expected Number of Columns" in message:
            cause = (
                f"more cells than the table's {width} columns; "
                f"put quotes around cells that contain {delimiter!r}"
            )
        raise InputError(f"{where}: {cause}") from None
    finally:
        copy.path.unlink()
    if copy.quoted:
        table = copy.path.name
        if db.sql.execute(f"DELETE FROM {table} WHERE c0 = ?", [LAST_LINE]).fetchone() != (1,):
            ((count,),) = db.sql.execute(f"SELECT count(*) FROM {table}").fetchall()
            raise InputError(f"{origin}, near row {above + skip + count}: {_UNCLOSED}")


def _describe(
    db: Database, copy: PlainCopy, header: Row, sample: list[Row], *, origin: str, above: int
) -> SqlTable:
    """Wrap the loaded table, leaving out its empty rows and its unnamed empty columns."""
    table = copy.path.name

    def cell(position: int) -> str:
        return tidy(f"c{position}") if copy.untidy else f"c{position}"

    def is_used(position: int) -> bool:
        if header[position] or any(any(row[position : position + 1]) for row in sample):
            return True
        query = f"FROM {table} WHERE {cell(position)} NOTNULL LIMIT 1"
        return bool(db.sql.execute(query).fetchone())

    used = [position for position in range(len(header)) if is_used(position)]
    names = column_names([unescape_formula(header[position]) for position in used], origin=origin)

    # The first column picks out the few rows that might be empty, a comment or the header again.
    first, repeated = f"c{used[0]}", [header[position] for position in used]
    suspects = db.sql.execute(
        f"""SELECT rowid FROM {table} WHERE {first} IS NULL OR {first} = $name
            OR {first} < '&' OR starts_with({first}, '`') OR starts_with({first}, chr(160))""",
        {"name": repeated[0]},
    ).fetchnumpy()["rowid"]
    ((count,),) = db.sql.execute(f"SELECT count(*) FROM {table}").fetchall()
    limits.refuse_above(count, limits.MAX_ROWS, "rows", origin)
    rows, kept = np.arange(above + 1, above + 1 + count, dtype=np.int32), None
    if len(suspects):
        db.sql.register("suspects", {"position": np.asarray(suspects)})
        dropped = db.sql.execute(
            f"""SELECT rowid FROM (
                    SELECT rowid, [{", ".join(map(cell, used))}] AS cells FROM {table}
                    WHERE rowid IN (FROM suspects))
                WHERE list_count(cells) = 0 OR cells = $header OR (len(cells) > 1
                    AND list_count(cells) = 1 AND regexp_matches(cells[1], $comment))""",
            {"header": repeated, "comment": "^" + (COMMENT if copy.comment == COMMENT else MARKED)},
        ).fetchnumpy()["rowid"]
        if len(dropped):
            kept = np.ones(count, bool)
            kept[dropped] = False
            rows = rows[kept]
    return SqlTable(
        origin=origin,
        names=names,
        rows=rows,
        sql=db.sql,
        table=table,
        columns={name: f"c{position}" for name, position in zip(names, used, strict=True)},
        text=set(names),
        kept=kept,
        untidy=copy.untidy,
        may_hold_comments=True,
    )
