"""The same trials of training settings for every variant of a comparison."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gcnlab.problems.registry import problem_of
from gcnlab.spec import Spec
from gcnlab.spec.search_space import OPTIONS
from gcnlab.spec.text import format_changes
from gcnlab.study.experiment import Experiment
from gcnlab.study.jobs import Method
from gcnlab.study.planning.rows import PlannedRow

_FOR_FACTORIES = ("lr", "weight_decay")


def tune_rows(experiment: Experiment, entries: Sequence[PlannedRow]) -> list[PlannedRow]:
    """Each entry at the best of its trials on validation. The first trial is the entry as given."""
    plan = experiment.plan
    space = {**problem_of(experiment.data).search_space(Spec(**plan.baseline)).training, **OPTIONS}
    random = np.random.default_rng(plan.seed)
    points = [
        {key: values[int(random.integers(len(values)))] for key, values in space.items()}
        for _ in range(plan.tune - 1)
    ]
    # What a study compares by is never tuned, for any of its rows.
    compared = {*plan.sweep, *(key for entry in entries for key in entry.changes)}

    def candidates(method: Method) -> list[Method]:
        if method.spec is None:
            return []
        keys = set(_FOR_FACTORIES if method.factory else space) - compared
        changes = ({key: point[key] for key in point.keys() & keys} for point in [{}, *points])
        return [replace(method, spec=method.spec.where_acting(**change)) for change in changes]

    trials = {
        entry.name: [experiment.trial(method, 0) for method in candidates(entry.method)]
        for entry in entries
    }
    runs = experiment.complete([job for own in trials.values() for job in own], "tuning")

    def chosen(entry: PlannedRow) -> PlannedRow:
        if entry.method.spec is None:
            return entry
        scores = [runs[job.key].info.valid_score for job in trials[entry.name]]
        best = np.argmax([-math.inf if score is None else score for score in scores])
        method = trials[entry.name][best].method
        assert method.spec is not None
        changes = format_changes(method.spec.changes_from(entry.method.spec))
        return replace(entry, method=method, note=f"tuned: {changes or 'as given'}")

    return [chosen(entry) for entry in entries]
