"""Running a comparison, from its plan to its stored table."""

from collections.abc import Sequence
from datetime import date
from importlib import metadata
from typing import Any

from gcnlab.data import Dataset
from gcnlab.spec.plan import TUNED, Plan
from gcnlab.store import Results
from gcnlab.study.experiment import Experiment
from gcnlab.study.mini_batches import switch_to_batches
from gcnlab.study.planning.grid import grid_effects
from gcnlab.study.planning.rows import PlannedRow, plan_rows
from gcnlab.study.random_search import tune_rows
from gcnlab.study.rounds import Rounds
from gcnlab.study.summary import run_log, summarize_effects, summarize_rows


def planned_rows(experiment: Experiment) -> list[PlannedRow]:
    trainer = experiment.trainer
    return plan_rows(experiment.plan, trainer.factories, trainer.count_parameters)


def compare_variants(experiment: Experiment) -> None:
    entries = planned_rows(experiment)
    if switch_to_batches(experiment, [entry.method for entry in entries]):
        entries = planned_rows(experiment)
    experiment.folder.write_plan(experiment.plan.to_toml(), experiment.data.fingerprint)
    if experiment.plan.tune:
        entries = tune_rows(experiment, entries)
    run_comparison(experiment, entries)


def run_comparison(experiment: Experiment, entries: Sequence[PlannedRow]) -> None:
    """Do the rows' runs, and store the table and diagnoses. The folder must be locked."""
    plan, data = experiment.plan, experiment.data
    folder, metric = experiment.folder, experiment.metric
    rounds = Rounds(experiment, entries, grid_effects(plan.grid))
    rounds.run()

    from gcnlab.study.diagnosis.stored_runs import update_diagnoses

    rows = summarize_rows(rounds)
    most_runs = max(len(row.runs) for row in rows)
    exportable = [row.name for row in rows if row.can_be_best]
    results = Results(
        metric.name,
        rows,
        most_runs,
        experiment.margin,
        _describe(experiment, most_runs) | {"dependence": rounds.dependence},
        lower_is_better=metric.lower_is_better,
        in_percent=metric.in_percent,
        best=rounds.best_on_validation(exportable) if exportable else None,
        max_runs=rounds.looks[-1] if plan.runs is None else None,
        against=plan.reference,
        effects=summarize_effects(rounds),
    )
    trained = {entry.name: rounds.runs[entry.name] for entry in entries}
    folder.write_table("runs.csv", run_log(trained))
    folder.write_results(results, data.recipe.to_dict())
    explained = {run.info.key: run.cause for own in trained.values() for run in own if run.cause}
    update_diagnoses(experiment.trainer, plan, folder, results, explained)


def _splits_used(data: Dataset, plan: Plan, runs: int) -> str:
    """Describe the splits. Runs take them in turn, and may be too few to use all."""
    parts, described = data.test_parts, data.describe_split()
    if parts < 2:
        return described
    noun = "split" if data.given_splits else "fold"
    if not described.startswith(str(parts)):
        described = f"{parts} splits {described}"
    if plan.only_split or runs == 1:
        return f"{noun} {plan.only_split or 1} of {described}"
    first = f"the first {runs}" + " folds" * (noun == "fold")
    return f"{first} of {described}" if runs < parts else described


def _describe(experiment: Experiment, runs: int) -> dict[str, Any]:
    data = experiment.data
    return {
        "name": data.name,
        "nodes": data.num_nodes,
        "items": data.items,
        "features": data.num_features,
        "split": _splits_used(data, experiment.plan, runs),
        "could_fold": data.could_fold and TUNED not in (experiment.plan.variants or {}),
        "date": date.today().isoformat(),
        "version": _version(),
        "fingerprint": data.fingerprint,
        "check": experiment.data_check.lines(),
        "notes": [note.text() for note in data.notes if note.kind != "leak"] + experiment.notes,
        "device": experiment.executor.device.type,
        "leaks": [note.message for note in data.notes if note.kind == "leak"],
    }


def _version() -> str:
    try:
        return metadata.version("gcnlab")
    except metadata.PackageNotFoundError:  # it runs from a source folder
        return ""
