import torch
from torch import Tensor
from torch.nn import functional

from gcnlab.errors import InputError
from gcnlab.graph import CSR, EdgeInput, Propagation, as_graph
from gcnlab.jit.eager import eager
from gcnlab.nn.graph_layer import GraphLayer
from gcnlab.nn.linear import Layer, Linear
from gcnlab.nn.messages import (
    BeforeAggregation,
    Features,
    first_rows,
    require_matrix,
    transform_and_propagate,
)

_PROPAGATIONS: dict[str, Propagation] = {"mean": "random_walk", "sum": "sum", "add": "sum"}


class SAGEConv(Layer, GraphLayer):
    """out_v = W_l mean(x_u over the edges into v) + b + W_r x_v (Hamilton et al., 2017).

    x is [nodes, in_channels] and the result [nodes, out_channels]. Edge weights make the mean a
    weighted one. `aggr` is "mean" or "sum".
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        aggr: str = "mean",
        normalize: bool = False,
        root_weight: bool = True,
        project: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if not isinstance(aggr, str) or aggr not in _PROPAGATIONS:
            raise InputError(f"SAGEConv supports aggr='mean' and aggr='sum', not {aggr!r}")
        if project and in_channels == -1:
            raise InputError("project=True needs in_channels")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.aggr, self.normalize = aggr, normalize
        self.root_weight, self.project = root_weight, project
        self.lin = Linear(in_channels, in_channels) if project else None
        self.lin_l = Linear(in_channels, out_channels, bias)
        self.lin_r = Linear(in_channels, out_channels, bias=False) if root_weight else None

    @eager
    def forward(
        self,
        x: Features,
        edge_index: EdgeInput,
        edge_weight: Tensor | None = None,
        *,
        before_aggregation: BeforeAggregation = None,
    ) -> Tensor:
        def adjacency(num_nodes: int, dtype: torch.dtype) -> CSR:
            graph = as_graph(edge_index, num_nodes, edge_weight)
            graph.require_usable_weights(signed=self.aggr != "mean")
            return graph.adjacency(_PROPAGATIONS[self.aggr], 0.0, dtype)

        require_matrix(x)
        sent = self.lin(x).relu() if self.project and self.lin is not None else x
        lin = self.lin_l
        out = transform_and_propagate(sent, lin, lin.bias, adjacency, before_aggregation)
        if self.root_weight:  # which a wrapper such as PyG's DirGNNConv turns off
            if self.lin_r is None:
                raise InputError("this SAGEConv was made with root_weight=False, and has none")
            out = self.lin_r(first_rows(x, len(out)), onto=out)
        return functional.normalize(out, dim=-1) if self.normalize else out
