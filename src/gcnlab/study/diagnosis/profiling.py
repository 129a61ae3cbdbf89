"""Measuring the memory and the latency of a stored run's model."""

from dataclasses import replace

import numpy as np
import torch

from gcnlab.models import InputFormat, ModelInput
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.registry import problem_of
from gcnlab.store.diagnosis import Profile
from gcnlab.study.diagnosis.restored_run import RestoredRun

_SCORED_AT_ONCE = 32


def with_costs(profile: Profile, restored: RestoredRun, stage: Inputs) -> Profile:
    """`stage` holds the study's data."""
    from gcnlab.diagnostics.probes.costs import encoder_latency, latency, peak_memory

    data = stage.data
    with restored.isolated():
        model = restored.trained()
        task = restored.task(model)
        profile = replace(profile, peak_memory=peak_memory(model, lambda: next(task.losses(model))))
        if problem_of(data).has_snapshots:  # it has no one graph to time
            return profile
        if not problem_of(data).scores_in_one_pass:
            return replace(profile, latency=encoder_latency(model, lambda: task.validation(model)))
        whole, form = stage.whole(model, restored.spec), InputFormat.of(model, restored.spec)
        random, reach = np.random.default_rng(0), model.reach(training=False)

        def score_a_few() -> object:
            few = random.choice(data.num_nodes, min(_SCORED_AT_ONCE, data.num_nodes), replace=False)
            if reach is None:
                return whole.scores(model)[torch.from_numpy(few)]
            return ModelInput(data.features, data.graph, form, few, reach).scores(model)

        times = latency(lambda: whole.scores(model)), latency(score_a_few)
    return replace(profile, latency=times[0], latency_32=times[1])
