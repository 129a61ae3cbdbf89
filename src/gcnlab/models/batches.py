"""Scoring a batch of nodes from a sample of their neighbourhoods."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.graph import Graph, ReceptiveField
from gcnlab.graph.pattern import Array
from gcnlab.graph.sampling import NeighborSampler, StepRecorder
from gcnlab.models.inputs import InputFormat
from gcnlab.models.network import Network
from gcnlab.models.user_modules import adapters_in
from gcnlab.nn.messages import Features
from gcnlab.spec import Spec


class Batches:
    """Samples a model's input for each batch. A user's module gets a plain sampled subgraph."""

    def __init__(self, features: Any, graph: Graph, model: Network, spec: Spec) -> None:
        self._features, self._spec = features, spec
        self._form = InputFormat.of(model, spec)
        self._sampler, self._steps = NeighborSampler(graph, spec.fanout), None
        module: Any
        for module in model.modules():
            if getattr(module, "cached", None) is True:  # PyG's layer would keep the first batch
                module.cached = False
        if not adapters_in(model):
            recorder, training = StepRecorder(graph), model.training
            with torch.no_grad():
                model.eval()(self._inputs(recorder.nodes), recorder)
            model.train(training)
            self._steps = recorder.steps

    def sample(self, targets: Array, seed: int) -> tuple[Features, Graph | ReceptiveField]:
        """Return the model's arguments. The first rows of its output then belong to `targets`."""
        if self._steps is None:
            nodes, subgraph = self._sampler.subgraph(targets, self._spec.layers, seed)
            return self._inputs(nodes), subgraph
        field = self._sampler.field(targets, self._steps, seed)
        return self._inputs(field.nodes), field

    def scores(self, model: Network, targets: Array, seed: int) -> Tensor:
        scores: Tensor = model(*self.sample(targets, seed))
        return scores if len(scores) == len(targets) else scores[: len(targets)]

    def _inputs(self, nodes: Array) -> Features:
        features = self._features
        rows = features.take(nodes, axis=0) if isinstance(features, np.ndarray) else features[nodes]
        return self._form.as_input(rows)
