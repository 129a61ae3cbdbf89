"""The npz layouts of gnn-benchmark, heterophilous-graphs and `scipy.sparse.save_npz`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gcnlab.data.matrices import as_matrix
from gcnlab.data.raw import Array, RawGraph
from gcnlab.data.sources.arrays import Npz, matrix_graph, positional_graph, read_splits
from gcnlab.errors import InputError


def read_npz(path: Path) -> RawGraph:
    npz = Npz(path)
    if (matrix := npz.scipy_matrix()) is not None:
        return matrix_graph(path.name, matrix)
    if "num_nodes_list" in npz or "num_nodes_dict" in npz:
        raise InputError(
            f"{path.name} is in OGB's binary layout; load it with OGB, and give gcnlab.load its "
            "PyG Data"
        )
    features = npz.csr("attr_", "attr_matrix.")
    if features is None:
        features = npz.first("attr_matrix", "node_features", "features", "x")
    labels = npz.csr("labels_", "labels.")
    names = _distinct_texts(npz, "class_names")
    fields: dict[str, Any] = {
        "features": None if features is None else as_matrix(features, f"{path.name}'s features"),
        "labels": npz.first("labels", "node_labels", "y") if labels is None else labels.toarray(),
        "class_names": None if names is None else tuple(names),
    }
    if (adjacency := npz.csr("adj_", "adj_matrix.")) is not None:
        raw = matrix_graph(path.name, adjacency, **fields)
    elif "edges" in npz or "edge_index" in npz:
        edge_index = npz["edges"].T if "edges" in npz else npz["edge_index"]
        if edge_index.ndim == 2 and len(edge_index) != 2:
            edge_index = edge_index.T
        values = npz.first("edge_weight", "edge_weights")
        raw = positional_graph(path.name, edge_index, edge_values=values, **fields)
        raw.edge_types = npz.first("edge_type")
    else:
        raise InputError(
            f"{path.name} holds no graph: expected adj_indptr, adj_matrix.indptr, edges or "
            f"edge_index, but found {', '.join(npz) or 'nothing'}"
        )
    raw.splits = read_splits(npz, raw.num_nodes, path.name)
    ids = _distinct_texts(npz, "node_names")
    raw.ids = ids if ids is not None and len(ids) == raw.num_nodes else None
    raw.left_out["arrays"] = list(npz.unread)
    return raw


def _distinct_texts(npz: Npz, key: str) -> Array | None:
    """Read optional names, or return None if they are absent, pickled or repeated."""
    with suppress(InputError, UnicodeDecodeError):
        texts = np.char.strip(npz[key].astype(str))
        if texts.ndim == 1 and len(np.unique(texts)) == len(texts):
            return texts.astype(object)
    return None
