"""Labels, features and splits given as pandas objects, whose index says which node each row is."""

from typing import Any

import numpy as np

from gcnlab.data.raw import Array
from gcnlab.data.reading import Reading
from gcnlab.errors import InputError


def is_pandas(value: Any) -> bool:
    return hasattr(value, "iloc")


def by_node(reading: Reading, value: Any, origin: str) -> tuple[Any, Array]:
    """Return a series or frame as a frame without its id column, and each node's row or -1."""
    if value.ndim == 1:
        value = value.to_frame(origin if value.name is None else value.name)
    frame = value.rename(columns=str)
    key = reading.raw.id_column
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{origin} has two columns named {twice!r}")
    if key in frame.columns and frame.shape[1] > 1:
        return frame.drop(columns=key), reading.rows_by_id(frame[key], origin)
    return frame, _rows_by_index(reading, frame.index, origin)


def node_mask(reading: Reading, part: Any, origin: str) -> Array | None:
    """Turn a boolean series or a subset of the node frame's index into a mask; else None."""
    nodes = reading.options.nodes
    if is_pandas(nodes) and hasattr(part, "get_indexer") and part.isin(nodes.index).all():
        marks, rows = nodes.index.isin(part), _frame_rows(reading)
    elif is_pandas(part) and part.ndim == 1 and part.dtype.kind == "b":
        marks, rows = part.to_numpy(bool, na_value=False), by_node(reading, part, origin)[1]
    else:
        return None
    return np.append(marks, False)[rows]


def _frame_rows(reading: Reading) -> Array:
    rows: Array = np.maximum(reading.frame.index.to_numpy() - 1, -1)
    return rows


def _rows_by_index(reading: Reading, index: Any, origin: str) -> Array:
    nodes, counting = reading.options.nodes, np.arange(len(index))
    own = nodes.index if is_pandas(nodes) else None
    if index.name is None and np.array_equal(index, counting):
        # A sorted or shuffled node frame keeps its old row numbers, which these could be.
        numbered = own is not None and own.name is None and own.isin(counting).all()
        if not numbered or nodes.index.is_monotonic_increasing:
            return reading.rows_by_position(len(index), origin)
    elif own is not None and index.equals(own):
        return _frame_rows(reading)
    elif index.name is not None or index.dtype.kind == "O":
        return reading.rows_by_id(index.to_series(), f"the index of {origin}")
    raise InputError(
        f"{origin} has an index of its own, so its rows may not be in the nodes' order; if the "
        "index holds node ids, name it with .rename_axis('id'), or else give .to_numpy()"
    )
