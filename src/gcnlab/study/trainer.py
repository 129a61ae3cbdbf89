"""Doing one job. The same code runs in this process, in a worker and on a cluster."""

import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.hardware import available_memory
from gcnlab.metrics import METRICS
from gcnlab.models import Factory, Model, Network
from gcnlab.models.network import derive_seed
from gcnlab.models.probe import probe_scores
from gcnlab.models.user_modules import adapters_in
from gcnlab.problems.learner import Learner
from gcnlab.problems.registry import learner_for
from gcnlab.spec import Spec
from gcnlab.store import Run, RunInfo
from gcnlab.store.diagnosis import Cause
from gcnlab.study.isolation import isolated, local_device
from gcnlab.study.jobs import Job, Method
from gcnlab.study.planning.resources import memory_for
from gcnlab.study.stopwatch import Stopwatch
from gcnlab.training import Diverged, Progress, train
from gcnlab.training.cuda_streams import RunStream
from gcnlab.training.distributed import SINGLE_PROCESS, get_world
from gcnlab.training.task import Task

_SECONDS_BETWEEN_NEWS = 10


class Trainer:
    """Holds what all of a study's jobs share."""

    def __init__(
        self,
        data: Dataset,
        metric: str,
        seed: int,
        factories: Mapping[str, Factory],
        checkpoints: Path | None,
    ) -> None:
        self.data, self.target, self.metric, self.seed = data, data.labels, metric, seed
        self.factories, self.checkpoints = factories, checkpoints
        self._streams: dict[torch.device, RunStream] = {}
        self.tell: Callable[[str], None] = lambda _: None  # how a long run is going

    def run(
        self,
        job: Job,
        stream: RunStream | None = None,
        each_epoch: Callable[[], None] = lambda: None,
    ) -> Run:
        """One variant that fails must not take the study with it, so this does not raise.

        A shared job is the exception: the other ranks would wait for ever.
        """
        run, stopwatch = Run(RunInfo(job.key, job.identity, threads=job.threads)), Stopwatch()
        try:
            device = local_device(job.device)
            stream = stream or (self._own_stream(device) if device.type == "cuda" else None)
            with (
                stream.entered() if stream else nullcontext(),
                isolated(job.seed, job.threads, device),
            ):
                self._fill(run, job, stream, stopwatch, each_epoch)
        except Diverged as error:
            _note_progress(run, error.progress)
            run.info.failure = str(error)
        except Exception as error:
            if job.is_shared:
                raise
            run.info.failure, run.storable = _describe(error), False
        run.info.seconds = stopwatch.seconds()
        return run

    def _own_stream(self, device: torch.device) -> RunStream:
        if device not in self._streams:
            self._streams[device] = RunStream(device)
        return self._streams[device]

    def warm_up(self, job: Job) -> None:
        """Loads a job's kernels and fills the graph's caches, for forked workers to inherit."""
        method = job.method
        # Neither a user's code nor a large run may endanger the study's own process.
        if method.spec and not method.runs_user_code and memory_for(self.data, method)[1] < 1 << 30:
            brief = replace(method, spec=method.spec.but(epochs=1))
            self.run(replace(job, method=brief, identity={}, pruning_thresholds={}))

    def build(self, method: Method, seed: int) -> Network:
        assert method.spec is not None
        least = memory_for(self.data, method)[0]
        if least > 1 << 30 and least > available_memory():
            raise MemoryError(f"its weights alone need {least / 1e9:,.0f} GB")
        factory = None if method.factory is None else self.factories[method.factory]
        return self.learner.build(method.spec, seed, factory)

    def task(self, model: Network, method: Method, split: Split) -> Task:
        assert method.spec is not None
        return self._learner_for(method).task(model, method.spec, split, METRICS[self.metric])

    def why_diverged(self, method: Method, seed: int, split: Split, epochs: int) -> Cause:
        """Repeats on the CPU a run that failed after so many epochs. Call it inside `isolated`."""
        from gcnlab.diagnostics.rules.nonfinite import explain_divergence

        def start() -> tuple[Network, Task]:
            torch.default_generator.manual_seed(seed)
            model = self.build(method, seed).cpu()
            return model, self.task(model, method, split)

        assert method.spec is not None
        return explain_divergence(start, method.spec, self._learner_for(method).data, split, epochs)

    def count_parameters(self, spec: Spec) -> int:
        return _count_parameters(self.build(Method(spec), 0))

    @cached_property
    def learner(self) -> Learner[Any]:
        return learner_for(self.data)

    @cached_property
    def _shuffled(self) -> Learner[Any]:
        """The same graph with its nodes' features and labels dealt out at random."""
        order = np.random.default_rng(derive_seed(self.seed, "shuffle")).permutation(
            self.data.num_nodes
        )
        edges = order.astype(np.int32)[self.data.edge_index]
        return learner_for(replace(self.data, edge_index=edges))

    def _learner_for(self, method: Method) -> Learner[Any]:
        return self._shuffled if method.shuffled_edges else self.learner

    def _fill(
        self,
        run: Run,
        job: Job,
        stream: RunStream | None,
        stopwatch: Stopwatch,
        each_epoch: Callable[[], None],
    ) -> None:
        split, metric = self.data.split(job.split, self.seed), METRICS[self.metric]
        if job.method.control is None:
            watch = self._watcher(job, stopwatch, each_epoch)
            outputs = self._train(run, job, split, stream, watch)
        else:
            valid, test = self.learner.control(job.method.control, split, metric)
            outputs = {"valid": valid, "test": test}
        run.items["train_items"] = split.train
        for part, values in outputs.items():
            items = getattr(split, part)
            labels = self.target.values[items]
            if not np.isfinite(values).all():
                run.info.failure = f"diverged: an output on the {part} items was not finite"
                return
            setattr(run.info, f"{part}_score", metric.score(values, labels))
            run.items |= {
                f"{part}_items": items,
                f"{part}_labels": labels,
                f"{part}_outputs": values,
            }

    def _watcher(
        self, job: Job, stopwatch: Stopwatch, each_epoch: Callable[[], None]
    ) -> Callable[[Progress], bool]:
        """Sees each epoch end, and says whether to give up."""
        told = time.monotonic()

        def watch(progress: Progress) -> bool:
            nonlocal told
            each_epoch()
            stopwatch.end_epoch(progress.epochs)
            if time.monotonic() - told > _SECONDS_BETWEEN_NEWS:
                told, best = time.monotonic(), progress.valid_score[progress.best_epoch - 1]
                self.tell(f"epoch {progress.epochs}, validation {self.metric} {100 * best:.1f}")
            return _is_pruned(job, progress, stopwatch.steady_seconds)

        return watch

    def _train(
        self,
        run: Run,
        job: Job,
        split: Split,
        stream: RunStream | None,
        watch: Callable[[Progress], bool],
    ) -> dict[str, Array]:
        spec, learner = job.method.spec, self._learner_for(job.method)
        assert spec is not None
        model = self.build(job.method, job.seed)
        world = get_world() if job.is_shared else SINGLE_PROCESS
        if stream is not None:
            model.to(stream.device)
        blind = any(adapter.ignores_weights for adapter in adapters_in(model))
        run.info.ignores_weights = blind and self.data.edge_weight is not None
        task = self.task(model, job.method, split)
        run.info.label_centre, run.info.label_scale = task.label_units
        is_trial = job.pruning_thresholds is not None
        checkpoint = None if is_trial or self.checkpoints is None else self.checkpoints / job.key
        try:
            progress = train(model, task, spec, checkpoint, watch, world=world, stream=stream)
            _note_progress(run, progress)
        except Diverged as error:
            if not (is_trial or job.is_shared or stream):  # the study examines those at its end
                run.cause = self.why_diverged(job.method, job.seed, split, error.progress.epochs)
                error.args = (f"{error}. {run.cause.evidence}",)
            raise
        finally:
            run.info.parameters = _count_parameters(model)
        if not world.is_main:
            return {}
        with torch.no_grad():
            task.freeze(model)
            outputs = {"valid": task.outputs(task.validation(model)[1])}
            if is_trial:
                return outputs
            state = model.state_dict().items()
            run.weights = {k: v.numpy(force=True) for k, v in state if isinstance(v, torch.Tensor)}
            outputs["test"] = learner.test_outputs(model, spec, split)
            if isinstance(model, Model) and job.method.runs_user_code:
                run.info.probe = probe_scores(model.cpu())
            return outputs


def _is_pruned(job: Job, progress: Progress, seconds: float) -> bool:
    if job.deadline is not None and seconds > job.deadline:
        return True
    threshold = (job.pruning_thresholds or {}).get(progress.epochs)
    return threshold is not None and max(progress.valid_score) < threshold


def _count_parameters(model: Network) -> int:
    return sum(p.numel() for p in model.parameters() if not torch.nn.parameter.is_lazy(p))


def _note_progress(run: Run, progress: Progress) -> None:
    run.info.epochs, run.info.best_epoch = progress.epochs, progress.best_epoch
    run.curves = {name: curve for name, curve in vars(progress).items() if isinstance(curve, list)}


def _describe(error: Exception) -> str:
    text = " ".join(str(error).split())[:300]
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in text:
        return "out of memory" + (f": {text}" if isinstance(error, MemoryError) and text else "")
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
