"""What training and studies ask of any kind of prediction.

The things predicted (nodes, triples or pairs) are *items*. A `Split` holds positions of items,
`data.target.values` has a label for each, and a model's *outputs* have a row for each.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.models import Factory, Network
from gcnlab.spec import Spec
from gcnlab.tasks.metrics import Metric
from gcnlab.tasks.team import Team

Columns = dict[str, list[Any]]


class Task(ABC):
    """One model on one split's training and validation items. It never sees the test part."""

    nodes: int  # that a training step computes
    is_static = False  # whether every epoch does the same operations, so that it can be replayed
    label_units = (0.0, 1.0)  # a numeric label is centre + scale * the model's score

    @abstractmethod
    def losses(self, model: Network) -> Iterator[Tensor]:
        """The loss of each step of one epoch. The weights are updated between them.

        Chance must come from torch's generator, which a checkpoint restores.
        """

    @abstractmethod
    def validation(self, model: Network) -> tuple[Tensor, Tensor]:
        """The validation loss, and the scores that `outputs` takes."""

    @abstractmethod
    def outputs(self, scores: Tensor) -> Array:
        """A model's scores as a metric takes them."""

    @abstractmethod
    def score(self, scores: Tensor) -> float:
        """The validation metric."""

    def freeze(self, model: Network) -> None:  # noqa: B027
        """Fixes what the trained model must not take from other graphs."""

    def share(self, team: Team) -> None:
        """From now on each loss is of this member's part, and their mean is the whole batch's."""
        raise InputError("torchrun shares out sampled batches of nodes; set batch_size")


class Problem(ABC):
    """A data set as something to learn. It keeps what its runs can share."""

    can_sample = False  # whether `batch_size` trains on sampled neighbourhoods

    def __init__(self, data: Dataset) -> None:
        assert data.target is not None
        self.data, self.target = data, data.target

    @abstractmethod
    def build(self, spec: Spec, seed: int, factory: Factory | None = None) -> Network:
        """A fresh model: the spec's, or a user's own."""

    @abstractmethod
    def task(self, model: Network, spec: Spec, split: Split, metric: Metric) -> Task: ...

    @abstractmethod
    def test_outputs(self, model: Network, spec: Spec, split: Split) -> Array: ...

    @abstractmethod
    def control(self, name: str, split: Split, metric: Metric) -> tuple[Array, Array]:
        """The validation and test outputs of a method that has no network."""

    @abstractmethod
    def test_log(self, items: Array, labels: Array, outputs: Array) -> Columns:
        """A run's test predictions, under the user's names and safe in a spreadsheet."""

    def breakdown(self, items: Array, outputs: Array, metric: Metric) -> dict[str, Columns]:
        """Further tables of one run's test scores, by title.

        The first column names the rows. A study averages the others over runs.
        """
        return {}
