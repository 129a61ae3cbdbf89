"""The norms that remember earlier snapshots of a growing graph, and so must see each in turn."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnlab.graph import CSR, Graph
from gcnlab.graph.pattern import Pattern
from gcnlab.graph.snapshot import Snapshot
from gcnlab.graph.window import Remembered
from gcnlab.nn.neighborhood_norm import NeighborhoodNorm, Statistics
from gcnlab.nn.windowed_norm import WindowedNeighborhoodNorm


class WindowNorm(WindowedNeighborhoodNorm):
    """A snapshot's new events store the features that the nodes have in that snapshot."""

    def forward(self, x: Tensor, graph: Graph) -> Tensor:  # type: ignore[override]
        timed = isinstance(graph, Snapshot)
        events, earlier = (graph.events, graph.earlier) if timed else (graph.edge_index, 0)  # type: ignore[attr-defined]
        if not earlier:
            self.reset_window()
        self.update(x, events, earlier + np.arange(events.shape[1]))
        return super().forward(x)

    def statistics(self, x: Tensor, *_: Any) -> Statistics:  # type: ignore[override]
        return super().statistics(x)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        """Without the window, which is filled again from the events that are scored."""
        NeighborhoodNorm._save_to_state_dict(self, destination, prefix, keep_vars)


class FrozenNorm(NeighborhoodNorm):
    """Each node keeps the neighbours that it had when training ended, with their features of
    that time. A later node has none."""

    _kept: tuple[Tensor, Graph]

    def forward(self, x: Tensor, graph: Graph) -> Tensor:  # type: ignore[override]
        if not (isinstance(graph, Snapshot) and graph.after_training):
            self._kept = x.detach().clone(), graph
            return super().forward(x, graph)
        features, then = self._kept
        near, later = then.neighborhoods(self.hops).pattern, (0, len(x) - then.num_nodes)
        indptr, columns = np.pad(near.indptr, later, "edge"), len(x) + len(features)
        members = CSR(Pattern(indptr, near.indices + len(x), columns))
        remembered = Remembered(members, np.pad(then.degree.numpy(), later), then.mean_degree)
        return super().forward(torch.cat([x, features]), remembered)


def remembers(model: nn.Module) -> bool:
    return any(isinstance(module, WindowNorm | FrozenNorm) for module in model.modules())
