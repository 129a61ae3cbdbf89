"""The nodes within k hops of each node, in the simple undirected graph."""

from typing import Any

import numpy as np

from gcnlab.errors import InputError
from gcnlab.graph.pattern import MAX_ENTRIES, Array, Pattern, readonly_int32
from gcnlab.hardware import available_memory
from gcnlab.jit.kernel import Kernel
from gcnlab.jit.threads import run_parts

_SAMPLED_NODES = 200


@Kernel
def _search(
    origins: Any,
    hops: int,
    indptr: Any,
    indices: Any,
    seen_from: Any,
    queue: Any,
    counts: Any,
    out: Any,
) -> None:
    """Counts what each origin reaches, and lists it in `out` unless that is empty."""
    written = 0
    for number, origin in enumerate(origins):
        seen_from[origin] = number + 1
        queue[0] = origin
        done, found = 0, 1
        for _ in range(hops):
            level_end = found
            for node in queue[done:level_end]:
                for other in indices[indptr[node] : indptr[node + 1]]:
                    if seen_from[other] != number + 1:
                        seen_from[other] = number + 1
                        queue[found] = other
                        found += 1
            done = level_end
            if done == found:
                break
        counts[number] = found - 1
        if len(out):
            for position in range(1, found):
                out[written] = queue[position]
                written += 1


@Kernel
def _drop_repeats(indptr: Any, indices: Any, new_indptr: Any, new_indices: Any) -> None:
    """Copies sorted rows without their repeats and without the diagonal."""
    kept = 0
    for row in range(len(indptr) - 1):
        previous = -1
        for column in indices[indptr[row] : indptr[row + 1]]:
            if column != previous and column != row:
                new_indices[kept] = column
                kept += 1
            previous = column
        new_indptr[row + 1] = kept


@Kernel
def _is_clean(source: Any, target: Any, cursors: Any) -> bool:
    """Whether the edges are sorted by target and source, distinct, loopless and both ways.

    `cursors` starts as each target's first edge. The edges out of a node then come in the order
    of those into it.
    """
    previous = -1
    for edge in range(len(source)):
        start, end = source[edge], target[edge]
        key, back = (np.int64(end) << 31) | start, cursors[start]
        if key <= previous or start == end or back >= len(source):
            return False
        if source[back] != end or target[back] != start:
            return False
        previous, cursors[start] = key, back + 1
    return True


def simple_undirected(source: Array, target: Array, num_nodes: int) -> Pattern:
    """Each node's distinct neighbours, sorted, so that the edges' order changes no sum."""
    starts = target.searchsorted(np.arange(num_nodes + 1, dtype=target.dtype))
    if _is_clean.compiled()(source, target, starts.copy()):  # as a loaded graph is
        return Pattern(starts, source, num_nodes, symmetric=True)
    ends = np.concatenate([source, target]), np.concatenate([target, source])
    both_ways = Pattern.from_pairs(*ends, (num_nodes, num_nodes))[0].transposed[0]
    indptr, indices = np.zeros(num_nodes + 1, np.int32), np.empty(len(ends[0]), np.int32)
    _drop_repeats.compiled()(both_ways.indptr, both_ways.indices, indptr, indices)
    return Pattern(indptr, indices[: indptr[-1]].copy(), num_nodes, symmetric=True)


def within_hops(neighbors: Pattern, hops: int) -> Pattern:
    """Every other node within `hops` of each node, once."""
    num_nodes = neighbors.shape[0]
    nothing = np.empty(0, np.int32)

    def search(origins: Array, out: Array = nothing) -> Array:
        seen_from, queue = np.zeros(num_nodes, np.int32), np.empty(num_nodes, np.int32)
        counts = np.empty(len(origins), np.int64)
        graph = neighbors.indptr, neighbors.indices
        _search.compiled()(readonly_int32(origins), hops, *graph, seen_from, queue, counts, out)
        return counts

    # Counting costs as much as building, so a sample decides first.
    if num_nodes > _SAMPLED_NODES:
        sample = np.random.default_rng(0).integers(num_nodes, size=_SAMPLED_NODES)
        _require_room(int(search(sample).mean() * num_nodes), hops)
    bounds = neighbors.bounds(64)
    counts = run_parts(lambda start, stop: search(np.arange(start, stop)), bounds)
    indptr = np.concatenate([[0], *counts]).cumsum()
    _require_room(int(indptr[-1]), hops)
    indices = np.empty(indptr[-1], np.int32)
    run_parts(
        lambda start, stop: search(np.arange(start, stop), indices[indptr[start] : indptr[stop]]),
        bounds,
    )
    return Pattern(indptr, indices, num_nodes, symmetric=neighbors.symmetric)


def _require_room(entries: int, hops: int) -> None:
    most = min(MAX_ENTRIES, available_memory() // 2 // 4)
    if entries > most:
        raise InputError(
            f"the {hops}-hop neighbourhoods of this graph hold about {entries:,} members "
            f"({4 * entries / 1e9:,.1f} GB), and there is room for {most:,}; use fewer hops"
        )
