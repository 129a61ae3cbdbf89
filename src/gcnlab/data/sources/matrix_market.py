"""Matrix Market files, read by SciPy."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy import sparse

from gcnlab.data import limits
from gcnlab.data.raw import RawGraph
from gcnlab.data.sources.arrays import matrix_graph
from gcnlab.data.tables.dialect import is_matrix_market


def holds_matrix_market(path: Path) -> bool:
    """Whether a file starts as Matrix Market does. An unreadable one is left to its reader."""
    with suppress(*limits.DAMAGE):
        if path.is_file():
            with limits.open_bytes(path) as stream:
                start = stream.read(2**16)
            return is_matrix_market(start.decode("latin-1").splitlines())
    return False


def read_matrix_market(path: Path) -> RawGraph:
    """Read a matrix as a graph whose ids count from 1. A rectangular one is bipartite."""
    from scipy.io import mminfo, mmread

    with limits.reading(path, "Matrix Market", OverflowError, MemoryError):
        limits.check_text_size(path)
        rows, columns, entries, _, _, symmetry = mminfo(path)
        size = max(rows, columns)
        limits.refuse_above(size, limits.MAX_NODES, "nodes", path.name)
        limits.refuse_above(entries, limits.MAX_EDGES, "entries", path.name)
        matrix = mmread(path, spmatrix=False)
    if rows != columns:
        matrix = sparse.coo_array(matrix)
        matrix.resize(size, size)
    raw = matrix_graph(path.name, matrix, directed=False if symmetry == "symmetric" else None)
    raw.ids = np.arange(1, size + 1).astype(str).astype(object)
    raw.numbered_apart = rows != columns
    return raw
