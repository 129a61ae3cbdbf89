"""Features of a pair of nodes that need no training, such as its shared neighbours."""

import numpy as np

from gcnlab.data.raw import Array
from gcnlab.graph import Graph
from gcnlab.graph.event_log import LAGS
from gcnlab.graph.overlap import overlap


def heuristics_width(timed: bool) -> int:
    return 6 + timed * 6 * (1 + len(LAGS))


def of_pairs(graph: Graph, pairs: Array, history: Array | None = None) -> Array:
    """Each pair's six features of shared neighbours and degrees, followed by its `history`."""
    counts = overlap(graph, pairs)
    shared, degrees = counts[:, :3], counts[:, 3:]
    jaccard = shared[:, 0] / np.maximum(degrees[:, 0] + degrees[:, 1] - shared[:, 0], 1)
    numbers = [np.log1p(shared), jaccard, np.log1p(np.sort(degrees)) / 2]
    return np.column_stack(numbers if history is None else [*numbers, history])
