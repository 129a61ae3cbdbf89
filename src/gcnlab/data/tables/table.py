"""An opened table, held by pandas or by duckdb."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gcnlab.data.raw import Array, DataFrame
from gcnlab.data.tables.cells import DECIMAL_MARK
from gcnlab.data.tables.database import Connection
from gcnlab.data.tables.ids import distinct, id_text, spell_ids
from gcnlab.formulas import FORMULA

BLANK_LINE = "\x1e"  # stands in for an empty line, which duckdb would skip and so miscount
NO_IDS: Array = np.empty(0, object)
_SAMPLE = 2000
_LONG = 100_000  # rows; from here on, sharing strings repays its queries


@dataclass(kw_only=True)
class Table:
    origin: str
    names: list[str]
    rows: Array  # each row's number in its file
    unsure_header: bool = False
    decimal_mark: str | None = None
    may_hold_comments: bool = False  # a text file does, where they fit its columns
    numbered_apart: bool | None = None  # as `RawGraph.numbered_apart`

    def frame(self, names: Sequence[str] | None = None, limit: int | None = None) -> DataFrame:
        """Return these columns (default: all) of the first `limit` rows, indexed by row number."""
        raise NotImplementedError

    def exact_frame(self) -> DataFrame:
        """Return all columns. Text may become floats, if no cell's spelling is lost by that."""
        return self.frame()

    def compact_frame(self, names: Sequence[str]) -> DataFrame:
        """Return these columns without making a Python string for each cell of a long table."""
        return self.frame(names)

    def id_codes(self, name: str, known: Array = NO_IDS) -> tuple[Array, Array]:
        """Return a column's ids as indices into `known` + `others` (-1 if empty), and `others`.

        `known` is only a shortcut: `others` may repeat its ids, repeat itself, and hold `""`.
        """
        codes, uniques = distinct(self.frame([name])[name])
        return np.where(codes < 0, -1, codes + len(known)), spell_ids(uniques)


@dataclass(kw_only=True)
class FrameTable(Table):
    cells: DataFrame

    def frame(self, names: Sequence[str] | None = None, limit: int | None = None) -> DataFrame:
        return (self.cells if names is None else self.cells[list(names)]).iloc[:limit]


