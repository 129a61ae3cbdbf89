"""Edges as things to predict, and edges that have a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from gcnlab.data.raw import Array

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, eq=False)
class Sides:
    """The two sides of a bipartite graph."""

    of_node: Array  # 0 or 1, or -1 for a node whose side is not known
    one_way: bool  # every edge is stored from side 0 to side 1


@dataclass(frozen=True, eq=False)
class Links:
    """The items of static link prediction: each pair of linked nodes once, whatever direction."""

    pairs: Array  # int32 [2, items]
    item_of_edge: Array  # for each of the data set's edges
    # The nodes that a link can start at and end at: two sides if the graph is bipartite, else all.
    sources: Array
    targets: Array

    def arrays(self) -> list[Array]:
        return [self.pairs, self.sources, self.targets]

    def among(self, items: Array) -> Links:
        """With only the nodes that have one of these links on either side."""
        sources, targets = (
            side[np.isin(side, self.pairs[:, items], kind="table")]
            for side in (self.sources, self.targets)
        )
        return replace(self, sources=sources, targets=targets)


@dataclass(frozen=True, eq=False)
class Timeline:
    """Events in order of time, source and target. They never merge."""

    ends: Array  # int32 [2, events]
    time: Array
    weight: Array | None
    arrival: Array  # each node's time, or that of its first event; NaN if it has neither
    # In node classification, [2, items]: a node, and the snapshot on which its label is asked for.
    # Item i is node i. After the nodes come the test nodes that are asked about again.
    asked: Array | None = None

    def arrays(self) -> list[Array]:
        parts = (self.ends, self.time, self.weight, self.arrival, self.asked)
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

    def text(self, time: float) -> str:
        if self.dated:
            moment = _EPOCH + timedelta(seconds=time)
            return moment.isoformat(" ", "seconds")[:19].removesuffix(" 00:00:00")
        return np.format_float_positional(time, trim="-")


def pair_keys(ends: Array, directed: bool = False) -> Array:
    """One number for each of the [2, count] pairs."""
    first, second = ends if directed else (ends.min(0), ends.max(0))
    keys: Array = first.astype(np.int64) << 31 | second
    return keys


def triple_keys(heads: Array, relations: Array, tails: Array, entities: int) -> Array:
    """One number for each triple, which sorts by relation, head and tail."""
    keys: Array = (relations.astype(np.int64) * entities + heads) * entities + tails
    return keys


def places_among(keys: Array, ordered: Array) -> Array:
    """Each key's place among the ascending `ordered`, or -1."""
    if not len(ordered):
        return np.full(len(keys), -1)
    order, places = keys.argsort(), np.empty(len(keys), np.int64)  # in order, they miss no cache
    places[order] = np.minimum(ordered.searchsorted(keys[order]), len(ordered) - 1)
    return np.where(ordered[places] == keys, places, -1)
