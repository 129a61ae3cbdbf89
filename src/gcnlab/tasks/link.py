"""What the two kinds of link prediction share.

An item is a true link. Its outputs are its score, that of its random negative and, where links
have times, that of its historical negative.
"""

from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gcnlab.data import Recipe, Split
from gcnlab.data.raw import Array
from gcnlab.models import Factory, Model, Network
from gcnlab.models.foreign import pin_mean_degree
from gcnlab.models.link_model import LinkModel
from gcnlab.spec import Spec
from gcnlab.tasks.heuristics import heuristics_width
from gcnlab.tasks.metrics import Metric
from gcnlab.tasks.problem import Columns, Problem, Task
from gcnlab.tasks.snapshots import Stage
from gcnlab.tasks.tables import safe_texts

OUTPUTS = ("score", "random", "historical")


def build_link_model(
    recipe: Recipe, in_channels: int, spec: Spec, seed: int = 0, factory: Factory | None = None
) -> LinkModel:
    timed = recipe.clock is not None
    heuristics = spec.heuristics * heuristics_width(timed)
    model = LinkModel(spec, in_channels, heuristics, timed or recipe.directed, seed, factory)
    if recipe.features.sparse and isinstance(model.encoder, Model):
        model.encoder.expect_sparse_features()
    return model


class Questions(NamedTuple):
    """Some items' true pairs, then a negative for each of them, and perhaps another."""

    items: int
    pairs: Array
    heuristics: Array | None

    def scores(self, model: Network, spec: Spec, stage: Stage) -> Tensor:
        assert isinstance(model, LinkModel)
        embeddings = stage.whole(model, spec).scores(model)
        return model.score(embeddings, self.pairs, self.heuristics).view(-1, self.items).T


def link_loss(scores: Tensor, negatives: int = 1) -> Tensor:
    return (
        functional.softplus(-scores[:, 0]) + functional.softplus(scores[:, negatives])
    ).mean() / 2


class LinkProblem(Problem):
    @abstractmethod
    def trained_on(self, split: Split) -> Stage:
        """The graph as it is when training ends."""

    @abstractmethod
    def lessons(
        self, model: Network, spec: Spec, split: Split, metric: Metric, seed: int
    ) -> Iterator[Tensor]:
        """The scores of each training step: of true links, and of negatives drawn from `seed`."""

    @abstractmethod
    def scores(self, model: Network, spec: Spec, split: Split, part: str) -> Tensor:
        """The outputs for the "valid" or "test" items."""

    @abstractmethod
    def pairs(self, items: Array) -> list[Array]:
        """The pairs behind each column of these test items' outputs."""

    def build(self, spec: Spec, seed: int, factory: Factory | None = None) -> Network:
        return build_link_model(self.data.recipe, self.data.num_features, spec, seed, factory)

    def task(self, model: Network, spec: Spec, split: Split, metric: Metric) -> Task:
        pin_mean_degree(model, self.trained_on(split).data.graph)
        return LinkTask(self, spec, split, metric)

    def test_outputs(self, model: Network, spec: Spec, split: Split) -> Array:
        return np.ascontiguousarray(self.scores(model, spec, split, "test").numpy(force=True))

    def test_log(self, items: Array, labels: Array, outputs: Array) -> Columns:
        log: Columns = {}
        for name, pairs, scores in zip(OUTPUTS, self.pairs(items), outputs.T, strict=False):
            prefix = "" if name == "score" else f"{name}_"
            source, target = map(safe_texts, self.data.pair_ids(pairs))
            columns = {"source": source, "target": target, "score": scores}
            log |= {prefix + key: column.tolist() for key, column in columns.items()}
        return log


class LinkTask(Task):
    def __init__(self, problem: LinkProblem, spec: Spec, split: Split, metric: Metric) -> None:
        self._problem, self._spec, self._split, self._metric = problem, spec, split, metric
        self.nodes = problem.data.num_nodes

    def losses(self, model: Network) -> Iterator[Tensor]:
        seed = int(torch.randint(2**62, ()))
        lessons = self._problem.lessons(model, self._spec, self._split, self._metric, seed)
        return map(link_loss, lessons)

    def validation(self, model: Network) -> tuple[Tensor, Tensor]:
        scores = self._problem.scores(model, self._spec, self._split, "valid")
        return link_loss(scores, 2 if self._metric.name == "historical_auc" else 1), scores

    def outputs(self, scores: Tensor) -> Array:
        return np.ascontiguousarray(scores.numpy(force=True))

    def score(self, scores: Tensor) -> float:
        return self._metric.score(self.outputs(scores), np.zeros(len(scores)))

    def freeze(self, model: Network) -> None:
        if model.whole_graph_norms():
            view = self._problem.trained_on(self._split).whole(model, self._spec)
            model.freeze(view.x, view.graph)
