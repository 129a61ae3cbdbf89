"""The built-in data sets that have times."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import RawGraph
from gcnlab.data.sources import named
from gcnlab.data.sources.arrays import read_npy
from gcnlab.data.sources.planetoid import read_planetoid
from gcnlab.data.tables.graph import read_graph_tables


def _events(path: Path, source: int, time: int) -> RawGraph:
    """Read an edge list without a header. `source` and `time` are columns, counted from 1."""
    raw = read_graph_tables(LoadOptions(edges=path, source=source, target=source + 1, header=False))
    assert raw.edge_columns is not None
    raw.edge_times = raw.edge_columns[str(time)].to_numpy(np.float64)
    return raw


def _messages(path: Path, time: int, unread: tuple[str, ...] = ()) -> RawGraph:
    raw = _events(path, 1, time)
    raw.left_out["edge data"] = list(unread)
    raw.edge_columns, raw.directed = None, True
    return raw


def _contacts(path: Path) -> RawGraph:
    """Read school contacts. Each row has its two students' classes; features are one-hot ids."""
    raw = _events(path, 2, 1)
    assert raw.edge_columns is not None
    classes = np.empty(raw.num_nodes, object)
    classes[raw.source], classes[raw.target] = raw.edge_columns["4"], raw.edge_columns["5"]
    names, raw.labels = np.unique(classes, return_inverse=True)
    raw.class_names, raw.edge_columns, raw.directed = tuple(names), None, False
    raw.features = sparse.eye_array(raw.num_nodes, dtype=np.float32, format="csr")
    return raw


def _dated_pubmed(path: Path) -> RawGraph:
    raw = read_planetoid(named.locate("pubmed") / "ind.pubmed.graph")
    raw.node_times = read_npy(path).astype(np.float64)
    return raw


READERS: dict[str, Callable[[Path], RawGraph]] = {
    "collegemsg": lambda path: _messages(path, time=3),
    "bitcoin-otc": lambda path: _messages(path, time=4, unread=("rating",)),
    "highschool2013": _contacts,
    "pubmed-temporal": _dated_pubmed,
}
