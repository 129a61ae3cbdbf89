"""The interface between a study and the hardware that runs its jobs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence

import torch

from gcnlab.hardware import total_memory
from gcnlab.store import Run, StudyFolder
from gcnlab.study.executors.gpu_check import Gpu
from gcnlab.study.jobs import Job
from gcnlab.study.planning.resources import memory_for
from gcnlab.study.trainer import Trainer

type Runs = Generator[Run, None, None]


class Executor(ABC):
    """Passes jobs to `trainer.run`, as many at once as its hardware allows."""

    def __init__(self, trainer: Trainer, gpu: Gpu | None = None) -> None:
        self.trainer = trainer
        self.gpu = gpu
        self.device = gpu.device if gpu else torch.device("cpu")

    @abstractmethod
    def concurrency(self, threads: int) -> int:
        """How many runs with this many threads can go at once, if memory allows."""

    @abstractmethod
    def run(self, jobs: Iterator[Job], samples: Sequence[Job]) -> Runs:
        """Yield each job's run as it finishes. Closing the generator cancels the rest.

        `jobs` is read lazily, so a search can choose each job from the results so far. `samples`
        are the jobs themselves, or else one typical job for each that may run at once.
        """

    def prepare(self, job: Job) -> Job:
        """Adapt a network's job to this executor, before its key is used."""
        return job

    def run_study(self, work: Callable[[], object], folder: StudyFolder) -> None:
        """Call `work`, which does the whole study and stores it in `folder`."""
        work()

    def memory_limit(self) -> int:
        """The most memory that one run could have, in bytes."""
        return min(self._host_memory(), self.gpu.memory) if self.gpu else self._host_memory()

    def _host_memory(self) -> int:
        return total_memory()

    def _memory_per_run(self, samples: Sequence[Job]) -> int:
        methods = {job.method for job in samples}
        return max(memory_for(self.trainer.data, method) for method in methods)

    def _count_workers(self, samples: Sequence[Job], free_memory: int) -> int:
        wanted = min(self.concurrency(max(job.threads for job in samples)), len(samples))
        return max(min(wanted, free_memory // self._memory_per_run(samples)), 1)
