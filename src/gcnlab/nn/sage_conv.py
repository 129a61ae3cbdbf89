import torch
from torch import Tensor
from torch.nn import functional

from gcnlab.errors import InputError
from gcnlab.graph import CSR, EdgeInput, Propagation, as_graph
from gcnlab.jit.eager import eager
from gcnlab.nn.graph_layer import GraphLayer, require_matrix
from gcnlab.nn.linear import Layer, Linear
from gcnlab.nn.messages import BeforeAggregation, Features, first_rows, transform_and_propagate

_PROPAGATIONS: dict[str, Propagation] = {"mean": "random_walk", "sum": "sum", "add": "sum"}


class SAGEConv(Layer, GraphLayer):
    """GraphSAGE (Hamilton et al., 2017): out_v = mean(x_u) W_l + b + x_v W_r.

    Args:
        in_channels, out_channels: The widths of x [nodes, in_channels] and of the output.
        aggr: "mean" or "sum". Either is weighted by `edge_weight`, if given.
        normalize: Scale each output row to length 1.
        root_weight, bias: Whether to add x_v W_r and b.
        project: Apply a linear layer and a ReLU to x_u first.

    >>> SAGEConv(16, 32)(torch.randn(3, 16), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([3, 32])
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
