"""Checking one published claim against a finished study."""

from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean, median, stdev

import numpy as np
from scipy.special import fdtri, stdtrit

from gcnlab.data import Dataset
from gcnlab.metrics import metric_named
from gcnlab.problems.registry import learner_for
from gcnlab.spec.claims import Claim
from gcnlab.store import Run, StudyFolder
from gcnlab.store.outcome import Outcome
from gcnlab.study.verdicts import Judge, difference


@dataclass(frozen=True)
class Figure:
    value: float
    std: float | None = None
    interval: tuple[float, float] | None = None


def not_run(claim: Claim, reason: str) -> Outcome:
    unit = "%" if claim.relative else "" if claim.measure.startswith("cosine") else "points"
    return Outcome(claim.what, claim.study, unit, claim.reported, "not run", reason)  # type: ignore[arg-type]


class StudyOutcome:
    def __init__(self, folder: StudyFolder, data: Dataset) -> None:
        self._results = folder.read_results()[0]
        self._rows = {row.name: row for row in self._results.variants}
        self._problem, self._metric = learner_for(data), metric_named(self._results.metric)
        self._read_run, self._diagnoses = cache(folder.read_run), folder.read_diagnoses()

    def outcome(self, claim: Claim) -> Outcome:
        for name in (claim.row, *claim.against):
            if self._rows[name].mean is None:
                return not_run(claim, f"{name}: {'; '.join(self._rows[name].flags)}")
            if claim.is_reading and not self._values(name, claim.measure):
                return not_run(claim, " ".join([f"{name}:", *self._diagnoses[name].notes]))
        figure, rival = self._figure(claim)
        if claim.test in ("rise", "fall") and figure.interval is None:
            return not_run(claim, "too few runs for an interval")
        holds, reason = verdict(claim, figure)
        remarks = [f"against {rival}"] * (len(claim.against) > 1) + [reason]
        remarks += ["public data stands in for the claim's own"] * claim.stand_in
        return replace(
            not_run(claim, "; ".join(remarks)),
            status="reproduced" if holds else "not reproduced",
            measured=figure.value,
            std=figure.std,
            interval=None if figure.interval is None else list(figure.interval),
            runs=1 if claim.is_reading else self._results.runs,
        )

    def _figure(self, claim: Claim) -> tuple[Figure, str | None]:
        if not claim.against:
            values = self._values(claim.row, claim.measure)
            return Figure(fmean(values), stdev(values) if len(values) > 1 else None), None
        hardest = max if claim.test == "fall" else min
        differences = [(self._difference(claim, rival), rival) for rival in claim.against]
        return hardest(differences, key=lambda pair: _weak_end(claim, pair[0]))

    def _difference(self, claim: Claim, rival: str) -> Figure:
        if claim.relative:
            own, other = (self._values(name, claim.measure) for name in (claim.row, rival))
            return (spread_change if claim.measure == "spread" else relative_change)(own, other)
        pair = self._runs(rival), self._runs(claim.row)
        items = [run.items["test_items"] for run in pair[0]]
        contrast = difference(*([run.items["test_outputs"] for run in runs] for runs in pair))
        metric = self._metric if claim.measure == "score" else metric_named(claim.measure)
        data = self._problem.data
        clusters = data.dependence(np.unique(np.concatenate(items))).clusters
        judge = Judge(metric, data.labels.values, [len(items)], 0, data.subjects, clusters)
        judged = judge.look(items, {claim.row: contrast})[claim.row]
        ends = judged.interval and (100 * judged.interval[0], 100 * judged.interval[1])
        return Figure(100 * judged.difference, interval=ends)

    def _runs(self, row: str) -> list[Run]:
        return [run for key in self._rows[row].runs if (run := self._read_run(key))]

    def _values(self, row: str, measure: str) -> list[float]:
        """The measure's value in each run, or its one value if it comes from a diagnosis."""
        if measure == "latency":
            return self._diagnoses[row].profile.latency[:1]
        if measure.startswith("cosine/"):
            number = int(measure.partition("/")[2])
            return [
                layer.cosine or 0.0 for layer in self._diagnoses[row].layers[number - 1 : number]
            ]
        if measure == "seconds":
            return [median(run.info.seconds / run.info.epochs for run in self._runs(row))]
        return [self._of_run(run, measure) for run in self._runs(row)]

    def _of_run(self, run: Run, measure: str) -> float:
        items, outputs = run.items["test_items"], run.items["test_outputs"]
        if "/" not in measure:
            metric = self._metric if measure in ("score", "spread") else metric_named(measure)
            return 100 * metric.score(outputs, run.items["test_labels"])
        title, line, column = measure.split("/")
        table = self._problem.breakdown(items, outputs, self._metric)[title]
        return float(100 * table[column][list(next(iter(table.values()))).index(line)])


def relative_change(own: list[float], other: list[float]) -> Figure:
    """The change of the mean in percent, with a paired t interval over the runs alone."""
    changes = 100 * (np.array(own) - other) / fmean(other)
    mean, count = float(changes.mean()), len(changes)
    if count < 2:
        return Figure(mean)
    half = float(stdtrit(count - 1, 0.975) * changes.std(ddof=1) / np.sqrt(count))
    return Figure(mean, interval=(mean - half, mean + half))


def spread_change(own: list[float], other: list[float]) -> Figure:
    """The change of the standard deviation in percent, with the F interval of a variance ratio."""
    if len(own) < 2 or not stdev(other):
        return Figure(0.0)
    ratio, reach = stdev(own) / stdev(other), float(fdtri(len(own) - 1, len(own) - 1, 0.975)) ** 0.5
    return Figure(
        100 * (ratio - 1), interval=(100 * (ratio / reach - 1), 100 * (ratio * reach - 1))
    )


def _weak_end(claim: Claim, figure: Figure) -> float:
    return figure.value if figure.interval is None else figure.interval[claim.test == "fall"]


def verdict(claim: Claim, figure: Figure) -> tuple[bool, str]:
    """Whether the claim holds, and why."""
    if claim.test in ("rise", "fall"):
        assert figure.interval is not None
        return _change_verdict(claim, figure.interval)
    assert claim.reported is not None
    gap = figure.value - claim.reported
    if claim.test == "above":
        return gap > 0, f"{'above' if gap > 0 else 'not above'} it"
    if abs(gap) <= claim.tolerance:
        is_loose = any(abs(end - claim.reported) > claim.tolerance for end in figure.interval or ())
        return True, f"within {claim.tolerance:g}" + ", though the interval is not" * is_loose
    if claim.rerun is not None and abs(figure.value - claim.rerun) <= claim.tolerance:
        return True, f"within {claim.tolerance:g} of the rerun's {claim.rerun:g}"
    return False, f"{'higher' if gap > 0 else 'lower'} by more than {claim.tolerance:g}"


def _change_verdict(claim: Claim, interval: tuple[float, float]) -> tuple[bool, str]:
    """The interval must exclude zero and reach the claim."""
    sign = 1 if claim.test == "rise" else -1
    least, most = sorted(sign * end for end in interval)
    if most < 0:
        return False, "it goes the other way"
    if most < sign * (claim.reported or 0.0):
        return False, "the interval stops short of the claim"
    if least <= 0:
        return False, "the interval includes zero"
    return True, "the interval excludes zero" + " and reaches the claim" * bool(claim.reported)
