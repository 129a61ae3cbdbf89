"""Building dense feature matrices in blocks of rows, so that they need not fit in memory."""

from collections.abc import Callable, Iterator
from tempfile import TemporaryFile

import numpy as np
from numpy.typing import DTypeLike

from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.hardware import total_memory
from gcnlab.paths import cache_folder

_CELLS_PER_BLOCK = 1 << 22
MAPPED_ABOVE = 1 / 8  # as a share of the machine's memory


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
