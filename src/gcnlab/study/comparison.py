"""A whole comparison, from its plan to its stored table."""

from collections.abc import Sequence
from typing import Any

from gcnlab.spec.kinds import KINDS
from gcnlab.store import Results
from gcnlab.study.entries import Entry, plan_entries
from gcnlab.study.experiment import Experiment
from gcnlab.study.logs import run_log
from gcnlab.study.scale import switch_to_batches
from gcnlab.study.tuning.fair import tuned_entries


def entries_of(experiment: Experiment) -> list[Entry]:
    trainer = experiment.trainer
    return plan_entries(experiment.plan, trainer.factories, trainer.count_parameters)


def compare_variants(experiment: Experiment) -> None:
    entries = entries_of(experiment)
    if switch_to_batches(experiment, [entry.method for entry in entries]):
        entries = entries_of(experiment)
    experiment.folder.write_plan(experiment.plan.to_toml())
    if experiment.plan.tune:
        entries = tuned_entries(experiment, entries)
    run_comparison(experiment, entries)


def run_comparison(experiment: Experiment, entries: Sequence[Entry]) -> None:
    """The experiment's folder must be locked."""
    plan, data, folder = experiment.plan, experiment.data, experiment.folder
    jobs = {
        entry.name: [experiment.job(entry.method, run) for run in range(plan.runs)]
        for entry in entries
    }
    done = experiment.complete([job for own in jobs.values() for job in own])
    runs = {name: [done[job.key] for job in own] for name, own in jobs.items()}

    from gcnlab.study.examination import examine_study
    from gcnlab.study.summary import summarize

    rows = summarize(entries, runs, experiment.metric, experiment.trainer.problem, plan.margin)
    facts = _describe(experiment)
    results = Results(experiment.metric.name, rows, plan.runs, plan.margin, facts)
    folder.write_table("runs.csv", run_log(runs))
    folder.write_results(results, data.recipe.to_dict())
    explained = {key: run.cause for key, run in done.items() if run.cause}
    examine_study(experiment.trainer, plan, folder, results, explained)


def _describe(experiment: Experiment) -> dict[str, Any]:
    data, only_split = experiment.data, experiment.plan.only_split
    within = "" if only_split is None else f", within split {only_split}"
    return {
        "name": data.name,
        "nodes": data.num_nodes,
        "items": KINDS[data.kind].items,
        "features": data.num_features,
        "split": data.describe_split() + within,
        "fingerprint": data.fingerprint,
        "check": experiment.data_check.lines(),
        "notes": [note.text() for note in data.notes if note.kind != "leak"] + experiment.notes,
        "device": experiment.device.type,
        "leaks": [note.message for note in data.notes if note.kind == "leak"],
    }
