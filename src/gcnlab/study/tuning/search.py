"""`gcnlab tune`: search within a time budget, confirm the winner, and ablate its changes."""

import hashlib
import json
import math
import time
from bisect import bisect
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from itertools import accumulate
from statistics import fmean
from typing import Any

from gcnlab.errors import InputError
from gcnlab.hardware import available_memory
from gcnlab.methods.network import NetworkMethod
from gcnlab.problems.registry import problem_of
from gcnlab.spec import Spec
from gcnlab.spec.plan import TUNED
from gcnlab.spec.text import format_changes
from gcnlab.store import Run
from gcnlab.study.comparison import compare_variants, planned_rows
from gcnlab.study.experiment import Experiment
from gcnlab.study.jobs import Job
from gcnlab.study.mini_batches import switch_to_batches
from gcnlab.study.planning.resources import memory_for
from gcnlab.study.tuning.ranking import smoothed_score
from gcnlab.study.tuning.sampler import Proposal, Sampler, Trial
from gcnlab.training import Progress

_PRUNING_EPOCHS = (50, 120, 300)
_LEADERS, _BEHIND = 5, 2  # a trial is pruned if it is this many margins behind all the leaders
_FEWEST_FINALISTS, _MOST_FINALISTS, _CONFIRMATIONS = 4, 24, 3
_CONFIRMING_SHARE = 0.1  # of the budget, which allows more finalists where trials are cheap
_FEWEST_RUNS, _MOST_RUNS = 3, 10
# The most of the budget that the final comparison may take. It also limits how long one trial
# may train, since the winner is trained again for each ablation.
_FINAL_SHARE = 0.6


def _runs_within(seconds: float, each: float) -> int:
    return min(max(int(seconds / each), _FEWEST_RUNS), _MOST_RUNS)


