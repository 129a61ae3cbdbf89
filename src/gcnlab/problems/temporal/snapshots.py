"""A growing graph as a series of snapshots."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

from gcnlab.data.times.reading import edges_until
from gcnlab.errors import InputError
from gcnlab.graph.snapshot import SnapshotHistory
from gcnlab.models import Network
from gcnlab.models.stateful_norms import FrozenNorm, has_stateful_norm
from gcnlab.problems.inputs import Inputs, room_for
from gcnlab.problems.temporal.data import TimedDataset
from gcnlab.spec import Spec


class Snapshots:
    """The growing graph at each cut. Snapshot k holds the nodes and events up to `cuts[k]`.

    In them, node v is at `position[v]`: nodes are numbered in the order of their arrival.
    """

    def __init__(self, data: TimedDataset, cuts: Sequence[float] | None = None) -> None:
        timeline, clock = data.timeline, data.recipe.clock
        self.cuts, self._training_end = cuts or clock.cuts, clock.cuts[clock.trained]
        order = data.model_order
        self.position = np.argsort(order).astype(np.int32)
        self._timeline = replace(timeline, ends=self.position[timeline.ends])
        self._arrival = timeline.arrival[order]
        self._sizes = self._arrival.searchsorted(self.cuts, "right")
        if cuts:
            self._sizes[-1] = data.num_nodes
        self._data = data.in_model_order()
        self.at: Callable[[int], Inputs] = lru_cache(room_for(data, len(self.cuts)))(self._make)

    @staticmethod
    def until_now(data: TimedDataset, model: Network) -> "Snapshots":
        """Snapshots for `predict`: at training's cuts within this data, and then at its end."""
        clock, times = data.recipe.clock, data.timeline.arrival
        first = np.nanmin(times, initial=np.inf)
        last = np.nanmax(times, initial=data.timeline.time.max(initial=-np.inf))
        frozen = any(isinstance(module, FrozenNorm) for module in model.modules())
        if frozen and first > (end := clock.cuts[clock.trained]):
            raise InputError(
                f"this model's statistics are those of the graph up to {clock.text(end)}, "
                "and this data starts later; give the earlier part too"
            )
        return Snapshots(data, [*(cut for cut in clock.cuts if first <= cut < last), last])

    def _make(self, number: int) -> Inputs:
        timeline, cut, data = self._timeline, self.cuts[number], self._data
        edges = edges_until(timeline, cut, data.one_way)
        weight = edges.weight
        if weight is not None:
            weight = (weight / (data.recipe.weight_scale or 1)).astype(np.float32)
        then = data.rewired(edges.index, weight, int(self._sizes[number]))
        counts = timeline.time.searchsorted(self.cuts[: number + 1], "right")
        sizes, is_late = self._sizes[: number + 1], cut > self._training_end
        known = None
        if data.recipe.clock.forward_only:
            known = timeline.time[: counts[-1]].searchsorted(self._arrival[: sizes[-1]], "right")
        past = SnapshotHistory(timeline.ends[:, : counts[-1]], counts, sizes, is_late, known)
        return Inputs(replace(then, past=past))

    def last(self, model: Network, spec: Spec) -> Inputs:
        """The last snapshot, after a stateful model has seen the earlier ones."""
        return self.at(next(self.visit(model, spec, [len(self.cuts) - 1])))

    def visit(self, model: Network, spec: Spec, numbers: Collection[int]) -> Iterator[int]:
        """Yields the snapshots' numbers in order. The caller runs the model once on each.

        A model that remembers is shown the other snapshots in between.
        """
        shows_all = has_stateful_norm(model)
        for number in range(max(numbers) + 1):
            if number in numbers:
                yield number
            elif shows_all:
                with torch.no_grad():
                    self.at(number).whole(model, spec).scores(model)
