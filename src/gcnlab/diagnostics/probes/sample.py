"""The nodes and edges that are measured: all of a small graph, or a sample of a large one."""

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
    """Choose at most `most` of `count` positions, in ascending order and the same every time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def rows_of(x: Tensor, rows: Array | None = None) -> Array:
    """Return these rows as float64, or by default those of `subsample`."""
    rows = subsample(len(x)) if rows is None else rows
    return x.detach().index_select(0, torch.from_numpy(rows)).double().numpy()


def edgeless(graph: Graph) -> Graph:
    if isinstance(graph, TypedGraph):
        return graph.edge_subgraph(np.zeros(len(graph.relations.types), bool))
    return Graph(np.empty((2, 0), np.int32), graph.num_nodes)


class GraphSample:
    """A graph's measured nodes. `exponent` is r in the model's D^-r (A + I) D^(r-1)."""

    def __init__(self, graph: Graph, exponent: float) -> None:
        self.graph, self._exponent = graph, exponent
        self.nodes = subsample(graph.num_nodes)
        self.degree_spread = float(graph.degree.numpy()[self.nodes].std())

    def buckets(self, nodes: Array) -> Array:
        """Return each node's degree bucket, as an index into `BUCKETS`."""
        return np.digitize(self.graph.degree.numpy()[nodes], (3, 10))

    @cached_property
    def bucket_sizes(self) -> list[int]:
        below = [int(np.count_nonzero(self.graph.degree.numpy() < end)) for end in (3, 10)]
        return [below[0], below[1] - below[0], self.graph.num_nodes - below[1]]

    def energy(self, x: Tensor) -> float:
        """Compute the Dirichlet energy of x over the sampled edges, relative to its norm."""
        targets, sources, weights, scales = self._entries
        at_targets = rows_of(x, targets)
        at_targets *= scales[0]
        at_sources = rows_of(x, sources)
        at_sources *= scales[1]
        return readings.energy(at_targets, at_sources, weights)

    @cached_property
    def _entries(self) -> tuple[Array, Array, Array, Array]:
        """Sample A + I. Each end's scale makes the propagation's fixed point constant."""
        csr = self.graph.adjacency("sum", 1.0)
        starts, entries = csr.pattern.indptr, subsample(csr.num_entries, MOST_ENTRIES)
        if csr.values is None:
            degree, weights = csr.pattern.row_lengths(), np.ones(len(entries))
        else:
            values = csr.values.numpy(force=True)
            degree, weights = np.add.reduceat(values, starts[:-1], dtype=float), values[entries]
        targets = starts.searchsorted(entries.astype(starts.dtype), "right") - 1
        sources = csr.pattern.indices[entries].astype(np.int64)
        scales = np.maximum(degree[np.stack([targets, sources])], 1e-30) ** (self._exponent - 1)
        return targets, sources, weights, scales[..., None]
