"""What the training loop asks of any kind of prediction."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from torch import Tensor

from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.metrics import Metric
from gcnlab.models import Network
from gcnlab.training.distributed import World


class Task(ABC):
    """One model on one split's training and validation items. It never sees the test part."""

    nodes: int  # how many a training step computes
    is_static = False  # whether every epoch does the same operations, so that it can be replayed
    label_units = (0.0, 1.0)  # a numeric label is centre + scale * the model's score
    _metric: Metric

    @property
    def sign(self) -> int:
        """The factor that makes a higher `score` the better one."""
        return self._metric.sign

    @abstractmethod
    def losses(self, model: Network) -> Iterator[Tensor]:
        """The loss of each step of one epoch. The weights are updated between them.

        Random numbers must come from torch's generator, which a checkpoint restores.
        """

    @abstractmethod
    def validation(self, model: Network) -> tuple[Tensor, Tensor]:
        """The validation loss, and the scores that `outputs` takes."""

    @abstractmethod
    def outputs(self, scores: Tensor) -> Array:
        """Convert a model's scores to the array that a metric takes."""

    @abstractmethod
    def score(self, scores: Tensor) -> float:
        """The validation metric."""

    def freeze(self, model: Network) -> None:  # noqa: B027
        """Freeze the trained model's whole-graph statistics, so that no other graph sets them."""

    def shard(self, world: World) -> None:
        """Make `losses` cover only this rank's share. The mean over ranks is the batch's loss."""
        raise InputError("torchrun shares out sampled batches of nodes; set batch_size")
