"""Predicting a label for each node of a graph that grows, from the graph as it was then."""

from collections.abc import Callable
from dataclasses import replace
from statistics import fmean, pstdev

import numpy as np
import torch
from torch import Tensor

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.metrics import METRICS, Metric
from gcnlab.models import ModelInput, Network
from gcnlab.models.stateful_norms import has_stateful_norm
from gcnlab.models.user_modules import pin_mean_degree
from gcnlab.problems.growing.data import GrowingDataset
from gcnlab.problems.growing.own_time import OwnTimeTask, SampledOwnTimeTask, refuse_looking_ahead
from gcnlab.problems.learner import Columns
from gcnlab.problems.nodes.task import NodeLearner, NodeTask, SampledNodeTask
from gcnlab.problems.problem import Problem
from gcnlab.problems.temporal.periods import period_tables
from gcnlab.problems.temporal.snapshots import Snapshots
from gcnlab.spec import Spec
from gcnlab.training.objective import Objective
from gcnlab.training.task import Task

_TRAINING, _VALIDATION = 0, 1
# By whether messages only flow forward, and whether training samples batches.
_TASKS: dict[tuple[bool, bool], type[NodeTask]] = {
    (False, False): NodeTask,
    (False, True): SampledNodeTask,
    (True, False): OwnTimeTask,
    (True, True): SampledOwnTimeTask,
}


class _After(ModelInput):
    """Validation inputs for a stateful norm, which must see the training snapshot first."""

    def __init__(self, earlier: ModelInput, view: ModelInput) -> None:
        self._earlier, self._view = earlier, view
        self.x, self.graph = view.x, view.graph

    def scores(self, model: Network) -> Tensor:
        self._earlier.scores(model)
        return self._view.scores(model)


class GrowingLearner(NodeLearner[GrowingDataset]):
    """Trains on one snapshot and tests on later ones. An item is a node in a snapshot."""

    def __init__(self, problem: Problem, data: GrowingDataset) -> None:
        super().__init__(problem, data)
        self._clock, self._snapshots = data.recipe.clock, Snapshots(data)
        self._nodes, self._moments = data.asked
        self._positions = self._snapshots.position[self._nodes]

    def _placed(self, split: Split) -> Split:
        return Split(*(self._positions[part] for part in vars(split).values()))

    def task(self, model: Network, spec: Spec, split: Split, metric: Metric) -> Task:
        training, placed = self._snapshots.at(_TRAINING), self._placed(split)
        pin_mean_degree(model, training.data.graph)
        kind = _TASKS[self._clock.forward_only, bool(spec.batch_size)]
        task = kind(training, placed, model, spec, metric)
        task.valid = self._snapshots.at(_VALIDATION).of(placed.valid, model, spec, False)
        if has_stateful_norm(model):
            task.valid = _After(task.train, task.valid)
        return task

    def test_outputs(self, model: Network, spec: Spec, split: Split) -> Array:
        if self._clock.forward_only:
            early, late = (self._snapshots.at(number) for number in (_TRAINING, _VALIDATION))
            refuse_looking_ahead(model, spec, early, late)
        moments, scores = self._moments[split.test], []
        for number in self._snapshots.visit(model, spec, set(moments.tolist())):
            nodes = self._positions[split.test[moments == number]]
            view = self._snapshots.at(number).of(nodes, model, spec, training=False)
            scores.append(view.scores(model))
        outputs = Objective.fit(self.target, split.train).outputs(torch.cat(scores))
        return outputs[_unsorting(moments)]

    def before_test(self, split: Split) -> tuple[Dataset, Split]:
        known = replace(split, test=split.test[:0])
        return self._snapshots.at(_VALIDATION).data, self._placed(known)

    def at_test(self, split: Split, score: Callable[[Dataset, Split], Array]) -> Array:
        placed, moments = self._placed(split), self._moments[split.test]
        outputs = [
            score(self._snapshots.at(n).data, replace(placed, test=placed.test[moments == n]))
            for n in np.unique(moments).tolist()
        ]
        return np.concatenate(outputs)[_unsorting(moments)]

    def test_log(self, items: Array, labels: Array, outputs: Array) -> Columns:
        nodes = self._nodes[items]
        times = np.array(self._clock.cuts)[self._moments[items]]
        if self._clock.forward_only:
            times = self.data.timeline.arrival[nodes]
        distinct, places = np.unique(times, return_inverse=True)
        texts = np.array([self._clock.text(time) for time in distinct.tolist()])
        return super().test_log(nodes, labels, outputs) | {"time": texts[places].tolist()}

    def breakdown(self, items: Array, outputs: Array, metric: Metric) -> dict[str, Columns]:
        labels, periods = self.target.values[items], self._moments[items]
        tables = period_tables(self._clock, periods, {})
        masks = [periods == number for number in np.unique(periods)]
        for shown in (metric, *[METRICS["macro_f1"]] * self.target.has_classes):
            scores = [shown.score_of_part(outputs[mask], labels[mask]) for mask in masks]
            tables["by period"][shown.name] = scores
            tables["over time"][shown.name] = _over_time(scores, shown)
        return tables | super().breakdown(items, outputs, metric)


def _over_time(scores: list[float | None], metric: Metric) -> list[float | None]:
    """The mean, standard deviation and worst of the scores of the periods that have one."""
    known = [score for score in scores if score is not None]
    if not known:
        return [None] * 3
    return [fmean(known), pstdev(known), max(known) if metric.lower_is_better else min(known)]


def _unsorting(keys: Array) -> Array:
    """The permutation that undoes a stable sort by `keys`."""
    return np.argsort(np.argsort(keys, kind="stable"))
