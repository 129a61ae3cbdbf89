"""Fitting an encoder to each column, and applying them all."""

from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from gcnlab.data.columns.column import Column
from gcnlab.data.columns.kinds import ENCODERS, Category, Encoder, Entries, Number, Vector
from gcnlab.data.columns.roles import infer_role
from gcnlab.data.names import find_column, fold, match_name, quoted
from gcnlab.data.raw import Array, DataFrame, Matrix, Note
from gcnlab.errors import InputError, unknown

LEFT_OUT = {
    "identifier": "left out: nearly every node has a value of its own",
    "constant": "left out: nothing in it tells nodes apart",
    "ignore": "left out as asked",
}
_MESSAGES = {
    "imputed": "missing numbers and dates were given their column's typical value",
    "unseen_categories": "categories that were rare or absent in training count as empty",
    "far_values": "most of a column lies far outside the training values; check its unit",
}
_FAR = 10  # standard deviations
_FEW_CELLS = 3  # fewer may all be empty by chance
_BAG_COLUMNS = 50
_SPARSE_BELOW = 0.25  # the share of non-zero features


@dataclass(frozen=True)
class Encoders:
    """A fitted encoder for each column, sorted by name so that column order has no effect."""

    columns: tuple[tuple[str, Encoder | str], ...]  # with an encoder, or why it is left out
    sparse: bool
    filled: dict[str, float] = field(default_factory=dict)  # each column's share of filled cells

    @property
    def roles(self) -> dict[str, str]:
        return {name: how if isinstance(how, str) else how.role for name, how in self.columns}

    @property
    def width(self) -> int:
        return sum(how.width for _, how in self.columns if not isinstance(how, str))

    @property
    def spans(self) -> dict[str, range]:
        """The range of features that each encoded column became."""
        spans, start = {}, 0
        for name, how in self.columns:
            if not isinstance(how, str):
                spans[name] = range(start, start + how.width)
                start += how.width
        return spans

    @property
    def notes(self) -> list[Note]:
        notes = []
        for name, how in self.columns:
            if isinstance(how, Category) and (alike := how.similar_levels()):
                message = f"in {name!r}, kept as different categories: {quoted(alike)}"
                notes.append(Note("lookalike_categories", message))
        return notes

    def describe(self) -> dict[str, str]:
        return {
            name: LEFT_OUT[how] if isinstance(how, str) else how.describe()
            for name, how in self.columns
        }

    def transform(self, frame: DataFrame, *, origin: str) -> tuple[Matrix, list[Note]]:
        """Return float32 features, and notes on cells that were imputed or unseen in fitting."""
        from scipy.sparse import csr_array

        names = list(frame.columns)
        present = set(names)
        in_file = frame.index.to_numpy() != -1  # nodes added for an edge have their own note
        dense = np.zeros((0 if self.sparse else len(frame), self.width), np.float32)
        parts: list[tuple[Array, Array, Array]] = []
        unknowns: dict[str, list[tuple[str, int]]] = {kind: [] for kind in _MESSAGES}
        notes = []
        spans = self.spans
        for name, encoder in self.columns:
            if isinstance(encoder, str):
                continue
            offset = spans[name].start
            found = name if name in present else match_name(names, name, origin=origin)
            if found is None:
                raise InputError(
                    f"{origin} lacks the column {name!r}, which the model uses; "
                    "add it, with empty cells where it is not known"
                )
            column = Column.of(frame[found], origin)
            if isinstance(encoder, Vector) and not self.sparse:  # entries would take far more room
                weight, is_unknown = encoder.scaled(column)
                row = np.flatnonzero(column.codes >= 0)
                dense[row, offset : offset + encoder.width] = weight[column.codes[row]]
            else:
                entries = encoder.encode(column)
                row, feature, weight = _by_row(entries, column)
                is_unknown = entries.unknown
                if self.sparse:
                    parts.append((row, feature + offset, weight))
                else:
                    dense[row, feature + offset] = weight
            if change := self._describe_emptying(name, column):
                notes.append(Note("emptied_column", f"{origin}: column {found!r} {change}"))

            is_category = isinstance(encoder, Category)
            marked = column.by_row(is_unknown, isinstance(encoder, Number | Vector)) & in_file
            if marked.any():
                first = marked.argmax()
                value = f" ({column.texts[column.codes[first]]!r})" if is_category else ""
                example = f"column {found!r}, row {column.rows[first]}{value}"
                kind = "unseen_categories" if is_category else "imputed"
                unknowns[kind].append((example, int(marked.sum())))
            if 2 * (far := np.count_nonzero(np.abs(weight) > _FAR)) > weight.size:
                unknowns["far_values"].append((f"column {found!r}", int(far)))

        for kind, cells in unknowns.items():
            if cells:
                examples, counts = zip(*cells, strict=True)
                notes.append(Note(kind, f"{origin}: {_MESSAGES[kind]}", sum(counts), examples[:3]))
        if not self.sparse:
            return dense, notes
        row, feature, weight = map(np.concatenate, zip(*parts, strict=True))
        return csr_array((weight, (row, feature)), shape=(len(frame), self.width)), notes

    def _describe_emptying(self, name: str, column: Column) -> str:
        """Describe how a column lost most of its values since training, or return ""."""
        before, now = self.filled.get(name), column.filled_share
        if before is None:  # the model file does not say how full it was
            return "" if now else "was filled in training and is now empty"
        expected = before * len(column.rows)
        if now > before / 4 or expected < (_FEW_CELLS if now == 0 else 4 * _FEW_CELLS):
            return ""
        state = f"filled for {100 * now:.2g}%" if now else "empty"
        return (
            f"was filled for {100 * before:.3g}% of the nodes in training and is now {state}, "
            "so the study's score may not hold"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values. Floats are exact, so features repeat bit for bit."""
        columns = []
        for name, how in self.columns:
            fields = {} if isinstance(how, str) else asdict(how)
            fields = {key: list(v) if isinstance(v, tuple) else v for key, v in fields.items()}
            role = how if isinstance(how, str) else how.role
            columns.append({"name": name, "role": role, **fields})
        return {"columns": columns, "sparse": self.sparse, "filled": self.filled}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        def restore(name: str, role: str, **fields: Any) -> tuple[str, Encoder | str]:
            fields = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
            return name, role if role in LEFT_OUT else ENCODERS[role](**fields)

        try:
            columns = tuple(restore(**column) for column in saved["columns"])
            return cls(columns, saved["sparse"], saved.get("filled", {}))
        except (KeyError, TypeError) as error:
            raise InputError(f"the saved encoders are damaged or too new: {error}") from None


def fit_encoders(
    frame: DataFrame,
    *,
    rows: Array | None = None,
    roles: Mapping[str, str] | None = None,
    kept: Container[str] = (),
    origin: str,
) -> Encoders:
    """Fit an encoder to each column of `frame`, using only the positions `rows` if given.

    A column in `kept` must become a feature, even if it looks like an identifier.
    """
    names = list(frame.columns)
    chosen = {}
    for wanted, role in (roles or {}).items():
        if role not in ENCODERS and role not in LEFT_OUT:
            error = unknown("role", role, [*ENCODERS, "keep", "ignore"])
            raise InputError(f"column {wanted!r}: {error}")
        chosen[find_column(names, wanted, origin=origin)] = role
    seen = frame if rows is None else frame.iloc[rows]

    wide = len(names) >= _BAG_COLUMNS
    columns: list[tuple[str, Encoder | str]] = []
    nonzero = width = 0.0
    filled = {}
    for name in sorted(names, key=lambda name: (fold(name), name)):
        if chosen.get(name) in LEFT_OUT:
            columns.append((name, chosen[name]))
            continue
        column = Column.of(seen[name], origin)
        role = chosen.get(name) or infer_role(column, wide=wide)
        if name not in chosen and role == "number" and seen[name].dtype.name == "category":
            role = "category"  # the frame's author has said that these numbers are codes
        if name in kept and role == "identifier":
            role = "category" if column.plain_numbers is None else "number"
        encoder = ENCODERS[role].fit(column) if role in ENCODERS else None
        if encoder is None:
            varies = role in ("text", "category") and len(set(Category.read(column)) - {""}) > 1
            role = "identifier" if varies or role == "identifier" else "constant"
            if name in kept:
                raise InputError(f"--role cannot keep column {name!r}; it is {LEFT_OUT[role]}")
            columns.append((name, role))
            continue
        columns.append((name, encoder))
        filled[name] = column.filled_share
        # Counted among filled cells, so that a node without features cannot tip the choice.
        nonzero += column.counts @ _nonzero_counts(encoder, column) / column.counts.sum()
        width += encoder.width
    return Encoders(tuple(columns), bool(nonzero < _SPARSE_BELOW * width), filled)


def _nonzero_counts(encoder: Encoder, column: Column) -> Array:
    """Count the non-zero features of each distinct value."""
    if isinstance(encoder, Vector):
        return np.asarray(np.count_nonzero(encoder.scaled(column)[0], axis=1))
    return np.bincount(encoder.encode(column).value, minlength=len(column.values))


def _by_row(entries: Entries, column: Column) -> tuple[Array, Array, Array]:
    """Repeat each value's entries for the rows that have it, as (row, feature, weight)."""
    sizes = np.bincount(entries.value, minlength=len(column.values) + 1)  # the last is for code -1
    repeats = sizes[column.codes]
    row = np.repeat(np.arange(len(repeats), dtype=np.int32), repeats)
    shift = (np.cumsum(sizes) - sizes)[column.codes] - (np.cumsum(repeats) - repeats)
    entry = np.arange(len(row)) + shift[row]
    return row, entries.feature[entry].astype(np.int32), entries.weight[entry].astype(np.float32)
