"""What one forward pass carries from block to block."""

from torch import Tensor

from gcnlab.graph import Graph, ReceptiveField, Structure
from gcnlab.nn.messages import Features


class ForwardState:
    __slots__ = ("_graph", "_reach", "_shares", "dropped", "initial")

    def __init__(self, graph: Graph | ReceptiveField, reach: int) -> None:
        self._graph, self._reach = graph, reach
        self.dropped: list[Features] = []  # each block's input so far, after its dropout
        self.initial: Tensor | None = None  # the first hidden representation
        self._shares: dict[int, Tensor] = {}

    def share_of_initial(self, alpha: float, rows: int) -> Tensor:
        """Return alpha * initial[:rows]. Layers share it, so its backward pass runs once."""
        if rows not in self._shares:
            assert self.initial is not None
            self._shares[rows] = alpha * self.initial[:rows]
        return self._shares[rows]

    def step(self, hops: int) -> Structure:
        """Return the graph for the next layer, which reads nodes up to `hops` away."""
        self._reach -= hops
        return self._graph.stage(self._reach + hops, hops)
