"""A graph's edges without their weights, and the patterns that follow from them."""

from typing import Any

import numpy as np
import torch

from gcnlab.graph.devices import capturing
from gcnlab.graph.neighborhoods import simple_undirected, within_hops
from gcnlab.graph.pattern import Array, Pattern, readonly_int32
from gcnlab.jit.kernel import Kernel
from gcnlab.jit.threads import even_bounds, run_parts
from gcnlab.jit.tiles import at


@Kernel
def _differences(start: int, stop: int, given: Any, source: Any, target: Any) -> int:
    bits = 0
    for edge in range(start, stop):
        bits |= at(given, edge) ^ at(source, edge)
        bits |= at(given, len(source) + edge) ^ at(target, edge)
    return bits


class Topology:
    def __init__(
        self, source: Array, target: Array, num_nodes: int, forward_only: bool = False
    ) -> None:
        self.source, self.target = readonly_int32(source), readonly_int32(target)
        self.num_nodes, self.forward_only = num_nodes, forward_only  # see `ForwardGraph`
        self._messages: dict[bool, tuple[Pattern, Array]] = {}
        self._neighborhoods: dict[int, Pattern] = {}
        self._copies: dict[torch.device, torch.Tensor] = {}

    def matches(self, edge_index: torch.Tensor) -> bool:
        """Compares content: a tensor's version counter misses edits made through NumPy."""
        integers = edge_index.dtype in (torch.int32, torch.int64)
        if not integers or edge_index.shape != (2, len(self.source)):
            return False
        if edge_index.is_cuda:  # a recorded CUDA graph keeps the edges that it was warmed up on
            return capturing(edge_index) or self._matches_on_device(edge_index)
        given = edge_index.contiguous().numpy(force=True)
        loop, bounds = _differences.compiled(given.dtype), even_bounds(len(self.source), 8)
        return not any(run_parts(loop, bounds, given, self.source, self.target))

    def _matches_on_device(self, edge_index: torch.Tensor) -> bool:
        device = edge_index.device
        if device not in self._copies:
            self._copies[device] = torch.as_tensor(np.stack(self.edges(False)), device=device)
        return bool((edge_index == self._copies[device]).all())

    def edges(self, self_loops: bool) -> tuple[Array, Array]:
        """With `self_loops`, as in PyG: the edges that are not loops, then one loop a node."""
        if not self_loops:
            return self.source, self.target
        kept, nodes = self.source != self.target, np.arange(self.num_nodes, dtype=np.int32)
        ends = (self.source, self.target) if kept.all() else (self.source[kept], self.target[kept])
        return np.concatenate([ends[0], nodes]), np.concatenate([ends[1], nodes])

    def messages(self, self_loops: bool) -> tuple[Pattern, Array]:
        """Return the edges grouped by target, and each edge's position in that pattern."""
        if self_loops not in self._messages:
            source, target = self.edges(self_loops)
            shape = (self.num_nodes, self.num_nodes)
            self._messages[self_loops] = Pattern.from_pairs(target, source, shape)
        return self._messages[self_loops]

    def neighborhoods(self, hops: int) -> Pattern:
        if self.forward_only and hops == 1:
            return self.messages(False)[0]
        if hops not in self._neighborhoods:
            self._neighborhoods[hops] = (
                simple_undirected(self.source, self.target, self.num_nodes)
                if hops == 1
                else within_hops(self.neighborhoods(1), hops)
            )
        return self._neighborhoods[hops]
