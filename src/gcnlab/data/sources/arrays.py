"""Graphs whose nodes are known by position, and the npy and npz files that hold them."""

import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gcnlab.data import limits
from gcnlab.data.raw import Array, Matrix, RawGraph, Split
from gcnlab.errors import InputError

PART_WORDS = {
    **dict.fromkeys(("train", "training"), 0),
    **dict.fromkeys(("valid", "val", "validation", "dev"), 1),
    **dict.fromkeys(("test", "testing"), 2),
}
_PART_KEYS = ("{}", "{}_mask", "{}_masks", "{}_idx", "{}_index", "{}_ids", "idx_{}")


class Npz(Mapping[str, Array]):
    """An npz file whose arrays are read on demand, so that an unneeded pickle is never an error."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with limits.reading(path, "npz"), zipfile.ZipFile(path) as archive:
            limits.check_archive(archive, path)
            self._keys = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
        self.unread = dict.fromkeys(self._keys)  # an ordered set

    def __getitem__(self, key: str) -> Array:
        if key not in self:
            raise InputError(f"{self.path.name} has no array {key!r}")
        with (
            limits.reading(self.path, f"npz (array {key!r})", MemoryError),
            zipfile.ZipFile(self.path) as archive,
            archive.open(f"{key}.npy") as stream,
        ):
            array = np.lib.format.read_array(stream, allow_pickle=False)
        self.unread.pop(key, None)
        return array

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def first(self, *keys: str) -> Array | None:
        return next((self[key] for key in keys if key in self), None)

    def csr(self, *prefixes: str) -> sparse.csr_array | None:
        """Read the matrix stored as PREFIXdata, PREFIXindices, PREFIXindptr and PREFIXshape."""
        for prefix in prefixes:
            if f"{prefix}indptr" in self:
                parts = tuple(self[prefix + part] for part in ("data", "indices", "indptr"))
                with limits.reading(self.path, "a sparse matrix", TypeError):
                    matrix = sparse.csr_array(parts, shape=tuple(self[f"{prefix}shape"]))
                    matrix.check_format(full_check=True)
                return matrix
        return None

    def scipy_matrix(self) -> sparse.csr_array | None:
        """Read the matrix that `scipy.sparse.save_npz` wrote, or return None for another file."""
        if "format" not in self:
            return None
        with limits.reading(self.path, "a sparse matrix", KeyError, NotImplementedError):
            matrix = sparse.load_npz(self.path)
            limits.refuse_above(matrix.shape[0], limits.MAX_NODES, "rows", self.path.name)
            if hasattr(matrix, "check_format"):
                matrix.check_format(full_check=True)
            return sparse.csr_array(matrix)


def read_npy(path: Path, mapped: bool = False) -> Array:
    with limits.reading(path, "npy", MemoryError), path.open("rb") as stream:
        limits.refuse_above(path.stat().st_size, limits.MAX_ARRAY_BYTES, "bytes", path.name)
        if mapped:
            return np.lib.format.open_memmap(path, mode="r")
        return np.lib.format.read_array(stream, allow_pickle=False)


def positional_graph(
    name: str,
    edge_index: Array,
    num_nodes: int | None = None,
    features: Matrix | None = None,
    labels: Array | None = None,
    **fields: Any,
) -> RawGraph:
    """Build a graph from `edge_index` [2, E] and arrays by node, checking that they agree."""
    if edge_index.size == 0:
        edge_index = np.zeros((2, 0), np.int32)
    if edge_index.ndim != 2 or len(edge_index) != 2 or edge_index.dtype.kind not in "iu":
        raise InputError(
            f"{name}: edges must be pairs of integers, not {edge_index.dtype} {edge_index.shape}"
        )
    lowest, highest = int(edge_index.min(initial=0)), int(edge_index.max(initial=0))
    parts = {"features": features, "labels": labels}
    rows = {what: (part.shape or (1,))[0] for what, part in parts.items() if part is not None}
    if num_nodes is None:
        num_nodes = next(iter(rows.values()), highest + 1)
    limits.refuse_above(num_nodes, limits.MAX_NODES, "nodes", name)
    for what, count in rows.items():
        if count != num_nodes:
            raise InputError(f"{name} has {num_nodes:,} nodes but {count:,} rows of {what}")
    if edge_index.size and (lowest < 0 or highest >= num_nodes):
        stray = lowest if lowest < 0 else highest
        raise InputError(f"{name}: an edge names node {stray}, outside 0 to {num_nodes - 1}")
    source, target = edge_index.astype(np.int32, copy=False)
    return RawGraph(
        name,
        num_nodes,
        source,
        target,
        features=features,
        labels=labels,
        positional=True,
        node_origin=name,
        edge_origin=name,
        **fields,
    )


def matrix_graph(name: str, adjacency: Any, **fields: Any) -> RawGraph:
    """Build a graph in which each non-zero entry (i, j) of a SciPy matrix is an edge i to j."""
    if adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise InputError(f"{name}: an adjacency matrix must be square, not {adjacency.shape}")
    entries = sparse.coo_array(adjacency)
    stored = entries.data != 0
    edge_index = np.stack([entries.row[stored], entries.col[stored]])
    values = entries.data[stored]
    return positional_graph(name, edge_index, adjacency.shape[0], edge_values=values, **fields)


def part_keys(keys: Sequence[str]) -> list[str | None]:
    """Find the keys that name the training, validation and test part, with None for any absent."""
    found: list[str | None] = [None, None, None]
    for word, part in PART_WORDS.items():
        spellings = [form.format(word) for form in _PART_KEYS]
        found[part] = found[part] or next((key for key in keys if key.lower() in spellings), None)
    return found


def read_splits(arrays: Mapping[str, Any], num_nodes: int, origin: str) -> tuple[Split, ...]:
    """Read splits from masks or positions under any usual name. A 2-D array holds several."""
    keys = part_keys(list(arrays))
    if keys[0] is None:
        return ()
    parts = [
        _positions(np.asarray(arrays[key]), num_nodes, f"{origin}: {key}") if key else []
        for key in keys
    ]
    count = max(map(len, parts))
    if any(len(part) not in (0, 1, count) for part in parts):
        raise InputError(f"{origin}: the parts hold different numbers of splits")
    parts = [part or [np.zeros(0, np.int64)] for part in parts]
    return tuple(Split(*(part[run % len(part)] for part in parts)) for run in range(count))


def _positions(stored: Array, num_nodes: int, origin: str) -> list[Array]:
    if stored.dtype == bool or (num_nodes in stored.shape and np.isin(stored, (0, 1)).all()):
        if num_nodes not in stored.shape or stored.ndim > 2:
            raise InputError(f"{origin} has shape {stored.shape}, for {num_nodes:,} nodes")
        masks = np.atleast_2d(stored.T if len(stored) == num_nodes else stored)
        return [np.flatnonzero(mask) for mask in masks]
    if stored.size and (stored.dtype.kind not in "iu" or stored.ndim > 2):
        raise InputError(f"{origin} must be a mask or node positions, not {stored.dtype.name}")
    outside = stored[(stored < 0) | (stored >= num_nodes)]
    if len(outside):
        raise InputError(f"{origin} names node {outside[0]}, outside 0 to {num_nodes - 1}")
    lists = np.atleast_2d(stored.T if stored.shape[-1:] == (1,) else stored)
    return [np.unique(nodes).astype(np.int64) for nodes in lists]
