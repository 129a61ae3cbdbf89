"""What the neighbourhoods of two nodes have in common."""

import math
from typing import Any

import numpy as np

from gcnlab.graph.csr import index_array
from gcnlab.graph.graph import Graph
from gcnlab.graph.pattern import Array
from gcnlab.jit.kernel import Kernel
from gcnlab.jit.threads import even_bounds, run_parts


@Kernel
def _overlap(start: int, stop: int, indptr: Any, indices: Any, pairs: Any, out: Any) -> None:
    """Looks the shorter row up in the longer, so that a hub costs the log of its degree."""
    nodes = len(indptr) - 1
    for pair in range(start, stop):
        for end in range(2):
            node = pairs[end, pair]
            if node < nodes:
                out[pair, 3 + end] = indptr[node + 1] - indptr[node]
        if out[pair, 3] == 0 or out[pair, 4] == 0:
            continue
        shorter = int(out[pair, 4] < out[pair, 3])
        few, many = pairs[shorter, pair], pairs[1 - shorter, pair]
        low, last = indptr[many], indptr[many + 1]
        for node in indices[indptr[few] : indptr[few + 1]]:
            high = last
            while low < high:
                middle = low + (high - low) // 2
                if indices[middle] < node:
                    low = middle + 1
                else:
                    high = middle
            if low < last and indices[low] == node:
                degree = max(indptr[node + 1] - indptr[node], 2)
                out[pair, 0] += 1
                out[pair, 1] += 1 / math.log(degree)
                out[pair, 2] += 1 / degree


def overlap(graph: Graph, pairs: Array) -> Array:
    """For each of the [2, count] pairs: common neighbours, their Adamic-Adar sum, their resource
    allocation sum, and the two degrees. A node past the graph's last has no neighbours."""
    pattern, ends = graph.neighborhoods().pattern, index_array(pairs, "pairs", 2**31)
    out = np.zeros((ends.shape[1], 5), np.float32)
    bounds = even_bounds(len(out), 256)
    run_parts(_overlap.compiled(), bounds, pattern.indptr, pattern.indices, ends, out)
    return out
