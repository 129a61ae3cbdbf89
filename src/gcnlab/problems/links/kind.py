"""Predicting the links that are missing from a fixed graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import gcnlab.problems.links.baselines  # noqa: F401 - registers the controls
from gcnlab.problems.links.data import PairRecipe
from gcnlab.problems.links.load import load_links, load_links_with
from gcnlab.problems.links.search_space import SPACE
from gcnlab.problems.nodes.kind import NORMS
from gcnlab.problems.problem import Problem
from gcnlab.problems.source import Source
from gcnlab.spec import Spec
from gcnlab.spec.search_space import Space

if TYPE_CHECKING:
    from gcnlab.models import Factory, Network
    from gcnlab.problems.learner import Learner
    from gcnlab.problems.scorer import Scorer
    from gcnlab.store.model_file import Description


class PairProblem(Problem):
    """What missing and future links share."""

    decoders = ("pair",)

    def scorer(self, description: Description, recipe: Any, spec: Spec) -> Scorer[Any]:
        from gcnlab.problems.links.predict import LinkScorer

        return LinkScorer(description, recipe, spec)

    def build_model(
        self, recipe: Any, in_channels: int, spec: Spec, seed: int, factory: Factory | None
    ) -> Network:
        from gcnlab.problems.links.model import build_link_model

        return build_link_model(recipe, in_channels, spec, seed, factory)

    def search_space(self, base: Spec) -> Space:
        return SPACE

    def why_unusable(self, spec: Spec) -> str | None:
        reason = "batch_size cannot act in link prediction, where each step has a graph of its own"
        return reason if spec.batch_size else None


class Links(PairProblem):
    name = "links"
    title = "link prediction"
    tasks = ("link",)
    recipe_type = PairRecipe
    preset = "links"
    modifications = ("residual=add", "aggregate=sage", "heuristics=false", *NORMS)

    load = staticmethod(load_links)
    load_with = staticmethod(load_links_with)

    def claims(self, source: Source) -> bool:
        return source.options.task == "link"

    def learner(self, data: Any) -> Learner[Any]:
        from gcnlab.problems.links.task import LinkLearner

        return LinkLearner(self, data)
