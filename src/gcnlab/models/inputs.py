"""Turning features and a graph into a model's arguments."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gcnlab.data.matrices import from_blocks
from gcnlab.graph import CSR, Graph, ReceptiveField
from gcnlab.graph.pattern import Array
from gcnlab.models.network import Network
from gcnlab.nn.messages import Features
from gcnlab.spec import Spec


def device_of(model: torch.nn.Module) -> torch.device:
    return next(model.parameters(), torch.empty(0)).device


class InputFormat(NamedTuple):
    """How a model takes its features."""

    row_normalize: bool = False
    sparse: bool = False
    device: torch.device = torch.device("cpu")

    @staticmethod
    def of(model: Network, spec: Spec) -> "InputFormat":
        return InputFormat(spec.row_normalize, model.takes_sparse, device_of(model))

    def as_input(self, features: Any) -> Features:
        is_dense = isinstance(features, np.ndarray)
        if self.row_normalize and is_dense:
            raw = features
            features = from_blocks(raw.shape, lambda rows: _normalized(raw[rows]))
        elif self.row_normalize:
            features = _normalized(features)
        if not is_dense and self.sparse:
            return CSR.from_scipy(features).to(self.device)
        dense = features if is_dense else features.toarray()
        return torch.from_numpy(np.require(dense, requirements=["C", "W"])).to(self.device)


class ModelInput:
    """The input that scores `nodes`: their `reach`-hop receptive field, or else the whole graph."""

    def __init__(
        self,
        features: Any,
        graph: Graph,
        form: InputFormat,
        nodes: Array | None = None,
        reach: int | None = None,
    ) -> None:
        self.graph: Graph | ReceptiveField = graph
        self.count = graph.num_nodes if nodes is None else len(nodes)
        self._rows = None
        if nodes is not None and reach is not None:
            self.graph = ReceptiveField(graph, nodes, reach)
            features = features[self.graph.nodes]
        elif nodes is not None:
            self._rows = torch.from_numpy(nodes.astype(np.int64)).to(form.device)
        self.x = form.as_input(features)

    def scores(self, model: Network) -> Tensor:
        return self.select(model(self.x, self.graph))

    def select(self, output: Tensor) -> Tensor:
        """The rows of a layer's output that belong to the nodes."""
        if self._rows is not None:
            return output.index_select(0, self._rows)
        return output if len(output) == self.count else output[: self.count]


def _normalized(rows: Any) -> Any:
    sums = abs(rows).sum(axis=1)
    return rows * (1 / np.where(sums > 0, sums, np.float32(1)))[:, None]
