"""A column stored as distinct values, so that each is parsed once whatever the row order."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gcnlab.data.columns.vectors import LISTS, parse_vector
from gcnlab.data.raw import Array, Series
from gcnlab.data.tables.cells import DECIMAL_MARK, is_missing
from gcnlab.data.tables.ids import distinct, spell_ids
from gcnlab.errors import InputError


@dataclass(frozen=True)
class Column:
    name: str
    origin: str
    rows: Array  # each row's number in its file
    codes: Array  # each row's position in `values`; -1 if the cell is empty
    values: Array
    decimal_mark: str | None  # what the rest of the file suggests

    @classmethod
    def of(cls, series: Series, origin: str) -> Self:
        try:
            codes, values = distinct(series)
        except TypeError:  # lists cannot be hashed, so each filled cell is a value of its own
            filled = series.notna().to_numpy()
            codes, values = np.where(filled, filled.cumsum() - 1, -1), series.to_numpy()[filled]
        else:
            # An empty string is an empty cell, as it is in a file.
            if values.dtype == object and len(blank := np.flatnonzero(values == "")):
                codes = np.where(codes == blank[0], -1, codes - (codes > blank[0]))
                values = np.delete(values, blank)
        mark = series.attrs.get(DECIMAL_MARK)
        return cls(str(series.name), origin, series.index.to_numpy(), codes, values, mark)

    @cached_property
    def counts(self) -> Array:
        """The number of rows that have each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    @cached_property
    def texts(self) -> Array:
        """The values spelled as ids are, so that 12, 12.0 and "12" are one category."""
        return spell_ids(self.values)

    @cached_property
    def joined(self) -> str:
        """The text values joined by NUL characters, so that one call can search them all."""
        values = self.values.tolist()
        with suppress(TypeError):
            return "\0".join(["", *values, ""])
        return "\0".join(["", *(value for value in values if isinstance(value, str)), ""])

    @cached_property
    def plain_numbers(self) -> Array | None:
        """The values as floats if all are typed numbers or plain numerals, or else None."""
        if self.values.dtype.kind in "iufb":
            return self.values.astype(np.float64)
        if self.holds_lists:
            return None
        with suppress(TypeError, ValueError):
            numbers, spelled = self.values.astype(np.float64), self.joined
            # Python reads 1_2 as twelve.
            if "_" not in spelled and ("." not in spelled or self.decimal_mark in (None, ".")):
                return numbers
        # Python writes True, R and Excel TRUE, and a frame holds booleans: all are one feature.
        if len(self.values) <= 20:
            words = np.array([text.lower() for text in self.texts], dtype=object)
            if ((words == "true") | (words == "false") | self.missing).all():
                return np.where(self.missing, np.nan, words == "true")
        return None

    @cached_property
    def holds_lists(self) -> bool:
        """Whether cells are containers, as a Parquet file or a frame may have them."""
        kinds = set(map(type, self.values)) if self.values.dtype == object else ()
        return any(issubclass(kind, (*LISTS, set, dict)) for kind in kinds)

    @cached_property
    def vectors(self) -> list[Array | None]:
        """Each value parsed as a vector, or None where it is not one."""
        return [parse_vector(value) for value in self.values]

    @cached_property
    def missing(self) -> Array:
        """A mask of the values that mean "no value", such as `n/a`."""
        if self.values.dtype.kind in "iufb":
            return np.zeros(len(self.values), bool)
        return np.array([isinstance(v, str) and is_missing(v) for v in self.values], dtype=bool)

    @property
    def filled(self) -> Array:
        """A mask of the rows whose cell is neither empty nor a word such as `n/a`."""
        missing = self.missing if self.plain_numbers is None else np.isnan(self.plain_numbers)
        return self.by_row(~missing, False)

    @property
    def filled_share(self) -> float:
        """The share of filled cells, not counting nodes that only the edge table names."""
        return int(self.filled.sum()) / max(int((self.rows != -1).sum()), 1)

    @property
    def is_partly_filled(self) -> bool:
        """Whether several cells are filled and several empty, which itself tells nodes apart."""
        return bool(2 <= self.counts[self.texts != ""].sum() <= len(self.codes) - 2)

    def tally(self, spellings: Iterable[str]) -> Counter[str]:
        """Count the filled rows by spelling, given one spelling for each distinct value."""
        tally: Counter[str] = Counter()
        for text, count in zip(spellings, self.counts.tolist(), strict=True):
            tally[text] += count
        del tally[""]
        return tally

    def by_row(self, by_value: Array, empty: float = np.nan) -> Array:
        """Expand an array over distinct values to one over rows, with `empty` for empty cells."""
        return np.append(by_value, empty)[self.codes]

    def refuse(self, bad: Array, cause: str) -> None:
        """Raise for the earliest row whose value is marked in `bad`, if there is one."""
        if bad.any():
            marked = np.flatnonzero(self.by_row(bad, False))
            at = marked[self.rows[marked].argmin()]
            text = " ".join(str(self.values[self.codes[at]]).split())
            shown = text if len(text) <= 60 else text[:57] + "..."
            raise InputError(
                f"{self.origin}, row {self.rows[at]}, column {self.name!r}: {shown!r} {cause}"
            )
