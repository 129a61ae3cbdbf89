"""Running one job. The same code runs in this process, in a worker and on a cluster."""

import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from gcnlab.data import Dataset, Split
from gcnlab.errors import InputError
from gcnlab.hardware import available_memory
from gcnlab.methods.method import Method, RunContext
from gcnlab.methods.network import NetworkMethod
from gcnlab.metrics import metric_named
from gcnlab.models import Factory, Network
from gcnlab.problems.learner import Learner
from gcnlab.problems.registry import learner_for
from gcnlab.spec import Spec
from gcnlab.store import Run, RunInfo
from gcnlab.store.diagnosis import Cause
from gcnlab.study.isolation import isolated, local_device
from gcnlab.study.jobs import Job
from gcnlab.study.planning.resources import memory_for
from gcnlab.study.stopwatch import Stopwatch
from gcnlab.training import Diverged, Progress, train
from gcnlab.training.cuda_streams import RunStream
from gcnlab.training.distributed import SINGLE_PROCESS, get_world
from gcnlab.training.task import Task

_SECONDS_BETWEEN_NEWS = 10


class Trainer:
    """Runs a study's jobs, and holds the data and caches that they share."""

    def __init__(
        self,
        data: Dataset,
        metric: str,
        seed: int,
        factories: Mapping[str, Factory],
        checkpoints: Path | None,
    ) -> None:
        self.data, self.metric, self.seed = data, metric, seed
        self.factories, self.checkpoints = factories, checkpoints
        self._learners: dict[type[Method], Learner[Any]] = {}
        self._own_stream = cache(RunStream)  # by device
        self.tell: Callable[[str], None] = lambda _: None  # reports the progress of a long run

    def on(self, data: Dataset) -> "Trainer":
        """Return a trainer like this one for other data, such as one fold's encoding of it."""
        if data is self.data:
            return self
        other = Trainer(data, self.metric, self.seed, self.factories, self.checkpoints)
        other.tell, other._own_stream = self.tell, self._own_stream
        return other

    def run(
        self,
        job: Job,
        stream: RunStream | None = None,
        each_epoch: Callable[[], None] = lambda: None,
    ) -> Run:
        """Run the job, and record any failure in the `Run` so that the study can go on.

        Only a job that is shared among ranks raises, or the other ranks would wait for ever.
        """
        if job.data is not None:
            own = self.on(job.data).run(replace(job, data=None), stream, each_epoch)
            recipe = job.data.recipe.to_dict()
            own.info.encoding = {"recipe": recipe, "features": job.data.num_features}
            return own
        run, stopwatch = Run(RunInfo(job.key, job.identity, threads=job.threads)), Stopwatch()
        try:
            device = local_device(job.device)
            stream = stream or (self._own_stream(device) if device.type == "cuda" else None)
            with (
                stream.entered() if stream else nullcontext(),
                isolated(job.seed, job.threads, device),
            ):
                self._fit_and_test(run, job, stream, self._watcher(job, stopwatch, each_epoch))
        except Diverged as error:
            _note_progress(run, error.progress)
            run.info.failure = str(error)
        except Exception as error:
            if job.is_shared:
                raise
            run.info.failure, run.storable = describe_failure(error), False
        run.info.seconds = stopwatch.seconds()
        return run

    def warm_up(self, job: Job) -> None:
        """Load a job's kernels and fill the graph's caches, for forked workers to inherit."""
        method = job.method
        # A user's code or a large run could crash the study's own process.
        if not isinstance(method, NetworkMethod) or method.runs_user_code:
            return
        if memory_for(self.data, method) < 1 << 30:
            self.run(replace(job, method=method.but(epochs=1), identity={}, pruning_thresholds={}))

    def build(self, method: NetworkMethod, seed: int) -> Network:
        least = method.resources(self.learner.problem, self.data).least_memory
        if least > 1 << 30 and least > available_memory():
            raise MemoryError(f"its weights alone need {least / 1e9:,.0f} GB")
        factory = None if method.factory is None else self.factories[method.factory]
        return self.learner.build(method.spec, seed, factory)

    def task(self, model: Network, method: NetworkMethod, split: Split) -> Task:
        return self._learner_for(method).task(model, method.spec, split, metric_named(self.metric))

    def why_diverged(self, method: NetworkMethod, seed: int, split: Split, epochs: int) -> Cause:
        """Find the cause of a divergence by repeating the run on the CPU, inside `isolated`."""
        from gcnlab.diagnostics.rules.nonfinite import explain_divergence

        def start() -> tuple[Network, Task]:
            torch.default_generator.manual_seed(seed)
            model = self.build(method, seed).cpu()
            return model, self.task(model, method, split)

        return explain_divergence(start, method.spec, self._learner_for(method).data, split, epochs)

    def count_parameters(self, spec: Spec) -> int:
        return _count_parameters(self.build(NetworkMethod(spec), 0))

    @cached_property
    def learner(self) -> Learner[Any]:
        return learner_for(self.data)

    def _learner_for(self, method: Method) -> Learner[Any]:
        if type(method) not in self._learners:
            data = method.training_data(self.data, self.seed)
            self._learners[type(method)] = self.learner if data is self.data else learner_for(data)
        return self._learners[type(method)]

    def _fit_and_test(
        self, run: Run, job: Job, stream: RunStream | None, watch: Callable[[Progress], bool]
    ) -> None:
        method, network = job.method, cast(NetworkMethod, job.method)
        split, metric = self.data.split(job.split, self.seed), metric_named(self.metric)
        world = get_world() if job.is_shared else SINGLE_PROCESS

        # Only a network calls these two.
        def build() -> Network:
            model = self.build(network, job.seed)
            return model if stream is None else model.to(stream.device)

        def train_network(model: Network, task: Task) -> None:
            saved = None if job.is_trial or self.checkpoints is None else self.checkpoints / job.key
            spec = network.spec
            try:
                progress = train(model, task, spec, saved, watch, world=world, stream=stream)
                _note_progress(run, progress)
            except Diverged as error:
                if not (job.is_trial or job.is_shared or stream):  # those are examined at the end
                    run.cause = self.why_diverged(network, job.seed, split, error.progress.epochs)
                    error.args = (f"{error}. {run.cause.evidence}",)
                raise
            finally:
                run.info.parameters = _count_parameters(model)

        learner = self._learner_for(method)
        context = RunContext(learner, split, metric, job.seed, run.info, build, train_network)
        model, valid = method.fit(context)
        if not world.is_main:
            return
        outputs = {"valid": valid}
        if not job.is_trial:
            run.weights = method.save(model)
            outputs["test"] = method.test(model, context)
        run.items["train_items"] = split.train
        for part, values in outputs.items():
            items = getattr(split, part)
            labels = self.data.labels.values[items]
            if not np.isfinite(values).all():
                run.info.failure = f"diverged: an output on the {part} items was not finite"
                return
            setattr(run.info, f"{part}_score", metric.score(values, labels))
            arrays = {"items": items, "labels": labels, "outputs": values}
            run.items |= {f"{part}_{name}": array for name, array in arrays.items()}

    def _watcher(
        self, job: Job, stopwatch: Stopwatch, each_epoch: Callable[[], None]
    ) -> Callable[[Progress], bool]:
        """Return a callback for the end of each epoch, which says whether to stop early."""
        told, metric = time.monotonic(), metric_named(self.metric)

        def watch(progress: Progress) -> bool:
            nonlocal told
            each_epoch()
            stopwatch.end_epoch(progress.epochs)
            if time.monotonic() - told > _SECONDS_BETWEEN_NEWS:
                told, best = time.monotonic(), progress.valid_score[progress.best_epoch - 1]
                shown = f"{100 * best:.1f}" if metric.in_percent else f"{best:.4g}"
                self.tell(f"epoch {progress.epochs}, validation {self.metric} {shown}")
            return _is_pruned(job, progress, stopwatch.steady_seconds, metric.sign)

        return watch


def _is_pruned(job: Job, progress: Progress, seconds: float, sign: int) -> bool:
    if job.deadline is not None and seconds > job.deadline:
        return True
    threshold = (job.pruning_thresholds or {}).get(progress.epochs)
    return threshold is not None and max(sign * s for s in progress.valid_score) < threshold


def _count_parameters(model: Network) -> int:
    return sum(p.numel() for p in model.parameters() if not torch.nn.parameter.is_lazy(p))


def _note_progress(run: Run, progress: Progress) -> None:
    run.info.epochs, run.info.best_epoch = progress.epochs, progress.best_epoch
    run.curves = {name: curve for name, curve in vars(progress).items() if isinstance(curve, list)}


def describe_failure(error: Exception) -> str:
    text = " ".join(str(error).split())[:300]
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in text:
        return "out of memory" + (f": {text}" if isinstance(error, MemoryError) and text else "")
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
