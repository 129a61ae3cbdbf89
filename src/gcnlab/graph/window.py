"""A bounded queue for each node, whose slots are allocated on demand."""

from typing import Any

import numpy as np
import torch

from gcnlab.errors import InputError
from gcnlab.graph.csr import CSR
from gcnlab.graph.graph import Structure
from gcnlab.graph.pattern import MAX_ENTRIES, Array, readonly_int32
from gcnlab.jit.kernel import Kernel


@Kernel
def _push(
    nodes: Any, size: int, used: int, degree: Any, newest: Any, following: Any, out: Any
) -> tuple[int, int]:
    """Each queue is a ring of slots in which the oldest follows the newest."""
    slots, ordinals, admitted = out[0], out[1], 0
    for push, node in enumerate(nodes):
        if degree[node] >= size:
            slot = following[newest[node]]
        else:
            slot, used = used, used + 1
            if degree[node] == 0:
                following[slot] = slot
                admitted += 1
            else:
                following[slot] = following[newest[node]]
                following[newest[node]] = slot
        newest[node] = slots[push] = slot
        degree[node] += 1
        ordinals[push] = degree[node]
    for push, node in enumerate(nodes):
        if degree[node] - ordinals[push] >= size:
            slots[push] = -1
    return used, admitted


@Kernel
def _list(nodes: Any, held: Any, wanted: Any, newest: Any, following: Any, out: Any) -> None:
    written = 0
    for row, node in enumerate(nodes):
        if wanted[row]:
            slot = newest[node]
            for place in range(held[row]):
                slot = following[slot]
                if place >= held[row] - wanted[row]:
                    out[written] = slot
                    written += 1


def _grown(array: Array, length: int) -> Array:
    if length <= len(array):
        return array
    longer = np.zeros(max(length, 2 * len(array)), array.dtype)
    longer[: len(array)] = array
    return longer


class Queues:
    """Tracks which slots hold each node's last `size` pushes. The caller stores their content."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.used = self.pushes = self.seen = 0  # slots, pushes, and nodes that have had one
        self._degree = np.zeros(1, np.int64)
        self._newest, self._following = np.zeros(1, np.int32), np.zeros(1, np.int32)

    def push(self, nodes: Array) -> Array:
        """The slot of each push, or -1 where a later one has already displaced it."""
        if self.used + len(nodes) > MAX_ENTRIES:
            raise InputError(f"a window holds at most {MAX_ENTRIES:,} features")
        count = int(nodes.max(initial=0)) + 1
        self._degree, self._newest = _grown(self._degree, count), _grown(self._newest, count)
        self._following = _grown(self._following, self.used + len(nodes))
        out = np.empty((2, len(nodes)), np.int64)
        state = self._degree, self._newest, self._following
        self.used, admitted = _push.compiled()(
            readonly_int32(nodes), self.size, self.used, *state, out
        )
        self.pushes, self.seen = self.pushes + len(nodes), self.seen + admitted
        slots: Array = out[0]
        return slots

    def restore(self, degree: Array) -> Array:
        """Fill empty queues as if node n had had `degree[n]` pushes. Return the slots, by node."""
        slots = self.push(np.arange(len(degree)).repeat(np.minimum(degree, self.size)))
        nodes = np.flatnonzero(degree)
        self._degree[nodes], self.pushes = degree[nodes], int(degree.sum())
        return slots

    def degree(self, nodes: Array | None = None) -> Array:
        """How many pushes each node has had: these nodes, or all up to the last one seen."""
        if nodes is None:
            return np.trim_zeros(self._degree, "b").copy()
        return np.where(nodes < len(self._degree), self._degree.take(nodes, mode="clip"), 0)

    def slots(self, nodes: Array, most: Array | int) -> tuple[Array, Array]:
        """How many of its newest `most` each node holds, and their slots, oldest first."""
        held = np.minimum(self.degree(nodes), self.size)
        wanted = np.minimum(held, most)
        out = np.empty(wanted.sum(), np.int32)
        _list.compiled()(readonly_int32(nodes), held, wanted, self._newest, self._following, out)
        return wanted, out


class StoredNeighbors(Structure):
    """Neighbourhoods whose members are stored features, in the rows after the nodes' own."""

    weighted = False

    def __init__(self, members: CSR, degree: Array, mean_degree: float) -> None:
        self.num_targets, self.num_nodes = members.shape
        self._members, self.mean_degree = members, mean_degree
        with torch.inference_mode(False):
            self.degree = torch.from_numpy(degree)

    def adjacency(self, *args: Any, **kwargs: Any) -> CSR:
        raise TypeError("stored features serve statistics, and send no messages")

    def neighborhoods(self, hops: int = 1) -> CSR:
        return self._members
