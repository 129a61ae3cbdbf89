"""The events of a temporal graph, and the times at which its snapshots are taken."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from gcnlab.data.raw import Array

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Clock:
    """Where a graph's times come from, and the times at which its snapshots are taken."""

    column: str | None  # None for a file of times, or a data set's own
    of_nodes: bool  # the nodes have the times, and an edge exists once both its ends do
    dated: bool  # the times are seconds since 1970
    cuts: tuple[float, ...] = ()  # snapshot k holds all that happened up to and at cuts[k]
    trained: int = 0  # the snapshot with which training ends
    validated: int = 0  # the one that ends validation; each later one ends a test period
    forward_only: bool = False  # a node gets no message from a later one
    edge_column: str | None = None  # the edges' own times, where the nodes have times too
    has_undated: bool = False  # whether training had nodes without a time

    def text(self, time: float) -> str:
        if self.dated:
            moment = _EPOCH + timedelta(seconds=time)
            return moment.isoformat(" ", "seconds")[:19].removesuffix(" 00:00:00")
        return np.format_float_positional(time, trim="-")


@dataclass(frozen=True, eq=False)
class Timeline:
    """Timed edges, sorted by time, source and target. Repeated edges stay separate events."""

    ends: Array  # int32 [2, events]
    time: Array
    weight: Array | None
    arrival: Array  # each node's time, or that of its first event; NaN if it has neither

    def arrays(self) -> list[Array]:
        parts = (self.ends, self.time, self.weight, self.arrival)
        return [part for part in parts if part is not None]

    def count_until(self, time: float) -> int:
        return int(self.time.searchsorted(time, "right"))

    def earlier(self) -> Array:
        """Count, for each event, the events that came strictly before it."""
        return self.time.searchsorted(self.time)

    def targets(self) -> tuple[Array, Array]:
        """Return the nodes in order of first appearance as a target, and those events' indices."""
        nodes, first = np.unique(self.ends[1], return_index=True)
        return nodes[first.argsort()], np.sort(first)
