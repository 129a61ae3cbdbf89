"""A column as its distinct values, so that each is parsed once and row order cannot matter."""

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
        """How many rows have each value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    @cached_property
    def texts(self) -> Array:
        """The values spelled as ids are, so that 12, 12.0 and "12" are one category."""
        return spell_ids(self.values)

    @cached_property
    def joined(self) -> str:
        """The values that are text, each between two NULs, to be searched in one call."""
        values = self.values.tolist()
        with suppress(TypeError):
            return "\0".join(["", *values, ""])
        return "\0".join(["", *(value for value in values if isinstance(value, str)), ""])

    @cached_property
    def plain_numbers(self) -> Array | None:
        """The values at once, if they are typed or spelled as programs write them."""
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
        """The vector that each value holds, if it holds one."""
        return [parse_vector(value) for value in self.values]

    @cached_property
    def missing(self) -> Array:
        """Which values are words such as `n/a`."""
        if self.values.dtype.kind in "iufb":
            return np.zeros(len(self.values), bool)
        return np.array([isinstance(v, str) and is_missing(v) for v in self.values], dtype=bool)

    @property
    def filled(self) -> Array:
        """Which rows have a cell that is neither empty nor a word such as `n/a`."""
        missing = self.missing if self.plain_numbers is None else np.isnan(self.plain_numbers)
        return self.by_row(~missing, False)

    @property
    def filled_share(self) -> float:
        """Of the rows in the file: a node that was added for an edge has none."""
        return int(self.filled.sum()) / max(int((self.rows != -1).sum()), 1)

    @property
    def is_partly_filled(self) -> bool:
        """Several cells are filled and several empty, so that one value can tell nodes apart."""
        return bool(2 <= self.counts[self.texts != ""].sum() <= len(self.codes) - 2)

    def tally(self, spellings: Iterable[str]) -> Counter[str]:
        """How many filled rows have each spelling, given one for each value."""
        tally: Counter[str] = Counter()
        for text, count in zip(spellings, self.counts.tolist(), strict=True):
            tally[text] += count
        del tally[""]
        return tally

    def by_row(self, by_value: Array, empty: float = np.nan) -> Array:
        return np.append(by_value, empty)[self.codes]

    def refuse(self, bad: Array, cause: str) -> None:
        """Raises for the earliest row whose value is marked in `bad`, if there is one."""
        if bad.any():
            marked = np.flatnonzero(self.by_row(bad, False))
            at = marked[self.rows[marked].argmin()]
            text = " ".join(str(self.values[self.codes[at]]).split())
            shown = text if len(text) <= 60 else text[:57] + "..."
            raise InputError(
                f"{self.origin}, row {self.rows[at]}, column {self.name!r}: {shown!r} {cause}"
            )
