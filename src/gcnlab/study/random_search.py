"""`compare --tune`: a random search that gives every row the same number of trials."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gcnlab.methods.method import Method
from gcnlab.problems.registry import problem_of
from gcnlab.spec import Spec
from gcnlab.spec.search_space import OPTIONS
from gcnlab.spec.text import format_changes
from gcnlab.study.experiment import Experiment
from gcnlab.study.planning.rows import PlannedRow


def tune_rows(experiment: Experiment, entries: Sequence[PlannedRow]) -> list[PlannedRow]:
    """Return each row with its best settings on validation. The first trial is the row as given."""
    plan = experiment.plan
    space = problem_of(experiment.data).search_space(Spec(**plan.baseline))
    training = {**space.training, **OPTIONS}
    # The keys that the study compares are never tuned, in any row.
    compared = {*plan.sweep, *(key for entry in entries for key in entry.changes)}

    def candidates(method: Method) -> Iterator[Method]:
        if not (own := method.search_space(training)):
            return
        yield method
        random = np.random.default_rng(plan.seed)
        for _ in range(plan.tune - 1):
            # Drawing every training key gives all networks the same values for those they share.
            drawn = {key: v[int(random.integers(len(v)))] for key, v in {**training, **own}.items()}
            yield method.but(**{key: drawn[key] for key in own.keys() - compared})

    trials = {
        entry.name: [experiment.trial(method, 0) for method in candidates(entry.method)]
        for entry in entries
    }
    runs = experiment.complete([job for own in trials.values() for job in own], "tuning")

    def chosen(entry: PlannedRow) -> PlannedRow:
        scores = [runs[job.key].info.valid_score for job in trials[entry.name]]
        best = np.argmax([-math.inf if score is None else score for score in scores])
        method = trials[entry.name][best].method
        changes = format_changes(method.changes_from(entry.method))
        return replace(entry, method=method, note=f"tuned: {changes or 'as given'}")

    return [chosen(entry) if trials[entry.name] else entry for entry in entries]
