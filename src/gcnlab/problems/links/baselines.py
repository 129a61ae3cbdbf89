"""The controls for link prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gcnlab.data import Dataset
from gcnlab.data.raw import Array
from gcnlab.methods.method import Method, RunContext, register_method
from gcnlab.methods.network import NetworkMethod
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
        return {}, _outputs(context, "valid")

    def test(self, model: Arrays, context: RunContext) -> Array:
        return _outputs(context, "test")

    def predict(self, model: Arrays, scorer: Any, data: Dataset, wanted: Any) -> pd.DataFrame:
        return scorer.table(data, wanted, lambda pairs: _adamic_adar(data, pairs))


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
