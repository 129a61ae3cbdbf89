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
from gcnlab.models import Factory, ForeignModel, Model, Network
from gcnlab.models.foreign import Adapter, pin_mean_degree
from gcnlab.models.network import derive_seed
from gcnlab.models.probe import probe_scores
from gcnlab.store import Run, RunInfo
from gcnlab.study.jobs import Job, Method
from gcnlab.study.resources import memory_for
from gcnlab.tasks.controls import CONTROLS
from gcnlab.tasks.metrics import METRICS
from gcnlab.tasks.node import NodeTask, Views
from gcnlab.tasks.objective import output_width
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
        widths = self.data.num_features, output_width(self.target.kind, self.target.names)
        if method.factory is not None:
            return ForeignModel(self.factories[method.factory], *widths)
        model = Model(method.spec, *widths, seed=seed)
        if not isinstance(self.data.features, np.ndarray):
            model.expect_sparse_features()
        return model

    @cached_property
    def _views(self) -> Views:
        return Views(self.data)

    @cached_property
    def _shuffled_views(self) -> Views:
        """The same graph with its nodes' features and labels dealt out at random."""
        order = np.random.default_rng(derive_seed(self.seed, "shuffle")).permutation(
            self.data.num_nodes
        )
        return Views(replace(self.data, edge_index=order.astype(np.int32)[self.data.edge_index]))

    def _fill(self, run: Run, job: Job) -> None:
        split, metric = self.data.split(job.split, self.seed), METRICS[self.metric]
        if job.method.control is None:
            outputs = self._train(run, job, split)
        else:
            everywhere = CONTROLS[job.method.control](self.data, split, metric)
            outputs = {"valid": everywhere[split.valid], "test": everywhere[split.test]}
        run.items["train_nodes"] = split.train
        for part, values in outputs.items():
            nodes = getattr(split, part)
            labels = self.target.values[nodes]
            if not np.isfinite(values).all():
                run.info.failure = f"diverged: an output on the {part} nodes was not finite"
                return
            setattr(run.info, f"{part}_score", metric.score(values, labels))
            run.items |= {
                f"{part}_nodes": nodes,
                f"{part}_labels": labels,
                f"{part}_outputs": values,
            }

    def _train(self, run: Run, job: Job, split: Split) -> dict[str, Array]:
        spec = job.method.spec
        assert spec is not None
        whole = seen = self._shuffled_views if job.method.shuffled_edges else self._views
        seen_split = split
        if self.data.inductive:
            kept = np.setdiff1d(np.arange(self.data.num_nodes), split.test)
            seen = Views(whole.data.restricted(kept))
            seen_split = Split(
                kept.searchsorted(split.train), kept.searchsorted(split.valid), kept[:0]
            )
        model = self.build(job.method, job.seed)
        pin_mean_degree(model, seen.data.graph)
        blind = any(isinstance(part, Adapter) and part.ignores_weights for part in model.modules())
        run.info.ignores_weights = blind and self.data.edge_weight is not None
        task = NodeTask(seen, seen_split, model, spec.row_normalize, METRICS[self.metric])
        run.info.label_centre, run.info.label_scale = task.objective.centre, task.objective.scale
        is_trial = job.hurdles is not None
        checkpoint = None if is_trial or self.checkpoints is None else self.checkpoints / job.key
        try:
            _note_progress(run, train(model, task, spec, checkpoint, _pruner(job)))
        finally:
            sized = (p for p in model.parameters() if not torch.nn.parameter.is_lazy(p))
            run.info.parameters = sum(parameter.numel() for parameter in sized)
        if model.whole_graph_norms():
            model.freeze(task.valid.x, task.valid.graph)
        views = {"valid": task.valid}
        if not is_trial:
            views["test"] = whole.of(split.test, model, spec.row_normalize, training=False)
            if isinstance(model, Model) and job.method.runs_user_code:
                run.info.probe = probe_scores(model)
            state = model.state_dict().items()
            run.weights = {k: v.numpy(force=True) for k, v in state if isinstance(v, torch.Tensor)}
        with torch.no_grad():
            return {
                part: task.objective.outputs(view.scores(model)) for part, view in views.items()
            }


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
