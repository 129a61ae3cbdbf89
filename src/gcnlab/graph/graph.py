"""The immutable graph."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from gcnlab.errors import InputError, unknown
from gcnlab.graph.csr import CSR, index_array
from gcnlab.graph.pattern import MAX_ENTRIES, Pattern, memoize
from gcnlab.graph.topology import Topology
from gcnlab.jit.eager import eager

type Propagation = Literal["symmetric", "random_walk", "sum"] | float

_EXPONENTS = {"symmetric": 0.5, "random_walk": 1.0}
_MAX_EDGES = MAX_ENTRIES // 2  # neighbourhoods hold each edge both ways


class Structure(ABC):
    """What a layer asks of a graph.

    It reads rows for `num_nodes` nodes and writes rows for the first `num_targets` of them.
    The two are equal except in a stage of a `ReceptiveField`.
    """

    num_nodes: int
    num_targets: int
    weighted: bool
    _derived: dict[Hashable, Any]

    @abstractmethod
    def adjacency(
        self,
        propagation: Propagation = "sum",
        self_loops: float = 0.0,
        dtype: torch.dtype = torch.float32,
    ) -> CSR:
        """The weighted edges into each target, scaled as `propagation` says.

        `self_loops`, unless 0, gives every node exactly one loop: of that weight, or of its own
        loop's weight if it has one. `dtype` is that of the features to be multiplied.
        """

    @abstractmethod
    def neighborhoods(self, hops: int = 1) -> CSR:
        """The other nodes within `hops` of each target, whatever the edges' direction, once."""

    @property
    @abstractmethod
    def degree(self) -> Tensor:
        """Each target's number of distinct neighbours. It is shared: do not edit it."""

    @property
    @abstractmethod
    def mean_degree(self) -> float:
        """The mean of `degree` over the whole graph."""

    def _cached[Derived](self, key: Hashable, build: Callable[[], Derived]) -> Derived:
        return memoize(self._derived, key, build)


