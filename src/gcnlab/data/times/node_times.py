"""Keeping only the edges that a node could use at its own time, where nodes have times."""

import numpy as np

from gcnlab.data.columns.times import read_times
from gcnlab.data.edges.cleaning import Edges
from gcnlab.data.raw import Array, Note
from gcnlab.data.reading import Reading
from gcnlab.errors import InputError


def forward_edges(reading: Reading, edges: Edges, times: Array) -> Edges:
    """Keep the edges whose source is no later than their target.

    A node without a time, such as the shop that many orders link to, was always there.
    """
    sent, received = np.where(np.isnan(times), -np.inf, times)[edges.index]
    kept = sent <= received
    if reading.options.directed and (count := int(np.count_nonzero(~kept))):
        message = (
            "edges that lead back in time, left out; without --directed they would carry "
            "messages forward"
        )
        reading.raw.notes.append(Note("backward_edges", message, count))
    return edges.where(kept)


def without_undated(edges: Edges, times: Array, labelled: Array) -> Edges:
    """Drop the edges of labelled nodes whose time is missing, since they may be the latest."""
    undated = labelled & np.isnan(times)
    return edges.where(~undated[edges.index].any(axis=0))


def drop_late_edges(reading: Reading, times: Array, column: str) -> None:
    """Drop the stored edges whose own time in `column` is later than both their ends'."""
    raw = reading.raw
    late = _late_edges(reading, times, column)
    if late.all() and len(late):
        raise InputError(
            f"every edge's {column!r} is later than the times of both its nodes, so no edge would "
            f"be left; say --time 'edges:{column}' to label nodes as their edges come"
        )
    if late.any():
        message = f"edges that came after both their ends (column {column!r}), left out"
        raw.notes.append(Note("late_edges", message, int(np.count_nonzero(late))))
        raw.keep_edges(~late)


def refuse_late_edges(reading: Reading, times: Array, node_column: str, column: str) -> None:
    """Raise if an edge column of dates says that edges came later than both their ends."""
    try:
        late = _late_edges(reading, times, column)
    except InputError:
        return  # it holds no times after all
    if late.any():
        raise InputError(
            f"{reading.raw.edge_origin}: by column {column!r}, {np.count_nonzero(late):,} edges "
            f"came after both their ends' {node_column!r}. Say --time "
            f"'nodes:{node_column},edges:{column}' to leave them out, --time 'nodes:{node_column}' "
            f"if they were there as soon as both ends were, or --time 'edges:{column}' to label "
            "nodes as their edges come"
        )


def _late_edges(reading: Reading, times: Array, column: str) -> Array:
    raw = reading.raw
    assert raw.edge_columns is not None
    own = read_times(raw.edge_columns[column], origin=raw.edge_origin)
    return own > np.fmax(times[raw.source], times[raw.target])
