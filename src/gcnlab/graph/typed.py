"""A graph whose edges have types."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph.csr import index_array
from gcnlab.graph.graph import Graph, Structure
from gcnlab.graph.pattern import Array
from gcnlab.graph.relations import Relations
from gcnlab.graph.topology import Topology
from gcnlab.jit.eager import eager

MAX_TYPES = 1 << 20


class TypedGraph(Graph):
    """A `Graph` with `relations`. Layers that ignore edge types see the `plain` graph."""

    def __init__(self, plain: Graph, relations: Relations) -> None:
        self.relations = relations
        super().__init__(plain.topology, edge_weight=plain._weight)

    def __reduce__(self) -> tuple[Any, ...]:
        return TypedGraph, (self.reweighted(self._weight), self.relations)

    def typed_tensors(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Copies of the typed edges and of their types, as PyG's layers take them."""
        typed = self.relations
        rows = np.stack([typed.source, typed.target, typed.types], dtype=np.int64)
        tensor = torch.as_tensor(rows, device=device)
        return tensor[:2], tensor[2]

    def pair_numbers(self) -> tuple[Array, Array, int]:
        """Number the unordered node pairs: return each plain and typed edge's, and the count."""

        def build() -> tuple[Array, Array, int]:
            lists = self.topology, self.relations
            low, high = (
                np.concatenate([end(edges.source, edges.target) for edges in lists], dtype=np.int64)
                for end in (np.minimum, np.maximum)
            )
            pairs, numbers = np.unique(low * self.num_nodes + high, return_inverse=True)
            return numbers[: self.num_edges], numbers[self.num_edges :], len(pairs)

        return self._cached("pair numbers", build)

    def edge_subgraph(self, kept: Array) -> TypedGraph:
        """Keep the typed edges in this mask, and the plain edges between the same pairs."""
        plain_pairs, typed_pairs, count = self.pair_numbers()
        typed, backed = np.flatnonzero(kept), np.zeros(count, bool)
        backed[typed_pairs.take(typed)] = True
        edges, whole = np.flatnonzero(backed.take(plain_pairs)), self.topology
        topology = Topology(whole.source.take(edges), whole.target.take(edges), self.num_nodes)
        plain = Graph(topology, edge_weight=None if self._weight is None else self._weight[edges])
        return TypedGraph(plain, self.relations.taking(typed))


@eager
def relations_of(graph: Structure, edge_type: Tensor | None, num_types: int | None) -> Relations:
    """A typed graph's own relations, or those that `edge_type` gives a graph's edges."""
    if not isinstance(graph, Graph):
        raise InputError("a layer that reads relations needs the whole graph")
    if isinstance(graph, TypedGraph):
        if edge_type is not None:
            raise InputError("edge_type cannot act: this graph has types of its own")
        if num_types not in (None, graph.relations.num_types):
            raise InputError(
                f"the layer has {num_types} relations and the graph {graph.relations.num_types}"
            )
        return graph.relations
    if edge_type is None:
        raise InputError("this layer needs edge_type, each edge's relation as a number from 0")
    if np.shape(edge_type) != (graph.num_edges,):
        raise InputError(
            f"edge_type must have shape [{graph.num_edges}], one number an edge, "
            f"not {list(np.shape(edge_type))}"
        )
    types = index_array(edge_type, "edge_type", num_types or MAX_TYPES)
    key = ("relations", num_types)
    if key in graph._derived and not np.array_equal(graph._derived[key][0], types):
        del graph._derived[key]

    def build() -> tuple[Array, Relations]:
        weight, edges = graph.edge_weight, graph.topology
        if weight is not None and weight.requires_grad:
            raise InputError("a layer that reads relations cannot learn edge weights")
        sizes = graph.num_nodes, num_types or int(types.max(initial=0)) + 1
        weights = None if weight is None else weight.double().numpy(force=True)
        return types, Relations.of(edges.source, edges.target, types, *sizes, weight=weights)

    return graph._cached(key, build)[1]
