"""A graph's edges without their weights, and the patterns that follow from them."""

from dataclasses import dataclass

import numpy as np

from gcnlab.graph.neighborhoods import simple_undirected, within_hops
from gcnlab.graph.pattern import Array, Pattern, frozen


@dataclass(frozen=True)
class Messages:
    """The edges that a layer sends messages along, grouped by target."""

    pattern: Pattern
    rank: Array  # for each edge, its position in the pattern


class Topology:
    def __init__(self, source: Array, target: Array, num_nodes: int) -> None:
        self.source, self.target, self.num_nodes = frozen(source), frozen(target), num_nodes
        self._messages: dict[bool, Messages] = {}
        self._neighborhoods: dict[int, Pattern] = {}

    def edges(self, self_loops: bool) -> tuple[Array, Array]:
        """With `self_loops`, as in PyG: the edges that are not loops, then one loop a node."""
        if not self_loops:
            return self.source, self.target
        kept, nodes = self.source != self.target, np.arange(self.num_nodes, dtype=np.int32)
        ends = (self.source, self.target) if kept.all() else (self.source[kept], self.target[kept])
        return np.concatenate([ends[0], nodes]), np.concatenate([ends[1], nodes])

    def messages(self, self_loops: bool) -> Messages:
        if self_loops not in self._messages:
            source, target = self.edges(self_loops)
            shape = (self.num_nodes, self.num_nodes)
            self._messages[self_loops] = Messages(*Pattern.from_pairs(target, source, shape))
        return self._messages[self_loops]

    def neighborhoods(self, hops: int) -> Pattern:
        if hops not in self._neighborhoods:
            self._neighborhoods[hops] = (
                simple_undirected(self.source, self.target, self.num_nodes)
                if hops == 1
                else within_hops(self.neighborhoods(1), hops)
            )
        return self._neighborhoods[hops]
