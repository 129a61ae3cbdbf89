"""The nodes and edges that readings are taken on: all of a small graph's, and some of a large's."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gcnlab.data.raw import Array
from gcnlab.diagnostics.probes import readings
from gcnlab.graph import Graph, TypedGraph

MOST_NODES = 8192
MOST_ENTRIES = 32768
BUCKETS = ("<3", "3-9", ">=10")


def subsample(count: int, most: int = MOST_NODES) -> Array:
    """Ascending positions, the same every time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def rows_of(x: Tensor, rows: Array) -> Array:
    return x.detach().index_select(0, torch.from_numpy(rows)).double().numpy()


def edgeless(graph: Graph) -> Graph:
    if isinstance(graph, TypedGraph):
        return graph.edge_subgraph(np.zeros(len(graph.relations.types), bool))
    return Graph(np.empty((2, 0), np.int32), graph.num_nodes)


class GraphSample:
    """`exponent` is the r of the model's propagation, D^-r (A + I) D^(r-1)."""

    def __init__(self, graph: Graph, exponent: float) -> None:
        self.graph, self._exponent = graph, exponent
        self.nodes = subsample(graph.num_nodes)

    def buckets(self, nodes: Array) -> Array:
        """Each node's place in `BUCKETS`."""
        return np.digitize(self.graph.degree.numpy()[nodes], (3, 10))

    @cached_property
    def bucket_sizes(self) -> list[int]:
        below = [int(np.count_nonzero(self.graph.degree.numpy() < end)) for end in (3, 10)]
        return [below[0], below[1] - below[0], self.graph.num_nodes - below[1]]

    def energy(self, x: Tensor) -> float:
        ends, weights = self._entries
        at_targets, at_sources = (rows_of(x, nodes) for nodes, _ in ends)
        at_targets *= ends[0][1]
        at_sources *= ends[1][1]
        return readings.energy(at_targets, at_sources, weights)

    @cached_property
    def _entries(self) -> tuple[list[tuple[Array, Array]], Array]:
        """Each end's nodes, with the scale that makes the propagation's fixed point constant."""
        csr = self.graph.adjacency("sum", 1.0)
        starts, entries = csr.pattern.indptr, subsample(csr.num_entries, MOST_ENTRIES)
        if csr.values is None:
            degree, weights = csr.pattern.row_lengths(), np.ones(len(entries))
        else:
            values = csr.values.numpy(force=True)
            degree, weights = np.add.reduceat(values, starts[:-1], dtype=float), values[entries]
        targets = starts.searchsorted(entries.astype(starts.dtype), "right") - 1
        ends = targets, csr.pattern.indices[entries].astype(np.int64)
        scales = (np.maximum(degree[nodes], 1e-30) ** (self._exponent - 1) for nodes in ends)
        return [(n, scale[:, None]) for n, scale in zip(ends, scales, strict=True)], weights
