"""Running a study in rounds, each for only those rows that more runs can still decide."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from gcnlab.metrics import Array
from gcnlab.store import Run
from gcnlab.store.results import CHOSEN
from gcnlab.study.experiment import Experiment
from gcnlab.study.planning.grid import PlannedEffect
from gcnlab.study.planning.looks import plan_looks, round_size
from gcnlab.study.planning.rows import PlannedRow
from gcnlab.study.verdicts import Contrast, Judge, Judgement

# What a study judges: a row by its name, or an effect by its position.
type Question = str | int


class Rounds:
    """Trains a study's rows round by round, and keeps their runs and final judgements."""

    def __init__(
        self,
        experiment: Experiment,
        entries: Sequence[PlannedRow],
        effects: Sequence[PlannedEffect] = (),
    ) -> None:
        self.experiment, self.entries, self.effects = experiment, entries, effects
        self.looks = plan_looks(experiment.plan, experiment.data.test_parts)
        self.runs: dict[str, list[Run]] = {}
        self.baselines: dict[str, str] = {}  # the row that each row is compared with
        self.picks: list[str] = []  # for each run of the chosen row, whose run it is
        self.judged: dict[Question, tuple[Judgement, int]] = {}  # with the number of runs
        self.dependence = ""

    def run(self) -> None:
        first, *later = self.looks
        self._train({entry.name for entry in self.entries}, first)
        questions = self._questions()
        if not questions:
            return
        judge = self._judge()
        waiting = self._look(judge, questions, first)
        for runs in later:
            if not waiting:
                break
            self._train({name for key in waiting for name in questions[key]}, runs)
            asked = [*waiting, CHOSEN] if self.picks and self._pick(runs) else waiting
            waiting = self._look(judge, {key: questions[key] for key in asked}, runs)
        # A row that fails late takes back what its earlier runs seemed to show.
        self.judged = {
            key: judged for key, judged in self.judged.items() if self._finished(*questions[key])
        }

    def best_on_validation(self, names: Sequence[str]) -> str:
        """Compare rows run by run, since some may have stopped before the others' splits."""
        finished = [name for name in names if self._finished(name)]
        if not finished:
            return names[0]
        longest = max(map(self._validation, finished), key=len)

        def lead(name: str) -> float:
            return fmean(a - b for a, b in zip(self._validation(name), longest, strict=False))

        return max(finished, key=lead)

    def _train(self, names: set[str], count: int) -> None:
        experiment = self.experiment
        jobs = {
            entry.name: [
                experiment.job(entry.method_for(run), run)
                for run in range(len(self.runs.get(entry.name, ())), count)
            ]
            for entry in self.entries
            if entry.name in names
        }
        activity = "training" if count == self.looks[0] else f"training to {count} runs"
        done = experiment.complete([job for own in jobs.values() for job in own], activity)
        for name, own in jobs.items():
            self.runs.setdefault(name, []).extend(done[job.key] for job in own)

    def _questions(self) -> dict[Question, dict[str, float]]:
        """Return the weights that each question gives to the rows' scores."""
        for entry in self.entries:
            if entry.baselines:
                self.baselines[entry.name] = self.best_on_validation(entry.baselines)
        # Only where one run validates on what another tests can a choice flatter its score.
        experiment = self.experiment
        overlap = experiment.plan.parts_used(experiment.data.test_parts) > 1
        if overlap and self._pick(self.looks[0]):
            references = [entry.name for entry in self.entries if not entry.baselines]
            self.baselines[CHOSEN] = self.best_on_validation(references)
        questions: dict[Question, dict[str, float]] = {
            name: {baseline: -1.0, name: 1.0} for name, baseline in self.baselines.items()
        }
        return questions | {place: effect.weights for place, effect in enumerate(self.effects)}

    def _pick(self, count: int) -> bool:
        """Give the chosen row the best model on validation in each run, if all have that many.

        Rows stop by their test scores, so a choice among those that are left would read them.
        """
        models = [entry.name for entry in self.entries if entry.role != "control"]
        models = [name for name in models if self._finished(name)]
        needed = [*models, self.baselines[CHOSEN]] if CHOSEN in self.baselines else models
        if len(models) < 2 or any(len(self.runs[name]) < count for name in needed):
            return False
        scores = np.array([self._validation(name)[:count] for name in models])
        self.picks = [models[best] for best in scores.argmax(0)]
        self.runs[CHOSEN] = [self.runs[name][run] for run, name in enumerate(self.picks)]
        return True

    def _judge(self) -> Judge:
        experiment, data = self.experiment, self.experiment.data
        tested = np.unique(np.concatenate(self._test_items(self.looks[0])))
        clusters, self.dependence = data.dependence(tested)
        controls = {entry.name for entry in self.entries if entry.role == "control"}
        return Judge(
            experiment.metric,
            data.labels.values,
            self.looks,
            experiment.margin,
            data.subjects,
            clusters,
            controls,
            round_size(experiment.plan, data.test_parts),
        )

    def _look(
        self, judge: Judge, questions: Mapping[Question, Mapping[str, float]], count: int
    ) -> list[Question]:
        """Judge these questions on `count` runs, and return those that are worth more."""
        asked = {key: weights for key, weights in questions.items() if self._finished(*weights)}
        outputs: dict[tuple[str, ...], list[Array]] = {}
        contrasts = {key: self._contrast(weights, count, outputs) for key, weights in asked.items()}
        judgements = judge.look(self._test_items(count), contrasts)
        self.judged |= {key: (judged, count) for key, judged in judgements.items()}
        return [key for key, judged in judgements.items() if judged.goes_on and key != CHOSEN]

    def _contrast(
        self,
        weights: Mapping[str, float],
        count: int,
        outputs: dict[tuple[str, ...], list[Array]],
    ) -> Contrast:
        """Rows with the very same runs cancel. Contrasts share `outputs`, and the work on them."""
        merged: dict[tuple[str, ...], float] = {}
        for name, weight in weights.items():
            runs = self.runs[name][:count]
            keys = tuple(run.info.key for run in runs)
            outputs.setdefault(keys, [run.items["test_outputs"] for run in runs])
            merged[keys] = merged.get(keys, 0.0) + weight
        return [(weight, outputs[keys]) for keys, weight in merged.items() if abs(weight) > 1e-9]

    def _test_items(self, count: int) -> list[Array]:
        return [self.experiment.split(run).test for run in range(count)]

    def _finished(self, *names: str) -> bool:
        return not any(run.info.failure for name in names for run in self.runs[name])

    def _validation(self, name: str) -> list[float]:
        """Return a row's validation score in each run, signed so that higher is better."""
        sign = self.experiment.metric.sign
        return [sign * (run.info.valid_score or 0.0) for run in self.runs[name]]
