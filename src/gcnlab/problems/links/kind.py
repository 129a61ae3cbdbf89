"""Predicting the links that are missing from a fixed graph."""

import gcnlab.problems.links.baselines  # noqa: F401 - registers the controls
from gcnlab.problems.links.data import PairRecipe
from gcnlab.problems.links.load import load_links, load_links_with
from gcnlab.problems.links.search_space import SPACE
from gcnlab.problems.nodes.kind import NORMS
from gcnlab.problems.problem import Problem
from gcnlab.problems.source import Source
from gcnlab.spec import Spec
from gcnlab.spec.search_space import Space


class PairProblem(Problem):
    """What missing and future links share."""

    decoders = ("pair",)
    scorer_path = "gcnlab.problems.links.predict:LinkScorer"
    model_path = "gcnlab.problems.links.model:build_link_model"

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
    learner_path = "gcnlab.problems.links.task:LinkLearner"

    def claims(self, source: Source) -> bool:
        return source.options.task == "link"
