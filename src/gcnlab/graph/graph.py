"""The immutable graph."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from gcnlab.errors import InputError, unknown
from gcnlab.graph.csr import CSR, index_array
from gcnlab.graph.devices import capturing
from gcnlab.graph.pattern import MAX_ENTRIES, Pattern, memoize
from gcnlab.graph.topology import Topology
from gcnlab.jit.eager import eager

type Propagation = Literal["symmetric", "random_walk", "sum"] | float

_EXPONENTS = {"symmetric": 0.5, "random_walk": 1.0}
_MAX_EDGES = MAX_ENTRIES // 2  # neighbourhoods hold each edge both ways


class Structure(ABC):
    """The interface between layers and graphs.

    A layer reads rows for `num_nodes` nodes and writes rows for the first `num_targets` of them.
    The two are equal except in a stage of a `ReceptiveField`.
    """

    num_nodes: int
    num_targets: int
    weighted: bool
    degree: Tensor  # each target's number of distinct neighbours; shared, so do not edit it
    mean_degree: float  # over the whole graph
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

    def require_usable_weights(self, *, signed: bool = False) -> None:  # noqa: B027
        """Refuse edge weights that are not finite, or that are negative unless `signed`."""

    def _cached[Derived](self, key: Hashable, build: Callable[[], Derived]) -> Derived:
        return memoize(self._derived, key, build)


class Graph(Structure):
    """An immutable graph, which any layer takes in place of `edge_index`.

    It copies its input and caches what layers derive from it, such as the normalised adjacency.
    Weights that need gradients are instead held by reference, and never cached.

    Args:
        edge_index: [2, edges], sources and then targets. No loop or reverse edge is added.
        num_nodes: By default, the largest index plus one.
        edge_weight: [edges].

    >>> gcnlab.Graph([[0, 1], [1, 2]]).degree
    tensor([1., 2., 1.])
    """

    _forward_only = False
    _frozen = False

    def __init__(
        self, edge_index: Any, num_nodes: int | None = None, edge_weight: Any = None
    ) -> None:
        shared = isinstance(edge_index, Topology)  # of another graph, so already checked
        self.topology: Topology = edge_index if shared else self._checked(edge_index, num_nodes)
        self.num_nodes = self.num_targets = self.topology.num_nodes
        self._learned = isinstance(edge_weight, Tensor) and edge_weight.requires_grad
        if edge_weight is not None and not self._learned:
            with torch.inference_mode(False):
                edge_weight = torch.asarray(edge_weight, copy=True)
        if edge_weight is not None and edge_weight.shape != (self.num_edges,):
            raise InputError(
                f"edge_weight must have shape [{self.num_edges}], one number an edge, "
                f"not {list(edge_weight.shape)}"
            )
        self._weight: Tensor | None = edge_weight
        self.weighted = edge_weight is not None
        self._derived = {}
        self._frozen = True

    def _checked(self, edge_index: Any, num_nodes: int | None) -> Topology:
        limit = _MAX_EDGES if num_nodes is None else int(num_nodes)
        shape = np.shape(edge_index)
        if len(shape) != 2 or shape[0] != 2:
            raise InputError(f"edge_index must have shape [2, edges], not {list(shape)}")
        if shape[1] > _MAX_EDGES or not 0 <= limit <= _MAX_EDGES:
            raise InputError(f"a graph holds from 0 to {_MAX_EDGES:,} nodes, and as many edges")
        ends = index_array(edge_index, "edge_index", limit)
        nodes = int(ends.max(initial=-1)) + 1 if num_nodes is None else limit
        return Topology(ends[0], ends[1], nodes, self._forward_only)

    def __setattr__(self, name: str, value: object) -> None:
        if self._frozen:
            raise AttributeError("a Graph is immutable; make another, or use reweighted()")
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        kind = ForwardGraph if self.topology.forward_only else Graph
        return kind, (self.edge_index, self.num_nodes, self._weight)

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
        """Return `edge_index` and `edge_weight` for PyG layers, safe from edits in place."""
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
        return Graph(self.topology, edge_weight=edge_weight)

    def require_usable_weights(self, *, signed: bool = False) -> None:
        weight = self._weight
        if weight is None or not len(weight) or capturing(weight):
            return
        read = partial(_range, weight)  # learned weights change, so they are read on each call
        low, high = read() if self._learned else self._cached("weight range", read)
        if not (math.isfinite(low) and math.isfinite(high)):
            raise _weight_error("be finite", weight, ~weight.isfinite())
        if low < 0 and not signed:
            rule = "not be negative in a layer that normalises them"
            raise _weight_error(rule, weight, weight < 0)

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
            pattern = self.topology.messages(bool(self_loops))[0]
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
        rank = topology.messages(bool(self_loops))[1].astype(np.int64)
        positions = torch.as_tensor(rank, device=weight.device)
        return torch.empty_like(weight).scatter(0, positions, weight)

    @eager
    def neighborhoods(self, hops: int = 1) -> CSR:
        if hops < 1:
            raise InputError(f"hops must be 1 or more, not {hops}")
        return CSR(self.topology.neighborhoods(hops))

    @cached_property
    @eager
    def degree(self) -> Tensor:  # type: ignore[override]
        with torch.inference_mode(False):
            return torch.from_numpy(self.topology.neighborhoods(1).row_lengths()).float()

    @cached_property
    @eager
    def mean_degree(self) -> float:  # type: ignore[override]
        return len(self.topology.neighborhoods(1).indices) / max(self.num_nodes, 1)


class ForwardGraph(Graph):
    """A graph in which a node's neighbours are only the nodes that send it messages.

    Use it where edges lead forward in time: a plain `Graph` counts neighbours in both directions,
    so its degrees and norms would see later nodes. The edges must be distinct, with no self loop.
    """

    _forward_only = True


def _range(weight: Tensor) -> tuple[float, float]:
    low, high = weight.detach().aminmax()
    return low.item(), high.item()


def _weight_error(rule: str, weight: Tensor, faulty: Tensor) -> InputError:
    edge = int(faulty.nonzero()[0])
    return InputError(f"edge weights must {rule}, but edge {edge} weighs {weight[edge].item():g}")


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
    """`_normalized` without weights. It must be fast: a loader gives a new graph at every step."""
    counts = pattern.row_lengths()
    degree = np.maximum(counts, 1, dtype=np.float64 if dtype is torch.float64 else np.float32)
    weight = (degree**-exponent).take(pattern.entry_rows())
    if exponent != 1:
        weight *= (degree ** (exponent - 1) * (counts > 0)).take(pattern.indices)
    return torch.from_numpy(weight)
