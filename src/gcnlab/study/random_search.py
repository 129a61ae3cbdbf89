"""`compare --tune`: a random search that gives every row the same number of trials."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gcnlab.formulas import escape_formula
from gcnlab.methods.method import Method
from gcnlab.problems.registry import problem_of
from gcnlab.spec import Spec
from gcnlab.spec.search_space import OPTIONS
from gcnlab.spec.text import format_changes
from gcnlab.study.experiment import Experiment
from gcnlab.study.planning.looks import plan_looks
from gcnlab.study.planning.rows import PlannedRow
from gcnlab.study.summary import as_columns


def tune_rows(experiment: Experiment, entries: Sequence[PlannedRow]) -> list[PlannedRow]:
    """Return each row with its best settings on validation, and store the trials.

    Each fold or given split is tuned on its own, as its validation items are another's test items.
    """
    plan, parts = experiment.plan, experiment.data.test_parts
    splits = range(min(plan.parts_used(parts), plan_looks(plan, parts)[-1]))
    # The keys that the study compares are never tuned, in any row.
    compared = {*plan.sweep, *(key for entry in entries for key in entry.changes)}
    methods = {one.name: list(_candidates(experiment, one.method, compared)) for one in entries}
    trials = {
        (name, split): [experiment.trial(method, split) for method in own]
        for name, own in methods.items()
        for split in splits
    }
    runs = experiment.complete([job for own in trials.values() for job in own], "tuning")
    log: list[dict[str, Any]] = []

    def best(name: str, split: int) -> Method:
        infos = [runs[job.key].info for job in trials[name, split]]
        sign = experiment.metric.sign
        scores = [-math.inf if i.valid_score is None else sign * i.valid_score for i in infos]
        winner = int(np.argmax(scores))
        for number, (method, info) in enumerate(zip(methods[name], infos, strict=True)):
            place = {"variant": escape_formula(name), "split": plan.only_split or split + 1}
            result = {"trial": number, "key": info.key, "valid_score": info.valid_score}
            outcome = {"chosen": number == winner, "failure": escape_formula(info.failure or "")}
            log.append(place | result | outcome | method.settings())
        return methods[name][winner]

    def tuned(entry: PlannedRow) -> PlannedRow:
        by_split = tuple(best(entry.name, split) for split in splits)
        usual, count = Counter(by_split).most_common(1)[0]
        changes = format_changes(usual.changes_from(entry.method)) or "as given"
        where = f" (in {count} of {len(splits)} splits)" * (count < len(splits))
        return replace(entry, method=usual, by_split=by_split, note=f"tuned: {changes}{where}")

    entries = [tuned(entry) if methods[entry.name] else entry for entry in entries]
    experiment.folder.write_table("trials.csv", as_columns(log))
    return entries


def _candidates(experiment: Experiment, method: Method, fixed: set[str]) -> Iterator[Method]:
    """Yield the method as given and then with random settings, unless it has none to tune."""
    plan = experiment.plan
    space = problem_of(experiment.data).search_space(Spec(**plan.baseline))
    training = {**space.training, **OPTIONS}
    if not (own := method.search_space(training)):
        return
    yield method
    random = np.random.default_rng(plan.seed)
    for _ in range(plan.tune - 1):
        # Drawing every training key gives all networks the same values for those they share.
        drawn = {key: v[int(random.integers(len(v)))] for key, v in {**training, **own}.items()}
        yield method.but(**{key: drawn[key] for key in own.keys() - fixed})
