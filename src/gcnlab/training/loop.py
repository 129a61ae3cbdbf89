import math
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from gcnlab.jit.tape import Replayed
from gcnlab.models import Network
from gcnlab.ops.adam import Adam
from gcnlab.ops.dispatch import on_kernels
from gcnlab.spec import Spec
from gcnlab.tasks.problem import Task
from gcnlab.training.checkpoint import Checkpoint
from gcnlab.training.decay import weight_decays
from gcnlab.training.progress import Progress

# In activations. A replay keeps every buffer of an epoch, which pays only on small problems.
REPLAY_BELOW = 1 << 22


class Diverged(ArithmeticError):
    def __init__(self, what: str, progress: Progress) -> None:
        super().__init__(f"diverged: the {what} was not finite at epoch {progress.epochs + 1}")
        self.progress = progress


class Stepper:
    """The two halves of an epoch."""

    def __init__(self, model: Network, task: Task, spec: Spec, replay: bool = False) -> None:
        self._model, self._task, self._spec = model, task, spec
        self._decays = weight_decays(model, spec)
        self._parameters = list(self._decays)
        self.optimizer = Adam(self._parameters, list(self._decays.values()), spec.lr)
        self._train = Replayed(self._step) if replay else self._step
        self._evaluate = Replayed(self._validation) if replay else self._validation

    def step(self) -> list[float]:
        """An epoch's training: the mean loss before each step, and the mean gradient norm."""
        return self._train().tolist()

    def validate(self) -> tuple[float, float]:
        """The validation loss and metric."""
        loss, outputs = self._evaluate()
        return loss.item(), self._task.score(outputs)

    def _step(self) -> Tensor:
        figures, clip = [], self._spec.clip
        with torch.enable_grad():
            for loss in self._task.losses(self._model.train()):
                gradients = torch.autograd.grad(loss, self._parameters, allow_unused=True)
                norm = _norm(gradients)
                self.optimizer.step(_scaled(gradients, clip / norm) if clip else gradients)
                figures.append(torch.stack([loss.detach(), norm]))
        return figures[0] if len(figures) == 1 else torch.stack(figures).mean(0)

    @torch.no_grad()
    def _validation(self) -> tuple[Tensor, Tensor]:
        loss, outputs = self._task.validation(self._model.eval())
        if self._spec.stop == "window":  # add the L2 term whose gradient the decay is
            for weight, decay in self._decays.items():
                if decay:
                    length = torch.linalg.vector_norm(weight)
                    loss = torch.addcmul(loss, length, length, value=decay / 2)
        return loss, outputs


def _norm(gradients: Sequence[Tensor | None]) -> Tensor:
    given = [gradient.to_dense() for gradient in gradients if gradient is not None]
    length: Tensor = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(given)))
    return length


def _scaled(gradients: Sequence[Tensor | None], most: Tensor) -> Sequence[Tensor | None]:
    scale = most.clamp(max=1)
    return [None if gradient is None else gradient * scale for gradient in gradients]


def train(
    model: Network,
    task: Task,
    spec: Spec,
    checkpoint_path: Path | None = None,
    give_up: Callable[[Progress], bool] | None = None,
) -> Progress:
    """Leaves the model in evaluation mode, with the weights that the stopping rule chose."""
    if any(torch.nn.parameter.is_lazy(parameter) for parameter in model.parameters()):
        task.validation(model.eval())
    small = task.nodes * spec.hidden * spec.layers <= REPLAY_BELOW
    replay = (
        small and task.is_static and model.is_static and all(map(on_kernels, model.parameters()))
    )
    stepper = Stepper(model, task, spec, replay)

    def find_state() -> list[Tensor]:
        return [tensor.detach() for tensor in (*model.parameters(), *model.buffers())]

    current = cache(find_state) if model.is_static else find_state  # users' code may rebind them
    keeps_last, best = spec.stop == "window", [tensor.clone() for tensor in current()]
    checkpoint = Checkpoint(
        checkpoint_path, lambda: [*current(), *best, *stepper.optimizer.state()]
    )
    progress = checkpoint.restore()

    while progress.epochs < spec.epochs and not progress.out_of_patience(spec):
        train_loss, gradient_norm = stepper.step()
        if not math.isfinite(train_loss):
            raise Diverged("training loss", progress)
        if not math.isfinite(gradient_norm):
            raise Diverged("gradient", progress)
        valid_loss, valid_score = stepper.validate()
        if not math.isfinite(valid_loss + valid_score):
            raise Diverged("validation output", progress)
        progress.gradient_norm.append(gradient_norm)
        if progress.record(spec, train_loss, valid_loss, valid_score) and not keeps_last:
            _copy(current(), best)
        if give_up is not None and give_up(progress):
            break
        checkpoint.save_if_due(progress)
    if not keeps_last:
        _copy(best, current())
    model.eval()
    return progress


def _copy(sources: list[Tensor], destinations: list[Tensor]) -> None:
    for source, destination in zip(sources, destinations, strict=True):
        destination.copy_(source)
