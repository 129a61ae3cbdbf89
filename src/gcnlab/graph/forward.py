"""A graph whose edges only lead forward in time."""

from typing import Any

from gcnlab.graph.graph import Graph
from gcnlab.graph.pattern import Pattern
from gcnlab.graph.topology import Topology


class _ForwardTopology(Topology):
    def neighborhoods(self, hops: int) -> Pattern:
        return self.messages(False).pattern if hops == 1 else super().neighborhoods(hops)


class ForwardGraph(Graph):
    """A graph in which a node's neighbours are only the nodes that send it messages.

    A plain `Graph` counts neighbours in both directions, so its degrees and neighbourhood norms
    would look at later nodes. The edges must be distinct, and have no self loop.
    """

    def _adopt(self, topology: Topology, weight: Any) -> None:
        forward = _ForwardTopology(topology.source, topology.target, topology.num_nodes)
        super()._adopt(forward, weight)

    def __reduce__(self) -> tuple[Any, ...]:
        return ForwardGraph, super().__reduce__()[1]
