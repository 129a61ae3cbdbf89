"""The state of one call to `load`, and matching arrays and pandas objects to its nodes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gcnlab.data.names import find_column
from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import Array, ColumnRole, DataFrame, Note, RawGraph
from gcnlab.data.tables.ids import id_text
from gcnlab.errors import InputError
from gcnlab.files import absolute


@dataclass
class Reading:
    """A raw graph and its options. It matches columns and rows to nodes, and collects notes."""

    raw: RawGraph
    options: LoadOptions
    columns: dict[str, ColumnRole] = field(default_factory=dict)  # those that have a role so far
    row_order_acted: bool = False
    forward_only: bool = False  # as `Clock.forward_only`, once the times are read
    weights: Array | None = None  # of the edges as stored, once `read_edges` has read them

    def __post_init__(self) -> None:
        if self.raw.id_column in self.column_names:
            self.reserve(self.raw.id_column, "id", "the edges refer to it")

    @property
    def counts_outgoing(self) -> bool:
        """Whether structural features count outgoing edges, which could reveal later nodes."""
        return self.options.directed and not self.forward_only

    @property
    def frame(self) -> DataFrame:
        return self.raw.node_columns

    @property
    def column_names(self) -> list[str]:
        return [] if self.frame is None else list(self.frame.columns)

    def find(self, wanted: str | int, option: str) -> str:
        """Find the node column that `option` gives by name or by position."""
        if self.frame is None:
            raise InputError(f"{option} {wanted} cannot act: {self.raw.name} has no node columns")
        return find_column(self.column_names, wanted, origin=self.raw.node_origin)

    def column_list(self, wanted: Any) -> list[Any]:
        """Split `a,b` into two names, unless a column has that very name."""
        if isinstance(wanted, str) and wanted not in self.column_names:
            return [item.strip() for item in wanted.split(",")]
        return [wanted] if isinstance(wanted, str | int) else list(wanted)

    def reserve(self, name: str, role: str, why: str) -> None:
        """Give a column its one role. A reserved column never becomes a feature."""
        if name in self.columns and self.columns[name].role != role:
            raise InputError(
                f"column {name!r} cannot be both the {self.columns[name].role} and the {role}"
            )
        self.columns[name] = ColumnRole(name, role, why)

    def file(self, option: str, text: str) -> Path:
        path = absolute(text)
        self.raw.decisions[option] = str(path)
        return path

    def note(self, kind: str, message: str, nodes: Array | None = None) -> None:
        """Add a note. With `nodes`, it counts them and shows a few, or is dropped if empty."""
        if nodes is None:
            self.raw.notes.append(Note(kind, message))
        elif len(nodes):
            examples = tuple(f"id {self.id_at(node)}" for node in nodes[:3])
            self.raw.notes.append(Note(kind, message, len(nodes), examples))

    def id_at(self, node: int) -> str:
        return str(node if self.raw.ids is None else self.raw.ids[node])

    def rows_by_id(self, listed: Any, origin: str) -> Array:
        """Return, for each node, the index of its id in `listed`, or -1."""
        import pandas as pd

        keys = pd.Index(id_text(listed))
        if keys.has_duplicates:
            raise InputError(f"{origin} lists id {keys[keys.duplicated()][0]!r} twice")
        rows: Array = keys.get_indexer(self.raw.id_texts)
        matched = int(np.count_nonzero(rows >= 0))
        if 2 * matched <= min(len(keys), len(rows)):
            first = f"{keys[0]!r}" if len(keys) else "none"
            raise InputError(
                f"only {matched:,} of the {len(keys):,} ids in {origin} are nodes: its first is "
                f"{first}, while column {self.raw.id_column!r} holds ids such as {self.id_at(0)!r}"
            )
        strays = [f"id {key}" for key in keys.delete(rows[rows >= 0])]
        self.raw.note_cases("unknown_ids", f"ids in {origin} that are not nodes, left out", strays)
        return rows

    def rows_by_position(self, count: int | None, origin: str, named: Array | None = None) -> Array:
        """Return each node's row in an array that has no ids, or -1.

        `count` is the array's length. For a list of node numbers it is None, and `named` has them.
        """
        raw = self.raw
        if raw.positional:
            if count not in (None, raw.num_nodes):
                raise InputError(f"{origin} has {count:,} rows, for {raw.num_nodes:,} nodes")
            return np.arange(raw.num_nodes)
        self.row_order_acted = True
        by_table, by_id = self._table_rows(), self._id_rows(count)
        in_table = by_table >= 0
        listed, chosen = np.count_nonzero(in_table), self.options.row_order
        if chosen != "id" and listed and count in (None, listed):
            if chosen is None and by_id is not None and (by_id != by_table)[in_table].any():
                numbers = np.arange(listed) if named is None else named
                if np.isin(numbers, by_id).all():
                    if numbers.max(initial=0) >= listed:
                        return by_id
                    raise InputError(
                        f"{origin} could follow the rows of {raw.node_origin} or the nodes' ids, "
                        "which differ; say which with --row-order table or --row-order id"
                    )
            return by_table
        if by_id is None or chosen == "table":
            if chosen == "id" or not listed:
                raise InputError(
                    f"{origin} has no ids, and the node ids are not its row numbers (from 0); "
                    "give --nodes in its row order, or an npz file with an `ids` array"
                )
            raise InputError(f"{origin} has {count:,} rows, but {raw.node_origin} has {listed:,}")
        if count not in (None, raw.num_nodes) and chosen is None:
            raise InputError(
                f"{origin} has {count:,} rows, for {raw.num_nodes:,} nodes; if its row i is the "
                "node with id i, say --row-order id"
            )
        return by_id

    def _table_rows(self) -> Array:
        rows = np.full(self.raw.num_nodes, -1)
        if self.frame is not None:
            numbers = self.frame.index.to_numpy()
            rows[numbers >= 0] = np.argsort(np.argsort(numbers[numbers >= 0]))
        return rows

    def _id_rows(self, count: int | None) -> Array | None:
        ids = self.raw.ids
        if ids is None or not all(t.isdecimal() and len(t) < 10 and str(int(t)) == t for t in ids):
            return None
        rows = ids.astype(np.int64)
        if count == len(rows) == rows.max() and rows.min() == 1:  # ids that count from 1
            rows -= 1
        return rows if count is None or rows.max() < count else None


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
    return np.asarray(np.maximum(reading.frame.index.to_numpy() - 1, -1))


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
