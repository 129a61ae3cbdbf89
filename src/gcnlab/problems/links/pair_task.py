"""What the two kinds of link prediction share.

An item is a true link. Its outputs are its score, that of its random negative and, where links
have times, that of its historical negative.
"""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gcnlab.data import Split
from gcnlab.data.raw import Array
from gcnlab.metrics import Metric
from gcnlab.models import Network
from gcnlab.models.user_modules import pin_mean_degree
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.learner import Columns, Learner, safe_texts
from gcnlab.problems.links.data import PairDataset
from gcnlab.problems.links.model import LinkModel
from gcnlab.spec import Spec
from gcnlab.training.task import Task

OUTPUTS = ("score", "random", "historical")


class PairBatch(NamedTuple):
    """A batch of pairs to score: the true links, followed by one or two negatives for each."""

    items: int
    pairs: Array
    heuristics: Array | None

    def scores(self, model: Network, spec: Spec, stage: Inputs) -> Tensor:
        assert isinstance(model, LinkModel)
        embeddings = stage.whole(model, spec).scores(model)
        return model.score(embeddings, self.pairs, self.heuristics).view(-1, self.items).T


def link_loss(scores: Tensor, negatives: int = 1) -> Tensor:
    return (
        functional.softplus(-scores[:, 0]) + functional.softplus(scores[:, negatives])
    ).mean() / 2


class PairLearner[Data: PairDataset](Learner[Data]):
    @abstractmethod
    def trained_on(self, split: Split) -> Inputs:
        """The graph as it is when training ends."""

    @abstractmethod
    def train_batches(
        self, model: Network, spec: Spec, split: Split, metric: Metric, seed: int
    ) -> Iterator[Tensor]:
        """The scores of each training step: of true links, and of negatives drawn from `seed`."""

    @abstractmethod
    def scores(self, model: Network, spec: Spec, split: Split, part: str) -> Tensor:
        """The outputs for the "valid" or "test" items."""

    @abstractmethod
    def pairs(self, items: Array) -> list[Array]:
        """The pairs behind each column of these test items' outputs."""

    def task(self, model: Network, spec: Spec, split: Split, metric: Metric) -> Task:
        pin_mean_degree(model, self.trained_on(split).data.graph)
        return PairTask(self, spec, split, metric)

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


class PairTask(Task):
    def __init__(self, learner: PairLearner[Any], spec: Spec, split: Split, metric: Metric) -> None:
        self._learner, self._spec, self._split, self._metric = learner, spec, split, metric
        self.nodes = learner.data.num_nodes

    def losses(self, model: Network) -> Iterator[Tensor]:
        seed = int(torch.randint(2**62, ()))
        train_batches = self._learner.train_batches(
            model, self._spec, self._split, self._metric, seed
        )
        return map(link_loss, train_batches)

    def validation(self, model: Network) -> tuple[Tensor, Tensor]:
        scores = self._learner.scores(model, self._spec, self._split, "valid")
        return link_loss(scores, 2 if self._metric.is_historical else 1), scores

    def outputs(self, scores: Tensor) -> Array:
        return np.ascontiguousarray(scores.numpy(force=True))

    def score(self, scores: Tensor) -> float:
        return self._metric.score(self.outputs(scores), np.zeros(len(scores)))

    def freeze(self, model: Network) -> None:
        if model.whole_graph_norms():
            view = self._learner.trained_on(self._split).whole(model, self._spec)
            model.freeze(view.x, view.graph)
