"""Reading PyG, NetworkX and SciPy graphs, which are recognised without importing PyG."""

from typing import Any

import numpy as np
from scipy import sparse

from gcnlab.data.matrices import as_array, as_matrix
from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import RawGraph
from gcnlab.data.sources.arrays import matrix_graph, part_keys, positional_graph, read_splits
from gcnlab.data.sources.records import SPELLS, Dated, Records
from gcnlab.errors import InputError

_MASKS = ("train_mask", "val_mask", "valid_mask", "test_mask")
_PYG_KEYS = ("x", "y", "edge_index", "edge_type", "num_nodes", "src", "dst")
_VECTOR_NAMES = ("x", "feat", "features", "feature")


def read_object(data: Any, options: LoadOptions) -> RawGraph:
    if sparse.issparse(data):
        return matrix_graph("the SciPy matrix", data)
    if hasattr(data, "is_multigraph"):
        return read_networkx("the NetworkX graph", data, options)
    if hasattr(data, "edge_types"):
        raise InputError("a HeteroData has several kinds of node; give data.to_homogeneous()")
    if hasattr(data, "edge_index") and not hasattr(data, "len"):
        return _read_pyg(data)
    if hasattr(data, "len") and hasattr(data, "get"):
        if len(data) != 1:
            raise InputError(f"this PyG data set holds {len(data)} graphs; give one, as dataset[0]")
        return read_object(data[0], options)
    if hasattr(data, "columns"):
        raise InputError("a frame is a table: give tables as load(nodes=..., edges=...)")
    raise InputError(
        f"cannot read a graph from a {type(data).__name__}: give a name, a path, a PyG Data, "
        "a NetworkX graph or a SciPy sparse matrix"
    )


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
    labels, weights, weight_key = array("y"), array("edge_weight"), "edge_weight"
    shape = getattr(getattr(data, "edge_attr", None), "shape", None)
    if weights is None and shape and shape[1:] in ((), (1,)):
        weights, weight_key = array("edge_attr").reshape(-1), "edge_attr"
    # Without x, PyG guesses num_nodes from the edges, which misses the last isolated nodes.
    num_nodes = None
    if features is None and (labels is None or labels.size == 1):
        num_nodes = getattr(data, "num_nodes", None)
    raw = positional_graph(name, array("edge_index"), num_nodes, features, labels)
    raw.edge_values, raw.edge_values_name = weights, weight_key
    raw.edge_types = array("edge_type")
    masks = {key: mask for key in _MASKS if (mask := array(key)) is not None}
    raw.splits = read_splits(masks, raw.num_nodes, name)
    used = {*_PYG_KEYS, weight_key, *(part_keys(list(masks)) if raw.splits else ())}
    keys = data.keys() if hasattr(data, "keys") else vars(data)
    raw.left_out["tensors and attributes"] = sorted(set(keys) - used)
    return raw


def read_networkx(name: str, graph: Any, options: LoadOptions) -> RawGraph:
    from gcnlab.data.sources.attributes import attributed_graph

    records = Records(list(graph), directed=graph.is_directed())
    for _, values in graph.nodes(data=True):
        records.nodes.append(_attributes(graph, "node", values, records))
    for source, target, values in graph.edges(data=True):
        values = _attributes(graph, "edge", values, records)
        records.add_edge(source, target, values, records.directed)
    records.default_to_unit_weights()
    keys = (k for k in _VECTOR_NAMES if all(np.ndim(n.get(k, 0)) == 1 for n in records.nodes))
    key = next(keys, None)
    vectors = [as_array(node.pop(key), f"{name}'s {key}") for node in records.nodes if key]
    raw = attributed_graph(name, records, options)
    if vectors and raw.node_columns is not None:
        raw.features = as_matrix(vectors, f"{name}'s {key}")[raw.node_columns.index.to_numpy() - 1]
    return raw


def _attributes(graph: Any, owner: str, given: dict[Any, Any], records: Records) -> dict[Any, Any]:
    """Collect a node's or an edge's attributes, with the defaults and times of GraphML or GEXF."""
    values = {**graph.graph.get(f"{owner}_default", {}), **given}
    for name in [name for name, value in values.items() if isinstance(value, dict)]:
        records.leave_out("drawing data and other nested attributes", str(name))
        del values[name]
    if graph.graph.get("mode") == "dynamic":
        own = [(values.pop("start", None), values.pop("end", None))]
        spans = values.pop("spells", None) or values.pop("slices", None) or own
        for name, value in values.items():
            if isinstance(value, list) and value and isinstance(value[0], tuple):
                values[name] = Dated([dated[:2] for dated in value])
        named = (zip(("start", "end"), span, strict=False) for span in spans)
        values[SPELLS] = [{key: time for key, time in span if time is not None} for span in named]
    return values
