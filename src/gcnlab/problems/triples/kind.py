"""Completing the triples of a knowledge graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from gcnlab.models import Factory, Network
    from gcnlab.problems.learner import Learner
    from gcnlab.problems.scorer import Scorer
    from gcnlab.store.model_file import Description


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

    def claims(self, source: Source) -> bool:
        return wants_triples(source.options) or names_relation(source.raw, source.options)

    def learner(self, data: TripleDataset) -> Learner[Any]:
        from gcnlab.problems.triples.task import TripleLearner

        return TripleLearner(self, data)

    def scorer(self, description: Description, recipe: TripleRecipe, spec: Spec) -> Scorer[Any]:
        from gcnlab.problems.triples.predict import TripleScorer

        return TripleScorer(description, recipe, spec)

    def build_model(
        self, recipe: TripleRecipe, in_channels: int, spec: Spec, seed: int, factory: Factory | None
    ) -> Network:
        from gcnlab.problems.triples.model import TripleModel

        return TripleModel(
            spec, len(recipe.entity_names), len(recipe.relation_names), seed, factory
        )

    def search_space(self, base: Spec) -> Space:
        return SPACE

    def extra_memory(self, data: TripleDataset, spec: Spec) -> ExtraMemory:
        extra = rgcn_memory(data.typed, spec)
        return extra._replace(weights=extra.weights + data.num_nodes * spec.hidden)
