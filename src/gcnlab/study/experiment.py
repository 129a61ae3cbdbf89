"""The runs of one study: naming them, reusing those that are stored, and doing the rest."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from itertools import groupby

import numpy as np
import torch

from gcnlab.data import DataCheck, Dataset, Split, check
from gcnlab.methods.method import Method
from gcnlab.models import Factory
from gcnlab.models.network import derive_seed
from gcnlab.problems.registry import first_split_and_metric
from gcnlab.spec.plan import Plan
from gcnlab.store import Run, StudyFolder
from gcnlab.study.executors.executor import Executor
from gcnlab.study.executors.machines import Machines
from gcnlab.study.jobs import VERSIONS, Job, unique_token
from gcnlab.study.planning.resources import threads_for
from gcnlab.study.trainer import Trainer

# A progress callback: (activity, amount done, total amount).
Listener = Callable[[str, float, float], None]


class Experiment:
    """Makes a study's jobs, and gets their runs from the store or from an executor."""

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
        split, self.metric = first_split_and_metric(data, plan)
        known = data.labels.values[np.concatenate([split.train, split.valid])]
        self.usual_margin = self.metric.default_margin(known)
        self.margin = self.usual_margin if plan.margin is None else plan.margin
        self.data, self.plan, self.folder = data, plan, folder
        self.machines, self.listener = machines, listener
        self.trainer = Trainer(data, self.metric.name, plan.seed, factories, folder.checkpoints)
        self.notes: list[str] = []
        self._say = say
        self._closing = ExitStack()
        self._unversioned = unique_token()
        self._split = cache(partial(data.split, seed=plan.seed))
        self._split_hash = cache(self._hash_split)
        self._encoded_for = lru_cache(1)(data.encoded_for)
        self._fingerprint = cache(lambda split: self._encoded_for(split).fingerprint)

    def note(self, line: str) -> None:
        """Print a decision that the study made, and keep it for the table of results."""
        self.notes.append(line)
        self._say(line)

    @cached_property
    def data_check(self) -> DataCheck:
        return check(self.data)

    @cached_property
    def executor(self) -> Executor:
        return self._closing.enter_context(self.machines.start(self.trainer, self.note))

    def close(self) -> None:
        self._closing.close()

    def split(self, run: int) -> Split:
        return self._split(self.plan.split_number(run, self.data.test_parts))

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
        split = self.plan.split_number(run, self.data.test_parts)
        seed = derive_seed(self.plan.seed, purpose, run, *attempt) if method.is_random else 0
        device = self.executor.device if method.uses_gpu else torch.device("cpu")
        identity = method.identity(self._unversioned) | {
            "purpose": purpose,
            "data": self._fingerprint(split),
            "split": self._split_hash(split),
            "seed": seed,
            "metric": self.metric.identity(),
            "device": device.type,
            "versions": VERSIONS,
        }
        job = Job(method, split, seed, threads_for(self.data, method), identity, str(device))
        return self.executor.prepare(job) if method.uses_gpu else job

    def _hash_split(self, number: int) -> str:
        parts = self._split(number).parts
        joined = b"|".join(nodes.astype(np.int64).tobytes() for nodes in parts)
        return hashlib.sha256(joined).hexdigest()[:24]

    def with_data(self, job: Job) -> Job:
        """Attach the data under the encoders of the job's fold, if it has its own."""
        return job if self.data.refit is None else replace(job, data=self._encoded_for(job.split))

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
        if self.data.refit is not None:  # so that each fold is encoded once
            missing.sort(key=lambda job: job.split)
        missing.sort(key=lambda job: job.threads)
        for _, alike in groupby(missing, lambda job: job.threads):
            batch = list(alike)
            with closing(self.executor.run(map(self.with_data, batch), batch)) as finished:
                for run in finished:
                    if run.storable:
                        self._store(run)
                    run.weights = {}
                    runs[run.info.key] = run
                    self.listener(activity, len(runs), len(distinct))
        self.trainer.tell = lambda _: None
        return runs

    def _store(self, run: Run) -> None:
        log = {}
        if "test_outputs" in run.items:
            tested = (run.items[f"test_{name}"] for name in ("items", "labels", "outputs"))
            log = self.trainer.learner.test_log(*tested)
        self.folder.write_run(run, log)
