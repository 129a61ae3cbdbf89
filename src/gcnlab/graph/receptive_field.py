"""The part of a graph that a model must compute in order to score some nodes."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph.csr import CSR, index_array
from gcnlab.graph.graph import Graph, Propagation, Structure
from gcnlab.graph.pattern import Array

# Given a matrix's cache key and a function that builds it for the whole graph.
type TakeRows = Callable[[Hashable, Callable[[], CSR]], CSR]


class ReceptiveField:
    """The nodes within `reach` hops of `targets`, nearest first.

    In that order each layer's outputs are a prefix of its inputs. Weights and degrees stay the
    whole graph's, so the targets get the same scores as on the whole graph.
    """

    def __init__(self, graph: Graph, targets: Array, reach: int) -> None:
        self.graph = graph
        frontier = index_array(targets, "targets", graph.num_nodes)
        unseen = np.ones(graph.num_nodes, bool)
        unseen[frontier] = False
        if graph.num_nodes - unseen.sum() != len(frontier):
            raise InputError("the targets of a receptive field must be distinct")
        levels = [frontier]
        for _ in range(reach):
            neighbors = graph.topology.neighborhoods(1)
            touched = np.zeros(graph.num_nodes, bool)
            touched[neighbors.indices[neighbors.entries_of(frontier)[1]]] = True
            frontier = np.flatnonzero(touched & unseen)
            unseen[frontier] = False
            levels.append(frontier)
        self.nodes: Array = np.concatenate(levels, dtype=np.int64)
        self.positions = np.full(graph.num_nodes, -1, np.int32)
        self.positions[self.nodes] = np.arange(len(self.nodes))
        self._sizes: list[int] = np.cumsum([len(level) for level in levels]).tolist()
        self._stages: dict[tuple[int, int], Stage] = {}

    def stage(self, reach: int, hops: int) -> Stage:
        """Return the graph for a layer that reads `hops` away, with input out to `reach` hops."""
        inputs, outputs = sizes = self._sizes[reach], self._sizes[reach - hops]
        if sizes not in self._stages:
            targets, positions = self.nodes[:outputs], self.positions
            self._stages[sizes] = Stage(
                self.graph, targets, inputs, lambda _, m: m().take_rows(targets, positions, inputs)
            )
        return self._stages[sizes]


class Stage(Structure):
    """One layer's part of a receptive field. `rows` cuts it from a matrix of the whole graph."""

    def __init__(self, graph: Graph, targets: Array, num_nodes: int, rows: TakeRows) -> None:
        self.num_nodes, self.num_targets = num_nodes, len(targets)
        self._graph, self._targets, self._rows = graph, targets, rows
        self.weighted, self._derived = graph.weighted, {}

    def adjacency(
        self,
        propagation: Propagation = "sum",
        self_loops: float = 0.0,
        dtype: torch.dtype = torch.float32,
    ) -> CSR:
        key = (propagation, self_loops, dtype)
        return self._cached(key, lambda: self._rows(key, lambda: self._graph.adjacency(*key)))

    def neighborhoods(self, hops: int = 1) -> CSR:
        return self._cached(hops, lambda: self._rows(hops, lambda: self._graph.neighborhoods(hops)))

    @cached_property
    def degree(self) -> Tensor:  # type: ignore[override]
        with torch.inference_mode(False):
            return self._graph.degree[torch.from_numpy(self._targets)]

    @cached_property
    def mean_degree(self) -> float:  # type: ignore[override]
        return self._graph.mean_degree
