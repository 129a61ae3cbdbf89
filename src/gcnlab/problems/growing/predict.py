"""A label for each node of a graph that has grown."""

from gcnlab.data import Dataset
from gcnlab.data.raw import Array
from gcnlab.models import Network
from gcnlab.problems.growing.data import untimed
from gcnlab.problems.nodes.predict import NodeScorer
from gcnlab.problems.temporal.data import TimedDataset, TimedRecipe
from gcnlab.problems.temporal.snapshots import Snapshots
from gcnlab.spec import Spec
from gcnlab.spec.components import STATEFUL_NORMS
from gcnlab.store.model_file import Description


class GrowingScorer(NodeScorer):
    """Scores each node at its own time, if the model was trained so, and else as the graph is now.

    In that case only a norm that remembers needs the times.
    """

    def __init__(self, description: Description, recipe: TimedRecipe, spec: Spec) -> None:
        timed = recipe.clock.forward_only or spec.norm in STATEFUL_NORMS
        super().__init__(description, recipe if timed else untimed(recipe), spec)

    def _compute(
        self, module: Network, data: Dataset, nodes: Array | None, embeddings: bool
    ) -> tuple[Array, Array | None]:
        if self.spec.norm in STATEFUL_NORMS and isinstance(data, TimedDataset):
            snapshots = Snapshots.until_now(data, module)
            data = snapshots.last(module, self.spec).data
            nodes = snapshots.position if nodes is None else snapshots.position[nodes]
        return super()._compute(module, data, nodes, embeddings)
