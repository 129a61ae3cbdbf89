"""Data-parallel training: each `torchrun` process takes a share of every batch."""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from gcnlab.models import Network
from gcnlab.spec import Spec
from gcnlab.training.distributed import World
from gcnlab.training.progress import Progress
from gcnlab.training.stepper import Epoch, Stepper
from gcnlab.training.task import Task


class DataParallelStepper(Stepper):
    """Every rank takes the same optimiser steps. Only rank 0 validates and has a checkpoint."""

    def __init__(self, model: Network, task: Task, spec: Spec, world: World) -> None:
        task.shard(world)
        super().__init__(model, task, spec)
        self._world = world
        self._trained = cast(Network, DistributedDataParallel(model, find_unused_parameters=True))

    def resume(self, progress: Progress) -> Progress:
        for tensor in self.state():
            tensor.copy_(self._world.broadcast(tensor.cpu()))
        return self._world.broadcast(progress)

    def epoch(self) -> Epoch:
        return self._world.broadcast(super().epoch())

    def step(self) -> list[float]:
        figures = torch.tensor(super().step())
        distributed.all_reduce(figures)
        return (figures / self._world.size).tolist()

    def validate(self) -> tuple[float, float]:
        return super().validate() if self._world.is_main else (math.nan, math.nan)

    def _gradients(self, loss: Tensor) -> Sequence[Tensor | None]:
        self._model.zero_grad()
        loss.backward()
        return [parameter.grad for parameter in self._parameters]
