"""Node classification and regression in a graph that grows over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gcnlab.problems.growing.data import GrowingDataset
from gcnlab.problems.growing.load import load_growing, load_growing_with
from gcnlab.problems.nodes.kind import NodeLabels
from gcnlab.problems.source import Source
from gcnlab.problems.temporal.data import NORMS_OVER_TIME, TimedRecipe
from gcnlab.spec import Spec
from gcnlab.spec.components import STATEFUL_NORMS

if TYPE_CHECKING:
    from gcnlab.problems.learner import Learner
    from gcnlab.problems.scorer import Scorer
    from gcnlab.store.model_file import Description


class GrowingNodes(NodeLabels):
    name = "growing-nodes"
    title = "node classification over time"
    recipe_type = TimedRecipe
    modifications = ("residual=add", "norm=batch", *NORMS_OVER_TIME)
    serves = tuple(("norm", name) for name in STATEFUL_NORMS)
    has_snapshots = can_switch_to_batches = True

    load = staticmethod(load_growing)
    load_with = staticmethod(load_growing_with)

    def claims(self, source: Source) -> bool:
        return source.labels_nodes and source.times is not None

    def learner(self, data: GrowingDataset) -> Learner[Any]:
        from gcnlab.problems.growing.task import GrowingLearner

        return GrowingLearner(self, data)

    def scorer(self, description: Description, recipe: TimedRecipe, spec: Spec) -> Scorer[Any]:
        from gcnlab.problems.growing.predict import GrowingScorer

        return GrowingScorer(description, recipe, spec)

    def why_unusable(self, spec: Spec) -> str | None:
        if spec.norm in STATEFUL_NORMS and spec.batch_size:
            return f"batch_size cannot act with norm={spec.norm}, which remembers the whole graph"
        return super().why_unusable(spec)

    def stored_options(self, options: dict[str, Any], recipe: dict[str, Any]) -> dict[str, Any]:
        """Adds `scored_later` to a study of format 1, where that was the only behaviour."""
        return options if "forward_only" in recipe["clock"] else options | {"scored_later": True}
