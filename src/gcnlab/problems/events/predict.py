"""Scoring pairs at the moment after a stream's last event."""

import numpy as np

from gcnlab.data.raw import Array
from gcnlab.problems.events.data import EventDataset
from gcnlab.problems.events.history import History
from gcnlab.problems.links.model import LinkModel
from gcnlab.problems.links.predict import LinkScorer, PairScores
from gcnlab.problems.temporal.snapshots import Snapshots
from gcnlab.spec import Spec


class _NextEventScores(PairScores):
    def __init__(self, model: LinkModel, spec: Spec, data: EventDataset) -> None:
        snapshots, (sources, targets) = Snapshots.until_now(data, model), data.timeline.ends
        candidates = np.unique(sources), np.unique(targets)
        inputs = snapshots.last(model, spec)
        super().__init__(model, spec, data, inputs, snapshots.position, candidates)
        self._history = History(data.timeline, data.directed)

    def history(self, pairs: Array) -> Array:
        return self._history.describe(pairs, np.full(pairs.shape[1], len(self._history.moments)))


class EventScorer(LinkScorer):
    lists_known = True

    def pair_scores(self, model: LinkModel, data: EventDataset) -> PairScores:
        return _NextEventScores(model, self.spec, data)
