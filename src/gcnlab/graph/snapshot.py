"""A growing graph at one moment."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from gcnlab.graph.csr import CSR
from gcnlab.graph.graph import Graph
from gcnlab.graph.pattern import MAX_ENTRIES, Array, Pattern
from gcnlab.graph.window import Queues, StoredNeighbors


class SnapshotHistory(NamedTuple):
    """The events and sizes of every snapshot up to and including the current one."""

    events: Array  # [2, count], in order
    event_counts: Array  # in each snapshot
    node_counts: Array
    after_training: bool
    # Where events only lead forward in time: for each node, how many there were by its own time.
    known_events: Array | None = None


class Snapshot(Graph):
    """One snapshot. Nodes are numbered by arrival, so those of earlier snapshots come first.

    With no `past`, each edge is an event of the only snapshot. `window(size)` gives each node's
    last neighbours, as rows of [x, snapshot 0's x, snapshot 1's x, ...] from when each event came.
    """

    def __init__(
        self,
        graph: Graph,
        past: SnapshotHistory | None = None,
        window: Callable[[int], StoredNeighbors] | None = None,
    ) -> None:
        if past is None:
            counts = np.array([graph.num_edges]), np.array([graph.num_nodes])
            past = SnapshotHistory(graph.edge_index.numpy(), *counts, after_training=False)
        self.past = past
        self.window = window or cache(partial(_window, past))
        super().__init__(graph.topology, edge_weight=graph._weight)

    def reweighted(self, edge_weight: Any) -> Snapshot:
        return Snapshot(super().reweighted(edge_weight), self.past, self.window)


def _window(past: SnapshotHistory, size: int) -> StoredNeighbors:
    """The degrees come with their mean subtracted, as that mean moves while the graph grows."""
    nodes, queues = np.arange(past.node_counts[-1]), Queues(size)
    first_rows = len(nodes) + past.node_counts.cumsum() - past.node_counts
    columns = int(first_rows[-1]) + len(nodes)
    if columns > MAX_ENTRIES:
        raise MemoryError("the window's features")
    rows = past.events + first_rows.repeat(np.diff(past.event_counts, prepend=0))
    if past.known_events is None:  # each end of an event stores the other
        receivers = past.events.T.reshape(-1)
        senders = rows[::-1].T.reshape(-1)
    else:
        receivers = past.events[1]
        senders = rows[0]
    slots = queues.push(receivers)
    stored = np.empty(queues.used, np.int32)
    stored[slots[slots >= 0]] = senders[slots >= 0]
    counts, slots = queues.slots(nodes, size)
    members = CSR(Pattern(np.append(0, counts.cumsum()), stored[slots], columns))
    known = len(receivers) if past.known_events is None else past.known_events
    return StoredNeighbors(members, queues.degree(nodes) - _mean_degree(receivers, known), 0.0)


def _mean_degree(receivers: Array, count: Array | int) -> Array:
    """The mean degree after the first `count` events, over the nodes that have had one."""
    first_events = np.sort(np.unique(receivers, return_index=True)[1])
    mean: Array = count / np.maximum(first_events.searchsorted(count), 1)
    return mean
