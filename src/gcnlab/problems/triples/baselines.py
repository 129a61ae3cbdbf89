"""The controls for knowledge graphs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

from gcnlab.data.raw import Array
from gcnlab.methods.method import Method, RunContext, register_method
from gcnlab.methods.network import NetworkMethod
from gcnlab.problems.triples.data import TripleDataset
from gcnlab.spec import Spec
from gcnlab.store.run import Arrays

if TYPE_CHECKING:
    import pandas as pd


@register_method
class Frequency(Method):
    """Scores an entity by how often it answers the query's relation in the known triples."""

    name = "frequency"
    description = "ranks by how often an entity occurs with the relation"
    problems = ("triples",)
    is_random = False

    def fit(self, context: RunContext) -> tuple[Arrays, Array]:
        learner, split = context.learner, context.split
        return {}, learner.valid_triples(split).ranks_by_count(learner.facts(split))

    def test(self, model: Arrays, context: RunContext) -> Array:
        learner, split = context.learner, context.split
        ranks: Array = learner.test_triples(split).ranks_by_count(learner.facts(split))
        return ranks

    def predict(self, model: Arrays, scorer: Any, data: TripleDataset, wanted: Any) -> pd.DataFrame:
        import torch

        from gcnlab.problems.triples.facts import Facts

        counts = Facts(data.typed, data.num_nodes).counts
        return scorer.table(data, wanted, lambda q: torch.from_numpy(counts[q.relations].toarray()))


@register_method
class DistMult(NetworkMethod):
    name = "distmult"
    description = "passes no messages"
    problems = ("triples",)
    ignores_edges = True

    @classmethod
    def for_baseline(cls, baseline: Spec) -> Self:
        return cls(baseline.where_acting(layers=0, decoder="distmult"))
