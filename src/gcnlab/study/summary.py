"""Summarising finished runs as a study's tables."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from gcnlab.formulas import escape_formula
from gcnlab.metrics import Metric
from gcnlab.problems.learner import Columns, Learner
from gcnlab.problems.problem import Problem
from gcnlab.spec.components import owners
from gcnlab.store import Row, Run
from gcnlab.study.planning.rows import PlannedRow
from gcnlab.study.verdicts import Comparison, Judgement, judge

_FAR_MORE_PARAMETERS = 1.5
_RUN_FIELDS = ("valid_score", "test_score", "best_epoch", "parameters", "seconds")


def summarize(
    entries: Sequence[PlannedRow],
    runs: Mapping[str, list[Run]],
    metric: Metric,
    learner: Learner[Any],
    margin: float,
) -> list[Row]:
    rows = {entry.name: _row(entry, runs[entry.name], learner.problem) for entry in entries}
    for entry in entries:
        row = rows[entry.name]
        row.baseline = max(
            entry.baselines, key=lambda name: on_validation(rows[name]), default=None
        )
        baseline = rows.get(row.baseline or "")
        if baseline and row.parameters >= _FAR_MORE_PARAMETERS * baseline.parameters > 0:
            row.flags.append(f"{row.parameters / baseline.parameters:.1f}x the parameters")
        if baseline and baseline.mean is None and row.mean is not None:
            row.flags.append("its baseline failed")

    finished = {name: row for name, row in rows.items() if row.mean is not None}
    for name, row in finished.items():
        tested = [(run.items["test_items"], run.items["test_outputs"]) for run in runs[name]]
        row.breakdown = _averaged([learner.breakdown(*one, metric) for one in tested])
    pairs = [(finished[row.baseline], row) for row in finished.values() if row.baseline in finished]
    if pairs:
        judgements = judge_runs(
            [(runs[a.name], runs[b.name]) for a, b in pairs], learner, metric, margin
        )
        for (_, row), judged in zip(pairs, judgements, strict=True):
            row.difference = judged.difference
            row.verdict, row.advice = judged.verdict, judged.advice
            row.interval = None if judged.interval is None else list(judged.interval)
    return list(rows.values())


def on_validation(row: Row) -> float:
    return -math.inf if row.valid_mean is None else row.valid_mean


def judge_runs(
    pairs: Sequence[tuple[list[Run], list[Run]]],
    learner: Learner[Any],
    metric: Metric,
    margin: float,
) -> list[Judgement]:
    """Judge the second list of runs in each pair against the first."""

    def of(runs: list[Run], name: str) -> list[Any]:
        return [run.items[name] for run in runs]

    comparisons = []
    for a, b in pairs:
        identical = [run.info.key for run in a] == [run.info.key for run in b]
        comparisons.append(Comparison(of(a, "test_outputs"), of(b, "test_outputs"), identical))
    items, subjects = of(pairs[0][0], "test_items"), learner.data.subjects
    return judge(
        metric, learner.target.values, items, comparisons, margin=margin, subjects=subjects
    )


def _averaged(by_run: list[dict[str, Columns]]) -> dict[str, Columns]:
    def mean(cells: Sequence[Any]) -> Any:
        known = [cell for cell in cells if cell is not None]
        return next(iter(known), None) if len(set(known)) < 2 else fmean(known)

    return {
        title: {
            name: [mean(cells) for cells in zip(*(run[title][name] for run in by_run), strict=True)]
            for name in columns
        }
        for title, columns in by_run[0].items()
    }


def _row(entry: PlannedRow, runs: list[Run], problem: Problem) -> Row:
    infos, method = [run.info for run in runs], entry.method
    row = Row(
        entry.name,
        entry.role,
        spec=infos[0].identity.get("spec"),
        runs=[info.key for info in infos],
        scores=[None if info.failure else info.test_score for info in infos],
        parameters=max(info.parameters for info in infos),
        seconds=fmean(info.seconds for info in infos),
        sweep=entry.sweep,
        description=method.description,
        flags=[entry.note] if entry.note else [],
    )
    if failures := [info.failure for info in infos if info.failure]:
        row.verdict = "failed"
        row.flags.append(f"{len(failures)} of {len(infos)} runs failed: {failures[0]}")
        return row
    scores = [score for score in row.scores if score is not None]
    row.mean, row.std = fmean(scores), stdev(scores) if len(scores) > 1 else None
    row.valid_mean = fmean(info.valid_score or 0.0 for info in infos)
    row.exportable = method.is_exportable

    # A component and its own options are one change.
    replaced = {f"{key}={value}" for key, value in entry.changes.items()}
    things = [key for key in entry.changes if not replaced & {*owners(key)}]
    if len(things) > 1:
        row.flags.append(f"changes {len(things)} things")
    row.flags += method.flags(problem, infos)
    return row


def run_log(runs: Mapping[str, list[Run]]) -> Columns:
    """Return the columns of runs.csv, which has a row for each run of each variant."""
    rows = [
        {
            "variant": escape_formula(name),
            "run": number,
            "key": run.info.key,
            "seed": run.info.identity["seed"],
            "split": run.info.identity["split"],
            **{field: getattr(run.info, field) for field in _RUN_FIELDS},
            "last_epoch": run.info.epochs,  # `epochs` is the spec's limit
            "failure": escape_formula(run.info.failure or ""),
            **run.info.identity.get("spec", {}),
        }
        for name, own in runs.items()
        for number, run in enumerate(own)
    ]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}
