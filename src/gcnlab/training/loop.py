import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from gcnlab.models import Network
from gcnlab.ops.adam import Adam
from gcnlab.spec import Spec
from gcnlab.training.checkpoint import Checkpoint
from gcnlab.training.decay import weight_decays
from gcnlab.training.progress import Progress


class Task(Protocol):
    def loss(self, model: Network) -> Tensor:
        """The training loss."""

    def validate(self, model: Network) -> tuple[float, float]:
        """The validation loss and metric."""


class Diverged(ArithmeticError):
    def __init__(self, what: str, progress: Progress) -> None:
        super().__init__(f"diverged: the {what} was not finite at epoch {progress.epochs + 1}")
        self.progress = progress


class Stepper:
    """One optimiser step at a time."""

    def __init__(self, model: Network, task: Task, spec: Spec) -> None:
        self._model, self._task, self._clip = model, task, spec.clip
        decays = weight_decays(model, spec)
        self._parameters = list(decays)
        self._decayed = [(p.detach(), decay) for p, decay in decays.items() if decay]
        self.optimizer = Adam(self._parameters, list(decays.values()), spec.lr)

    def step(self) -> float:
        """Returns the loss before the step."""
        loss = self._task.loss(self._model)
        gradients = torch.autograd.grad(loss, self._parameters, allow_unused=True)
        self.optimizer.step(_clipped(gradients, self._clip) if self._clip else gradients)
        return loss.item()

    def penalty(self) -> float:
        """The L2 term whose gradient the decay is."""
        norm = torch.linalg.vector_norm
        return sum(decay / 2 * float(norm(weight)) ** 2 for weight, decay in self._decayed)


def _clipped(gradients: Sequence[Tensor | None], limit: float) -> Sequence[Tensor | None]:
    norm = math.hypot(*(float(gradient.norm()) for gradient in gradients if gradient is not None))
    if norm <= limit:
        return gradients
    return [None if gradient is None else gradient * (limit / norm) for gradient in gradients]


def train(
    model: Network,
    task: Task,
    spec: Spec,
    checkpoint_path: Path | None = None,
    give_up: Callable[[Progress], bool] | None = None,
) -> Progress:
    """Leaves the model in evaluation mode, with the weights that the stopping rule chose."""
    if any(torch.nn.parameter.is_lazy(parameter) for parameter in model.parameters()):
        task.validate(model.eval())
    stepper = Stepper(model, task, spec)
    current = [tensor.detach() for tensor in (*model.parameters(), *model.buffers())]
    keeps_last = spec.stop == "window"
    best = current if keeps_last else [tensor.clone() for tensor in current]
    checkpoint = Checkpoint(checkpoint_path, [*current, *best, *stepper.optimizer.state()])
    progress = checkpoint.restore()

    while progress.epochs < spec.epochs and not progress.out_of_patience(spec):
        model.train()
        with torch.enable_grad():
            train_loss = stepper.step()
        if not math.isfinite(train_loss):
            raise Diverged("training loss", progress)
        valid_loss, valid_score = task.validate(model.eval())
        if not math.isfinite(valid_loss + valid_score):
            raise Diverged("validation output", progress)
        if keeps_last:
            valid_loss += stepper.penalty()
        if progress.record(spec, train_loss, valid_loss, valid_score) and not keeps_last:
            _copy(current, best)
        if give_up is not None and give_up(progress):
            break
        checkpoint.save_if_due(progress)
    _copy(best, current)
    model.eval()
    return progress


def _copy(sources: list[Tensor], destinations: list[Tensor]) -> None:
    for source, destination in zip(sources, destinations, strict=True):
        destination.copy_(source)
