"""One stored run, loaded on the CPU to be examined and timed."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from gcnlab.data import Split
from gcnlab.errors import InputError
from gcnlab.methods.network import NetworkMethod
from gcnlab.models import InputFormat, ModelInput, Network
from gcnlab.problems.inputs import Inputs
from gcnlab.spec import Spec
from gcnlab.store import Run
from gcnlab.store.diagnosis import Profile
from gcnlab.study.isolation import isolated
from gcnlab.study.trainer import Trainer
from gcnlab.training.task import Task

_SCORED_AT_ONCE = 32


class RestoredRun:
    def __init__(self, trainer: Trainer, spec: Spec, split: Split, run: Run) -> None:
        if run.info.factory not in (None, *trainer.factories):
            raise InputError("it is a model of your own, whose code is not stored")
        self.trainer, self.spec, self.split, self.run = trainer, spec, split, run
        self.method = NetworkMethod(spec, run.info.factory)
        self.seed = int(run.info.identity["seed"])

    def isolated(self) -> AbstractContextManager[None]:
        return isolated(self.seed, self.run.info.threads, torch.device("cpu"))

    def task(self, model: Network) -> Task:
        return self.trainer.task(model, self.method, self.split)

    def trained(self) -> Network:
        build = partial(self.trainer.build, self.method, self.seed)
        return self.method.load(self.run.weights, build)

    def with_costs(self, profile: Profile, inputs: Inputs) -> Profile:
        """Add the model's peak memory and latency on the study's data. Call it in `isolated`."""
        from gcnlab.diagnostics.probes.costs import encoder_latency, latency, peak_memory

        data, problem, model = inputs.data, self.trainer.learner.problem, self.trained()
        task = self.task(model)
        profile = replace(profile, peak_memory=peak_memory(model, lambda: next(task.losses(model))))
        if problem.has_snapshots:  # there is no single graph to time
            return profile
        if not problem.scores_in_one_pass:
            return replace(profile, latency=encoder_latency(model, lambda: task.validation(model)))
        whole, form = inputs.whole(model, self.spec), InputFormat.of(model, self.spec)
        random, reach = np.random.default_rng(0), model.reach(training=False)

        def score_a_few() -> object:
            few = random.choice(data.num_nodes, min(_SCORED_AT_ONCE, data.num_nodes), replace=False)
            if reach is None:
                return whole.scores(model)[torch.from_numpy(few)]
            return ModelInput(data.features, data.graph, form, few, reach).scores(model)

        profile = replace(profile, latency=latency(lambda: whole.scores(model)))
        return replace(profile, latency_32=latency(score_a_few))
