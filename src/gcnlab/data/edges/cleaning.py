"""Cleaning edges: drop self loops, merge repeats, add reverse edges, and sort."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from gcnlab.data.raw import Array, Note

_LOW = (1 << 31) - 1  # a position takes 31 bits, so two of them and a flag pack into one int64


@dataclass(frozen=True)
class Edges:
    """Clean edges as int32 [2, E], sorted by target and then by source."""

    index: Array
    weight: Array | None
    notes: tuple[Note, ...] = ()

    def where(self, kept: Array) -> Self:
        """Return the edges that a mask keeps."""
        index = np.ascontiguousarray(self.index[:, kept])
        return type(self)(index, None if self.weight is None else self.weight[kept])


def clean_edges(
    source: Array,
    target: Array,
    weight: Array | None = None,
    *,
    directed: bool = False,
    describe: Callable[[int], str] = str,
) -> Edges:
    """Drop self loops, merge repeats, add reverse edges unless `directed`, and sort.

    Repeats in one direction add their weights, and a pair stored both ways takes the mean.
    `describe` names the edge at a position, for the examples in notes.
    """
    notes = []
    keys = _pack(source, target, directed)
    loops = np.flatnonzero(source == target)
    distinct_loops = np.sort(loops[np.unique(source[loops], return_index=True)[1]])
    if len(loops):
        examples = tuple(describe(int(row)) for row in distinct_loops[:3])
        notes.append(Note("self_loops", "self loops dropped", len(distinct_loops), examples))
        keys[loops] = -1  # sorts them to the front, where they are cut off

    if weight is None:
        merged = np.sort(keys)[len(loops) :]
    else:
        order = np.argsort(keys)[len(loops) :]
        merged, weight = keys[order], weight[order].astype(np.float64)
    first = _starts_run(merged)
    if not first.all():
        repeated = np.flatnonzero(~first)
        shown = np.unique(merged[repeated[:3]])
        rows = sorted(int(np.flatnonzero(keys == key)[1]) for key in shown)
        examples = tuple(map(describe, rows))
        count = len(repeated) + len(loops) - len(distinct_loops)
        notes.append(Note("repeated_edges", "repeated edges merged", count, examples))
        weight = None if weight is None else _sum_runs(weight, first)
        merged = merged[first]
    del keys

    merged >>= 1
    if not directed:
        merged, weight = _merge_directions(merged, weight)
        if weight is not None:
            return Edges(*_mirror_weighted(_unpack(merged), weight), tuple(notes))
        merged = _mirror(merged)
    return Edges(_unpack(merged), weight, tuple(notes))


def induced(edge_index: Array, nodes: Array, num_nodes: int) -> tuple[Array, Array]:
    """Return the edges among sorted `nodes`, renumbered, and the mask of the edges that stay."""
    renumbered = renumbering(nodes, num_nodes)[edge_index]
    kept = (renumbered[0] >= 0) & (renumbered[1] >= 0)
    return np.ascontiguousarray(renumbered[:, kept]), kept


def renumbering(nodes: Array, num_nodes: int) -> Array:
    """Return each node's position in `nodes`, or -1."""
    position = np.full(num_nodes, -1, np.int32)
    position[nodes] = np.arange(len(nodes))
    return position


def _pack(source: Array, target: Array, directed: bool) -> Array:
    """Pack each edge into a sortable key. If undirected, the last bit is its stored direction."""
    keys: Array = (target if directed else np.maximum(source, target)).astype(np.int64)
    keys <<= 31
    keys |= source if directed else np.minimum(source, target)
    keys <<= 1
    if not directed:
        keys |= source > target
    return keys


def _starts_run(keys: Array) -> Array:
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return first


def _sum_runs(weight: Array, first: Array) -> Array:
    """Sum each run of equal keys in ascending order, so that row order cannot change rounding."""
    starts = np.flatnonzero(first)
    lengths = np.diff(starts, append=len(first))
    long = np.flatnonzero(np.repeat(lengths > 2, lengths))
    weight[long] = weight[long][np.lexsort((weight[long], np.cumsum(first[long])))]
    return np.add.reduceat(weight, starts)


def _merge_directions(pairs: Array, weight: Array | None) -> tuple[Array, Array | None]:
    first = _starts_run(pairs)
    if first.all():
        return pairs, weight
    if weight is not None:
        second = np.flatnonzero(~first)
        weight[second - 1] = (weight[second - 1] + weight[second]) / 2
        weight = weight[first]
    return pairs[first], weight


def _mirror(pairs: Array) -> Array:
    both = np.concatenate([pairs, pairs])
    back = both[len(pairs) :]
    back &= _LOW
    back <<= 31
    back |= pairs >> 31
    both.sort()
    return both


def _mirror_weighted(index: Array, weight: Array) -> tuple[Array, Array]:
    """Add reverse edges by SciPy's transpose, a counting sort that is faster than an argsort."""
    size = int(index.max(initial=0)) + 1
    bounds = np.searchsorted(index[1], np.arange(size + 1, dtype=np.int32)).astype(np.int32)
    numbers = np.arange(1, len(weight) + 1, dtype=np.int32)  # a sum would drop weights of zero
    lower = sparse.csr_array((numbers, index[0], bounds), (size, size))
    both = (lower + lower.T).tocoo()
    return np.stack([both.col, both.row], dtype=np.int32), weight[both.data - 1]


def _unpack(keys: Array) -> Array:
    index = np.empty((2, len(keys)), np.int32)
    np.bitwise_and(keys, _LOW, out=index[0], casting="unsafe")
    np.right_shift(keys, 31, out=index[1], casting="unsafe")
    return index