class Search:
    def __init__(self, experiment: Experiment, held: Mapping[str, Any], budget: float) -> None:
        self._experiment, self._held, self._budget = experiment, held, budget
        switch_to_batches(experiment, [NetworkMethod(Spec(**experiment.plan.baseline))])
        self._base = Spec(**experiment.plan.baseline)
        self._sample = experiment.trial(NetworkMethod(self._base), 0)
        self._workers = experiment.executor.concurrency(self._sample.threads)
        self._memory = available_memory()
        searched = json.dumps([self._sample.identity, sorted(held)], sort_keys=True)
        name = hashlib.sha256(searched.encode()).hexdigest()[:8]
        space = problem_of(experiment.data).search_space(self._base)
        self._sampler = Sampler(
            experiment.folder, name, space, self._base, held, experiment.plan.seed
        )
        trials = self._sampler.trials
        self._started = time.monotonic() - (trials[-1].searched if trials else 0.0)
        self._running: dict[str, Proposal] = {}

    def run(self) -> None:
        experiment = self._experiment
        samples = [self._sample] * self._workers
        jobs = map(experiment.with_data, self._jobs())
        with closing(experiment.executor.run(jobs, samples)) as runs:
            for run in runs:
                self._sampler.record(self._trial(run))
                experiment.listener("searching", min(self._elapsed(), self._budget), self._budget)
        self._compare(self._confirmed())

    def _compare(self, winner: Trial) -> None:
        experiment, spec = self._experiment, Spec(**winner.spec)
        changes = {TUNED: spec, **self._ablations(spec)}
        experiment.plan = experiment.plan.but(
            variants={name: other.changes_from(self._base) for name, other in changes.items()},
            against={name: TUNED for name in changes if name != TUNED},
        )
        # An ablation can cost far more than the winner does, so time one run of each.
        first = [experiment.job(entry.method, 0) for entry in planned_rows(experiment)]
        seconds = sum(run.info.seconds for run in experiment.complete(first).values())
        reserved = self._final_runs(winner) * winner.seconds * self._final_rows(spec)
        experiment.plan = experiment.plan.but(runs=_runs_within(reserved, seconds))
        compare_variants(experiment)

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _jobs(self) -> Iterator[Job]:
        while not self._sampler.trials or self._elapsed() + self._reserve() < self._budget:
            if (proposal := self._sampler.propose()) is None:
                return
            method = NetworkMethod(proposal.spec)
            need = memory_for(self._experiment.data, method) * self._workers
            if self._sampler.trials and need > self._memory:
                continue
            pruning_thresholds = {} if proposal.is_start else self._pruning_thresholds()
            allowed = self._final_seconds() / (_FEWEST_RUNS * self._final_rows(proposal.spec))
            # With one seed for all, the search would fit that seed's luck.
            attempt = len(self._sampler.trials) + len(self._running)
            job = self._experiment.trial(method, 0, pruning_thresholds, allowed, attempt)
            self._running[job.key] = proposal
            yield replace(job, threads=self._sample.threads)  # what the workers were sized for

    def _leaders(self, count: int) -> list[Trial]:
        whole = [t for t in self._sampler.trials if t.valid_score is not None and not t.pruned]
        return sorted(whole, key=lambda trial: -trial.value)[:count]

    def _finalists(self) -> list[Trial]:
        leaders = self._leaders(_MOST_FINALISTS)
        allowed = _CONFIRMING_SHARE * self._budget * self._workers / _CONFIRMATIONS
        affordable = bisect(list(accumulate(trial.seconds for trial in leaders)), allowed)
        return leaders[: max(affordable, _FEWEST_FINALISTS)]

    def _pruning_thresholds(self) -> dict[int, float]:
        reached = zip(*(trial.reached for trial in self._leaders(_LEADERS)), strict=True)
        return {
            epoch: min(scores) - _BEHIND * self._experiment.usual_margin
            for epoch, scores in zip(_PRUNING_EPOCHS, reached, strict=False)
        }

    def _trial(self, run: Run) -> Trial:
        info, proposal = run.info, self._running.pop(run.info.key)
        spec, sign = proposal.spec, self._experiment.metric.sign
        curve = [sign * score for score in run.curves.get("valid_score", [])]
        progress = Progress(**run.curves, best_epoch=info.best_epoch, sign=sign)
        stopped = progress.out_of_patience(spec)
        cut_short = info.epochs < spec.epochs and not stopped
        pruned = cut_short and info.epochs in _PRUNING_EPOCHS
        if cut_short and not pruned and not info.failure:
            spec = spec.but(epochs=info.epochs)  # so that it is trained again for just as long
        score = smoothed_score(run)
        reached = [max(curve[:epoch], default=0.0) for epoch in _PRUNING_EPOCHS]
        drawn = spec.settings(), proposal.family, proposal.picks
        return Trial(*drawn, score, pruned, info.seconds, self._elapsed(), reached)

    def _ablations(self, spec: Spec) -> dict[str, Spec]:
        """Return the spec with each of its changes undone in turn, where that is valid."""
        others = {}
        for key in spec.changes_from(self._base).keys() - {"epochs"}:
            back = {key: getattr(self._base, key)}
            if key == "transform":  # many steps of spreading are cheap, and as many layers are not
                back["layers"] = self._base.layers
            with suppress(InputError):
                others[f"{TUNED},{format_changes(back)}"] = spec.but(**back)
        return dict(sorted(others.items()))

    def _final_seconds(self) -> float:
        return _FINAL_SHARE * self._budget * self._workers

    def _final_rows(self, spec: Spec) -> int:
        return len(self._ablations(spec)) + 2

    def _final_runs(self, winner: Trial) -> int:
        rows = self._final_rows(Spec(**winner.spec))
        return _runs_within(self._final_seconds(), winner.seconds * rows)

    def _reserve(self) -> float:
        """Estimate the seconds that confirmation and the final comparison would take from now."""
        finalists = self._finalists()
        confirming = _CONFIRMATIONS * sum(trial.seconds for trial in finalists)
        if not finalists:
            return 0.0
        slowest = max(finalists, key=lambda trial: trial.seconds)
        runs = self._final_rows(Spec(**slowest.spec)) * self._final_runs(slowest)
        return (confirming + runs * slowest.seconds) / self._workers

    def _confirmed(self) -> Trial:
        """Rerun the finalists on fresh seeds and return the best, as one trial is partly luck."""
        finalists, experiment = self._finalists(), self._experiment
        if not finalists:
            raise InputError(
                "no trial finished; run `gcnlab compare` to see why the baseline fails"
            )
        methods = [NetworkMethod(Spec(**trial.spec)) for trial in finalists]
        jobs = [[experiment.trial(one, n + 1) for n in range(_CONFIRMATIONS)] for one in methods]
        runs = experiment.complete([job for own in jobs for job in own], "confirming")

        def mean(own: list[Job]) -> float:
            scores = [smoothed_score(runs[job.key]) for job in own]
            return fmean(-math.inf if score is None else score for score in scores)

        return max(zip(finalists, jobs, strict=True), key=lambda pair: mean(pair[1]))[0]
