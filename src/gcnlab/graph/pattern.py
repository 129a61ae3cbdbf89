"""The sparsity pattern of a CSR matrix."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gcnlab.jit.kernel import Kernel
from gcnlab.jit.threads import count_parts

type Array = NDArray[Any]

MAX_ENTRIES = 2**31 - 1


def readonly_int32(array: Array) -> Array:
    """The array as read-only int32, which is the one index type that kernels compile for."""
    array = np.ascontiguousarray(array, dtype=np.int32)
    array.flags.writeable = False
    return array


def memoize[Derived](
    store: dict[Hashable, Any], key: Hashable, build: Callable[[], Derived]
) -> Derived:
    if key not in store:
        # A tensor made in inference mode could never be used in training afterwards.
        with torch.inference_mode(False):
            store[key] = build()
    return store[key]  # type: ignore[no-any-return]


@Kernel
def _counting_sort(rows: Any, columns: Any, indptr: Any, indices: Any, rank: Any) -> None:
    # Counts go two slots up, so that filling advances each row's start to its end.
    for row in rows:
        indptr[row + 2] += 1
    for slot in range(2, len(indptr)):
        indptr[slot] += indptr[slot - 1]
    for entry in range(len(rows)):
        position = indptr[rows[entry] + 1]
        indptr[rows[entry] + 1] = position + 1
        indices[position] = columns[entry]
        rank[entry] = position


@Kernel
def _fill_rows(indptr: Any, rows: Any) -> None:
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            rows[np.uint32(entry)] = row


class Pattern:
    """Row starts and column indices. The caller must ensure that every index is in range."""

    def __init__(
        self, indptr: Array, indices: Array, columns: int, *, symmetric: bool = False
    ) -> None:
        self.indptr, self.indices = readonly_int32(indptr), readonly_int32(indices)
        self.shape = (len(indptr) - 1, columns)
        self.symmetric = symmetric
        self._bounds: dict[int, list[int]] = {}
        self._heads: dict[int, Pattern] = {}
        self._derived: dict[Hashable, Any] = {}

    @staticmethod
    def from_pairs(rows: Array, columns: Array, shape: tuple[int, int]) -> tuple[Pattern, Array]:
        """The pattern, with each row in the order given, and the position that each pair took."""
        indptr = np.zeros(shape[0] + 2, np.int32)
        indices, rank = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
        _counting_sort.compiled()(
            readonly_int32(rows), readonly_int32(columns), indptr, indices, rank
        )
        return Pattern(indptr[:-1], indices, shape[1]), readonly_int32(rank)

    @cached_property
    def transposed(self) -> tuple[Pattern, Array]:
        """The transpose, and the position of each of this pattern's entries in it."""
        return Pattern.from_pairs(self.indices, self.entry_rows(), self.shape[::-1])

    @property
    def by_column(self) -> Pattern:
        """The transpose, for callers that need no entry positions."""
        return self if self.symmetric else self.transposed[0]

    @cached_property
    def longest_row(self) -> int:
        return int(self.row_lengths().max(initial=0))

    def row_lengths(self) -> Array:
        return self.indptr[1:] - self.indptr[:-1]

    def entry_rows(self) -> Array:
        rows = np.empty(len(self.indices), np.int32)
        _fill_rows.compiled()(self.indptr, rows)
        return rows

    def cached[Derived](self, key: Hashable, build: Callable[[], Derived]) -> Derived:
        """Keeps what is made of the pattern, such as its copy on a device."""
        return memoize(self._derived, key, build)

    def coordinates(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Each entry's row and column, as tensors."""

        def build() -> tuple[Tensor, Tensor]:
            rows, columns = self.entry_rows().astype(np.int64), self.indices.astype(np.int64)
            return torch.as_tensor(rows, device=device), torch.as_tensor(columns, device=device)

        return self.cached(("coordinates", device), build)

    def bounds(self, width: int) -> list[int]:
        """Row bounds of parts with equal work, which on a skewed graph is not equal rows."""
        if width not in self._bounds:
            rows = self.shape[0]
            parts = count_parts((len(self.indices) + 2 * rows) * max(width, 16))
            if parts == 1:
                return self._bounds.setdefault(width, [0, rows])
            cost = self.indptr + 2 * np.arange(rows + 1)
            inner = np.searchsorted(cost, cost[-1] * np.arange(1, parts) // parts)
            self._bounds[width] = [0, *inner.tolist(), rows]
        return self._bounds[width]

    def head(self, rows: int) -> Pattern:
        """The first rows."""
        if rows not in self._heads:
            indices = self.indices[: self.indptr[rows]]
            self._heads[rows] = Pattern(self.indptr[: rows + 1], indices, self.shape[1])
        return self._heads[rows]

    def entries_of(self, rows: Array) -> tuple[Array, Array]:
        """For the given rows taken in order: their new row starts, and their entries' positions."""
        starts = self.indptr[rows]
        lengths = self.indptr[rows + 1] - starts
        indptr = np.concatenate([[0], np.cumsum(lengths)])
        return indptr, np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
