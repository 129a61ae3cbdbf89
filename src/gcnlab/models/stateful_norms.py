"""The norms that remember earlier snapshots of a growing graph, and so must see each in turn."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from gcnlab.graph import CSR, Graph
from gcnlab.graph.pattern import Pattern
from gcnlab.graph.snapshot import Snapshot
from gcnlab.graph.window import StoredNeighbors
from gcnlab.nn.linear import Layer
from gcnlab.nn.neighborhood_norm import NeighborhoodNorm


class WindowNorm(Layer):
    """`WindowedNeighborhoodNorm`, given each snapshot's new events with that snapshot's features.

    Every epoch has the same events, so the snapshot caches the members of each window.
    """

    def __init__(self, channels: int, window: int, beta: float, adaptive: bool) -> None:
        super().__init__()
        self.window = window
        self.norm = NeighborhoodNorm(channels, beta=beta, mean_degree=0, adaptive=adaptive)
        self._seen: list[Tensor] = []

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        snapshot = graph if isinstance(graph, Snapshot) else Snapshot(graph)
        earlier = len(snapshot.past.node_counts) - 1
        self._seen[earlier:] = [x.detach().clone()]
        return cast(Tensor, self.norm(torch.cat([x, *self._seen]), snapshot.window(self.window)))


class FrozenNorm(Layer):
    """`NeighborhoodNorm` on the neighbours and features at training's end. New nodes have none."""

    _kept: tuple[Tensor, Graph]

    def __init__(self, channels: int, hops: int, beta: float, adaptive: bool) -> None:
        super().__init__()
        self.norm = NeighborhoodNorm(channels, hops, beta, adaptive=adaptive)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        if not (isinstance(graph, Snapshot) and graph.past.after_training):
            self._kept = x.detach().clone(), graph
            return cast(Tensor, self.norm(x, graph))
        features, then = self._kept
        near, later = then.neighborhoods(self.norm.hops).pattern, (0, len(x) - then.num_nodes)
        indptr, columns = np.pad(near.indptr, later, "edge"), len(x) + len(features)
        members = CSR(Pattern(indptr, near.indices + len(x), columns))
        remembered = StoredNeighbors(members, np.pad(then.degree.numpy(), later), then.mean_degree)
        return cast(Tensor, self.norm(torch.cat([x, features]), remembered))


def has_stateful_norm(model: nn.Module) -> bool:
    return any(isinstance(module, WindowNorm | FrozenNorm) for module in model.modules())
