"""Completing the triples of a knowledge graph."""

import gcnlab.problems.triples.baselines  # noqa: F401 - registers the controls
from gcnlab.problems.nodes.kind import RELATIONAL_NORMS, rgcn_memory
from gcnlab.problems.problem import ExtraMemory, Problem
from gcnlab.problems.source import Source
from gcnlab.problems.triples.data import TripleDataset, TripleRecipe
from gcnlab.problems.triples.load import (
    load_triples,
    load_triples_with,
    names_relation,
    wants_triples,
)
from gcnlab.problems.triples.search_space import SPACE
from gcnlab.spec import Spec
from gcnlab.spec.search_space import Space


class Triples(Problem):
    name = "triples"
    title = "a knowledge graph"
    tasks = ("triples",)
    recipe_type = TripleRecipe
    preset = "rgcn"
    modifications = ("decoder=complex", *RELATIONAL_NORMS)
    decoders = ("distmult", "complex")
    reads_features = False
    serves = (("aggregate", "rgcn"),)

    load = staticmethod(load_triples)
    load_with = staticmethod(load_triples_with)
    learner_path = "gcnlab.problems.triples.task:TripleLearner"
    scorer_path = "gcnlab.problems.triples.predict:TripleScorer"
    model_path = "gcnlab.problems.triples.model:build_triple_model"

    def claims(self, source: Source) -> bool:
        return wants_triples(source.options) or names_relation(source.raw, source.options)

    def search_space(self, base: Spec) -> Space:
        return SPACE

    def extra_memory(self, data: TripleDataset, spec: Spec) -> ExtraMemory:
        extra = rgcn_memory(data.typed, spec)
        return extra._replace(weights=extra.weights + data.num_nodes * spec.hidden)
