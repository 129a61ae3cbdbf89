"""Feature matrices, which are C-ordered float32, or CSR when mostly zero.

Dense ones are built in blocks of rows, so that they need not fit in memory.
"""

from collections.abc import Callable, Iterator, Sequence
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from gcnlab.data.raw import Array, Matrix
from gcnlab.errors import InputError
from gcnlab.hardware import total_memory
from gcnlab.paths import cache_folder

_CELLS_PER_BLOCK = 1 << 22
MAPPED_ABOVE = 1 / 8  # as a share of the machine's memory
SPARSE_SHARE = 0.15
RESCALE_ABOVE = 100  # a column with larger values would swamp the others, so it is rescaled


def as_array(value: Any, origin: str) -> Array:
    """Convert a list, a frame or a tensor on any device to a NumPy array."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat16" in str(value.dtype) else value
    try:
        return np.asarray(value)
    except (ValueError, TypeError) as error:
        raise InputError(f"{origin} is not a rectangular array: {error}") from None


def as_matrix(value: Any, origin: str) -> Matrix:
    """Copy any dense or sparse array of numbers into a [rows, columns] matrix.

    It is float32, or float64 if large values would be rounded, so that they can be centred first.
    """
    if "sparse" in str(getattr(value, "layout", "")):
        entries = value.detach().cpu().to_sparse_coo().coalesce()
        where = tuple(entries.indices().numpy())
        value = sparse.coo_array((entries.values().double().numpy(), where), tuple(entries.shape))
    if not sparse.issparse(value):
        value = as_array(value, origin)
    if value.ndim == 1:
        value = value.reshape(-1, 1)
    if value.ndim != 2:
        raise InputError(f"{origin} has shape {value.shape}; features need a row for each node")
    if value.dtype.kind not in "biufO":
        raise InputError(f"{origin} holds {value.dtype.name} values; features must be numbers")
    try:
        with np.errstate(over="ignore"):  # infinities are refused later, with their row
            if sparse.issparse(value):
                value = sparse.csr_array(value)
                return value.astype(_float_type(value.data[:, None]), copy=True)
            return from_blocks(value.shape, value.__getitem__, _float_type(value))
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{origin} must hold numbers: {error}") from None


def _float_type(cells: Array) -> type[np.floating]:
    if np.can_cast(cells.dtype, np.float32):
        return np.float32
    for block in row_blocks(cells.shape):
        exact = np.asarray(cells[block], np.float64)
        large = exact[np.abs(exact) > RESCALE_ABOVE]
        if (large != large.astype(np.float32)).any():
            return np.float64
    return np.float32


def to_dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def mostly_zero(blocks: Sequence[Matrix]) -> bool:
    filled = sum(np.count_nonzero(b.data if sparse.issparse(b) else b) for b in blocks)
    return bool(filled <= SPARSE_SHARE * sum(b.shape[0] * b.shape[1] for b in blocks))


def side_by_side(blocks: Sequence[Matrix], as_sparse: bool) -> Matrix:
    """Concatenate the blocks' columns as float32: CSR if `as_sparse`, and C-ordered otherwise."""
    if not as_sparse:
        if len(blocks) == 1 and isinstance(blocks[0], np.ndarray):
            return np.ascontiguousarray(blocks[0], np.float32)
        pieces = [b if isinstance(b, np.ndarray) else b.tocsr() for b in blocks]
        shape = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
        return from_blocks(shape, lambda rows: np.hstack([to_dense(p[rows]) for p in pieces]))
    parts = [sparse.csr_array(block, dtype=np.float32) for block in blocks]
    joined = parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")
    joined.sum_duplicates()
    joined.eliminate_zeros()
    if joined.nnz < 2**31:
        joined.indices = joined.indices.astype(np.int32, copy=False)
        joined.indptr = joined.indptr.astype(np.int32, copy=False)
    return joined


def take_rows(matrix: Matrix, rows: Array) -> Matrix:
    """Return `matrix[rows]`, with a row of zeros for -1."""
    if len(rows) == matrix.shape[0] and (rows == np.arange(len(rows))).all():
        return matrix
    if isinstance(matrix, np.ndarray) and len(matrix):
        shape = len(rows), matrix.shape[1]
        return from_blocks(
            shape, lambda b: np.where(rows[b, None] < 0, 0, matrix[rows[b]]), matrix.dtype
        )
    if (rows >= 0).all():
        return matrix[rows]
    zeros = sparse.csr_array((1, matrix.shape[1]), dtype=np.float32)
    return sparse.vstack([sparse.csr_array(matrix), zeros], format="csr")[rows]


def row_blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    step = max(_CELLS_PER_BLOCK // max(shape[1], 1), 1)
    return (slice(start, start + step) for start in range(0, shape[0], step))


def from_blocks(
    shape: tuple[int, int], rows: Callable[[slice], Array], dtype: DTypeLike = np.float32
) -> Array:
    """Build a matrix from `rows(block)`. A large one is memory-mapped from a file in the cache.

    The file is a private copy, so editing the user's file cannot change a running study.
    """
    size = np.dtype(dtype).itemsize * shape[0] * shape[1]
    if size <= MAPPED_ABOVE * total_memory():
        matrix = np.empty(shape, dtype)
        for block in row_blocks(shape):
            matrix[block] = rows(block)
        return matrix
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder) as file:
            for block in row_blocks(shape):  # a write through the map would crash on a full disk
                file.write(np.ascontiguousarray(rows(block), dtype).data)
            file.flush()
            return np.asarray(np.memmap(file, dtype, "r+", shape=shape))
    except OSError as error:
        raise InputError(
            f"cannot keep {size / 1e9:,.1f} GB of features in {folder}: {error.strerror}; "
            "GCNLAB_CACHE names another folder"
        ) from None
