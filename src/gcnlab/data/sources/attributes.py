"""Turning the records of a graph file into a raw graph with node and edge columns."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from gcnlab.data.names import find_column
from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import Array, RawGraph
from gcnlab.data.sources.records import Records, flatten_times
from gcnlab.data.tables.ids import id_order, id_text
from gcnlab.errors import InputError

_NAMES = {"label", "name", "id", "shared name", "suid"}  # the last two are Cytoscape's
_DRAWING = {"x", "y", "z", "r", "g", "b", "color", "shape", "size"}
_MOSTLY_DISTINCT = 0.9


def attributed_graph(name: str, records: Records, options: LoadOptions) -> RawGraph:
    """Build a raw graph. `options.id` may name an attribute that replaces the file's node ids."""
    flatten_times(records)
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
    ids, id_column = _as_ids(keys), "id"
    while id_column in columns:
        id_column = f"node_{id_column}"
    if options.id is not None and options.id != id_column:
        id_column = find_column(columns, options.id, origin=name)
        if columns[id_column].isna().any():
            raise InputError(f"{name}: some nodes have no {id_column!r}, so it cannot be the id")
        ids = _as_ids(columns[id_column])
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
        node_columns=_with_declared_codes(columns, records.texts).iloc[order],
        node_origin=name,
        edge_origin=name,
        directed=records.is_directed(),
        non_features=_find_non_features(columns, records.own_keys) | records.non_features,
        left_out={what: list(names) for what, names in records.left_out.items()},
        later_spells=np.array(records.later_spells) if records.later_spells else None,
    )
    if any(records.edges):
        raw.edge_columns = _frame(records.edges, np.arange(1, len(source) + 1))
    if options.directed and raw.directed is not False:
        two_way = np.array([one_way is False for one_way in records.directions], bool)
        _add_reverse_edges(raw, two_way)
    message = "ids that only edges name, added as nodes without features or label"
    raw.note_cases("unknown_ids", message, [f"id {key}" for key in added])
    return raw


def _as_ids(values: Iterable[Any]) -> Array:
    return id_text([str(value) if isinstance(value, tuple) else value for value in values])


def _add_reverse_edges(raw: RawGraph, two_way: Array) -> None:
    """Store the undirected edges of a mixed graph in both directions."""
    back = np.flatnonzero(two_way & (raw.source != raw.target))
    rows = np.append(np.arange(len(two_way)), back)
    source, target = raw.source, raw.target
    raw.source, raw.target = np.append(source, target[back]), np.append(target, source[back])
    if raw.edge_columns is not None:
        raw.edge_columns = raw.edge_columns.iloc[rows]
    if raw.later_spells is not None:
        raw.later_spells = np.flatnonzero(np.isin(rows, raw.later_spells))


def _frame(records: list[dict[str, Any]], rows: Array) -> pd.DataFrame:
    return pd.DataFrame(records, index=rows, dtype=object).rename(columns=str).infer_objects()


def _with_declared_codes(columns: pd.DataFrame, texts: Collection[str] | None) -> pd.DataFrame:
    """Make categories of the columns whose whole numbers are declared as text.

    `texts` names the attributes declared as text. If it is None, each value's Python type decides.
    """
    names = [name for name in columns if texts is None or name in texts]
    return columns.astype({name: "category" for name in names if _holds_codes(columns[name])})


def _holds_codes(column: pd.Series) -> bool:
    values = column.dropna()
    is_code = (isinstance(value, str) and value.isdecimal() for value in values)
    return all(is_code) and values.nunique() > 2  # two values are one feature either way


def _find_non_features(columns: pd.DataFrame, own_keys: Collection[str]) -> dict[str, str]:
    """Find the attributes that name or draw the nodes, and say what each holds.

    A layout is computed from every edge, so as a feature it would give held-out links away.
    `own_keys` are the GraphML attributes whose key is their name, as Gephi writes its drawing.
    """
    found = {}
    for name in columns:
        if name.lower() in _NAMES:
            values = columns[name].dropna().map(str)
            if values.nunique() > _MOSTLY_DISTINCT * len(values):
                found[name] = "names"
    drawing = _DRAWING.intersection(columns)
    has_colour = {"r", "g", "b"} <= drawing or "color" in drawing
    parts = ({"x", "y"} <= drawing) + has_colour + ("size" in drawing)
    by_gephi = drawing <= set(own_keys) and "color" not in drawing
    if parts < (2 if by_gephi else 3):  # alone, each may well be a measurement
        drawing = set()
    return found | {name: "drawing data" for name in columns if name in drawing | {"pos"}}
