"""A data set whose items are the events of a stream."""

from dataclasses import dataclass

import numpy as np

from gcnlab.data.raw import Array
from gcnlab.data.splits.dependence import Dependence, by_time
from gcnlab.problems.links.data import PairDataset, PairRecipe
from gcnlab.problems.temporal.data import TimedDataset, TimedRecipe


@dataclass(frozen=True, kw_only=True)
class EventRecipe(TimedRecipe, PairRecipe):
    pass


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EventDataset(PairDataset, TimedDataset):
    recipe: EventRecipe

    items = "events"
    question = "tell each event from a negative, knowing only the events before it"

    def dependence(self, tested: Array) -> Dependence:
        return by_time(self.timeline.time, tested)

    def _own_arrays(self) -> list[Array]:
        return [*self.timeline.arrays(), np.array(self.recipe.clock.cuts), *super()._own_arrays()]
