"""Predicting a label for each node."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.metrics import Metric
from gcnlab.models import ModelInput, Network
from gcnlab.models.inputs import device_of
from gcnlab.models.network import derive_seed
from gcnlab.models.user_modules import pin_mean_degree
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.learner import Columns, Learner
from gcnlab.problems.nodes.tables import LabelTables
from gcnlab.problems.problem import Problem
from gcnlab.spec import Spec
from gcnlab.training.distributed import SINGLE_PROCESS, World
from gcnlab.training.objective import Objective
from gcnlab.training.task import Task


class NodeTask(Task):
    """Each epoch is one step, on all the training nodes."""

    is_static = True

    def __init__(
        self, views: Inputs, split: Split, model: Network, spec: Spec, metric: Metric
    ) -> None:
        target = views.data.labels
        self.objective, self._metric = Objective.fit(target, split.train, metric), metric
        self.label_units = self.objective.centre, self.objective.scale
        self._view = partial(views.of, model=model, spec=spec)
        self._split, self._valid_labels = split, target.values[split.valid]
        self._train_wanted, self._valid_wanted = (
            self.objective.wanted(target.values[nodes]).to(device_of(model))
            for nodes in (split.train, split.valid)
        )
        self.nodes = views.data.num_nodes if spec.batch_size else self.train.x.shape[0]

    @cached_property
    def train(self) -> ModelInput:
        return self._view(self._split.train, training=True)

    @cached_property
    def valid(self) -> ModelInput:
        return self._view(self._split.valid, training=False)

    def losses(self, model: Network) -> Iterator[Tensor]:
        yield self.objective.loss(self.train.scores(model), self._train_wanted)

    def validation(self, model: Network) -> tuple[Tensor, Tensor]:
        scores = self.valid.scores(model)
        return self.objective.loss(scores, self._valid_wanted), scores

    def outputs(self, scores: Tensor) -> Array:
        return self.objective.outputs(scores)

    def score(self, scores: Tensor) -> float:
        return self._metric.score(self.outputs(scores), self._valid_labels)

    def freeze(self, model: Network) -> None:
        if model.whole_graph_norms():
            model.freeze(self.valid.x, self.valid.graph)


class SampledNodeTask(NodeTask):
    """Each step is a batch of training nodes and a sample of their neighbourhoods.

    Validation samples nothing.
    """

    is_static = False

    def __init__(
        self, views: Inputs, split: Split, model: Network, spec: Spec, metric: Metric
    ) -> None:
        from gcnlab.models.batches import Batches

        super().__init__(views, split, model, spec, metric)
        self.batches = Batches(views.data.features, views.data.graph, model, spec)
        self._steps, self._world = math.ceil(len(split.train) / spec.batch_size), SINGLE_PROCESS

    def shard(self, world: World) -> None:
        self._world = world

    def losses(self, model: Network) -> Iterator[Tensor]:
        world, nodes = self._world, self._split.train
        seed = world.broadcast(int(torch.randint(2**62, ())))
        if world.size > 1:  # the ranks' dropout must differ
            torch.manual_seed(derive_seed(seed, world.rank))
        random = np.random.default_rng(seed)
        for batch in np.array_split(random.permutation(len(nodes)), self._steps):
            own = batch[world.rank :: world.size]
            share = len(own) * world.size / len(batch)
            own = own if len(own) else batch  # a rank must take part, if only with weight 0
            scores = self.batches.scores(model, nodes[own], int(random.integers(2**62)))
            loss = self.objective.loss(scores, self._train_wanted[torch.from_numpy(own)])
            yield loss if share == 1 else loss * share


class NodeLearner[Data: Dataset](Learner[Data]):
    def __init__(self, problem: Problem, data: Data) -> None:
        super().__init__(problem, data)
        self._views, self._tables = Inputs(data), LabelTables(self.target)

    def before_test(self, split: Split) -> tuple[Dataset, Split]:
        """Return the graph that validation may see, and the split's known nodes within it."""
        if not self.data.inductive:
            return self.data, Split(split.train, split.valid, split.test[:0])
        kept = np.setdiff1d(np.arange(self.data.num_nodes), split.test)
        split = Split(kept.searchsorted(split.train), kept.searchsorted(split.valid), kept[:0])
        return self.data.restricted(kept), split

    def at_test(self, split: Split, score: Callable[[Dataset, Split], Array]) -> Array:
        """Return the test outputs, which `score` gives for each graph that has test nodes."""
        return score(self.data, split)

    def task(self, model: Network, spec: Spec, split: Split, metric: Metric) -> Task:
        data, split = self.before_test(split)
        seen = self._views if data is self.data else Inputs(data)
        pin_mean_degree(model, seen.data.graph)
        return (SampledNodeTask if spec.batch_size else NodeTask)(seen, split, model, spec, metric)

    def test_outputs(self, model: Network, spec: Spec, split: Split) -> Array:
        view = self._views.of(split.test, model, spec, training=False)
        return Objective.fit(self.target, split.train).outputs(view.scores(model))

    def test_log(self, items: Array, labels: Array, outputs: Array) -> Columns:
        ids = items if self.data.stored_ids is None else self.data.ids[items]
        return self._tables.predictions(ids, labels, outputs)

    def breakdown(self, items: Array, outputs: Array, metric: Metric) -> dict[str, Columns]:
        return self._tables.by_class(self.target.values[items], outputs)
