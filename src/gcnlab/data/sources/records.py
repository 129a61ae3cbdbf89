"""Graphs whose nodes have ids and named attributes: GraphML, GEXF, GML and NetworkX."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gcnlab.data.names import find_column
from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import Array, Note, RawGraph
from gcnlab.data.sources.attributes import find_non_features, with_declared_codes
from gcnlab.data.sources.dynamic import settle_times
from gcnlab.data.tables import id_order, id_text
from gcnlab.errors import InputError


@dataclass
class Records:
    """Nodes and edges in the order stored."""

    ids: list[Any] = field(default_factory=list)
    nodes: list[dict[str, Any]] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)
    targets: list[Any] = field(default_factory=list)
    edges: list[dict[str, Any]] = field(default_factory=list)
    directions: list[bool | None] = field(default_factory=list)  # whether each edge is one-way
    directed: bool | None = None  # of the whole graph, where its edges do not say
    texts: set[str] | None = None  # node attributes declared as text; None if values have types
    own_keys: set[str] = field(default_factory=set)  # GraphML attributes whose key is their name
    non_features: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, dict[str, None]] = field(default_factory=dict)
    later_spells: list[int] = field(default_factory=list)

    def add_edge(
        self, source: Any, target: Any, values: dict[str, Any], one_way: bool | None
    ) -> None:
        self.sources.append(source)
        self.targets.append(target)
        self.edges.append(values)
        self.directions.append(one_way)

    def default_to_unit_weights(self) -> None:
        """In GEXF and NetworkX, an edge without a weight weighs 1."""
        if any("weight" in values for values in self.edges):
            self.edges = [{"weight": 1, **values} for values in self.edges]

    def leave_out(self, what: str, name: str) -> None:
        self.left_out.setdefault(what, {})[name] = None


def attributed_graph(name: str, records: Records, options: LoadOptions) -> RawGraph:
    """`options.id` names an attribute to know the nodes by, in place of the format's own ids."""
    settle_times(records)
    id = options.id
    keys = pd.Index(records.ids, dtype=object, tupleize_cols=False)
    ends = pd.Index(records.sources + records.targets, dtype=object, tupleize_cols=False)
    if keys.has_duplicates:
        raise InputError(f"{name} has two nodes with id {keys[keys.duplicated()][0]!r}")
    added = ends[keys.get_indexer(ends) < 0].unique()
    if len(keys) and 2 * len(added) > ends.nunique():
        raise InputError(f"{name}: most edges name nodes that it lacks, such as {added[0]!r}")
    keys = keys.append(added)
    rows = np.concatenate([np.arange(1, len(records.ids) + 1), np.full(len(added), -1)])
    columns = _frame(records.nodes + [{}] * len(added), rows)
    ids, id_column = _texts(keys), "id"
    while id_column in columns:
        id_column = f"node_{id_column}"
    if id is not None and id != id_column:
        id_column = find_column(list(columns.columns), id, origin=name)
        if columns[id_column].isna().any():
            raise InputError(f"{name}: some nodes have no {id_column!r}, so it cannot be the id")
        ids = _texts(columns[id_column])
    if (twice := pd.Index(ids).duplicated()).any():
        raise InputError(f"{name} has two nodes with {id_column} {ids[twice][0]!r}")

    order = id_order(ids)
    source, target = np.argsort(order).astype(np.int32)[keys.get_indexer(ends)].reshape(2, -1)
    raw = RawGraph(
        name,
        len(ids),
        source,
        target,
        ids=ids[order],
        id_column=id_column,
        node_columns=with_declared_codes(columns, records.texts).iloc[order],
        node_origin=name,
        edge_origin=name,
        directed=_is_directed(records),
        non_features=find_non_features(columns, records.own_keys) | records.non_features,
        left_out={what: list(names) for what, names in records.left_out.items()},
        later_spells=np.array(records.later_spells) if records.later_spells else None,
    )
    if any(records.edges):
        raw.edge_columns = _frame(records.edges, np.arange(1, len(source) + 1))
    if options.directed and raw.directed is not False:
        _add_ways_back(raw, np.array([one_way is False for one_way in records.directions], bool))
    if len(added):
        examples = tuple(f"id {key}" for key in added[:3])
        message = "ids that only edges name, added as nodes without features or label"
        raw.notes.append(Note("unknown_ids", message, len(added), examples))
    return raw


def _is_directed(records: Records) -> bool | None:
    directions = set(records.directions) or {records.directed}
    if True in directions:
        return True
    return None if None in directions else False


def _add_ways_back(raw: RawGraph, two_way: Array) -> None:
    """Among directed edges, an undirected one is stored in both directions."""
    back = np.flatnonzero(two_way & (raw.source != raw.target))
    rows = np.append(np.arange(len(two_way)), back)
    source, target = raw.source, raw.target
    raw.source, raw.target = np.append(source, target[back]), np.append(target, source[back])
    if raw.edge_columns is not None:
        raw.edge_columns = raw.edge_columns.iloc[rows]
    if raw.later_spells is not None:
        raw.later_spells = np.flatnonzero(np.isin(rows, raw.later_spells))


def _texts(values: Iterable[Any]) -> Array:
    cells = [str(value) if isinstance(value, tuple) else value for value in values]
    return id_text(cells)


def _frame(records: list[dict[str, Any]], rows: Array) -> pd.DataFrame:
    frame = pd.DataFrame(records, index=rows, dtype=object).rename(columns=str)
    return frame.infer_objects()
