"""Reading the edges as the `weight`, `relation` and `directed` options ask."""

from functools import partial

import numpy as np

from gcnlab.data import limits
from gcnlab.data.columns.numbers import read_numbers
from gcnlab.data.edges.cleaning import Edges, clean_edges, induced
from gcnlab.data.edges.typed import TypedEdges, as_trained, clean_typed_edges, read_types
from gcnlab.data.raw import Array
from gcnlab.data.reading import Reading
from gcnlab.data.unused import record_unused
from gcnlab.errors import InputError


def read_edges(
    reading: Reading, relations: tuple[str, ...] | None = None
) -> tuple[Edges, TypedEdges | None]:
    """Return the clean edges and, with `--relation`, the same edges with their types.

    When scoring, `relations` holds the names that the model was trained on.
    """
    raw, options = reading.raw, reading.options
    limits.refuse_above(len(raw.source), limits.MAX_EDGES, "edges", raw.edge_origin)
    if raw.directed and not options.directed:
        reading.note("directed", "the edges are stored with a direction; --directed keeps it")
    found = None if options.relation is None else read_types(raw, options.relation)
    weights = reading.weights = _read_weights(reading)
    if relations is None:  # in scoring, the model decides what is read
        record_unused(reading)
    if weights is not None and raw.later_spells is not None:
        weights = weights.copy()
        weights[raw.later_spells] = 0  # repeats add up, but this is one edge
    directed = options.directed and raw.directed is not False
    describe = partial(_describe, reading)
    edges = clean_edges(raw.source, raw.target, weights, directed=directed, describe=describe)
    if found is None:
        raw.notes += edges.notes
        return edges, None
    types, names = found
    if relations is not None:
        types = as_trained(types, names, relations, raw.notes)
    elif not len(names):
        raise InputError(f"--relation cannot act: {raw.edge_origin} has no edges")
    elif directed:
        reading.note("inverse", "aggregate=rgcn also sends messages back, by inverse relations")
    # A pair that has several relations is no repeat.
    raw.notes += (note for note in edges.notes if note.kind != "repeated_edges")
    return edges, clean_typed_edges(raw, types, relations or tuple(names), weights, directed)


def fit_scale(edges: Edges, num_nodes: int, seen: Array | None) -> float | None:
    """Return the mean edge weight, among the `seen` nodes if given.

    Weights are divided by it, so that they stay comparable with a self loop's weight of 1.
    """
    if edges.weight is None:
        return None
    known = edges.weight if seen is None else edges.weight[induced(edges.index, seen, num_nodes)[1]]
    mean = float(known.mean()) if len(known) else 1.0
    if not 0 < mean < np.inf:
        raise InputError(f"the mean edge weight is {mean:g}; leave --weight out")
    return mean


def _describe(reading: Reading, edge: int) -> str:
    raw = reading.raw
    ends = f"{reading.id_at(raw.source[edge])} to {reading.id_at(raw.target[edge])}"
    return ends if raw.edge_columns is None else f"row {raw.edge_columns.index[edge]} ({ends})"


def _read_weights(reading: Reading) -> Array | None:
    raw, wanted = reading.raw, reading.options.weight
    if wanted is None:
        return None
    if raw.edge_values is not None and (wanted is True or wanted in ("weight", "edge_weight")):
        if raw.edge_values.shape != raw.source.shape or raw.edge_values.dtype.kind not in "biuf":
            raise InputError(f"{raw.name}: the weights are not one number for each edge")
        weights, where = raw.edge_values.astype(np.float64), raw.edge_origin
        raw.decisions["weight"] = True
    elif raw.edge_columns is None:
        has = "its own weights, which --weight weight uses" if raw.edge_values is not None else None
        raise InputError(f"--weight cannot act: {raw.name} has {has or 'no edge weights'}")
    else:
        name = raw.find_edge_column("weight" if wanted is True else wanted, "weight")
        weights = read_numbers(raw.edge_columns[name], origin=raw.edge_origin)
        where = f"{raw.edge_origin}, column {name!r}"
        raw.decisions["weight"] = name
    bad = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))
    if len(bad):
        found = "missing" if np.isnan(weights[bad[0]]) else f"{weights[bad[0]]:g}"
        raise InputError(
            f"{where}: the weight of {_describe(reading, int(bad[0]))} is {found}; weights must "
            f"be finite and not negative ({len(bad):,} are not)"
        )
    return weights
