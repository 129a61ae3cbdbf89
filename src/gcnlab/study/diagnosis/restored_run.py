"""One stored run, brought back to life on the CPU."""

from contextlib import AbstractContextManager
from functools import partial

import torch

from gcnlab.data import Split
from gcnlab.errors import InputError
from gcnlab.methods.network import NetworkMethod
from gcnlab.models import Network
from gcnlab.spec import Spec
from gcnlab.store import Run
from gcnlab.study.isolation import isolated
from gcnlab.study.trainer import Trainer
from gcnlab.training.task import Task


class RestoredRun:
    def __init__(self, trainer: Trainer, spec: Spec, split: Split, run: Run) -> None:
        if run.info.factory not in (None, *trainer.factories):
            raise InputError("it is a model of your own, whose code is not stored")
        self._trainer, self.spec, self.split, self.run = trainer, spec, split, run
        self.method = NetworkMethod(spec, run.info.factory)
        self.seed = int(run.info.identity["seed"])

    def isolated(self) -> AbstractContextManager[None]:
        return isolated(self.seed, self.run.info.threads, torch.device("cpu"))

    def task(self, model: Network) -> Task:
        return self._trainer.task(model, self.method, self.split)

    def trained(self) -> Network:
        build = partial(self._trainer.build, self.method, self.seed)
        return self.method.load(self.run.weights, build)
