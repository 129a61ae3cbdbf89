"""Predicting each event of a stream from those strictly before it."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from gcnlab.data import Split
from gcnlab.data.raw import Array
from gcnlab.metrics import METRICS, Metric
from gcnlab.models import Network
from gcnlab.problems.events.data import EventDataset
from gcnlab.problems.events.history import History
from gcnlab.problems.events.negatives import StreamNegatives
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.learner import Columns
from gcnlab.problems.links.heuristics import of_pairs
from gcnlab.problems.links.pair_task import PairBatch, PairLearner
from gcnlab.problems.problem import Problem
from gcnlab.problems.temporal.periods import period_tables
from gcnlab.problems.temporal.snapshots import Snapshots
from gcnlab.spec import Spec


class EventLearner(PairLearner[EventDataset]):
    """Scores each event from the last snapshot before it, and from history up to its moment."""

    def __init__(self, problem: Problem, data: EventDataset) -> None:
        super().__init__(problem, data)
        self._timeline, self._clock = data.timeline, data.recipe.clock
        self._snapshots, self._history = Snapshots(data), History(data.timeline, data.directed)
        self._negatives = StreamNegatives(self._history, data.sides)
        self._periods = np.searchsorted(self._clock.cuts, data.timeline.time)
        self._eval_batches: Callable[..., dict[int, PairBatch]] = lru_cache(maxsize=4)(
            self._make_eval_batches
        )

    def trained_on(self, split: Split) -> Inputs:
        return self._snapshots.at(self._clock.trained)

    def pairs(self, items: Array) -> list[Array]:
        kinds = self._negatives.random, self._negatives.historical
        return [self._timeline.ends[:, items], *(draw(items, 0) for draw in kinds)]

    def _spans(self, items: Array) -> dict[int, slice]:
        """For each snapshot, the slice of these events that it scores."""
        numbers, starts = np.unique(self._periods[items] - 1, return_index=True)
        return dict(zip(numbers.tolist(), map(slice, starts, [*starts[1:], None]), strict=True))

    def _questions(
        self, number: int, span: slice, items: Array, columns: list[Array], heuristics: bool
    ) -> PairBatch:
        pairs = np.hstack([column[:, span] for column in columns])
        placed, numbers = self._snapshots.position[pairs], None
        if heuristics:
            now = np.tile(self._history.moments[items[span]], len(columns))
            graph = self._snapshots.at(number).data.graph
            numbers = of_pairs(graph, placed, self._history.describe(pairs, now))
        return PairBatch(len(items[span]), placed, numbers)

    def _make_eval_batches(self, chosen: bytes, heuristics: bool) -> dict[int, PairBatch]:
        items = np.frombuffer(chosen, np.int64)
        columns, spans = self.pairs(items), self._spans(items).items()
        return {n: self._questions(n, span, items, columns, heuristics) for n, span in spans}

    def train_batches(
        self, model: Network, spec: Spec, split: Split, metric: Metric, seed: int
    ) -> Iterator[Tensor]:
        """Yields each step's scores, with the kind of negative that the metric uses."""
        negatives, items, spans = self._negatives, split.train, self._spans(split.train)
        draw = negatives.historical if metric.is_historical else negatives.random
        columns = [self._timeline.ends[:, items], draw(items, seed)]
        for number in self._snapshots.visit(model, spec, spans):
            questions = self._questions(number, spans[number], items, columns, spec.heuristics)
            yield questions.scores(model, spec, self._snapshots.at(number))

    def scores(self, model: Network, spec: Spec, split: Split, part: str) -> Tensor:
        exam = self._eval_batches(getattr(split, part).astype(np.int64).tobytes(), spec.heuristics)
        visited = self._snapshots.visit(model, spec, exam)
        return torch.cat([exam[n].scores(model, spec, self._snapshots.at(n)) for n in visited])

    def ages(self, items: Array, either_way: bool) -> Array:
        """Return how long before these events each of their `pairs` last had one."""
        now = self._history.moments[items]
        return np.column_stack([self._history.ages(p, now, either_way) for p in self.pairs(items)])

    def test_log(self, items: Array, labels: Array, outputs: Array) -> Columns:
        times = [self._clock.text(time) for time in self._timeline.time[items].tolist()]
        return {"time": times} | super().test_log(items, labels, outputs)

    def breakdown(self, items: Array, outputs: Array, metric: Metric) -> dict[str, Columns]:
        def score(name: str, chosen: Array) -> float:
            return METRICS[name].score(outputs[chosen], items[chosen])

        measures = {name: partial(score, name) for name in ("link_auc", "historical_auc")}
        pairs, now = self._timeline.ends[:, items], self._history.moments[items]
        met = np.isfinite(self._history.ages(pairs, now, not self.data.directed))
        groups = {"all": met | ~met, "met before": met, "new": ~met}
        by_pair: Columns = {"pairs": list(groups), "items": [int(g.sum()) for g in groups.values()]}
        for name, measure in measures.items():
            by_pair[name] = [measure(group) if group.any() else None for group in groups.values()]
        return period_tables(self._clock, self._periods[items], measures) | {"by pair": by_pair}
