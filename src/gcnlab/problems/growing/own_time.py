"""Training where each node is scored at its own time, and later nodes must have no say."""

import numpy as np
import torch
from torch import Tensor

from gcnlab.data import Split
from gcnlab.errors import InputError
from gcnlab.metrics import Metric
from gcnlab.models import Network
from gcnlab.models.user_modules import adapters_in
from gcnlab.problems.inputs import Inputs
from gcnlab.problems.nodes.task import NodeTask, SampledNodeTask
from gcnlab.spec import Spec


class OwnTimeTask(NodeTask):
    """Whole-graph norms take their statistics from the training period, in validation too."""

    def __init__(
        self, views: Inputs, split: Split, model: Network, spec: Spec, metric: Metric
    ) -> None:
        super().__init__(views, split, model, spec, metric)
        if model.whole_graph_norms():
            self.is_static = False
            self.freeze(model)  # so that the model has all its buffers from the first epoch on

    def validation(self, model: Network) -> tuple[Tensor, Tensor]:
        self.freeze(model)
        return super().validation(model)

    def freeze(self, model: Network) -> None:
        if model.whole_graph_norms():
            model.freeze(self.train.x, self.train.graph)


class SampledOwnTimeTask(OwnTimeTask, SampledNodeTask):
    """`OwnTimeTask` on sampled mini-batches."""


@torch.no_grad()
def refuse_looking_ahead(model: Network, spec: Spec, early: Inputs, late: Inputs) -> None:
    """Raises if a user's module scores the `early` graph's nodes otherwise in the `late` one.

    Our own layers cannot, but a user's may reverse the edges or pool over the whole graph.
    """
    if not (adapters := adapters_in(model)):
        return
    nodes = np.arange(early.data.num_nodes)
    first, again, later = (
        views.of(nodes, model, spec, training=False).scores(model) for views in (early, early, late)
    )
    chance = (first - again).abs().max()
    if (first - later).abs().max() > 10 * chance + 1e-3 * first.abs().max():
        raise InputError(
            f"{adapters[0].name} lets later nodes change earlier ones' scores, as reversed edges "
            "or statistics of the whole graph do; remove those, or say --scored-later"
        )
