"""Predicting a label for each node."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np
from torch import Tensor

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.models import Factory, ForeignModel, Model, Network, View
from gcnlab.models.foreign import pin_mean_degree
from gcnlab.spec import Spec
from gcnlab.tasks.controls import CONTROLS
from gcnlab.tasks.metrics import Metric
from gcnlab.tasks.objective import Objective, output_width
from gcnlab.tasks.problem import Columns, Problem, Task
from gcnlab.tasks.tables import LabelTables


class Views:
    """Makes views of one data set and keeps the last few, as runs often share a split."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self._made: Callable[..., View] = lru_cache(maxsize=3)(self._make)

    def of(self, nodes: Array, model: Network, row_normalize: bool, training: bool) -> View:
        chosen = nodes.astype(np.int64).tobytes()
        return self._made(chosen, model.reach(training), row_normalize, model.takes_sparse)

    def _make(self, nodes: bytes, reach: int | None, row_normalize: bool, sparse: bool) -> View:
        options = {"row_normalize": row_normalize, "sparse": sparse}
        chosen = np.frombuffer(nodes, np.int64)
        return View(self.data.features, self.data.graph, chosen, reach=reach, **options)


class NodeTask(Task):
    is_static = True

    def __init__(
        self, views: Views, split: Split, model: Network, row_normalize: bool, metric: Metric
    ) -> None:
        target = views.data.target
        assert target is not None
        self.objective, self._metric = Objective.fit(target, split.train), metric
        self.label_units = self.objective.centre, self.objective.scale
        self.train = views.of(split.train, model, row_normalize, training=True)
        self.valid = views.of(split.valid, model, row_normalize, training=False)
        self.nodes = self.train.x.shape[0]
        self._valid_labels = target.values[split.valid]
        self._train_wanted = self.objective.wanted(target.values[split.train])
        self._valid_wanted = self.objective.wanted(self._valid_labels)

    def loss(self, model: Network) -> Tensor:
        return self.objective.loss(self.train.scores(model), self._train_wanted)

    def losses(self, model: Network) -> Iterator[Tensor]:
        yield self.loss(model)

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


class NodeProblem(Problem):
    def __init__(self, data: Dataset) -> None:
        super().__init__(data)
        self._views, self._tables = Views(data), LabelTables(self.target)

    def build(self, spec: Spec, seed: int, factory: Factory | None = None) -> Network:
        widths = self.data.num_features, output_width(self.target.kind, self.target.names)
        if factory is not None:
            return ForeignModel(factory, *widths)
        model = Model(spec, *widths, seed=seed)
        if not isinstance(self.data.features, np.ndarray):
            model.expect_sparse_features()
        return model

    def task(self, model: Network, spec: Spec, split: Split, metric: Metric) -> Task:
        seen = self._views
        if self.data.inductive:
            kept = np.setdiff1d(np.arange(self.data.num_nodes), split.test)
            seen = Views(self.data.restricted(kept))
            split = Split(kept.searchsorted(split.train), kept.searchsorted(split.valid), kept[:0])
        pin_mean_degree(model, seen.data.graph)
        return NodeTask(seen, split, model, spec.row_normalize, metric)

    def test_outputs(self, model: Network, spec: Spec, split: Split) -> Array:
        view = self._views.of(split.test, model, spec.row_normalize, training=False)
        return Objective.fit(self.target, split.train).outputs(view.scores(model))

    def control(self, name: str, split: Split, metric: Metric) -> tuple[Array, Array]:
        everywhere = CONTROLS[name](self.data, split, metric)
        return everywhere[split.valid], everywhere[split.test]

    def test_log(self, items: Array, labels: Array, outputs: Array) -> Columns:
        ids = items if self.data.stored_ids is None else self.data.ids[items]
        return self._tables.predictions(ids, labels, outputs)

    def breakdown(self, items: Array, outputs: Array, metric: Metric) -> dict[str, Columns]:
        return self._tables.by_class(self.target.values[items], outputs)
