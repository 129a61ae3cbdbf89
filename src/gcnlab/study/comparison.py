"""Running a comparison, from its plan to its stored table."""

from collections.abc import Sequence
from typing import Any

from gcnlab.data import Dataset
from gcnlab.spec.plan import Plan
from gcnlab.store import Results
from gcnlab.study.experiment import Experiment
from gcnlab.study.mini_batches import switch_to_batches
from gcnlab.study.planning.rows import PlannedRow, plan_rows
from gcnlab.study.random_search import tune_rows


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
    plan, data, folder = experiment.plan, experiment.data, experiment.folder
    jobs = {
        entry.name: [experiment.job(entry.method, run) for run in range(plan.runs)]
        for entry in entries
    }
    done = experiment.complete([job for own in jobs.values() for job in own])
    runs = {name: [done[job.key] for job in own] for name, own in jobs.items()}

    from gcnlab.study.diagnosis.stored_runs import update_diagnoses
    from gcnlab.study.summary import run_log, summarize

    rows = summarize(entries, runs, experiment.metric, experiment.trainer.learner, plan.margin)
    facts = _describe(experiment)
    results = Results(experiment.metric.name, rows, plan.runs, plan.margin, facts)
    folder.write_table("runs.csv", run_log(runs))
    folder.write_results(results, data.recipe.to_dict())
    explained = {key: run.cause for key, run in done.items() if run.cause}
    update_diagnoses(experiment.trainer, plan, folder, results, explained)


def _splits_used(data: Dataset, plan: Plan) -> str:
    """Describe the splits. Runs take the given ones in turn, and may be too few to use all."""
    given, described = data.given_splits, data.describe_split()
    if given < 2:
        return described
    if not described.startswith(str(given)):
        described = f"{given} splits {described}"
    if plan.only_split or plan.runs == 1:
        return f"split {plan.only_split or 1} of {described}"
    return f"the first {plan.runs} of {described}" if plan.runs < given else described


def _describe(experiment: Experiment) -> dict[str, Any]:
    data = experiment.data
    return {
        "name": data.name,
        "nodes": data.num_nodes,
        "items": data.items,
        "features": data.num_features,
        "split": _splits_used(data, experiment.plan),
        "fingerprint": data.fingerprint,
        "check": experiment.data_check.lines(),
        "notes": [note.text() for note in data.notes if note.kind != "leak"] + experiment.notes,
        "device": experiment.executor.device.type,
        "leaks": [note.message for note in data.notes if note.kind == "leak"],
    }
