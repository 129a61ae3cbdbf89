"""Scoring pairs at the moment after a stream's last event."""

from collections.abc import Callable

import numpy as np

from gcnlab.data.raw import Array
from gcnlab.models import Network
from gcnlab.problems.events.data import EventDataset
from gcnlab.problems.events.history import History
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.links.predict import LinkScorer
from gcnlab.problems.temporal.snapshots import Snapshots


class EventScorer(LinkScorer):
    lists_known = True

    def candidates(self, data: EventDataset) -> tuple[Array, Array]:
        sources, targets = data.timeline.ends
        return np.unique(sources), np.unique(targets)

    def present(self, model: Network, data: EventDataset) -> tuple[Inputs, Array]:
        snapshots = Snapshots.until_now(data, model)
        return snapshots.last(model, self.spec), snapshots.position

    def history(self, data: EventDataset) -> Callable[[Array], Array]:
        past = History(data.timeline, data.directed)
        return lambda pairs: past.describe(pairs, np.full(pairs.shape[1], len(past.moments)))
