"""One stored run, brought back to life on the CPU."""

from contextlib import AbstractContextManager

import torch

from gcnlab.data import Split
from gcnlab.errors import InputError
from gcnlab.models import Network
from gcnlab.spec import Spec
from gcnlab.store import Run
from gcnlab.study.isolation import isolated
from gcnlab.study.jobs import Method
from gcnlab.study.trainer import Trainer
from gcnlab.training.task import Task


class RestoredRun:
    def __init__(self, trainer: Trainer, spec: Spec, split: Split, run: Run) -> None:
        if run.info.factory not in (None, *trainer.factories):
            raise InputError("it is a model of your own, whose code is not stored")
        self._trainer, self.spec, self.split, self.run = trainer, spec, split, run
        self.method, self.seed = Method(spec, run.info.factory), int(run.info.identity["seed"])

    def isolated(self) -> AbstractContextManager[None]:
        return isolated(self.seed, self.run.info.threads, torch.device("cpu"))

    def task(self, model: Network) -> Task:
        return self._trainer.task(model, self.method, self.split)

    def trained(self) -> Network:
        model = self._trainer.build(self.method, self.seed).cpu()
        model.load_state_dict({name: torch.tensor(w) for name, w in self.run.weights.items()})
        return model.eval()
