"""Events in order of time, and the moments at which a growing graph is looked at."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from gcnlab.data.raw import Array

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Clock:
    """Where the times come from, and the moments at which the growing graph is looked at."""

    column: str | None  # None for a file of times, or a data set's own
    of_nodes: bool  # then an edge is there once both its ends are
    dated: bool  # the times are seconds since 1970
    cuts: tuple[float, ...] = ()  # snapshot k holds all that happened up to and at cuts[k]
    trained: int = 0  # the snapshot with which training ends
    validated: int = 0  # and validation; each later one ends a test period
    forward_only: bool = False  # a node gets no message from a later one
    edge_column: str | None = None  # beside the nodes' times, the edges' own
    has_undated: bool = False  # whether training had nodes that were always there

    def text(self, time: float) -> str:
        if self.dated:
            moment = _EPOCH + timedelta(seconds=time)
            return moment.isoformat(" ", "seconds")[:19].removesuffix(" 00:00:00")
        return np.format_float_positional(time, trim="-")


@dataclass(frozen=True, eq=False)
class Timeline:
    """Events in order of time, source and target. They never merge."""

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
        """For each event, how many came strictly before it."""
        return self.time.searchsorted(self.time)

    def targets(self) -> tuple[Array, Array]:
        """The nodes in the order in which they first were a target, and those events' places."""
        nodes, first = np.unique(self.ends[1], return_index=True)
        return nodes[first.argsort()], np.sort(first)
