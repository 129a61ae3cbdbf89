"""Optuna's sampler over the search space, with its trials kept in the study's folder."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from random import Random
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from gcnlab.errors import InputError
from gcnlab.models.network import derive_seed
from gcnlab.spec import Spec
from gcnlab.spec.search_space import Space
from gcnlab.store import StudyFolder

_MOST_REDRAWS = 70
_FALLING_BEHIND = 0.015  # a family this far behind the best gets 1/e of its time
_HALF_LIFE = 40  # in trials, of the share of settings that are inherited


@dataclass
class Proposal:
    spec: Spec
    family: str
    picks: dict[str, tuple[int, list[Any]]]  # by name: the index picked, and the values
    is_start: bool


@dataclass
class Trial:
    spec: dict[str, Any]
    family: str
    picks: dict[str, tuple[int, list[Any]]]
    valid_score: float | None  # from `smoothed_score`, so higher is better; None if it failed
    pruned: bool
    seconds: float
    searched: float  # seconds of search up to its end
    reached: list[float]  # its best validation score by each pruning epoch

    @property
    def value(self) -> float:
        return -1e9 if self.valid_score is None else self.valid_score


def _distribution(values: Sequence[Any]) -> BaseDistribution:
    if isinstance(values[0], str | bool):
        return CategoricalDistribution(range(len(values)))
    return IntDistribution(0, len(values) - 1)


class Sampler:
    """Proposes specs with one TPE sampler per model family; a shared one favours early leaders."""

    def __init__(
        self,
        folder: StudyFolder,
        name: str,
        space: Space,
        base: Spec,
        held: Mapping[str, Any],
        seed: int,
    ) -> None:
        self._space = space
        self._folder, self._file, self._base, self._held = folder, f"trials-{name}.json", base, held
        path = folder.path / self._file
        stored = json.loads(path.read_text(encoding="utf-8")) if path.exists() else []
        self.trials = [Trial(**trial) for trial in stored]
        self._proposed = {_without_cap(Spec(**trial.spec)) for trial in self.trials}
        self._random = Random(derive_seed(seed, len(stored))).random
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._studies = {
            family: _new_study(derive_seed(seed, family, len(stored)))
            for family in space.suitable_families(base, held)
        }
        self._open = list(self._studies)
        # If the held keys rule out a starting point's family, its training settings still serve.
        first = next(iter(self._studies))
        self._starts = [
            (family if family in self._studies else first, start)
            for family, start in space.starting_points(base)
        ]
        for trial in self.trials:
            self._learn(trial)

    def propose(self) -> Proposal | None:
        """Return a spec that has not been tried, or None if none can be found."""
        for family, start in self._attempts():
            try:
                proposal = self._draw(family, start)
            except InputError:  # a point at which a held key cannot act
                continue
            if _without_cap(proposal.spec) not in self._proposed:
                self._proposed.add(_without_cap(proposal.spec))
                return proposal
        return None

    def _attempts(self) -> Iterator[tuple[str, Mapping[str, Any] | None]]:
        while self._starts:
            yield self._starts.pop(0)
        for family in sorted(self._open, key=self._priority):
            yield from repeat((family, None), _MOST_REDRAWS)
            if not self._trials_of(family):  # the held keys leave it no valid point
                self._open.remove(family)

    def _trials_of(self, family: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.family == family]

    def _inherited(self, family: str) -> dict[str, Any]:
        """Copy some settings from the family's best trial, as TPE is random after few trials."""
        if not (own := self._trials_of(family)):
            return {}
        best, share = max(own, key=lambda trial: trial.value), 0.8 * 0.5 ** (len(own) / _HALF_LIFE)
        picks = best.picks.items()
        return {key: values[index] for key, (index, values) in picks if self._random() < share}

    def _priority(self, family: str) -> float:
        """Return a priority, lowest first, that gives a family less time the further it trails."""
        if not (own := self._trials_of(family)):
            return -math.inf
        spent = max(sum(trial.seconds for trial in own), 1e-3)  # a lost run reports no time
        return math.log(spent) - max(trial.value for trial in own) / _FALLING_BEHIND

    def _draw(self, family: str, start: Mapping[str, Any] | None) -> Proposal:
        study, picks = self._studies[family], {}
        asked, given = study.ask(), self._inherited(family) if start is None else start

        def pick(name: str, values: Sequence[Any]) -> Any:
            if start is not None or name in given:
                index = values.index(given[name]) if given.get(name) in values else 0
            elif isinstance(distribution := _distribution(values), CategoricalDistribution):
                index = int(asked.suggest_categorical(name, distribution.choices))  # type: ignore[arg-type]
            else:
                index = asked.suggest_int(name, 0, len(values) - 1)
            picks[name] = (index, list(values))
            return values[index]

        try:
            spec = self._space.draw(family, pick, self._base, self._held)
            return Proposal(spec, family, picks, start is not None)
        finally:  # its result comes back through `record`, just as a stored trial's does
            study.tell(asked, state=optuna.trial.TrialState.FAIL)

    def record(self, trial: Trial) -> None:
        self.trials.append(trial)
        self._folder.write_text(self._file, json.dumps([vars(known) for known in self.trials]))
        self._learn(trial)

    def _learn(self, trial: Trial) -> None:
        self._studies[trial.family].add_trial(
            optuna.trial.create_trial(
                params={name: index for name, (index, _) in trial.picks.items()},
                distributions={
                    name: _distribution(values) for name, (_, values) in trial.picks.items()
                },
                value=trial.value,
            )
        )


def _new_study(seed: int) -> optuna.Study:
    sampler = optuna.samplers.TPESampler(n_startup_trials=1, seed=seed % 2**32)
    return optuna.create_study(direction="maximize", sampler=sampler)


def _without_cap(spec: Spec) -> Spec:
    """Ignore `epochs` in comparing trials, as one that ran out of time is stored with fewer."""
    return spec.but(epochs=1)
