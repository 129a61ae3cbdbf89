"""Sharing each run among the processes of a `torchrun` launch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from gcnlab.hardware import granted_cores
from gcnlab.store import StudyFolder
from gcnlab.study.executors.executor import Executor, Runs
from gcnlab.study.jobs import Job
from gcnlab.training.distributed import get_world


class TorchrunExecutor(Executor):
    """Rank 0 does the study, and broadcasts each job so that the other ranks train it too."""

    def concurrency(self, threads: int) -> int:
        return 1

    def prepare(self, job: Job) -> Job:
        world = get_world()
        threads = max(min(job.threads, granted_cores() // world.local_size), 1)
        return replace(job, threads=threads, identity=job.identity | {"processes": world.size})

    def run(self, jobs: Iterator[Job], samples: Sequence[Job]) -> Runs:
        for job in jobs:
            yield self.trainer.run(get_world().broadcast(job) if job.is_shared else job)

    def run_study(self, work: Callable[[], object], folder: StudyFolder) -> None:
        """Every rank's folder gets the table of results. Only rank 0's gets the rest."""
        world = get_world()
        if world.is_main:
            work()
            world.broadcast(None)  # no more jobs
            world.broadcast(folder.read_results())
            return
        while (job := world.broadcast(None)) is not None:
            self.trainer.run(job)
        results: Any = world.broadcast(None)
        folder.write_results(*results)
