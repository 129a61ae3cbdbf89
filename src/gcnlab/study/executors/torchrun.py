"""A study under `torchrun`: the leader does it, and the others help with each run."""

from collections.abc import Callable
from typing import Any

from gcnlab.study.experiment import Experiment
from gcnlab.training.distributed import get_world


def take_part(experiment: Experiment, work: Callable[[Experiment], Any]) -> None:
    """Leaves the table in every member's folder, and all else in the leader's alone."""
    world = get_world()
    if world.size > 1:
        _ = experiment.device  # all members try their GPUs together
    if world.is_main:
        work(experiment)
        if world.size > 1:
            world.broadcast(None)
            world.broadcast(experiment.folder.read_results())
        return
    while (job := world.broadcast(None)) is not None:
        experiment.trainer.run(job)
    stored: Any = world.broadcast(None)
    experiment.folder.write_results(*stored)
