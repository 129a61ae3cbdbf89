"""Doing one job. The same code runs in this process, in a worker and on a cluster."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.memory import available_memory
from gcnlab.models import Factory, Model, Network
from gcnlab.models.foreign import Adapter
from gcnlab.models.network import derive_seed
from gcnlab.models.probe import probe_scores
from gcnlab.store import Run, RunInfo
from gcnlab.study.jobs import Job, Method
from gcnlab.study.resources import memory_for
from gcnlab.tasks.metrics import METRICS
from gcnlab.tasks.problem import Problem
from gcnlab.tasks.problems import problem_of
from gcnlab.training import Diverged, Progress, train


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
        assert data.target is not None
        self.data, self.target, self.metric, self.seed = data, data.target, metric, seed
        self.factories, self.checkpoints = factories, checkpoints

    def run(self, job: Job) -> Run:
        """Never raises: one variant that fails must not take the study with it."""
        run, started = Run(RunInfo(job.key, job.identity, threads=job.threads)), time.perf_counter()
        try:
            with _isolated(job):
                self._fill(run, job)
        except Diverged as error:
            _note_progress(run, error.progress)
            run.info.failure = str(error)
        except Exception as error:
            run.info.failure, run.lasting = _describe(error), False
        run.info.seconds = time.perf_counter() - started
        return run

    def warm_up(self, job: Job) -> None:
        """Loads a job's kernels and fills the graph's caches, for forked workers to inherit."""
        method = job.method
        # Neither a user's code nor a large run may endanger the study's own process.
        if method.spec and not method.runs_user_code and memory_for(self.data, method)[1] < 1 << 30:
            brief = replace(method, spec=method.spec.but(epochs=1))
            self.run(replace(job, method=brief, identity={}, hurdles={}))

    def build(self, method: Method, seed: int) -> Network:
        assert method.spec is not None
        least = memory_for(self.data, method)[0]
        if least > 1 << 30 and least > available_memory():
            raise MemoryError(f"its weights alone need {least / 1e9:,.0f} GB")
        factory = None if method.factory is None else self.factories[method.factory]
        return self.problem.build(method.spec, seed, factory)

    @cached_property
    def problem(self) -> Problem:
        return problem_of(self.data)

    @cached_property
    def _shuffled(self) -> Problem:
        """The same graph with its nodes' features and labels dealt out at random."""
        order = np.random.default_rng(derive_seed(self.seed, "shuffle")).permutation(
            self.data.num_nodes
        )
        edges = order.astype(np.int32)[self.data.edge_index]
        return problem_of(replace(self.data, edge_index=edges))

    def problem_for(self, method: Method) -> Problem:
        return self._shuffled if method.shuffled_edges else self.problem

    def _fill(self, run: Run, job: Job) -> None:
        split, metric = self.data.split(job.split, self.seed), METRICS[self.metric]
        if job.method.control is None:
            outputs = self._train(run, job, split)
        else:
            valid, test = self.problem.control(job.method.control, split, metric)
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

    def _train(self, run: Run, job: Job, split: Split) -> dict[str, Array]:
        spec, problem = job.method.spec, self.problem_for(job.method)
        assert spec is not None
        model = self.build(job.method, job.seed)
        blind = any(isinstance(part, Adapter) and part.ignores_weights for part in model.modules())
        run.info.ignores_weights = blind and self.data.edge_weight is not None
        task = problem.task(model, spec, split, METRICS[self.metric])
        run.info.label_centre, run.info.label_scale = task.label_units
        is_trial = job.hurdles is not None
        checkpoint = None if is_trial or self.checkpoints is None else self.checkpoints / job.key
        try:
            _note_progress(run, train(model, task, spec, checkpoint, _pruner(job)))
        finally:
            sized = (p for p in model.parameters() if not torch.nn.parameter.is_lazy(p))
            run.info.parameters = sum(parameter.numel() for parameter in sized)
        with torch.no_grad():
            task.freeze(model)
            outputs = {"valid": task.outputs(task.validation(model)[1])}
            if is_trial:
                return outputs
            if isinstance(model, Model) and job.method.runs_user_code:
                run.info.probe = probe_scores(model)
            state = model.state_dict().items()
            run.weights = {k: v.numpy(force=True) for k, v in state if isinstance(v, torch.Tensor)}
            return outputs | {"test": problem.test_outputs(model, spec, split)}


@contextmanager
def _isolated(job: Job) -> Iterator[None]:
    """The job's own threads, precision and random numbers; the caller's come back afterwards."""
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    no_autocast = torch.autocast("cpu", enabled=False)
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), no_autocast:
        torch.default_generator.manual_seed(job.seed)
        torch.set_num_threads(job.threads)
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            torch.set_default_dtype(dtype)


def _pruner(job: Job) -> Callable[[Progress], bool] | None:
    if job.hurdles is None:
        return None
    hurdles, started = job.hurdles, cache(time.monotonic)  # from the first epoch's end: it compiles

    def give_up(progress: Progress) -> bool:
        if job.deadline is not None and started() + job.deadline < time.monotonic():
            return True
        return progress.epochs in hurdles and max(progress.valid_score) < hurdles[progress.epochs]

    return give_up


def _note_progress(run: Run, progress: Progress) -> None:
    run.info.epochs, run.info.best_epoch = progress.epochs, progress.best_epoch
    run.curves = {name: curve for name, curve in vars(progress).items() if isinstance(curve, list)}


def _describe(error: Exception) -> str:
    text = " ".join(str(error).split())[:300]
    if isinstance(error, MemoryError) or "can't allocate memory" in text:
        return "out of memory" + (f": {text}" if isinstance(error, MemoryError) and text else "")
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
