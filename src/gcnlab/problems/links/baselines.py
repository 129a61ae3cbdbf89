"""The controls for link prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gcnlab.data import Dataset
from gcnlab.data.raw import Array
from gcnlab.methods.method import Method, RunContext, register_method
from gcnlab.methods.network import NetworkMethod
from gcnlab.metrics import Metric
from gcnlab.spec import Spec
from gcnlab.store.run import Arrays

if TYPE_CHECKING:
    import pandas as pd


@register_method
class AdamicAdar(Method):
    """Counts shared neighbours, each as 1 / log of its degree (Adamic and Adar, 2003)."""

    name = "adamic-adar"
    description = "only counts shared neighbours, and gives rare ones more weight"
    problems = ("links",)
    is_random = False

    def fit(self, context: RunContext) -> tuple[Arrays, Array]:
        outputs = _outputs(context, "valid")
        model = fit_calibration(outputs, context.metric)
        return model, calibrated(model, outputs)

    def test(self, model: Arrays, context: RunContext) -> Array:
        return calibrated(model, _outputs(context, "test"))

    def predict(self, model: Arrays, scorer: Any, data: Dataset, wanted: Any) -> pd.DataFrame:
        return scorer.table(
            data, wanted, lambda pairs: calibrated(model, _adamic_adar(data, pairs))
        )


def fit_calibration(valid_outputs: Array, metric: Metric) -> Arrays:
    """A heuristic's counts are not log odds, so map them if the metric reads probabilities."""
    if not metric.reads_probabilities:
        return {}
    from gcnlab.training.calibration import fit_link_odds

    return {"odds": fit_link_odds(np.log1p(valid_outputs[:, :2]))}


def calibrated(model: Arrays, counts: Array) -> Array:
    if "odds" not in model:
        return counts
    slope, offset = model["odds"]
    return np.asarray(slope * np.log1p(counts) + offset, np.float32)


def _outputs(context: RunContext, part: str) -> Array:
    data = context.learner.trained_on(context.split).data
    columns = context.learner.eval_pairs(context.split, part)
    return np.column_stack([_adamic_adar(data, pairs) for pairs in columns])


def _adamic_adar(data: Dataset, pairs: Array) -> Array:
    from gcnlab.graph.overlap import overlap

    return overlap(data.graph, pairs)[:, 1]


@register_method
class Heuristics(NetworkMethod):
    name = "heuristics"
    description = "has no graph layers, and uses only counts such as shared neighbours"
    problems = ("links", "events")

    @classmethod
    def for_baseline(cls, baseline: Spec) -> Self:
        return cls(baseline.where_acting(layers=0, heuristics=True))
