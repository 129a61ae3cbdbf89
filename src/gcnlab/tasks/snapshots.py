"""A data set with only some of its edges, and a growing one as a series of those."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import torch

from gcnlab.data import Dataset
from gcnlab.data.timing import edges_until
from gcnlab.errors import InputError
from gcnlab.graph.snapshot import Past, Snapshot
from gcnlab.models import Form, Network, View
from gcnlab.models.growing_norms import FrozenNorm, remembers
from gcnlab.spec import Spec
from gcnlab.tasks.node import Views

# In edges and feature values. Past this, a snapshot is made again each time that it is needed.
_MOST_KEPT = 1 << 25


def room_for(data: Dataset, stages: int) -> int:
    """How many to keep. They are used in turn, so keeping only some would save nothing."""
    size = data.edge_index.shape[1] + data.features.size // 8
    return stages if stages * size <= _MOST_KEPT else 2


class Stage:
    """A data set as a model is to see it."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self._whole: dict[Form, View] = {}

    @cached_property
    def views(self) -> Views:
        return Views(self.data)

    def whole(self, model: Network, spec: Spec) -> View:
        if (form := Form.of(model, spec)) not in self._whole:
            self._whole = {form: View(self.data.features, self.data.graph, form)}
        return self._whole[form]


class Snapshots:
    """Snapshot k holds the nodes and events up to `cuts[k]`, and no trace of any later one.

    In them, node v is at `position[v]`: nodes are numbered in the order of their arrival.
    """

    def __init__(self, data: Dataset, cuts: Sequence[float] | None = None) -> None:
        assert data.timeline is not None and data.recipe.clock is not None
        timeline, clock = data.timeline, data.recipe.clock
        self.cuts, self._training_end = cuts or clock.cuts, clock.cuts[clock.trained]
        order = np.argsort(timeline.arrival, kind="stable")
        self.position = np.argsort(order).astype(np.int32)
        self._timeline = replace(timeline, ends=self.position[timeline.ends])
        self._arrival = timeline.arrival[order]
        self._sizes = self._arrival.searchsorted(self.cuts, "right")
        if cuts:
            self._sizes[-1] = data.num_nodes
        target = (
            data.target.restricted(order) if data.target and timeline.asked is not None else None
        )
        self._data = replace(data, features=data.features[order], target=target)
        self.at: Callable[[int], Stage] = lru_cache(room_for(data, len(self.cuts)))(self._make)

    @staticmethod
    def until_now(data: Dataset, model: Network) -> "Snapshots":
        """For scoring: those of training's cuts that lie within this data, and then all of it."""
        assert data.timeline is not None and data.recipe.clock is not None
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

    def _make(self, number: int) -> Stage:
        timeline, cut, data = self._timeline, self.cuts[number], self._data
        edges = edges_until(timeline, cut, data.one_way)
        weight = edges.weight
        if weight is not None:
            weight = (weight / (data.recipe.weight_scale or 1)).astype(np.float32)
        then = data.rewired(edges.index, weight, int(self._sizes[number]))
        counts = timeline.time.searchsorted(self.cuts[: number + 1], "right")
        sizes, is_late = self._sizes[: number + 1], cut > self._training_end
        known = None
        if data.recipe.forward_only:
            known = timeline.time[: counts[-1]].searchsorted(self._arrival[: sizes[-1]], "right")
        past = Past(timeline.ends[:, : counts[-1]], counts, sizes, is_late, known)
        vars(then)["graph"] = Snapshot.of(then.graph, past)
        return Stage(then)

    def last(self, model: Network, spec: Spec) -> Stage:
        """Ready for the model to be run on it once."""
        return self.at(next(self.visit(model, spec, [len(self.cuts) - 1])))

    def visit(self, model: Network, spec: Spec, numbers: Collection[int]) -> Iterator[int]:
        """The numbers in ascending order, for the caller to run the model on each once.

        A model that remembers is shown the other snapshots in between.
        """
        shows_all = remembers(model)
        for number in range(max(numbers) + 1):
            if number in numbers:
                yield number
            elif shows_all:
                with torch.no_grad():
                    self.at(number).whole(model, spec).scores(model)
