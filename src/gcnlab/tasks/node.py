"""Predicting a label for each node."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from torch import Tensor

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.models import Network, View
from gcnlab.tasks.metrics import Metric
from gcnlab.tasks.objective import Objective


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


class NodeTask:
    """One model on one split's training and validation nodes. It never sees the test part."""

    def __init__(
        self, views: Views, split: Split, model: Network, row_normalize: bool, metric: Metric
    ) -> None:
        target = views.data.target
        assert target is not None
        self.objective, self._metric = Objective.fit(target, split.train), metric
        self.train = views.of(split.train, model, row_normalize, training=True)
        self.valid = views.of(split.valid, model, row_normalize, training=False)
        self.nodes = self.train.x.shape[0]
        self._valid_labels = target.values[split.valid]
        self._train_wanted = self.objective.wanted(target.values[split.train])
        self._valid_wanted = self.objective.wanted(self._valid_labels)

    def loss(self, model: Network) -> Tensor:
        return self.objective.loss(self.train.scores(model), self._train_wanted)

    def validation(self, model: Network) -> tuple[Tensor, Tensor]:
        scores = self.valid.scores(model)
        return self.objective.loss(scores, self._valid_wanted), scores

    def score(self, outputs: Tensor) -> float:
        return self._metric.score(self.objective.outputs(outputs), self._valid_labels)
