"""Diagnosing a study's variants from their stored runs."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

from gcnlab.diagnostics.commands import as_finding
from gcnlab.diagnostics.infer_spec import infer_spec
from gcnlab.diagnostics.probes.measure import (
    Labels,
    Measurements,
    laplacian_exponent,
    measure_encoder,
    measure_node_model,
)
from gcnlab.diagnostics.probes.sample import GraphSample
from gcnlab.diagnostics.rules.causes import RULES_VERSION, causes
from gcnlab.diagnostics.rules.curves import CurveSummary, training_profile
from gcnlab.diagnostics.rules.evidence import Evidence, WithoutEdges
from gcnlab.diagnostics.rules.fit import has_converged
from gcnlab.diagnostics.rules.nonfinite import trace
from gcnlab.errors import InputError
from gcnlab.hardware import available_memory
from gcnlab.methods.method import METHODS
from gcnlab.metrics import metric_named
from gcnlab.models import Network
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.registry import problem_of
from gcnlab.spec import Spec
from gcnlab.spec.plan import Plan
from gcnlab.store import Results, Row, StudyFolder
from gcnlab.store.diagnosis import Cause, Diagnosis
from gcnlab.study.diagnosis.restored_run import RestoredRun
from gcnlab.study.planning.resources import memory_for
from gcnlab.study.trainer import Trainer

_FAILED = "It could not be"
_NO_RUN = "a run is missing or damaged; `gcnlab compare` computes it again"


def update_diagnoses(
    trainer: Trainer,
    plan: Plan,
    folder: StudyFolder,
    results: Results,
    explained: Mapping[str, Cause] | None = None,
    profiled: Collection[str] = (),
) -> dict[str, Diagnosis]:
    """Diagnose the variants whose stored diagnosis is out of date, and store the result.

    A variant that cannot be examined gets a note. The `profiled` ones also get their latency and
    memory, which take a second each. `explained` maps run keys to known causes of divergence,
    which saves training those runs again. The folder must be locked.
    """
    diagnoser = _Diagnoser(trainer, plan, folder, results, explained or {})
    stored = folder.read_diagnoses()
    found = {
        row.name: diagnoser.updated(row, stored.get(row.name), row.name in profiled)
        for row in results.variants
        if row.role in ("baseline", "variant")
    }
    if found != stored:
        folder.write_diagnoses(found)
    return found


class _Diagnoser:
    def __init__(
        self,
        trainer: Trainer,
        plan: Plan,
        folder: StudyFolder,
        results: Results,
        explained: Mapping[str, Cause],
    ) -> None:
        self._plan, self._folder = plan, folder
        self._trainer_for = cache(lambda split: trainer.on(trainer.data.encoded_for(split)))
        self._trainer = self._trainer_for(plan.split_number(0, trainer.data.test_parts))
        self._data, self._results, self._explained = self._trainer.data, results, explained
        self._sample = cache(lambda exponent: GraphSample(self._data.graph, exponent))
        self._predicts_nodes = problem_of(self._data).scores_in_one_pass
        self._inputs = Inputs(self._data)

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
                restored = self._restore(row, 0)
                with restored.isolated():
                    profile = restored.with_costs(diagnosis.profile, self._inputs)
                diagnosis = replace(diagnosis, profile=profile)
        except Exception as error:  # a user's code runs here, and the results stand without it
            reason = str(error) if isinstance(error, InputError) else repr(error)
            note = f"{_FAILED} {'timed' if diagnosis.source else 'examined'}: {reason}"
            diagnosis = replace(diagnosis, notes=[*diagnosis.notes, note])
        return diagnosis

    def _diagnose(self, row: Row) -> Diagnosis:
        runs = [self._folder.read_run(key) for key in row.runs]
        for number, run in enumerate(runs):
            if run is not None and run.info.failure:
                return self._diverged(self._restore(row, number))
        finished = [run for run in runs if run is not None]
        if len(finished) < len(runs):
            raise InputError("; ".join(row.flags) if row.mean is None else _NO_RUN)
        restored, notes = self._restore(row, 0), []
        spec, measured = restored.spec, Measurements()
        in_one_pass = restored.method.but(batch_size=0)
        if memory_for(self._data, in_one_pass) > max(available_memory(), 1 << 30):
            notes.append("Its layers were not examined, for want of memory.")
        else:
            with restored.isolated():
                model = restored.trained()
                measured = self._measure(restored, model)
            if restored.method.factory is not None:
                spec = infer_spec(model, measured.layers, spec)
        case = Evidence(spec, measured, CurveSummary.of(finished), self._without_edges(row))
        findings = [as_finding(cause, spec, self._data, self._plan) for cause in causes(case)]
        profile = training_profile(finished, [run for run in finished if has_converged(run, case)])
        return Diagnosis(findings, measured.layers, measured.degrees, profile, notes)

    def _restore(self, row: Row, number: int) -> RestoredRun:
        run = self._folder.read_run(row.runs[number], weights=True)
        if run is None:
            raise InputError(_NO_RUN)
        place = self._plan.split_number(number, self._data.test_parts)
        spec, split = Spec(**run.info.identity["spec"]), self._data.split(place, self._plan.seed)
        return RestoredRun(self._trainer_for(place), spec, split, run)

    def _diverged(self, restored: RestoredRun) -> Diagnosis:
        cause = self._explained.get(restored.run.info.key) or self._why_diverged(restored)
        if restored.method.factory is not None:  # no `Spec` would repeat its fault
            cause = replace(cause, cures=[])
        return Diagnosis([as_finding(cause, restored.spec, self._data, self._plan)])

    def _why_diverged(self, restored: RestoredRun) -> Cause:
        run, method = restored.run, restored.method
        with restored.isolated():
            if run.items and self._predicts_nodes:  # training ended, but an output is not finite
                model = restored.trained()
                data = restored.trainer.data
                view = Inputs(data).whole(model, restored.spec)
                return trace(model, lambda: view.scores(model), restored.spec, data)
            return restored.trainer.why_diverged(
                method, restored.seed, restored.split, run.info.epochs
            )

    def _measure(self, restored: RestoredRun, model: Network) -> Measurements:
        if not self._predicts_nodes:
            return measure_encoder(
                model, restored.task(model), problem_of(self._data).has_snapshots
            )
        view = self._inputs.whole(model, restored.spec)
        labels = Labels(
            self._data, restored.split, metric_named(self._trainer.metric), standardized=True
        )
        sample = self._sample(laplacian_exponent(model))
        return measure_node_model(model, lambda: view.scores(model), sample, labels)[0]

    def _without_edges(self, row: Row) -> WithoutEdges | None:
        """Compare the row, and the study's best model, with the best control that uses no edges."""
        rows = [one for one in self._results.variants if one.valid_mean is not None]
        names = [name for name, method in METHODS.items() if method.ignores_edges]
        plain = [one for one in rows if one.role == "control" and one.name.split(",")[0] in names]
        if not plain or row.valid_mean is None:
            return None
        models = [one for one in rows if one.role in ("baseline", "variant")]
        best, strongest = (max(own, key=self._results.on_validation) for own in (plain, models))
        with_edges = strongest.valid_mean or 0.0
        return WithoutEdges(f"for {best.name}", best.valid_mean or 0.0, row.valid_mean, with_edges)
