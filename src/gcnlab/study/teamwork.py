"""A study under `torchrun`: the leader does it, and the others help with each run."""

from collections.abc import Callable
from typing import Any

from gcnlab.study.experiment import Experiment
from gcnlab.training.distributed import team


def take_part(experiment: Experiment, work: Callable[[Experiment], Any]) -> None:
    """Leaves the table in every member's folder, and all else in the leader's alone."""
    members = team()
    if members.size > 1:
        _ = experiment.device  # all members try their GPUs together
    if members.leads:
        work(experiment)
        if members.size > 1:
            members.agree(None)
            members.agree(experiment.folder.read_results())
        return
    while (job := members.agree(None)) is not None:
        experiment.trainer.run(job)
    stored: Any = members.agree(None)
    experiment.folder.write_results(*stored)
