"""The control for future links."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gcnlab.data.raw import Array
from gcnlab.methods.method import Method, RunContext, register_method
from gcnlab.problems.events.data import EventDataset
from gcnlab.problems.links.baselines import calibrated, fit_calibration

if TYPE_CHECKING:
    import pandas as pd

_MEMORIES = (np.inf, 0.2, 0.02, 0.002)  # as shares of the number of training events


@register_method
class EdgeBank(Method):
    """Scores a pair 1 if it has had an event lately, and else 0 (Poursafaei et al., 2022).

    Validation chooses how many events back it remembers and, unless the edges are directed,
    whether an event in the other direction counts.
    """

    name = "edgebank"
    description = "only remembers past edges"
    problems = ("events",)
    is_random = False

    def fit(self, context: RunContext) -> tuple[dict[str, Any], Array]:
        learner, split, metric = context.learner, context.split, context.metric
        ways = (False,) if learner.data.directed else (False, True)
        ages = {either_way: learner.ages(split.valid, either_way) for either_way in ways}
        models: list[dict[str, Any]] = [
            {"memory": share * int(split.train[-1] + 1), "either_way": either_way}
            for share in _MEMORIES
            for either_way in ways
        ]
        fitted = []
        for model in models:
            own_ages = ages[bool(model["either_way"])]
            model |= fit_calibration(_remembered(model, own_ages), metric)
            fitted.append((model, _remembered(model, own_ages)))
        return max(fitted, key=lambda one: metric.sign * metric.score(one[1], split.valid))

    def test(self, model: dict[str, Any], context: RunContext) -> Array:
        return _remembered(model, context.learner.ages(context.split.test, model["either_way"]))

    def predict(self, model: Any, scorer: Any, data: EventDataset, wanted: Any) -> pd.DataFrame:
        from gcnlab.problems.events.history import History

        history = History(data.timeline, data.directed)

        def score(pairs: Array) -> Array:
            now = np.full(pairs.shape[1], len(history.moments))
            return _remembered(model, history.ages(pairs, now, bool(model["either_way"])))

        return scorer.table(data, wanted, score)


def _remembered(model: dict[str, Any], ages: Array) -> Array:
    return calibrated(model, (ages < float(model["memory"])).astype(np.float32))
