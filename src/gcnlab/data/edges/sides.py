"""Finding the two sides of a bipartite graph, so that no negative joins a side to itself."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gcnlab.data.edges.keys import pair_keys
from gcnlab.data.raw import Array, RawGraph
from gcnlab.data.tables.ids import distinct_texts

# This many edges or cycles, each with an even chance to contradict two sides, rule out luck.
_CONVINCING = 10
_MOST_COLUMNS = 50


@dataclass(frozen=True, eq=False)
class Sides:
    """The two sides of a bipartite graph."""

    of_node: Array  # 0 or 1, or -1 for a node whose side is not known
    one_way: bool  # every edge is stored from side 0 to side 1


def find_sides(raw: RawGraph, required: bool) -> Sides | None:
    """Find two sides that every edge joins, unless that may be an accident, as in a tree.

    With `required`, any two sides that every edge joins will do.
    """
    if sides := sides_by_direction(raw):
        return sides
    ends = raw.ends[:, raw.source != raw.target]
    if not ends.size:
        return None
    side = _from_column(raw, ends) if required or ends.shape[1] >= _CONVINCING else None
    if side is None:
        side, cycles = _two_colours(ends, raw.num_nodes)
        if side is None:
            return None
        last_low = ends.min(axis=0).max()
        splits_ids = last_low < ends.max(axis=0).min()
        if splits_ids:  # as prefixes or ranges do, which also places the small components
            side = np.where(side < 0, -1, np.arange(raw.num_nodes) > last_low)
        if not (required or cycles >= _CONVINCING or (splits_ids and ends.shape[1] >= _CONVINCING)):
            return None
    if side[ends[0]].mean() > 0.5:
        side = np.where(side < 0, -1, 1 - side)
    return Sides(side.astype(np.int8), one_way=False)


def sides_by_direction(raw: RawGraph) -> Sides | None:
    """Return sources and targets as the two sides, if no node is both."""
    starts, stops = raw.node_mask(raw.source), raw.node_mask(raw.target)
    if (starts & stops).any() or not starts.any():
        return None
    return Sides(np.select([starts, stops], [0, 1], -1).astype(np.int8), one_way=True)


def is_bipartite_either_way(raw: RawGraph, on_both_ends: int) -> bool:
    """Whether nodes are both sources and targets only because edges are stored either way."""
    ends = raw.ends
    side, cycles = _two_colours(ends, raw.num_nodes)
    if side is None:
        return False
    forth, back = (np.unique(pair_keys(way, directed=True)) for way in (ends, ends[::-1]))
    mixed = cycles >= _CONVINCING and on_both_ends > 0.1 * np.count_nonzero(side >= 0)
    return bool(mixed or np.array_equal(forth, back))


def _from_column(raw: RawGraph, ends: Array) -> Array | None:
    """Read the sides from a two-valued node column, such as NetworkX's `bipartite`."""
    frame = raw.node_columns
    if frame is None:
        return None
    for name in frame.columns[:_MOST_COLUMNS]:
        first = (frame[name].iloc[end[:_CONVINCING]].astype(str).to_numpy() for end in ends)
        if len(set(np.concatenate(list(first)))) == 2:  # spares reading most columns whole
            codes, texts = distinct_texts(frame[name])
            if len(texts) == 2 and (codes[ends].sum(axis=0) == 1).all():
                return codes
    return None


def _two_colours(ends: Array, nodes: int) -> tuple[Array | None, int]:
    """Two-colour the linked nodes (None if impossible), and count the independent cycles.

    Each node gets two copies, and each edge joins unlike copies. A node's copies are then connected
    exactly when its component has an odd cycle.
    """
    from scipy.sparse.csgraph import connected_components

    source, target = ends.astype(np.int64)
    rows, columns = np.append(source, source + nodes), np.append(target + nodes, target)
    doubled = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (2 * nodes, 2 * nodes))
    count, component = connected_components(doubled, directed=False)
    if (component[:nodes] == component[nodes:]).any():
        return None, 0
    cycles = len(np.unique(pair_keys(ends))) - nodes + count // 2
    linked = np.bincount(ends.reshape(-1), minlength=nodes) > 0
    return np.where(linked, component[:nodes] > component[nodes:], -1), cycles
