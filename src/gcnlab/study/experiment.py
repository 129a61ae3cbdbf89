"""The runs of one study: naming them, reusing those that are stored, and doing the rest."""

import hashlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from gcnlab.data import Dataset
from gcnlab.errors import InputError
from gcnlab.memory import available_memory
from gcnlab.models import Factory
from gcnlab.models.network import derive_seed
from gcnlab.spec.plan import Plan
from gcnlab.store import Run, StudyFolder
from gcnlab.study.jobs import VERSIONS, Job, Method, unique_token
from gcnlab.study.logs import prediction_log
from gcnlab.study.resources import memory_for, threads_for, usable_cores
from gcnlab.study.trainer import Trainer
from gcnlab.study.workers import can_fork, run_in_workers
from gcnlab.tasks.metrics import choose_metric

if TYPE_CHECKING:
    from gcnlab.study.cluster import Cluster

# Takes what is being done, how much of it is done, and how much there is.
Listener = Callable[[str, float, float], None]


@dataclass(frozen=True)
class Machines:
    """Where runs go. It never changes a result."""

    jobs: int | None = None
    ray: str | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be 1 or more, not {self.jobs}")
        if self.jobs is not None and self.ray is not None:
            raise InputError("jobs cannot act with ray: the cluster's size sets how many runs go")


class Experiment:
    def __init__(
        self,
        data: Dataset,
        plan: Plan,
        factories: Mapping[str, Factory],
        folder: StudyFolder,
        machines: Machines,
        listener: Listener,
    ) -> None:
        first = data.split((plan.only_split or 1) - 1, plan.seed)
        assert data.target is not None
        known = data.target.values[np.concatenate([first.train, first.valid])]
        self.metric = choose_metric(plan.metric, data.target.kind, known)
        self.data, self.plan, self.folder = data, plan, folder
        self.machines, self.listener = machines, listener
        self.trainer = Trainer(data, self.metric.name, plan.seed, factories, folder.checkpoints)
        self._unversioned = unique_token()
        self._split_hash = cache(self._hash_split)

    def close(self) -> None:
        if "_cluster" in vars(self):
            self._cluster.close()

    @cached_property
    def _cluster(self) -> "Cluster":
        from gcnlab.study.cluster import Cluster

        assert self.machines.ray is not None
        return Cluster(self.machines.ray, self.trainer)

    def job(self, method: Method, run: int) -> Job:
        """Every method gets the same split and seed for the same `run`."""
        return self._job(method, run, "run")

    def trial(
        self,
        method: Method,
        run: int,
        hurdles: dict[int, float] | None = None,
        deadline: float | None = None,
    ) -> Job:
        """A job that is scored on validation alone, with a seed that no `job` has."""
        return replace(self._job(method, run, "trial"), hurdles=hurdles or {}, deadline=deadline)

    def _job(self, method: Method, run: int, purpose: str) -> Job:
        split = run if self.plan.only_split is None else self.plan.only_split - 1
        seed = derive_seed(self.plan.seed, purpose, run) if method.spec else 0
        identity = method.identity(self._unversioned) | {
            "purpose": purpose,
            "data": self.data.fingerprint,
            "split": self._split_hash(split),
            "seed": seed,
            "metric": self.metric.name,
            "device": "cpu",
            "versions": VERSIONS,
        }
        return Job(method, split, seed, threads_for(self.data, method), identity)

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
        missing = [job for key, job in distinct.items() if key not in runs]
        for _, alike in groupby(
            sorted(missing, key=lambda job: job.threads), lambda job: job.threads
        ):
            batch = list(alike)
            with closing(self.execute(iter(batch), batch)) as finished:
                for run in finished:
                    if run.lasting:
                        self.folder.write_run(run, prediction_log(self.trainer.problem, run))
                    run.weights = {}
                    runs[run.info.key] = run
                    self.listener(activity, len(runs), len(distinct))
        return runs

    def width(self, threads: int) -> int:
        """How many runs of this many threads go at once, memory allowing."""
        if self.machines.ray is not None:
            return self._cluster.width(threads)
        return self.machines.jobs or usable_cores() // threads

    def execute(self, jobs: Iterator[Job], like: Sequence[Job]) -> Generator[Run, None, None]:
        """Runs as they finish. `like` are the jobs, or samples of those still to be drawn."""
        methods = {job.method: job for job in like}
        threads = max(job.threads for job in like)
        memory = max(memory_for(self.data, method)[1] for method in methods)
        if self.machines.ray is not None:
            yield from self._cluster.run(jobs, threads, memory)
            return
        count = min(self.width(threads), len(like), available_memory() // memory)
        fork = can_fork(threads)
        # If the system kills a worker for its memory the study lives on, so even a lone worker
        # is worth having where it costs no copy of the data. jobs=1 stays here, for debuggers.
        if self.machines.jobs == 1 or (count <= 1 and not fork):
            yield from map(self.trainer.run, jobs)
            return
        if fork:
            for job in methods.values():
                self.trainer.warm_up(job)
        yield from run_in_workers(self.trainer, jobs, max(count, 1), fork)
