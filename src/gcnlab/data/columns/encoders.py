"""Fitting an encoder to each column, and applying them all."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from gcnlab.data.columns.column import Column
from gcnlab.data.columns.kinds import KINDS, Category, Encoder, Entries
from gcnlab.data.columns.roles import infer_role
from gcnlab.data.raw import Array, Matrix, Note
from gcnlab.data.tables.names import find_column, fold, listed, match_name
from gcnlab.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

LEFT_OUT = MappingProxyType(
    {
        "identifier": "left out: nearly every node has a value of its own",
        "constant": "left out: nothing in it tells nodes apart",
        "ignore": "left out as asked",
    }
)
_REMARKS = {
    "imputed": "missing numbers and dates were given their column's typical value",
    "unseen_categories": "categories that were rare or absent in training count as empty",
    "far_values": "most of a column lies far outside the training values; check its unit",
}
_FAR = 10  # standard deviations
_BAG_COLUMNS = 50
_SPARSE_BELOW = 0.25  # the share of non-zero features


@dataclass(frozen=True)
class Encoders:
    """What each column became. Columns are in order of name, so their order in a file is moot."""

    columns: tuple[tuple[str, Encoder | str], ...]  # with an encoder, or why it is left out
    sparse: bool

    @property
    def roles(self) -> dict[str, str]:
        return {name: how if isinstance(how, str) else how.role for name, how in self.columns}

    @property
    def width(self) -> int:
        return sum(how.width for _, how in self.columns if not isinstance(how, str))

    @property
    def notes(self) -> list[Note]:
        notes = [
            Note(f"{role}_columns", f"{role} columns were left out", len(names), names[:3])
            for role in ("identifier", "constant")
            if (names := tuple(name for name, how in self.columns if how == role))
        ]
        for name, how in self.columns:
            if isinstance(how, Category) and (alike := how.lookalikes()):
                message = f"in {name!r}, kept as different categories: {listed(alike)}"
                notes.append(Note("lookalike_categories", message))
        return notes

    def describe(self) -> dict[str, str]:
        return {
            name: LEFT_OUT[how] if isinstance(how, str) else how.describe()
            for name, how in self.columns
        }

    def transform(self, frame: pd.DataFrame, *, origin: str) -> tuple[Matrix, list[Note]]:
        """float32 features, and notes on the cells that were imputed or not seen in fitting."""
        from scipy.sparse import csr_array

        names = list(frame.columns)
        present = set(names)
        in_file = frame.index.to_numpy() != -1  # nodes added for an edge have their own note
        dense = np.zeros((0 if self.sparse else len(frame), self.width), np.float32)
        parts: list[tuple[Array, Array, Array]] = []
        unknowns: dict[str, list[tuple[str, int]]] = {kind: [] for kind in _REMARKS}
        offset = 0
        for name, encoder in self.columns:
            if isinstance(encoder, str):
                continue
            found = name if name in present else match_name(names, name, origin=origin)
            if found is None:
                raise InputError(
                    f"{origin} lacks the column {name!r}, which the model uses; "
                    "add it, with empty cells where it is not known"
                )
            column = Column.of(frame[found], origin)
            entries = encoder.encode(column)
            row, feature, weight = _by_row(entries, column)
            if self.sparse:
                parts.append((row, feature + offset, weight))
            else:
                dense[row, feature + offset] = weight
            offset += encoder.width

            is_category = isinstance(encoder, Category)
            marked = column.by_row(entries.unknown, encoder.role in ("number", "date")) & in_file
            if marked.any():
                first = marked.argmax()
                value = f" ({column.texts[column.codes[first]]!r})" if is_category else ""
                example = f"column {found!r}, row {column.rows[first]}{value}"
                kind = "unseen_categories" if is_category else "imputed"
                unknowns[kind].append((example, int(marked.sum())))
            if 2 * (far := np.count_nonzero(np.abs(weight) > _FAR)) > len(weight):
                unknowns["far_values"].append((f"column {found!r}", int(far)))

        notes = [_note(kind, origin, cells) for kind, cells in unknowns.items() if cells]
        if not self.sparse:
            return dense, notes
        row, feature, weight = map(np.concatenate, zip(*parts, strict=True))
        return csr_array((weight, (row, feature)), shape=(len(frame), self.width)), notes

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON. Python writes floats exactly, so features repeat bit for bit."""
        columns = []
        for name, how in self.columns:
            fields = {} if isinstance(how, str) else asdict(how)
            fields = {key: list(v) if isinstance(v, tuple) else v for key, v in fields.items()}
            role = how if isinstance(how, str) else how.role
            columns.append({"name": name, "role": role, **fields})
        return {"columns": columns, "sparse": self.sparse}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Encoders:
        def restore(name: str, role: str, **fields: Any) -> tuple[str, Encoder | str]:
            fields = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
            return name, role if role in LEFT_OUT else KINDS[role](**fields)

        try:
            return cls(tuple(restore(**column) for column in saved["columns"]), saved["sparse"])
        except (KeyError, TypeError) as error:
            raise InputError(f"the saved encoders are damaged or too new: {error}") from None


