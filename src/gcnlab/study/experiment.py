"""The runs of one study: naming them, reusing those that are stored, and doing the rest."""

import hashlib
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
import torch

from gcnlab.data import DataCheck, Dataset, check
from gcnlab.errors import InputError
from gcnlab.hardware import available_memory, granted_cores, total_memory, usable_cores
from gcnlab.models import Factory
from gcnlab.models.network import derive_seed
from gcnlab.problems.registry import first_split_and_metric
from gcnlab.spec.plan import Plan
from gcnlab.store import Run, StudyFolder
from gcnlab.study.executors.cuda import run_on_streams
from gcnlab.study.executors.gpu_check import GpuCheck, check_gpu
from gcnlab.study.executors.machines import Machines
from gcnlab.study.executors.process import can_fork, run_in_workers
from gcnlab.study.isolation import local_device
from gcnlab.study.jobs import VERSIONS, Job, Method, unique_token
from gcnlab.study.logs import prediction_log
from gcnlab.study.planning.resources import memory_for, threads_for
from gcnlab.study.trainer import Trainer
from gcnlab.training.distributed import get_world

if TYPE_CHECKING:
    from gcnlab.study.executors.ray import Cluster

# Takes what is being done, how much of it is done, and how much there is.
Listener = Callable[[str, float, float], None]

_STREAMS = 6  # runs in flight on a GPU


