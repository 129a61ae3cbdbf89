"""Typed edges, and their groups: for each node and relation, the edges that arrive."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch

from gcnlab.errors import InputError
from gcnlab.graph.csr import CSR
from gcnlab.graph.pattern import MAX_ENTRIES, Array, Pattern

# What a group's sum is divided by: its own weight, that of all its node's groups, or nothing.
type Divisor = Literal["group", "node"] | None


@dataclass(frozen=True, eq=False)
class Relations:
    """Edges in order of type, target and source, so that each group is one run of them.

    The caller must ensure that every index is in range.
    """

    source: Array
    target: Array
    types: Array
    origin: Array  # each edge's position in the list that it was made from
    num_nodes: int
    num_types: int
    weight: Array | None = None
    mirrored: bool = False  # each type's reverse is among the types, and no edge repeats
    _made: dict[tuple[str, Divisor, torch.dtype], CSR] = field(default_factory=dict, init=False)

    @staticmethod
    def of(source: Array, target: Array, types: Array, *sizes: int, **rest: Any) -> Relations:
        """Sorts the edges. `sizes` are the numbers of nodes and of types."""
        order = np.arange(len(source))
        for key, size in ((source, sizes[0]), (target, sizes[0]), (types, sizes[1])):
            order = Pattern.from_pairs(key[order], order, (size, len(order)))[0].indices
        origin = np.arange(len(source), dtype=np.int32)
        return Relations(source, target, types, origin, sizes[0], sizes[1], **rest).taking(order)

    def taking(self, edges: Array) -> Relations:
        """Return the edges at these positions, which must keep them sorted."""
        names = ("source", "target", "types", "origin", "weight")
        arrays = {name: getattr(self, name) for name in names}
        return replace(self, **{k: a.take(edges) for k, a in arrays.items() if a is not None})

    @cached_property
    def _starts(self) -> Array:
        """Where each group begins, and then where the last one ends."""
        first = np.ones(len(self.source) + 1, bool)
        first[1:-1] = (self.target[1:] != self.target[:-1]) | (self.types[1:] != self.types[:-1])
        return np.flatnonzero(first)

    @cached_property
    def _owners(self) -> Array:
        return self.target.take(self._starts[:-1])

    @cached_property
    def groups_by_type(self) -> list[int]:
        """How many groups each type has."""
        types = self.types.take(self._starts[:-1])
        counts: list[int] = np.bincount(types, minlength=self.num_types).tolist()
        return counts

    @cached_property
    def gather(self) -> CSR:
        """[groups, nodes]: sums each group's sources."""
        return _csr(Pattern(self._starts, self.source, self.num_nodes), self.weight)

    def collect(self, mean: Divisor, dtype: torch.dtype) -> CSR:
        """[nodes, groups]: adds up each node's groups, each divided as `mean` says."""
        if (key := ("collect", mean, dtype)) not in self._made:
            pattern = _by_owner(self._owners, self.num_nodes)
            shares = self._shares(mean).take(pattern.indices) if mean else None
            self._made[key] = _csr(pattern, shares, dtype)
        return self._made[key]

    def by_source_and_type(self, mean: Divisor, dtype: torch.dtype) -> CSR:
        """[nodes, nodes * types]: the same sums, of messages that are already transformed."""
        if (key := ("direct", mean, dtype)) not in self._made:
            shape = self.num_nodes, self.num_nodes * self.num_types
            if shape[1] > MAX_ENTRIES:
                raise InputError(f"nodes times relations must stay below {MAX_ENTRIES:,}")
            columns = self.source * self.num_types + self.types
            pattern, rank = Pattern.from_pairs(self.target, columns, shape)
            sizes = np.diff(self._starts)
            shares = self._shares(mean).repeat(sizes) if mean else np.ones(len(rank))
            values = np.empty(len(rank))
            values[rank] = shares if self.weight is None else shares * self.weight
            self._made[key] = _csr(pattern, values, dtype)
        return self._made[key]

    def _shares(self, divisor: Divisor) -> Array:
        """One over each group's divisor, or 0 if that is 0."""
        sizes = np.diff(self._starts).astype(np.float64)
        if self.weight is not None and len(sizes):
            sizes = np.add.reduceat(self.weight, self._starts[:-1], dtype=np.float64)
        if divisor == "node" and len(sizes):
            sizes = np.bincount(self._owners, sizes).astype(np.float64).take(self._owners)
        return np.divide(1, sizes, out=sizes, where=sizes > 0)

    @cached_property
    def neighborhoods(self) -> Neighborhoods:
        """A group for each node, relation and direction, without loops and repeats."""
        both, nodes = self, self.num_nodes
        if not self.mirrored:
            ends = np.append(self.source, self.target), np.append(self.target, self.source)
            types = np.append(self.types, self.types + self.num_types)
            both = Relations.of(*ends, types, nodes, 2 * self.num_types)
        new = np.ones(len(both.source), bool)
        new[1:] = both.source[1:] != both.source[:-1]
        new[both._starts[:-1]] = True
        simple = both.taking(np.flatnonzero(new & (both.source != both.target)))

        counts = np.bincount(simple._owners, minlength=nodes)
        owners = np.append(simple._owners, np.flatnonzero(counts == 0))
        rows = len(owners)
        starts = np.pad(simple._starts, (0, rows + 1 - len(simple._starts)), "edge")
        copied = np.append(owners, np.arange(nodes))
        with torch.inference_mode(False):
            return Neighborhoods(
                CSR(Pattern(np.arange(rows + nodes + 1), copied, nodes)),
                CSR(Pattern(starts, simple.source + rows, rows + nodes)),
                CSR(_by_owner(owners, nodes)),
                torch.from_numpy(counts.clip(min=1)[:, None]),
            )


@dataclass(frozen=True)
class Neighborhoods:
    """Groups laid out as `ops.standardize` takes rows. A node without edges has one empty group."""

    copies: CSR  # [groups + nodes, nodes]: each group's owner, and then every node
    members: CSR  # [groups, groups + nodes]
    collect: CSR  # [nodes, groups]
    counts: torch.Tensor  # [nodes, 1]: how many groups each has


def _by_owner(owners: Array, num_nodes: int) -> Pattern:
    return Pattern.from_pairs(owners, np.arange(len(owners)), (num_nodes, len(owners)))[0]


def _csr(pattern: Pattern, values: Array | None, dtype: torch.dtype | None = None) -> CSR:
    if values is None:
        return CSR(pattern)
    wide = dtype == torch.float64 or (dtype is None and values.dtype == np.float64)
    with torch.inference_mode(False):
        return CSR(pattern, torch.from_numpy(values.astype(np.float64 if wide else np.float32)))