@dataclass(kw_only=True)
class SqlTable(Table):
    """A table in duckdb. Its columns are c0, c1, ..., so no query contains the user's text."""

    sql: Connection
    table: str
    columns: dict[str, str]  # the user's name -> ours
    text: set[str]  # the user's names of the VARCHAR columns
    kept: Array | None = None  # which stored rows count, where not all do
    untidy: bool = False  # whether cells may need `tidy`
    _typed: dict[str, str] = field(default_factory=dict)  # SQL for columns that are converted
    _known: Array | None = field(default=None, repr=False)

    def frame(self, names: Sequence[str] | None = None, limit: int | None = None) -> DataFrame:
        import pandas as pd

        names = self.names if names is None else list(names)
        shared = self._repetitive(names) if limit is None and len(self.rows) > _LONG else []
        if whole := [name for name in names if name not in shared]:
            frame = self._select([self._cell(name) for name in whole], limit)
            frame.columns, frame.index = whole, self.rows[:limit]
        else:
            frame = pd.DataFrame(index=self.rows[:limit])
        if shared:
            texts = pd.DataFrame({name: self._shared_texts(name) for name in shared}, frame.index)
            frame = pd.concat([frame, texts], axis=1)[names]
        if self.decimal_mark:
            frame.attrs[DECIMAL_MARK] = self.decimal_mark
        return frame

    def exact_frame(self) -> DataFrame:
        is_long = len(self.rows) >= max(_SAMPLE, 4 * len(self.names))  # enough to repay the queries
        if not is_long or self.decimal_mark not in (None, "."):
            return self.frame()
        head = self.frame([name for name in self.names if name in self.text], limit=20)
        likely = [name for name, cells in head.items() if "." in str(cells.tolist())]
        floats = filter(self._round_trips, likely)
        cells = {name: f"try_cast({self._cell(name)} AS DOUBLE)" for name in floats}
        return replace(self, text=self.text - cells.keys(), _typed=cells).frame()

    def _round_trips(self, name: str) -> bool:
        query = f"""SELECT 1 FROM (SELECT {self._cell(name)} AS cell FROM {self.table})
            WHERE NOT coalesce(try_cast(cell AS DOUBLE)::VARCHAR IN (cell, cell || '.0')
                AND abs(try_cast(cell AS DOUBLE)) < 1e15 AND cell <> '-0', cell IS NULL) LIMIT 1"""
        return not self.sql.execute(query).fetchall()

    def compact_frame(self, names: Sequence[str]) -> DataFrame:
        frame = self.frame([])
        for name in names:
            if name not in self.text:
                frame[name] = self.frame([name])[name]
            elif kind := self._number_type(name):
                frame[name] = self._select([f"{self._cell(name)}::{kind}"]).iloc[:, 0].array
            else:
                frame[name] = self._shared_texts(name)
        return frame

    def id_codes(self, name: str, known: Array = NO_IDS) -> tuple[Array, Array]:
        if name not in self.text:
            return super().id_codes(name, known)
        codes, others = self._codes(name, known)
        return codes, id_text(others)

    def _cell(self, name: str) -> str:
        if name in self._typed:
            return self._typed[name]
        return tidy(self.columns[name]) if self.untidy else self.columns[name]

    def _select(self, cells: list[str], limit: int | None = None) -> DataFrame:
        dropped = 0 if self.kept is None else len(self.kept) - len(self.rows)
        listing = ", ".join(f"{cell} AS x{position}" for position, cell in enumerate(cells))
        ending = "" if limit is None else f"LIMIT {limit + dropped}"
        frame = self.sql.execute(f"SELECT {listing} FROM {self.table} {ending}").df()
        return frame if self.kept is None else frame[self.kept[: len(frame)]].iloc[:limit]

    def _repetitive(self, names: list[str]) -> list[str]:
        """List the text columns whose first rows repeat a few values."""
        if not (names := [name for name in names if name in self.text]):
            return []
        head = self.frame(names, limit=_SAMPLE)
        return [name for name in names if head[name].nunique() < _SAMPLE / 2]

    def _shared_texts(self, name: str) -> Array:
        """Fetch a text column so that equal cells share one Python string."""
        codes, texts = self._codes(name, NO_IDS)
        return np.append(texts, np.array([None]))[codes]

    def _number_type(self, name: str) -> str | None:
        """Return the SQL number type that holds this text column unambiguously, if any."""
        cell = self._cell(name)
        patterns = {"BIGINT": r"0|-?[1-9]\d{0,17}"}
        if self.decimal_mark in (None, "."):
            patterns["DOUBLE"] = r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d\d?)?"
        for kind, pattern in patterns.items():
            query = f"SELECT 1 FROM {self.table} WHERE NOT regexp_full_match({cell}, ?) LIMIT 1"
            if not self.sql.execute(query, [pattern]).fetchall():
                return kind
        return None

    def _codes(self, name: str, known: Array) -> tuple[Array, Array]:
        """Join the raw cells to `known`, and then the rest to their own distinct values."""
        column = self.columns[name]
        codes = np.full(len(self.rows if self.kept is None else self.kept), -1, np.int32)
        cells = f"(SELECT rowid AS position, {column} FROM {self.table})"
        if len(known):
            self._share(known)
            self._join(codes, cells, column, "known")
        others = np.empty(0, object)
        missed = codes < 0 if self.kept is None else (codes < 0) & self.kept
        if missed.any():
            if len(known):
                cells = f"(FROM {cells} ANTI JOIN known ON {column} = known.id)"
            self.sql.execute(
                f"""CREATE OR REPLACE TABLE others AS
                    SELECT id, (row_number() OVER () - 1 + {len(known)})::INTEGER AS code
                    FROM (SELECT DISTINCT {column} AS id FROM {cells} WHERE {column} NOTNULL)"""
            )
            self._join(codes, f"(SELECT rowid AS position, * FROM {self.table})", column, "others")
            cell = tidy("id") if self.untidy else "id"
            found = self.sql.execute(f"SELECT {cell} FROM others ORDER BY code").df().iloc[:, 0]
            others = found.to_numpy(dtype=object, na_value=None)
        return (codes if self.kept is None else codes[self.kept]), others

    def _share(self, known: Array) -> None:
        import pandas as pd

        if self._known is known:
            return
        codes = np.arange(len(known), dtype=np.int32)
        ids = pd.DataFrame({"id": pd.Series(known, dtype=object), "code": codes})
        self.sql.register("ids", ids)
        # A raw cell that starts with an apostrophe may be an escaped form of another id.
        self.sql.execute(
            "CREATE OR REPLACE TABLE known AS FROM ids WHERE NOT starts_with(id, '''')"
        )
        self._known = known

    def _join(self, codes: Array, cells: str, column: str, ids: str) -> None:
        # A join returns its rows in any order, so they carry their position. Matching hashes and
        # comparing the text afterwards is as exact as matching the text, and waits less on memory.
        matched: dict[str, Any] = self.sql.execute(
            f"""SELECT position::INTEGER AS position, if({column} = id, code, -1) AS code
                FROM {cells} JOIN {ids} ON hash({column}) = hash(id)"""
        ).fetchnumpy()
        np.maximum.at(codes, matched["position"], matched["code"])


def tidy(column: str) -> str:
    """Return SQL that strips a cell's padding and formula escape, giving NULL for an empty one."""
    bare = f"trim(replace({column}, chr({ord(BLANK_LINE)}), ''))"
    escaped = f"^'({FORMULA})".replace("'", "''")
    return f"nullif(regexp_replace({bare}, '{escaped}', '\\1'), '')"
