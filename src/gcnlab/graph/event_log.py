"""When each node, or each pair, last had events."""

from typing import Any

import numpy as np

from gcnlab.graph.pattern import Array, Pattern, readonly_int32
from gcnlab.jit.kernel import Kernel
from gcnlab.jit.threads import even_bounds, run_parts

LAGS = (1, 3, 10)


@Kernel
def _recall(start: int, stop: int, indptr: Any, stamps: Any, keys: Any, now: Any, out: Any) -> None:
    for query in range(start, stop):
        key = keys[query]
        if 0 <= key < len(indptr) - 1:
            low, high = indptr[key], indptr[key + 1]
            while low < high:
                middle = low + (high - low) // 2
                if stamps[middle] < now[query]:
                    low = middle + 1
                else:
                    high = middle
            count = out[query, 0] = low - indptr[key]
            for column, back in enumerate(LAGS):
                if count >= back:
                    out[query, 1 + column] = now[query] - stamps[low - back]


class EventLog:
    """When each key occurred. Keys count from 0, and time stamps are ascending integers."""

    def __init__(self, keys: Array, stamps: Array) -> None:
        self._rows = Pattern.from_pairs(keys, stamps, (int(keys.max(initial=-1)) + 1, 0))[0]

    def before(self, keys: Array, now: Array) -> Array:
        """For each key, strictly before its `now`: how often it occurred, and how long ago the
        last, third last and tenth last time was (inf for never). An unknown key never occurred."""
        if keys.shape != now.shape:
            raise ValueError("each key needs a time")
        out = np.full((len(keys), 1 + len(LAGS)), np.inf, np.float32)
        out[:, 0] = 0
        arguments = self._rows.indptr, self._rows.indices, readonly_int32(keys), readonly_int32(now)
        run_parts(_recall.compiled(), even_bounds(len(keys), 64), *arguments, out)
        return out