def fit_encoders(
    frame: pd.DataFrame,
    *,
    rows: Array | None = None,
    roles: Mapping[str, str] | None = None,
    origin: str,
) -> Encoders:
    """Encoders for the feature columns in `frame`, learned from the positions `rows` alone."""
    names = list(frame.columns)
    chosen = {}
    for wanted, role in (roles or {}).items():
        if role not in KINDS and role not in LEFT_OUT:
            raise InputError(f"column {wanted!r}: {unknown('role', role, [*KINDS, 'ignore'])}")
        chosen[find_column(names, wanted, origin=origin)] = role
    seen = frame if rows is None else frame.iloc[rows]

    wide = len(names) >= _BAG_COLUMNS
    columns: list[tuple[str, Encoder | str]] = []
    filled = width = 0.0
    for name in sorted(names, key=lambda name: (fold(name), name)):
        if chosen.get(name) in LEFT_OUT:
            columns.append((name, chosen[name]))
            continue
        column = Column.of(seen[name], origin)
        role = chosen.get(name) or infer_role(column, wide=wide)
        if name not in chosen and role == "number" and seen[name].dtype.name == "category":
            role = "category"  # the frame's author has said that these numbers are codes
        encoder = KINDS[role].fit(column) if role in KINDS else None
        if encoder is None:
            all_unlike = role == "identifier" or (role in ("text", "category") and _varies(column))
            columns.append((name, "identifier" if all_unlike else "constant"))
            continue
        columns.append((name, encoder))
        # Counted among filled cells, so that a node without features cannot tip the choice.
        filled += column.counts[encoder.encode(column).value].sum() / column.counts.sum()
        width += encoder.width
    return Encoders(tuple(columns), sparse=bool(filled < _SPARSE_BELOW * width))


def _varies(column: Column) -> bool:
    return len(set(Category.read(column)) - {""}) > 1


def _by_row(entries: Entries, column: Column) -> tuple[Array, Array, Array]:
    """Each value's entries, repeated for the rows that have it: row, feature and weight."""
    sizes = np.bincount(entries.value, minlength=len(column.values) + 1)  # the last is for code -1
    repeats = sizes[column.codes]
    row = np.repeat(np.arange(len(repeats), dtype=np.int32), repeats)
    shift = (np.cumsum(sizes) - sizes)[column.codes] - (np.cumsum(repeats) - repeats)
    entry = np.arange(len(row)) + shift[row]
    return row, entries.feature[entry].astype(np.int32), entries.weight[entry].astype(np.float32)


def _note(kind: str, origin: str, cells: list[tuple[str, int]]) -> Note:
    examples, counts = zip(*cells, strict=True)
    return Note(kind, f"{origin}: {_REMARKS[kind]}", sum(counts), examples[:3])
