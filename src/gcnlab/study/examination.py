"""Diagnosing a study's variants from their stored runs."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch

from gcnlab.diagnostics.case import Case, WithoutEdges
from gcnlab.diagnostics.commands import as_finding
from gcnlab.diagnostics.curves import Course, training_profile
from gcnlab.diagnostics.lookalike import lookalike
from gcnlab.diagnostics.nonfinite import explain_divergence, trace
from gcnlab.diagnostics.rules import RULES_VERSION, causes
from gcnlab.diagnostics.sample import Sample
from gcnlab.diagnostics.snapshot import (
    Labels,
    Snapshot,
    laplacian_exponent,
    node_snapshot,
    predicts_nodes,
    task_snapshot,
)
from gcnlab.errors import InputError
from gcnlab.memory import available_memory
from gcnlab.models import Network, View
from gcnlab.spec import Spec
from gcnlab.spec.plan import Plan
from gcnlab.store import Results, Row, Run, StudyFolder
from gcnlab.store.diagnosis import Diagnosis, Profile
from gcnlab.study.isolation import isolated
from gcnlab.study.jobs import Method
from gcnlab.study.resources import memory_for
from gcnlab.study.trainer import Trainer
from gcnlab.tasks.metrics import METRICS
from gcnlab.tasks.problem import Task
from gcnlab.training import Progress

_SCORED_AT_ONCE = 32
_FAILED = "It could not be"
_WITHOUT_EDGES = ("mlp", "distmult", "complex")


def examine_study(
    trainer: Trainer,
    plan: Plan,
    folder: StudyFolder,
    results: Results,
    profiled: Collection[str] = (),
) -> dict[str, Diagnosis]:
    """Stores a diagnosis of each variant, and makes only those that are out of date.

    A variant that cannot be examined gets a note. The `profiled` ones also get their latency and
    memory, which take a second each. The folder must be locked.
    """
    examiner, stored = _Examiner(trainer, plan, folder, results), folder.read_diagnoses()
    found = {
        row.name: examiner.updated(row, stored.get(row.name), row.name in profiled)
        for row in results.variants
        if row.role != "control" and row.spec is not None
    }
    if found != stored:
        folder.write_diagnoses(found)
    return found


class _Examiner:
    def __init__(self, trainer: Trainer, plan: Plan, folder: StudyFolder, results: Results) -> None:
        self._trainer, self._plan, self._folder = trainer, plan, folder
        self._data, self._rows = trainer.data, results.variants
        self._sample = cache(lambda exponent: Sample(self._data.graph, exponent))
        self._predicts_nodes = predicts_nodes(self._data)
        self._whole_graph = cache(self._view)

    def updated(self, row: Row, stored: Diagnosis | None, profiled: bool) -> Diagnosis:
        plan = self._plan
        facts = RULES_VERSION, row.runs, row.scores, self._without_edges(row), self._data.options
        asked = plan.seed, plan.metric, plan.only_split, plan.plugins, plan.whole_graph
        source = hashlib.sha256(repr((facts, asked)).encode()).hexdigest()[:16]
        diagnosis = stored if stored is not None and stored.source == source else Diagnosis()
        try:
            if not diagnosis.source:
                diagnosis = replace(self._diagnose(row), source=source)
            if profiled and diagnosis.profile.gradient_norms and not diagnosis.profile.peak_memory:
                notes = [note for note in diagnosis.notes if not note.startswith(_FAILED)]
                diagnosis = replace(diagnosis, notes=notes)
                diagnosis = replace(diagnosis, profile=self._with_costs(row, diagnosis.profile))
        except Exception as error:  # a user's code runs here, and the results stand without it
            reason = str(error) if isinstance(error, InputError) else repr(error)
            note = f"{_FAILED} {'timed' if diagnosis.source else 'examined'}: {reason}"
            diagnosis = replace(diagnosis, notes=[*diagnosis.notes, note])
        return diagnosis

    def _diagnose(self, row: Row) -> Diagnosis:
        runs = [self._folder.read_run(key) for key in row.runs]
        for number, run in enumerate(runs):
            if run is not None and run.info.failure:
                return self._diverged(self._subject(row, number))
        finished = [run for run in runs if run is not None]
        if len(finished) < len(runs):
            raise InputError("; ".join(row.flags) if row.mean is None else "a run is missing")
        subject, notes = self._subject(row, 0), []
        spec, snapshot = subject.spec, Snapshot()
        in_one_pass = replace(subject.method, spec=spec.where_acting(batch_size=0))
        if memory_for(self._data, in_one_pass)[1] > max(available_memory(), 1 << 30):
            notes.append("Its layers were not examined, for want of memory.")
        else:
            with subject.isolated():
                model = subject.trained()
                snapshot = self._snapshot(subject, model)
            if subject.method.factory is not None:
                spec = lookalike(model, snapshot.layers, spec)
        case = Case(spec, snapshot, Course.of(finished), self._without_edges(row))
        findings = [as_finding(cause, spec, self._data, self._plan) for cause in causes(case)]
        profile = training_profile(finished)
        return Diagnosis(findings, snapshot.layers, snapshot.degrees, profile, notes)

    def _subject(self, row: Row, number: int) -> "_Subject":
        run = self._folder.read_run(row.runs[number], weights=True)
        if run is None:
            raise InputError("a run is missing")
        return _Subject(self._trainer, self._plan, row, number, run)

    def _diverged(self, subject: "_Subject") -> Diagnosis:
        def start() -> tuple[Network, Task]:
            model = subject.fresh()
            return model, subject.task(model)

        run, spec, data = subject.run, subject.spec, self._data
        with subject.isolated():
            if not run.items or not self._predicts_nodes:
                progress = Progress(train_loss=[0.0] * run.info.epochs)
                cause = explain_divergence(start, spec, data, subject.split, progress)
            else:  # training ended well, and other nodes' outputs did not
                model = subject.trained()
                view = self._whole_graph(spec.row_normalize, model.takes_sparse)
                cause = trace(model, lambda: view.scores(model), spec, data)
        if subject.method.factory is not None:  # no `Spec` would repeat its fault
            cause = replace(cause, cures=[])
        return Diagnosis([as_finding(cause, spec, data, self._plan)])

    def _snapshot(self, subject: "_Subject", model: Network) -> Snapshot:
        if not self._predicts_nodes:
            return task_snapshot(model, subject.task(model), self._data.timeline is not None)
        view = self._whole_graph(subject.spec.row_normalize, model.takes_sparse)
        labels = Labels(self._data, subject.split, METRICS[self._trainer.metric], standardized=True)
        sample = self._sample(laplacian_exponent(model))
        return node_snapshot(model, lambda: view.scores(model), sample, labels)[0]

    def _view(
        self, row_normalize: bool, sparse: bool, nodes: Any = None, reach: Any = None
    ) -> View:
        form: dict[str, Any] = {"row_normalize": row_normalize, "sparse": sparse}
        return View(self._data.features, self._data.graph, nodes, reach=reach, **form)

    def _with_costs(self, row: Row, profile: Profile) -> Profile:
        from gcnlab.diagnostics.costs import encoder_latency, latency, peak_memory

        subject = self._subject(row, 0)
        with subject.isolated():
            model = subject.trained()
            task = subject.task(model)
            profile = replace(
                profile, peak_memory=peak_memory(model, lambda: next(task.losses(model)))
            )
            if self._data.timeline is not None:  # it has no one graph to time
                return profile
            if not self._predicts_nodes:
                embedding = encoder_latency(model, lambda: task.validation(model))
                return replace(profile, latency=embedding)
            form = subject.spec.row_normalize, model.takes_sparse
            random, nodes = np.random.default_rng(0), self._data.num_nodes
            whole, reach = self._whole_graph(*form), model.reach(training=False)

            def score_a_few() -> object:
                chosen = random.choice(nodes, min(_SCORED_AT_ONCE, nodes), replace=False)
                if reach is None:
                    return whole.scores(model)[torch.from_numpy(chosen)]
                return self._view(*form, chosen, reach).scores(model)

            times = latency(lambda: whole.scores(model)), latency(score_a_few)
        return replace(profile, latency=times[0], latency_32=times[1])

    def _without_edges(self, row: Row) -> WithoutEdges | None:
        """Against the best control that reads none; one model that the edges help clears them."""
        rows = [one for one in self._rows if one.valid_mean is not None and one.spec is not None]
        plain = [
            one for one in rows if one.role == "control" and one.name.startswith(_WITHOUT_EDGES)
        ]
        if not plain or row.valid_mean is None:
            return None
        best = max(plain, key=lambda one: one.valid_mean or 0.0)
        with_edges = max(one.valid_mean or 0.0 for one in rows if one.role != "control")
        return WithoutEdges(f"for {best.name}", best.valid_mean or 0.0, row.valid_mean, with_edges)


class _Subject:
    """One stored run, brought back to life on the CPU."""

    def __init__(self, trainer: Trainer, plan: Plan, row: Row, number: int, run: Run) -> None:
        assert row.spec is not None
        self._trainer, self.run, self.spec = trainer, run, Spec(**row.spec)
        self.method = Method(self.spec, run.info.identity.get("factory", [None])[0])
        if self.method.factory not in (None, *trainer.factories):
            raise InputError("it is a model of your own, whose code is not stored")
        self.split = trainer.data.split(
            plan.only_split - 1 if plan.only_split else number, plan.seed
        )

    def isolated(self) -> Any:
        return isolated(self.run.info.identity["seed"], self.run.info.threads, torch.device("cpu"))

    def fresh(self) -> Network:
        return self._trainer.build(self.method, self.run.info.identity["seed"]).cpu()

    def task(self, model: Network) -> Task:
        return self._trainer.problem.task(
            model, self.spec, self.split, METRICS[self._trainer.metric]
        )

    def trained(self) -> Network:
        model = self.fresh()
        model.load_state_dict({name: torch.tensor(w) for name, w in self.run.weights.items()})
        return model.eval()
