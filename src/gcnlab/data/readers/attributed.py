"""Graphs whose nodes have ids and named attributes: GraphML, GEXF, GML and NetworkX."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gcnlab.data.raw import Array, Note, RawGraph
from gcnlab.data.tables import find_column, id_order, id_text
from gcnlab.errors import InputError


@dataclass
class Records:
    """Nodes and edges in the order stored."""

    ids: list[Any] = field(default_factory=list)
    nodes: list[dict[str, Any]] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)
    targets: list[Any] = field(default_factory=list)
    edges: list[dict[str, Any]] = field(default_factory=list)
    directed: bool | None = None


def attributed_graph(name: str, records: Records, id: str | int | None) -> RawGraph:
    """`id` names an attribute to know the nodes by, in place of the format's own ids."""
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
        node_columns=columns.iloc[order],
        node_origin=name,
        edge_origin=name,
        directed=records.directed,
    )
    if any(records.edges):
        raw.edge_columns = _frame(records.edges, np.arange(1, len(source) + 1))
    if len(added):
        examples = tuple(f"id {key}" for key in added[:3])
        message = "ids that only edges name, added as nodes without features or label"
        raw.notes.append(Note("unknown_ids", message, len(added), examples))
    return raw


def _texts(values: Iterable[Any]) -> Array:
    cells = [str(value) if isinstance(value, tuple) else value for value in values]
    return id_text(cells)


def _frame(records: list[dict[str, Any]], rows: Array) -> pd.DataFrame:
    frame = pd.DataFrame(records, index=rows, dtype=object).rename(columns=str)
    return frame.infer_objects()
