"""What a reader found, before any cleaning or encoding."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gcnlab.data.names import find_column
from gcnlab.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array


type Array = NDArray[Any]
type Matrix = Array | csr_array
# These aliases are lazy, so annotating with them does not import pandas.
type DataFrame = pd.DataFrame
type Series = pd.Series


@dataclass(frozen=True)
class Split:
    """The sorted positions of the training, validation and test items."""

    train: Array
    valid: Array
    test: Array

    @property
    def parts(self) -> tuple[Array, Array, Array]:
        return self.train, self.valid, self.test


@dataclass(frozen=True)
class Note:
    """One repair or warning, with how often it applies and a few rows or ids that show it."""

    kind: str
    message: str
    count: int = 1
    examples: tuple[str, ...] = ()

    def text(self, short: bool = False) -> str:
        if not self.examples and self.count == 1:
            return self.message
        examples = "" if short or not self.examples else f", such as {'; '.join(self.examples)}"
        return f"{self.message} ({self.count:,}{examples})"


@dataclass(frozen=True)
class ColumnRole:
    """The role that one column of the node table was given, and why."""

    name: str
    role: str
    why: str


@dataclass
class RawGraph:
    """A graph as read: nodes in their final order, and edges with repeats and self loops."""

    name: str
    num_nodes: int
    source: Array
    target: Array
    ids: Array | None = None  # text; None where nodes are known by position
    id_column: str = "id"
    node_columns: DataFrame | None = None  # indexed by the row's number in its file
    edge_columns: DataFrame | None = None  # likewise, one row for each edge
    features: Matrix | None = None
    labels: Array | None = None  # for formats that store labels; -1 or NaN if unlabelled
    class_names: tuple[str, ...] | None = None
    splits: tuple[Split, ...] = ()
    node_origin: str = "nodes"  # how messages name the files
    edge_origin: str = "edges"
    notes: list[Note] = field(default_factory=list)
    decisions: dict[str, Any] = field(default_factory=dict)  # `load` options that were inferred
    positional: bool = False  # row i of an array file means node i, whatever the ids
    edge_values: Array | None = None  # for formats that store weights
    edge_types: Array | None = None  # for formats that store relations
    node_times: Array | None = None  # in a built-in data set, as plain numbers
    edge_times: Array | None = None  # likewise, as seconds since 1970
    directed: bool | None = None  # what the file declares, if anything
    numbered_apart: bool | None = None  # the file says that source 1 and target 1 are two nodes
    edge_values_name: str = "weight"  # what the source calls `edge_values`
    later_spells: Array | None = None  # edges that only repeat an earlier edge at a later time
    non_features: dict[str, str] = field(default_factory=dict)  # node columns, and what they hold
    left_out: dict[str, list[str]] = field(default_factory=dict)  # names of what was not read
    prefixes: tuple[str, str] = ("", "")  # added to source and target ids to keep them apart
    published: bool = False  # a built-in data set, whose features stay exactly as stored

    @property
    def ends(self) -> Array:
        """The edges as one [2, E] array."""
        return np.stack([self.source, self.target])

    @property
    def id_texts(self) -> Array:
        """Each node's id as text, which is its position if the source has no ids."""
        return (
            np.arange(self.num_nodes).astype(str).astype(object) if self.ids is None else self.ids
        )

    @property
    def edge_column_names(self) -> list[str]:
        """The edge table's column names, including the two ends that `edge_columns` omits."""
        frame = self.edge_columns
        return [] if frame is None else frame.attrs.get("all_columns", list(frame.columns))

    def node_mask(self, nodes: Array) -> Array:
        """Mark the nodes whose position is in `nodes`."""
        return np.bincount(nodes, minlength=self.num_nodes) > 0

    def note_cases(self, kind: str, message: str, cases: Sequence[str] | Array) -> None:
        """Add a note that counts `cases` and shows the first three, unless there are none."""
        if len(cases):
            self.notes.append(Note(kind, message, len(cases), tuple(cases[:3])))

    def keep_edges(self, kept: Array) -> None:
        """Drop the stored edges that the mask `kept` does not mark."""
        if self.later_spells is not None:
            self.later_spells = kept.cumsum()[self.later_spells[kept[self.later_spells]]] - 1
        for name in ("source", "target", "edge_columns", "edge_values", "edge_types"):
            if (of_edges := getattr(self, name)) is not None:
                setattr(self, name, of_edges[kept])

    def find_edge_column(self, wanted: str | int, role: str) -> str:
        assert self.edge_columns is not None
        name = find_column(self.edge_column_names, wanted, origin=self.edge_origin)
        if name not in self.edge_columns:
            raise InputError(f"column {name!r} cannot be both an end of the edges and their {role}")
        return name
