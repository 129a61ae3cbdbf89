"""The Planetoid files of Yang, Cohen and Salakhutdinov (2016), with their public split."""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gcnlab.data import limits
from gcnlab.data.raw import RawGraph, Split
from gcnlab.data.sources.arrays import positional_graph

_VALIDATION_NODES = 500
_DAMAGE = (pickle.UnpicklingError, KeyError, TypeError, AttributeError, IndexError)
_RECONSTRUCT = np.zeros(0).__reduce__()[0]


class _CsrParts:
    """A stand-in for a pickled SciPy matrix, whose arrays are checked before SciPy uses them."""

    def matrix(self) -> sparse.csr_array:
        state = vars(self)
        parts = state["data"], state["indices"], state["indptr"]
        matrix = sparse.csr_array(parts, shape=state["_shape"])
        matrix.check_format(full_check=True)
        return matrix


_ALLOWED = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("numpy.core.multiarray", "_reconstruct"): _RECONSTRUCT,
    ("numpy._core.multiarray", "_reconstruct"): _RECONSTRUCT,
    ("scipy.sparse.csr", "csr_matrix"): _CsrParts,
    ("scipy.sparse._csr", "csr_matrix"): _CsrParts,
    ("collections", "defaultdict"): defaultdict,
    ("__builtin__", "list"): list,
    ("builtins", "list"): list,
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is no array class")
        return _ALLOWED[module, name]


def read_planetoid(graph_file: Path) -> RawGraph:
    """Read ind.NAME.graph and the other parts beside it."""
    name = graph_file.stem.removeprefix("ind.")
    allx, tx, y, ally, ty, neighbours = (
        _unpickle(graph_file.with_suffix(f".{part}"))
        for part in ("allx", "tx", "y", "ally", "ty", "graph")
    )
    index_file = graph_file.with_suffix(".test.index")
    with limits.reading(index_file, "a list of nodes"):
        test = np.loadtxt(index_file, np.int64, ndmin=1)
    with limits.reading(graph_file, "part of a Planetoid data set", *_DAMAGE):
        # CiteSeer's test range has gaps: nodes with neither features nor a label.
        owners = np.concatenate([np.arange(len(ally)), test])
        num_nodes = int(owners.max()) + 1
        limits.refuse_above(num_nodes, limits.MAX_NODES, "nodes", name)
        stacked = sparse.vstack([sparse.csr_array(allx), sparse.csr_array(tx)], format="coo")
        features = sparse.csr_array(
            (stacked.data, (owners[stacked.row], stacked.col)), (num_nodes, stacked.shape[1])
        )
        one_hot = np.vstack([ally, ty])
        labels = np.full(num_nodes, -1)
        labels[owners] = np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), -1)
        source = np.repeat(list(neighbours), [len(row) for row in neighbours.values()])
        target = np.array([node for row in neighbours.values() for node in row], np.int64)
        valid = np.arange(len(y), min(len(y) + _VALIDATION_NODES, len(ally)))
    split = Split(np.arange(len(y)), valid, np.sort(test))
    edge_index = np.stack([source, target])
    return positional_graph(
        name, edge_index, num_nodes, features, labels, splits=(split,), directed=False
    )


def _unpickle(path: Path) -> Any:
    with limits.reading(path, "a Planetoid file", *_DAMAGE), path.open("rb") as stream:
        found = _ArrayUnpickler(stream, encoding="latin1").load()
        return found.matrix() if isinstance(found, _CsrParts) else found