class Graph(Structure):
    """Edges from `edge_index[0]` to `edge_index[1]`, exactly as given.

    It copies its input and caches what layers derive from it. Weights that need gradients are
    the exception: they are held by reference, and nothing made of them is kept.
    """

    topology: Topology
    _weight: Tensor | None
    _learned: bool

    def __init__(
        self, edge_index: Any, num_nodes: int | None = None, edge_weight: Any = None
    ) -> None:
        limit = _MAX_EDGES if num_nodes is None else int(num_nodes)
        shape = np.shape(edge_index)
        if len(shape) != 2 or shape[0] != 2:
            raise InputError(f"edge_index must have shape [2, edges], not {list(shape)}")
        if shape[1] > _MAX_EDGES or not 0 <= limit <= _MAX_EDGES:
            raise InputError(f"a graph holds from 0 to {_MAX_EDGES:,} nodes, and as many edges")
        ends = index_array(edge_index, "edge_index", limit)
        nodes = int(ends.max(initial=-1)) + 1 if num_nodes is None else limit
        self._adopt(Topology(ends[0], ends[1], nodes), edge_weight)

    def _adopt(self, topology: Topology, weight: Any) -> None:
        learned = isinstance(weight, Tensor) and weight.requires_grad
        if weight is not None:
            if not learned:
                with torch.inference_mode(False):
                    weight = torch.asarray(weight, copy=True)
            if weight.shape != topology.source.shape:
                raise InputError(
                    f"edge_weight must have shape [{len(topology.source)}], one number an edge, "
                    f"not {list(weight.shape)}"
                )
        nodes = topology.num_nodes
        vars(self).update(topology=topology, num_nodes=nodes, num_targets=nodes, _derived={})
        vars(self).update(_weight=weight, weighted=weight is not None, _learned=learned)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Graph is immutable; make another, or use reweighted()")

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.edge_index, self.num_nodes, self._weight)

    def __repr__(self) -> str:
        return f"Graph(nodes={self.num_nodes}, edges={self.num_edges})"

    @property
    def num_edges(self) -> int:
        return len(self.topology.source)

    @property
    @eager
    def edge_index(self) -> Tensor:
        """A copy of the edges."""
        return torch.from_numpy(np.stack(self.topology.edges(self_loops=False), dtype=np.int64))

    @property
    def edge_weight(self) -> Tensor | None:
        """A copy of the weights."""
        return None if self._weight is None else self._weight.clone()

    def tensors(self, device: torch.device) -> tuple[Tensor, Tensor | None]:
        """The edges and their weights for PyG layers, made again only if one was edited."""
        key = ("edges", device)
        if key in self._derived and not self.topology.matches(self._derived[key]):
            del self._derived[key]
        edges = self._cached(key, lambda: self.edge_index.to(device))
        return edges, None if self._weight is None else self._weight.to(device, copy=True)

    def pairs(self) -> tuple[Tensor, int]:
        """Each edge's number among the distinct unordered pairs of nodes, and their count."""

        def build() -> tuple[Tensor, int]:
            low, high = self.edge_index.aminmax(dim=0)
            distinct, numbers = (low * self.num_nodes + high).unique(return_inverse=True)
            return numbers, len(distinct)

        return self._cached("pairs", build)

    @eager
    def reweighted(self, edge_weight: Any) -> Graph:
        """The same edges with other weights, sharing all that does not depend on weights."""
        graph = object.__new__(Graph)
        graph._adopt(self.topology, edge_weight)
        return graph

    def has_weights(self, edge_weight: Tensor | None) -> bool:
        """Whether these are the graph's weights, by content."""
        own = self._weight
        if own is None or edge_weight is None:
            return own is edge_weight
        alike = (own.dtype, own.device) == (edge_weight.dtype, edge_weight.device)
        return alike and torch.equal(own, edge_weight)

    def stage(self, reach: int, hops: int) -> Graph:
        """A whole graph is the same at every stage; see `ReceptiveField.stage`."""
        return self

    @eager
    def adjacency(
        self,
        propagation: Propagation = "sum",
        self_loops: float = 0.0,
        dtype: torch.dtype = torch.float32,
    ) -> CSR:
        wide = torch.float64 if dtype == torch.float64 else torch.float32
        learned = self._learned

        def build() -> CSR:
            pattern = self.topology.messages(bool(self_loops)).pattern
            csr = CSR(pattern, self._entry_weights(self_loops, wide), fixed=not learned)
            return csr if propagation == "sum" else _normalized(csr, propagation, wide)

        return build() if learned else self._cached((propagation, self_loops, wide), build)

    def _entry_weights(self, self_loops: float, dtype: torch.dtype) -> Tensor | None:
        if self._weight is None and self_loops in (0, 1):
            return None
        topology = self.topology
        weight = (torch.ones(self.num_edges) if self._weight is None else self._weight).to(dtype)
        if self_loops:
            is_loop = topology.source == topology.target
            looped = torch.as_tensor(topology.source[is_loop], device=weight.device)
            mask = torch.as_tensor(is_loop, device=weight.device)
            loops = weight.new_full((self.num_nodes,), self_loops)
            others = weight[~mask] if len(looped) else weight
            weight = torch.cat([others, loops.index_put((looped,), weight[mask])])
        rank = topology.messages(bool(self_loops)).rank.astype(np.int64)
        positions = torch.as_tensor(rank, device=weight.device)
        return torch.empty_like(weight).scatter(0, positions, weight)

    @eager
    def neighborhoods(self, hops: int = 1) -> CSR:
        if hops < 1:
            raise InputError(f"hops must be 1 or more, not {hops}")
        return CSR(self.topology.neighborhoods(hops))

    @property
    @eager
    def degree(self) -> Tensor:
        neighbors = self.topology.neighborhoods(1)
        return self._cached("degree", lambda: torch.from_numpy(neighbors.row_lengths()).float())

    @property
    @eager
    def mean_degree(self) -> float:
        return len(self.topology.neighborhoods(1).indices) / max(self.num_nodes, 1)


def _normalized(csr: CSR, propagation: Propagation, dtype: torch.dtype) -> CSR:
    """D^-r A D^(r-1), where D sums the weights into each node, and 0 to any power is 0."""
    if isinstance(propagation, str) and propagation not in _EXPONENTS:
        raise unknown("propagation", propagation, [*_EXPONENTS, "sum"])
    exponent = _EXPONENTS[propagation] if isinstance(propagation, str) else propagation
    weight = csr.values
    if weight is None:
        return CSR(csr.pattern, _by_counts(csr.pattern, exponent, dtype), csr.fixed)
    rows = torch.as_tensor(csr.pattern.entry_rows(), device=weight.device)
    columns = torch.as_tensor(csr.pattern.indices.copy(), device=weight.device)
    degree = weight.new_zeros(csr.shape[0]).index_add(0, rows, weight)

    def power(of: float) -> Tensor:
        return degree.masked_fill(degree == 0, 1).pow(of) * (degree != 0)

    weight = weight * power(-exponent).index_select(0, rows)
    if exponent != 1:
        weight = weight * power(exponent - 1).index_select(0, columns)
    return CSR(csr.pattern, weight, csr.fixed)


def _by_counts(pattern: Pattern, exponent: float, dtype: torch.dtype) -> Tensor:
    """The same for edges without weights. A loader's new graph pays for this at every step."""
    counts = pattern.row_lengths()
    degree = np.maximum(counts, 1, dtype=np.float64 if dtype is torch.float64 else np.float32)
    weight = (degree**-exponent).take(pattern.entry_rows())
    if exponent != 1:
        weight *= (degree ** (exponent - 1) * (counts > 0)).take(pattern.indices)
    return torch.from_numpy(weight)
