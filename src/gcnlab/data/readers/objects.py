"""Graphs in memory (PyG, NetworkX and SciPy), known by their attributes, and GML files."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gcnlab.data import limits
from gcnlab.data.matrices import as_array, as_matrix
from gcnlab.data.raw import RawGraph
from gcnlab.data.readers.arrays import matrix_graph, positional_graph, read_splits
from gcnlab.errors import InputError

_MASKS = ("train_mask", "val_mask", "valid_mask", "test_mask")
_VECTOR_NAMES = ("x", "feat", "features", "feature")


def read_object(data: Any, id: str | int | None) -> RawGraph:
    if sparse.issparse(data):
        return matrix_graph("the SciPy matrix", data)
    if hasattr(data, "is_multigraph"):
        return _read_networkx("the NetworkX graph", data, id)
    if hasattr(data, "edge_types"):
        raise InputError("a HeteroData has several kinds of node; give data.to_homogeneous()")
    if hasattr(data, "edge_index") and not hasattr(data, "len"):
        return _read_pyg(data)
    if hasattr(data, "len") and hasattr(data, "get"):
        if len(data) != 1:
            raise InputError(f"this PyG data set holds {len(data)} graphs; give one, as dataset[0]")
        return read_object(data[0], id)
    if hasattr(data, "columns"):
        raise InputError("a frame is a table: give tables as load(nodes=..., edges=...)")
    raise InputError(
        f"cannot read a graph from a {type(data).__name__}: give a name, a path, a PyG Data, "
        "a NetworkX graph or a SciPy sparse matrix"
    )


def read_gml(path: Path, id: str | int | None) -> RawGraph:
    import networkx as nx

    from gcnlab.data.readers.xml_graphs import open_bytes

    damage = (nx.NetworkXError, TypeError, AttributeError, IndexError)
    with limits.reading(path, "GML", *damage), open_bytes(path) as stream:
        text = stream.read().decode("utf-8-sig")
        # Many files repeat an edge without declaring a multigraph, which NetworkX would refuse.
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1)
        graph = nx.parse_gml(text, label="id")
    for _, attributes in graph.nodes(data=True):
        attributes.pop("graphics", None)
    return _read_networkx(path.name, graph, id)


def _read_pyg(data: Any) -> RawGraph:
    name = "the PyG Data"

    def array(key: str) -> Any:
        value = getattr(data, key, None)
        return None if value is None else as_array(value, f"{name}'s {key}")

    if data.edge_index is None:
        raise InputError(
            f"{name} has no edge_index; ToSparseTensor(remove_edge_index=False) keeps it"
        )
    x = getattr(data, "x", None)
    features = None if x is None else as_matrix(x, f"{name}'s x")
    labels, weights, attributes = array("y"), array("edge_weight"), array("edge_attr")
    if weights is None and attributes is not None and attributes.size == len(attributes):
        weights = attributes.reshape(-1)
    # Without x, PyG guesses num_nodes from the edges, which misses the last isolated nodes.
    num_nodes = None
    if features is None and (labels is None or labels.size == 1):
        num_nodes = getattr(data, "num_nodes", None)
    raw = positional_graph(name, array("edge_index"), num_nodes, features, labels)
    raw.edge_values, raw.edge_types = weights, array("edge_type")
    masks = {key: mask for key in _MASKS if (mask := array(key)) is not None}
    raw.splits = read_splits(masks, raw.num_nodes, name)
    return raw


def _read_networkx(name: str, graph: Any, id: str | int | None) -> RawGraph:
    from gcnlab.data.readers.attributed import Records, attributed_graph

    records = Records(list(graph), [dict(values) for _, values in graph.nodes(data=True)])
    records.directed = graph.is_directed()
    for source, target, values in graph.edges(data=True):
        records.sources.append(source)
        records.targets.append(target)
        records.edges.append(values)
    if any("weight" in values for values in records.edges):  # NetworkX's rule for a missing one
        records.edges = [{"weight": 1, **values} for values in records.edges]
    key = next((key for key in _VECTOR_NAMES if _holds_vectors(records.nodes, key)), None)
    vectors = [as_array(node.pop(key), f"{name}'s {key}") for node in records.nodes if key]
    raw = attributed_graph(name, records, id)
    if vectors and raw.node_columns is not None:
        raw.features = as_matrix(vectors, f"{name}'s {key}")[raw.node_columns.index.to_numpy() - 1]
    return raw


def _holds_vectors(nodes: list[dict[str, Any]], key: str) -> bool:
    return bool(nodes) and all(np.ndim(node.get(key, 0)) == 1 for node in nodes)
