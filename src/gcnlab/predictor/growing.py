"""A label for each node of a graph that has grown."""

from dataclasses import replace

from gcnlab.data import Dataset, Recipe
from gcnlab.data.raw import Array
from gcnlab.models import Network
from gcnlab.predictor.file import Description
from gcnlab.predictor.nodes import NodeScorer
from gcnlab.spec import Spec
from gcnlab.spec.components import REMEMBERING_NORMS
from gcnlab.tasks.snapshots import Snapshots


class GrowingScorer(NodeScorer):
    """Scores each node at its own time, if the model was trained so, and else as the graph is now.

    In that case only a norm that remembers needs the times.
    """

    def __init__(self, description: Description, recipe: Recipe, spec: Spec) -> None:
        timed = recipe.forward_only or spec.norm in REMEMBERING_NORMS
        super().__init__(description, recipe if timed else replace(recipe, clock=None), spec)

    def _compute(
        self, module: Network, data: Dataset, nodes: Array | None, embeddings: bool
    ) -> tuple[Array, Array | None]:
        if self.spec.norm in REMEMBERING_NORMS:
            snapshots = Snapshots.until_now(data, module)
            data = snapshots.last(module, self.spec).data
            nodes = snapshots.position if nodes is None else snapshots.position[nodes]
        return super()._compute(module, data, nodes, embeddings)
