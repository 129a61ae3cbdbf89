"""Optuna's sampler over the search space, with its trials kept in the study's folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from gcnlab.errors import InputError
from gcnlab.models.network import derive_seed
from gcnlab.spec import Spec
from gcnlab.store import StudyFolder
from gcnlab.study.tuning.space import draw, starting_points

_MOST_REDRAWS = 200


@dataclass
class Proposal:
    spec: Spec
    picks: dict[str, tuple[int, list[Any]]]  # by name: the index picked, and the values
    is_start: bool


@dataclass
class Trial:
    spec: dict[str, Any]
    picks: dict[str, tuple[int, list[Any]]]
    valid_score: float | None  # None if it failed
    pruned: bool
    seconds: float
    searched: float  # seconds of search up to its end
    reached: list[float]  # its best validation score by each hurdle


def _distribution(values: Sequence[Any]) -> BaseDistribution:
    if isinstance(values[0], str | bool):
        return CategoricalDistribution(range(len(values)))
    return IntDistribution(0, len(values) - 1)


class Sampler:
    def __init__(
        self, folder: StudyFolder, name: str, base: Spec, held: Mapping[str, Any], seed: int
    ) -> None:
        self._folder, self._file, self._base, self._held = folder, f"trials-{name}.json", base, held
        path = folder.path / self._file
        stored = json.loads(path.read_text(encoding="utf-8")) if path.exists() else []
        self.trials = [Trial(**trial) for trial in stored]
        self._starts = starting_points(base)
        self._proposed = {_without_cap(Spec(**trial.spec)) for trial in self.trials}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=len(self._starts), seed=derive_seed(seed, len(stored)) % 2**32
        )
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        for trial in self.trials:
            self._learn(trial)

    def propose(self) -> Proposal | None:
        """A spec not yet tried, or None if none can be found."""
        for _ in range(_MOST_REDRAWS):
            start = self._starts.pop(0) if self._starts else None
            try:
                proposal = self._draw(start)
            except InputError:  # a point at which a held key cannot act
                continue
            if _without_cap(proposal.spec) not in self._proposed:
                self._proposed.add(_without_cap(proposal.spec))
                return proposal
        return None

    def _draw(self, start: Mapping[str, Any] | None) -> Proposal:
        asked, picks = self._study.ask(), {}

        def pick(name: str, values: Sequence[Any]) -> Any:
            if start is not None:
                index = values.index(start[name]) if start[name] in values else 0
            elif isinstance(distribution := _distribution(values), CategoricalDistribution):
                index = int(asked.suggest_categorical(name, distribution.choices))  # type: ignore[arg-type]
            else:
                index = asked.suggest_int(name, 0, len(values) - 1)
            picks[name] = (index, list(values))
            return values[index]

        try:
            return Proposal(draw(pick, self._base, self._held), picks, start is not None)
        finally:  # its result comes back through `record`, just as a stored trial's does
            self._study.tell(asked, state=optuna.trial.TrialState.FAIL)

    def record(self, trial: Trial) -> None:
        self.trials.append(trial)
        self._folder.write_text(self._file, json.dumps([asdict(known) for known in self.trials]))
        self._learn(trial)

    def _learn(self, trial: Trial) -> None:
        self._study.add_trial(
            optuna.trial.create_trial(
                params={name: index for name, (index, _) in trial.picks.items()},
                distributions={
                    name: _distribution(values) for name, (_, values) in trial.picks.items()
                },
                value=-1e9 if trial.valid_score is None else trial.valid_score,
            )
        )


def _without_cap(spec: Spec) -> Spec:
    """A trial that ran out of time is stored with fewer epochs, and is still the same trial."""
    return spec.but(epochs=1)
