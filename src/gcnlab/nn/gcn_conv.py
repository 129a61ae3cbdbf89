import torch
from torch import Tensor

from gcnlab import ops
from gcnlab.errors import InputError
from gcnlab.graph import CSR, EdgeInput, Propagation, as_graph
from gcnlab.jit.eager import eager
from gcnlab.nn.graph_layer import GraphLayer
from gcnlab.nn.linear import Layer, Linear, bias_or_none
from gcnlab.nn.messages import BeforeAggregation, Features, transform_and_propagate


class GCNConv(Layer, GraphLayer):
    """The graph convolution of Kipf and Welling (2017): out = D^-1/2 (A + I) D^-1/2 x W + b.

    Args:
        in_channels, out_channels: The widths of x [nodes, in_channels] and of the output.
        improved: Use A + 2I. As in PyG, this acts only if the edges have weights.
        cached: Ignored. The graph caches the adjacency, which is never stale.
        add_self_loops, bias: Whether to add I (by default, if `normalize`) and b.
        normalize: If false, sum over the edges as given.
        propagation: Another scaling: "random_walk" for D^-1 (A + I), "sum" for none, or a number
            r for D^-r (A + I) D^(r-1).

    >>> GCNConv(16, 32)(torch.randn(3, 16), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([3, 32])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
        *,
        propagation: Propagation = "symmetric",
    ) -> None:
        super().__init__()
        if not normalize and (add_self_loops or propagation != "symmetric"):
            raise InputError(
                "normalize=False sums over the edges as given; "
                "for a sum with self loops, use propagation='sum'"
            )
        self.in_channels, self.out_channels = in_channels, out_channels
        self.improved, self.normalize = improved, normalize
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.propagation: Propagation = propagation
        self.lin = Linear(in_channels, out_channels, bias=False)
        self.bias = bias_or_none(out_channels, bias)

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
            graph.require_usable_weights(signed=not self.normalize or self.propagation == "sum")
            if not self.normalize:
                return graph.adjacency("sum", 0.0, dtype)
            # PyG doubles the loops of an `improved` layer only when the edges have weights.
            loops = self.add_self_loops * (2.0 if self.improved and graph.weighted else 1.0)
            return graph.adjacency(self.propagation, loops, dtype)

        return transform_and_propagate(x, self.lin, self.bias, adjacency, before_aggregation)


class Propagate(GraphLayer):
    """`GCNConv` without weights: out = D^-1/2 (A + I) D^-1/2 x, on x [nodes, channels].

    Args:
        propagation: Another scaling, as in `GCNConv`.

    >>> Propagate("sum")(torch.ones(3, 1), torch.tensor([[0, 1], [1, 2]])).tolist()
    [[1.0], [2.0], [2.0]]
    """

    def __init__(self, propagation: Propagation = "symmetric") -> None:
        super().__init__()
        self.propagation, self.add_self_loops = propagation, True

    @eager
    def forward(
        self, x: Tensor, edge_index: EdgeInput, edge_weight: Tensor | None = None
    ) -> Tensor:
        graph = as_graph(edge_index, len(x), edge_weight)
        graph.require_usable_weights(signed=self.propagation == "sum")
        csr = graph.adjacency(self.propagation, float(self.add_self_loops), x.dtype)
        return ops.propagate(csr, x)
