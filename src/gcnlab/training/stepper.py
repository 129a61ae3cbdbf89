"""Running one epoch of any task, and keeping the best weights."""

import math
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from gcnlab.jit.tape import Replayed, repeating
from gcnlab.jit.torch_private import copy_each
from gcnlab.models import Network
from gcnlab.ops.adam import Adam
from gcnlab.ops.dense import joint_norm
from gcnlab.spec import Spec
from gcnlab.training.decay import weight_decays
from gcnlab.training.progress import Progress
from gcnlab.training.task import Task


class Epoch(NamedTuple):
    """One epoch's figures. Those of validation are NaN if those of training are not finite."""

    train_loss: float
    gradient_norm: float
    valid_loss: float = math.nan
    valid_score: float = math.nan


class Stepper:
    def __init__(self, model: Network, task: Task, spec: Spec, replay: bool = False) -> None:
        self._model = self._trained = model
        self._task, self._spec = task, spec
        self._decays = weight_decays(model, spec)
        self._parameters = list(self._decays)
        self.optimizer = Adam(self._parameters, list(self._decays.values()), spec.lr)
        # A reference cycle would keep finished runs' buffers until the next full collection.
        own = weakref.proxy(self)
        step, validation = lambda: own._step(), lambda: own._validation()
        self._train: Callable[[], Sequence[Tensor]] = step
        self._evaluate: Callable[[], tuple[Tensor, Tensor]] = validation
        if replay:
            self._train = Replayed(step, lambda: [*own._weights(), *own.optimizer.state()])
            self._evaluate = Replayed(validation, lambda: own._weights())

        def weights() -> list[Tensor]:
            return [tensor.detach() for tensor in (*model.parameters(), *model.buffers())]

        self._weights = cache(weights) if model.is_static else weights  # users' code may rebind
        self._kept = [tensor.clone() for tensor in self._weights()]

    @property
    def is_settled(self) -> bool:
        """Whether `state` belongs to the last epoch returned. A GPU may have run further ahead."""
        return True

    def state(self) -> list[Tensor]:
        """Every tensor that training changes."""
        return [*self._weights(), *self._kept, *self.optimizer.state()]

    def resume(self, progress: Progress) -> Progress:
        """Called before the first epoch, with what a checkpoint has restored."""
        return progress

    def epoch(self) -> Epoch:
        loss, norm = self.step()
        if not math.isfinite(loss + norm):
            return Epoch(loss, norm)
        return Epoch(loss, norm, *self.validate())

    def keep(self) -> None:
        """Remember the weights of the last epoch."""
        if self._spec.stop != "window":  # that rule ends with the last weights anyway
            copy_each(self._kept, self._weights())

    def finish(self) -> None:
        """Give the model the weights that were kept."""
        if self._spec.stop != "window":
            copy_each(self._weights(), self._kept)

    def step(self) -> list[float]:
        """Train for one epoch, and return the mean loss and gradient norm of its steps."""
        return [figure.item() for figure in self._train()]

    def validate(self) -> tuple[float, float]:
        """The validation loss and metric."""
        loss, outputs = self._evaluate()
        return loss.item(), self._task.score(outputs)

    def _gradients(self, loss: Tensor) -> Sequence[Tensor | None]:
        return torch.autograd.grad(loss, self._parameters, allow_unused=True)

    @repeating()
    def _step(self) -> Sequence[Tensor]:
        figures, clip = [], self._spec.clip
        with torch.enable_grad():
            for loss in self._task.losses(self._trained.train()):
                gradients = self._gradients(loss)
                norm = joint_norm([given.to_dense() for given in gradients if given is not None])
                self.optimizer.step(_scaled(gradients, clip / norm) if clip else gradients)
                figures.append((loss.detach(), norm))
        if len(figures) == 1:
            return figures[0]
        return [torch.stack(values).mean() for values in zip(*figures, strict=True)]

    @repeating()
    @torch.no_grad()
    def _validation(self) -> tuple[Tensor, Tensor]:
        loss, outputs = self._task.validation(self._model.eval())
        if self._spec.stop == "window":  # add the L2 term whose gradient the decay is
            for weight, decay in self._decays.items():
                if decay:
                    length = torch.linalg.vector_norm(weight)
                    loss = torch.addcmul(loss, length, length, value=decay / 2)
        return loss, outputs


def _scaled(gradients: Sequence[Tensor | None], most: Tensor) -> Sequence[Tensor | None]:
    scale = most.clamp(max=1)
    return [None if gradient is None else gradient * scale for gradient in gradients]
