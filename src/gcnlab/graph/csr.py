"""The rectangular sparse matrix that every op takes."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph.devices import capturing
from gcnlab.graph.pattern import MAX_ENTRIES, Array, Pattern, memoize
from gcnlab.jit.eager import eager
from gcnlab.jit.kernel import Kernel
from gcnlab.jit.tape import do
from gcnlab.jit.tiles import at


def index_array(indices: Any, what: str, limit: int) -> Array:
    """A private int32 copy, checked to lie in [0, limit)."""
    array = np.asarray(indices.detach().cpu() if isinstance(indices, Tensor) else indices)
    if array.size and array.dtype.kind not in "iu":
        raise InputError(f"{what} must hold integers, not {array.dtype}")
    if array.size and not 0 <= array.min() <= array.max() < limit:
        culprit = array.min() if array.min() < 0 else array.max()
        raise InputError(f"{what} holds {culprit}, outside the range 0 to {limit - 1}")
    return array.astype(np.int32, order="C")


@Kernel
def _scatter(values: Any, positions: Any, out: Any) -> None:
    for entry in range(len(values)):
        out[np.uint32(at(positions, entry))] = at(values, entry)


class CSR:
    """A sparse matrix whose row v lists what flows into v. Without values, each entry is 1.

    Build one with `CSR.from_arrays` or `CSR.from_scipy`, or ask a `Graph` for one.
    """

    __slots__ = ("_derived", "fixed", "pattern", "values")

    def __init__(self, pattern: Pattern, values: Tensor | None = None, fixed: bool = True) -> None:
        self.pattern, self.values = pattern, values
        self.fixed = fixed  # nobody else holds the values, so what is made of them may be kept
        self._derived: dict[Hashable, Any] = {}

    def _cached[Derived](self, key: Hashable, build: Callable[[], Derived]) -> Derived:
        changing = not self.fixed or (self.values is not None and self.values.requires_grad)
        return build() if changing else memoize(self._derived, key, build)

    @staticmethod
    @eager
    def from_arrays(indptr: Any, indices: Any, columns: int, values: Any = None) -> CSR:
        """Checks and copies the arrays. For values that need gradients, use `with_values`."""
        if max(len(indices), columns) > MAX_ENTRIES:
            raise InputError(f"a sparse matrix holds at most {MAX_ENTRIES:,} entries or columns")
        indices = index_array(indices, "indices", columns)
        indptr = index_array(indptr, "indptr", len(indices) + 1)
        flat = indptr.ndim == indices.ndim == 1 and len(indptr) > 0
        if not flat or indptr[0] or indptr[-1] != len(indices) or (np.diff(indptr) < 0).any():
            raise InputError("indptr must rise from 0 to the number of indices")
        csr = CSR(Pattern(indptr, indices, columns))
        if values is None:
            return csr
        with torch.inference_mode(False):
            return CSR(csr.pattern, csr.with_values(torch.asarray(values, copy=True)).values)

    @staticmethod
    def from_scipy(matrix: Any) -> CSR:
        rows = matrix.tocsr()
        return CSR.from_arrays(rows.indptr, rows.indices, rows.shape[1], rows.data)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.shape

    @property
    def num_entries(self) -> int:
        return len(self.pattern.indices)

    @eager
    def coordinates(self, device: torch.device | str = "cpu") -> tuple[Tensor, Tensor]:
        """Each entry's row (target) and column (source). They are shared: do not edit them."""
        return self.pattern.coordinates(torch.device(device))

    @eager
    def with_values(self, values: Tensor | None) -> CSR:
        """The same entries with other values, which may need gradients."""
        if values is not None and values.shape != (self.num_entries,):
            raise InputError(
                f"expected one value for each of {self.num_entries:,} entries, "
                f"got shape {list(values.shape)}"
            )
        return CSR(self.pattern, values, fixed=False)

    @eager
    def to(self, device: torch.device | str, dtype: torch.dtype | None = None) -> CSR:
        """The matrix with its values on the device. Off the CPU, missing values become ones."""
        device, values = torch.device(device), self.values
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", torch.cuda.current_device())
        if values is None and device.type == "cpu":
            return self
        if values is not None and values.device == device and dtype in (None, values.dtype):
            return self

        def build() -> CSR:
            given = torch.ones(self.num_entries) if values is None else values
            return CSR(self.pattern, given.to(device, dtype), self.fixed)

        return self._cached((device, dtype), build)

    def has_negative_values(self) -> bool:
        """False also while a CUDA graph is recorded, when the values cannot be read."""
        values = self.values
        if values is None or not self.num_entries or capturing(values):
            return False
        return self._cached("negative", lambda: bool(values.min() < 0))

    def transposed(self) -> CSR:
        """The transpose. Its values carry no gradient."""
        given = self.values
        if given is None:
            return CSR(self.pattern.by_column)

        def build() -> CSR:
            pattern, rank = self.pattern.transposed
            values = given.contiguous().numpy(force=True)
            moved = np.empty_like(values)
            do(_scatter.compiled(values.dtype), values, rank, moved)
            result = torch.from_numpy(moved)
            return CSR(pattern, result if given.is_cpu else result.to(given.device))

        return self._cached("transposed", build)

    def head(self, rows: int) -> CSR:
        """The first rows."""
        if rows == self.shape[0]:
            return self

        def build() -> CSR:
            pattern = self.pattern.head(rows)
            values = None if self.values is None else self.values[: len(pattern.indices)]
            return CSR(pattern, values, self.fixed)

        return self._cached(("head", rows), build)

    def take_rows(self, rows: Array, renumber: Array | None = None, columns: int = 0) -> CSR:
        """The given rows, in order; `renumber` maps their columns into a range of `columns`."""
        indptr, entries = self.pattern.entries_of(rows)
        indices = self.pattern.indices[entries]
        if renumber is None:
            pattern = Pattern(indptr, indices, self.shape[1])
        else:
            pattern = Pattern(indptr, index_array(renumber[indices], "columns", columns), columns)
        values = None if self.values is None else self.values[torch.from_numpy(entries)]
        return CSR(pattern, values, self.fixed)

    def to_dense(self) -> Tensor:
        values = torch.ones(self.num_entries) if self.values is None else self.values
        at_entries = self.coordinates(values.device)
        return values.new_zeros(self.shape).index_put(at_entries, values, accumulate=True)

    def __repr__(self) -> str:
        return f"CSR(shape={self.shape}, entries={self.num_entries})"
