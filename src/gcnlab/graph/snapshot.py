"""A growing graph at one moment."""

from __future__ import annotations

from typing import Any

from gcnlab.graph.graph import Graph
from gcnlab.graph.pattern import Array


class Snapshot(Graph):
    """Nodes are numbered as they arrive, so an earlier snapshot's are this one's first.

    `events` [2, count] came since the previous snapshot, in order, after `earlier` others.
    """

    events: Array
    earlier: int
    after_training: bool

    @staticmethod
    def of(graph: Graph, events: Array, earlier: int, after_training: bool) -> Snapshot:
        snapshot = object.__new__(Snapshot)
        vars(snapshot).update(
            vars(graph), events=events, earlier=earlier, after_training=after_training
        )
        return snapshot

    def reweighted(self, edge_weight: Any) -> Snapshot:
        graph = super().reweighted(edge_weight)
        return Snapshot.of(graph, self.events, self.earlier, self.after_training)
