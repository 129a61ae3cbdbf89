"""Clusters of test items that may err together, where the items are not a random draw."""

from typing import NamedTuple

import numpy as np

from gcnlab.data.raw import Array

# More blocks give steadier intervals, but miss the dependence that is longer than a block.
_BLOCKS = 10
_FEWEST_BLOCKS = 5
# Test nodes lie together if they have this many times the test neighbours of a random draw.
_CROWDING = 1.5
_CHANCE_DEVIATIONS = 5


class Dependence(NamedTuple):
    clusters: Array | None = None  # a number for each item
    description: str = ""  # completes "noise from test items (...)"


def by_time(times: Array, tested: Array) -> Dependence:
    """Cut the tested items into consecutive blocks. Items of one moment stay together."""
    clusters = _blocks(times, tested)
    count = len(np.unique(clusters[tested]))
    if count < _FEWEST_BLOCKS:
        return Dependence(None, "assumed independent, as they span too few moments to show drift")
    return Dependence(clusters, f"allowing for drift over {count} blocks of time")


def by_region(edge_index: Array, labelled: Array, tested: Array) -> Dependence:
    """Cut the tested nodes into regions of the graph, unless they look like a random draw."""
    from scipy import sparse
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    nodes = len(labelled)
    edge_index = edge_index.compress(labelled[edge_index].all(0), axis=1)
    is_tested = np.zeros(nodes, bool)
    is_tested[tested] = True
    sources, targets = is_tested[edge_index]
    inside = sources & targets
    by_chance = np.count_nonzero(sources) * np.count_nonzero(targets) / max(len(inside), 1)
    deviation = (2 * by_chance + 1) ** 0.5
    crowded = max(_CROWDING * by_chance, by_chance + _CHANCE_DEVIATIONS * deviation)
    if np.count_nonzero(inside) <= crowded:
        return Dependence()

    # This breadth-first order keeps components whole and neighbours close.
    ends = edge_index[:, inside]
    among = sparse.csr_array((np.ones(ends.shape[1], bool), tuple(ends)), (nodes, nodes))
    clusters = _blocks(np.argsort(reverse_cuthill_mckee(among)), tested)
    return Dependence(clusters, "allowing for their lying together in the graph")


def _blocks(order: Array, tested: Array) -> Array:
    ends = np.quantile(order[tested], np.arange(1, _BLOCKS) / _BLOCKS, method="lower")
    return np.searchsorted(ends, order)
