"""Neighbour sampling: a receptive field in which each row keeps only a few of its entries."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gcnlab.graph.csr import CSR
from gcnlab.graph.graph import Graph
from gcnlab.graph.pattern import Array, Pattern
from gcnlab.graph.receptive_field import ReceptiveField, Stage
from gcnlab.jit.kernel import Helper, Kernel
from gcnlab.jit.threads import even_bounds, run_parts


@Helper
def _mixed(state: Any, number: int) -> Any:
    """SplitMix64."""
    bits = state + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@Helper
def _below(bits: Any, limit: int) -> Any:
    return np.int64(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@Kernel
def _choose(
    start: int,
    stop: int,
    rows: Any,
    indptr: Any,
    loops: int,
    seed: int,
    bounds: Any,
    entries: Any,
    scales: Any,
) -> None:
    """Sample each row: rotate it at random, cut it into equal parts, and draw one entry from each.

    No entry is drawn twice, all are equally likely, and the cost is that of the sample.
    """
    for number in range(start, stop):
        row, out = rows[number], bounds[number]
        first = indptr[row]
        length, taken = indptr[row + 1] - first - loops, bounds[number + 1] - out - loops
        state = _mixed(np.uint64(seed), row)
        turn = _below(state, length) if taken < length else 0
        for pick in range(taken):
            low, high = pick * length // taken, (pick + 1) * length // taken
            offset = turn + low + _below(_mixed(state, pick), high - low)
            entries[out + pick] = first + (offset - length if offset >= length else offset)
            scales[out + pick] = length / taken
        if loops:
            entries[out + taken], scales[out + taken] = first + length, 1


@Kernel
def _renumber(columns: Any, positions: Any, nodes: Any, count: int) -> int:
    """Replaces nodes by their positions, and adds those that are new."""
    for entry in range(len(columns)):
        node = columns[entry]
        if positions[node] < 0:
            positions[node], nodes[count] = count, node
            count += 1
        columns[entry] = positions[node]
    return count


@dataclass(frozen=True)
class Step:
    """The matrix of the whole graph that one layer reads, with its input out to `reach` hops."""

    reach: int
    whole: CSR
    weighted: bool = True  # whether its values count
    loops: bool = False  # whether each row ends in a self loop, which is always kept


class StepRecorder(ReceptiveField):
    """A receptive field of one node. Running a model on it records the model's `steps`."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.nodes = graph, np.zeros(1, np.int64)
        self.steps: list[Step] = []

    def stage(self, reach: int, hops: int) -> Stage:
        def note(key: Hashable, whole: Callable[[], CSR]) -> CSR:
            messages = isinstance(key, tuple)
            self.steps.append(Step(reach, whole(), messages, isinstance(key, tuple) and key[1] > 0))
            return CSR(Pattern(np.zeros(2), np.zeros(0), 1))

        return Stage(self.graph, self.nodes, 1, note)


class SampledField(ReceptiveField):
    """A sampled receptive field. Weights and degrees are the whole graph's; sums are unbiased."""

    def __init__(self, graph: Graph, nodes: Array, blocks: dict[int, CSR]) -> None:
        self.graph, self.nodes, self._blocks = graph, nodes, blocks

    def stage(self, reach: int, hops: int) -> Stage:
        block = self._blocks[reach] if hops else CSR(Pattern(np.zeros(1), np.zeros(0), 0))
        return Stage(self.graph, self.nodes[: block.shape[0]], block.shape[1], lambda *_: block)


class NeighborSampler:
    """Samples `fanout` neighbours of each node in each layer, or all of them if it is 0.

    A node's sample depends on the seed and the layer, not on its batch. Targets must be distinct.
    """

    def __init__(self, graph: Graph, fanout: int) -> None:
        self.graph, self._fanout = graph, min(fanout or graph.num_edges, 2**31 - 2)
        self._positions = np.full(graph.num_nodes, -1, np.int32)
        self._nodes = np.empty(graph.num_nodes, np.int64)

    def field(self, targets: Array, steps: list[Step], seed: int) -> SampledField:
        count, blocks = self._begin(targets), {}
        for step in reversed(steps):
            bounds, columns, values, scales = self._sample(step, 0, count, seed)
            count = _renumber.compiled()(columns, self._positions, self._nodes, count)
            if step.weighted and (scales != 1).any():
                values = scales if values is None else values * scales
            tensor = None if values is None else torch.from_numpy(values)
            blocks[step.reach] = CSR(Pattern(bounds, columns, count), tensor)
        return SampledField(self.graph, self._end(count), blocks)

    def subgraph(self, targets: Array, hops: int, seed: int) -> tuple[Array, Graph]:
        """The nodes, targets first, and the sampled edges as a graph with degrees of its own."""
        step, done, count = Step(0, self.graph.adjacency()), 0, self._begin(targets)
        edges, weights = [], []
        for _ in range(hops):
            bounds, columns, values, _scales = self._sample(step, done, count, seed)
            rows, done = np.repeat(np.arange(done, count), np.diff(bounds)), count
            count = _renumber.compiled()(columns, self._positions, self._nodes, count)
            edges.append(np.stack([columns, rows]))
            weights.append(values)
        weight = np.concatenate(weights) if self.graph.weighted else None
        return self._end(count), Graph(np.hstack(edges), count, weight)

    def _begin(self, targets: Array) -> int:
        self._nodes[: len(targets)] = targets
        self._positions[targets] = np.arange(len(targets))
        return len(targets)

    def _end(self, count: int) -> Array:
        nodes = self._nodes[:count].copy()
        self._positions[nodes] = -1
        return nodes

    def _sample(
        self, step: Step, start: int, stop: int, seed: int
    ) -> tuple[Array, Array, Any, Array]:
        """For these of the nodes so far: row starts, and each entry's column, value and scale."""
        pattern, rows, loops = step.whole.pattern, self._nodes[start:stop], int(step.loops)
        lengths = pattern.indptr[rows + 1] - pattern.indptr[rows]
        bounds = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(np.minimum(lengths, self._fanout + loops), out=bounds[1:])
        entries, scales = np.empty(bounds[-1], np.int64), np.empty(bounds[-1], np.float32)
        given = rows, pattern.indptr, loops, (seed + step.reach * 0x9E3779B9) % 2**63
        run_parts(_choose.compiled(), even_bounds(len(rows), 256), *given, bounds, entries, scales)
        values = None if step.whole.values is None else step.whole.values.numpy().take(entries)
        return bounds, pattern.indices.take(entries), values, scales