class Experiment:
    def __init__(
        self,
        data: Dataset,
        plan: Plan,
        factories: Mapping[str, Factory],
        folder: StudyFolder,
        machines: Machines,
        listener: Listener,
        say: Callable[[str], None] = lambda _: None,
    ) -> None:
        _, self.metric = first_split_and_metric(data, plan)
        self.data, self.plan, self.folder = data, plan, folder
        self.machines, self.listener = machines, listener
        self.trainer = Trainer(data, self.metric.name, plan.seed, factories, folder.checkpoints)
        self.notes: list[str] = []
        self._say = say
        self._gpu_memory = 0  # in bytes, of the smallest GPU that runs may go to
        self._unversioned = unique_token()
        self._split_hash = cache(self._hash_split)

    def note(self, line: str) -> None:
        """Something that the study decided, to be said now and kept with its table."""
        self.notes.append(line)
        self._say(line)

    @cached_property
    def data_check(self) -> DataCheck:
        return check(self.data)

    @cached_property
    def device(self) -> torch.device:
        """Where networks train. A GPU is tried first, and `auto` falls back to the CPU."""
        if self.machines.device == "cpu":  # without waking CUDA
            return torch.device("cpu")
        if self.machines.ray is not None:
            gpus = self._cluster.gpus()
        else:
            gpus = torch.cuda.is_available() * torch.cuda.device_count()
        device = self.machines.choose_device(gpus)
        if device.type == "cpu":
            return device
        checks = self._check_gpus(device)
        problem = next((check.problem for check in checks if check.problem), None)
        if problem is None:
            self._gpu_memory = min(check.memory for check in checks)
            return device
        if self.machines.device != "auto":
            raise InputError(f"{problem}; --device cpu trains without it")
        self.note(f"training on the CPU, because {problem}")
        return torch.device("cpu")

    def _check_gpus(self, device: torch.device) -> list[GpuCheck]:
        if self.machines.ray is not None:
            return self._cluster.check_gpus()
        return get_world().all_gather(check_gpu(str(device)))

    @property
    def _on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def _local_device(self) -> torch.device:
        return local_device(str(self.device))

    def close(self) -> None:
        if "_cluster" in vars(self):
            self._cluster.close()

    @cached_property
    def _cluster(self) -> "Cluster":
        from gcnlab.study.executors.ray import Cluster

        assert self.machines.ray is not None
        return Cluster(self.machines.ray, self.trainer)

    def job(self, method: Method, run: int) -> Job:
        """Every method gets the same split and seed for the same `run`."""
        return self._job(method, run, "run")

    def trial(
        self,
        method: Method,
        run: int,
        pruning_thresholds: dict[int, float] | None = None,
        deadline: float | None = None,
        attempt: int | None = None,
    ) -> Job:
        """A job that is scored on validation alone, with a seed that no `job` has.

        Each `attempt` has yet another seed, on the same split.
        """
        job = self._job(method, run, "trial", *([] if attempt is None else [attempt]))
        return replace(job, pruning_thresholds=pruning_thresholds or {}, deadline=deadline)

    def _job(self, method: Method, run: int, purpose: str, *attempt: int) -> Job:
        split = self.plan.split_number(run)
        seed = derive_seed(self.plan.seed, purpose, run, *attempt) if method.spec else 0
        device = self.device if method.spec else torch.device("cpu")
        identity = method.identity(self._unversioned) | {
            "purpose": purpose,
            "data": self.data.fingerprint,
            "split": self._split_hash(split),
            "seed": seed,
            "metric": self.metric.name,
            "device": device.type,
            "versions": VERSIONS,
        }
        threads = threads_for(self.data, method)
        if method.spec and get_world().size > 1:
            identity["processes"] = get_world().size
            threads = max(min(threads, granted_cores() // get_world().local_size), 1)
        return Job(method, split, seed, threads, identity, str(device))

    def _hash_split(self, number: int) -> str:
        parts = vars(self.data.split(number, self.plan.seed)).values()
        joined = b"|".join(nodes.astype(np.int64).tobytes() for nodes in parts)
        return hashlib.sha256(joined).hexdigest()[:24]

    def complete(self, jobs: Sequence[Job], activity: str = "training") -> dict[str, Run]:
        """The run of each job by key, without its weights. Each is stored as it finishes."""
        distinct = {job.key: job for job in jobs}
        runs = {key: run for key in distinct if (run := self.folder.read_run(key)) is not None}
        if runs:
            activity += f" ({len(runs)} stored runs reused)"
        self.listener(activity, len(runs), len(distinct))
        self.trainer.tell = lambda news: self.listener(
            f"{activity}, {news}", len(runs), len(distinct)
        )
        missing = [job for key, job in distinct.items() if key not in runs]
        for _, alike in groupby(
            sorted(missing, key=lambda job: job.threads), lambda job: job.threads
        ):
            batch = list(alike)
            with closing(self.execute(iter(batch), batch)) as finished:
                for run in finished:
                    if run.storable:
                        self.folder.write_run(run, prediction_log(self.trainer.learner, run))
                    run.weights = {}
                    runs[run.info.key] = run
                    self.listener(activity, len(runs), len(distinct))
        self.trainer.tell = lambda _: None
        return runs

    def width(self, threads: int) -> int:
        """How many runs of this many threads go at once, memory allowing."""
        if self.machines.ray is not None:
            return self._cluster.width(threads, self._on_gpu)
        if get_world().size > 1:
            return 1
        return self.machines.jobs or (_STREAMS if self._on_gpu else usable_cores() // threads)

    def room(self) -> int:
        """The most memory that one run could have, in bytes."""
        on_host = total_memory() if self.machines.ray is None else self._cluster.room()
        return min(on_host, self._gpu_memory) if self._on_gpu else on_host

    def execute(self, jobs: Iterator[Job], like: Sequence[Job]) -> Generator[Run, None, None]:
        """Runs as they finish. `like` are the jobs, or samples of those still to be drawn."""
        methods = {job.method: job for job in like}
        threads = max(job.threads for job in like)
        memory = max(memory_for(self.data, method)[1] for method in methods)
        count = min(self.width(threads), len(like))
        if self.machines.ray is not None:
            yield from self._cluster.run(jobs, len(like), threads, memory, self._on_gpu)
        elif get_world().size > 1:
            yield from (
                self.trainer.run(get_world().broadcast(j) if j.is_shared else j) for j in jobs
            )
        elif self._on_gpu:
            count = min(count, torch.cuda.mem_get_info(self._local_device)[0] // memory)
            yield from run_on_streams(self.trainer, jobs, max(count, 1), self._local_device)
        else:
            yield from self._on_cores(
                jobs, methods.values(), min(count, available_memory() // memory)
            )

    def _on_cores(self, jobs: Iterator[Job], like: Collection[Job], count: int) -> Iterator[Run]:
        fork = can_fork(max(job.threads for job in like))
        # If the system kills a worker for its memory the study lives on, so even a lone worker
        # is worth having where it costs no copy of the data. jobs=1 stays here, for debuggers.
        if self.machines.jobs == 1 or (count <= 1 and not fork):
            return map(self.trainer.run, jobs)
        if fork:
            for job in like:
                self.trainer.warm_up(job)
        return run_in_workers(self.trainer, jobs, max(count, 1), fork)
