"""Summarising finished runs as a study's tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from gcnlab.formulas import escape_formula
from gcnlab.problems.learner import Columns
from gcnlab.problems.problem import Problem
from gcnlab.spec.components import owners
from gcnlab.store import Effect, Row, Run
from gcnlab.store.results import CHOSEN
from gcnlab.study.planning.rows import PlannedRow
from gcnlab.study.rounds import Rounds
from gcnlab.study.verdicts import Judgement

_FAR_MORE_PARAMETERS = 1.5
_MOST_PICKS_NAMED = 3
_RUN_FIELDS = ("valid_score", "test_score", "best_epoch", "parameters", "seconds")


def summarize_rows(rounds: Rounds) -> list[Row]:
    learner, metric = rounds.experiment.trainer.learner, rounds.experiment.metric
    rows = {one.name: _row(one, rounds.runs[one.name], learner.problem) for one in rounds.entries}
    for row in rows.values():
        row.baseline = rounds.baselines.get(row.name)
        baseline = rows.get(row.baseline or "")
        if baseline and row.parameters >= _FAR_MORE_PARAMETERS * baseline.parameters > 0:
            row.flags.append(f"{row.parameters / baseline.parameters:.1f}x the parameters")
        if baseline and baseline.mean is None and row.mean is not None:
            row.flags.append("its baseline failed")
        if row.mean is not None:
            runs = rounds.runs[row.name]
            tested = [(run.items["test_items"], run.items["test_outputs"]) for run in runs]
            row.breakdown = _averaged([learner.breakdown(*one, metric) for one in tested])
        if row.name in rounds.judged:
            judged, count = rounds.judged[row.name]
            _record(row, judged)
            if count < len(row.runs):  # it went on for the sake of an effect or of another row
                row.flags.append(f"judged on its first {count} runs")
    return [*rows.values(), *([_chosen_row(rounds)] if rounds.picks else [])]


def summarize_effects(rounds: Rounds) -> list[Effect]:
    effects = [Effect(one.name, one.kind, verdict="failed") for one in rounds.effects]
    for place, effect in enumerate(effects):
        if place in rounds.judged:
            judged, effect.runs = rounds.judged[place]
            _record(effect, judged)
    return effects


def _record(row: Row | Effect, judged: Judgement) -> None:
    row.difference, row.verdict = judged.difference, judged.verdict
    row.advice, row.needs = judged.advice, judged.needs
    row.interval = None if judged.interval is None else list(judged.interval)


def _chosen_row(rounds: Rounds) -> Row:
    """Summarise validation's choices. They are no one change, so the row has no verdict."""
    row = _scored(CHOSEN, "chosen", rounds.runs[CHOSEN])
    row.baseline = rounds.baselines[CHOSEN]
    if CHOSEN in rounds.judged:
        judged = rounds.judged[CHOSEN][0]
        row.difference = judged.difference
        row.interval = None if judged.interval is None else list(judged.interval)
    counts = Counter(rounds.picks)
    named = [f"{name} in {count}" for name, count in counts.most_common(_MOST_PICKS_NAMED)]
    row.flags.append(", ".join(named + ["..."] * (len(counts) > _MOST_PICKS_NAMED)))
    return row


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


def _scored(name: str, role: Any, runs: list[Run]) -> Row:
    infos = [run.info for run in runs]
    row = Row(
        name,
        role,
        spec=None,
        runs=[info.key for info in infos],
        scores=[None if info.failure else info.test_score for info in infos],
        parameters=max(info.parameters for info in infos),
        seconds=fmean(info.seconds for info in infos),
    )
    if not any(info.failure for info in infos):
        scores = [score for score in row.scores if score is not None]
        row.mean, row.std = fmean(scores), stdev(scores) if len(scores) > 1 else None
        row.valid_mean = fmean(info.valid_score or 0.0 for info in infos)
    return row


def _row(entry: PlannedRow, runs: list[Run], problem: Problem) -> Row:
    infos, method = [run.info for run in runs], entry.method
    row = _scored(entry.name, entry.role, runs)
    typical = entry.by_split.index(method) if entry.by_split else 0
    row.spec = infos[min(typical, len(infos) - 1)].identity.get("spec")
    row.sweep, row.description = entry.sweep, method.description
    row.flags += [entry.note] * bool(entry.note)
    if failures := [info.failure for info in infos if info.failure]:
        row.verdict = "failed"
        row.flags.append(f"{len(failures)} of {len(infos)} runs failed: {failures[0]}")
        return row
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
    return as_columns(rows)


def as_columns(rows: Sequence[Mapping[str, Any]]) -> Columns:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}
