"""Node classification and regression in a graph that grows over time."""

from typing import Any

from gcnlab.problems.growing.load import load_growing, load_growing_with
from gcnlab.problems.nodes.kind import NodeLabels
from gcnlab.problems.source import Source
from gcnlab.problems.temporal.data import NORMS_OVER_TIME, TimedRecipe
from gcnlab.spec import Spec
from gcnlab.spec.components import STATEFUL_NORMS


class GrowingNodes(NodeLabels):
    name = "growing-nodes"
    title = "node classification over time"
    recipe_type = TimedRecipe
    modifications = ("residual=add", "norm=batch", *NORMS_OVER_TIME)
    serves = tuple(("norm", name) for name in STATEFUL_NORMS)
    has_snapshots = can_switch_to_batches = True

    load = staticmethod(load_growing)
    load_with = staticmethod(load_growing_with)
    learner_path = "gcnlab.problems.growing.task:GrowingLearner"
    scorer_path = "gcnlab.problems.growing.predict:GrowingScorer"

    def claims(self, source: Source) -> bool:
        return source.labels_nodes and source.times is not None

    def why_unusable(self, spec: Spec) -> str | None:
        if spec.norm in STATEFUL_NORMS and spec.batch_size:
            return f"batch_size cannot act with norm={spec.norm}, which remembers the whole graph"
        return super().why_unusable(spec)

    def stored_options(self, options: dict[str, Any], recipe: dict[str, Any]) -> dict[str, Any]:
        """Adds `scored_later` to a study of format 1, where that was the only behaviour."""
        return options if "forward_only" in recipe["clock"] else options | {"scored_later": True}
