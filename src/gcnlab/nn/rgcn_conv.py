import torch
from torch import Tensor, nn

from gcnlab import ops
from gcnlab.errors import InputError
from gcnlab.graph import CSR, EdgeInput, as_graph
from gcnlab.graph.relations import Divisor, Relations
from gcnlab.graph.typed import relations_of
from gcnlab.jit.eager import eager
from gcnlab.nn.graph_layer import GraphLayer, require_matrix
from gcnlab.nn.linear import Layer, bias_or_none
from gcnlab.nn.messages import BeforeAggregation, Features
from gcnlab.nn.segments import segment_product
from gcnlab.ops.cpu import small_blocks
from gcnlab.ops.dispatch import on_kernels

_DIVISORS: dict[str, Divisor] = {"mean": "group", "node_mean": "node", "sum": None, "add": None}


class RGCNConv(Layer, GraphLayer):
    """R-GCN (Schlichtkrull et al., 2018): out_v = x_v W_root + b + sum_r mean(x_u over r) W_r.

    Args:
        in_channels, out_channels: The widths of x [nodes, in_channels] and of the output. For
            one-hot features, x may be node numbers, or None for all nodes.
        num_relations: The number of edge types. The caller adds inverses, as types of their own.
        num_bases, num_blocks: Make each W_r a mixture of shared matrices, or block-diagonal.
        aggr: "mean", "sum", or "node_mean", which divides by all edges into v of any relation.
        root_weight, bias: Whether to add x_v W_root and b.
        is_sorted: Ignored. A graph's edges are sorted once anyway.

    >>> edge_index, edge_type = torch.tensor([[0, 1], [1, 2]]), torch.tensor([0, 1])
    >>> RGCNConv(16, 32, num_relations=2)(torch.randn(3, 16), edge_index, edge_type).shape
    torch.Size([3, 32])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_relations: int,
        num_bases: int | None = None,
        num_blocks: int | None = None,
        aggr: str = "mean",
        root_weight: bool = True,
        is_sorted: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if not isinstance(aggr, str) or aggr not in _DIVISORS:
            raise InputError(f"RGCNConv supports aggr='mean', 'node_mean' and 'sum', not {aggr!r}")
        if num_bases is not None and num_blocks is not None:
            raise InputError("give num_bases or num_blocks, not both")
        counts = {"in_channels": in_channels, "num_relations": num_relations}
        for name, count in (counts | {"num_bases": num_bases, "num_blocks": num_blocks}).items():
            if count is not None and (not isinstance(count, int) or count < 1):
                raise InputError(f"{name} must be one whole number from 1, not {count!r}")
        shape: tuple[int, ...] = num_bases or num_relations, in_channels, out_channels
        if num_blocks is not None:
            if in_channels % num_blocks or out_channels % num_blocks:
                raise InputError(
                    f"num_blocks={num_blocks} must divide {in_channels} and {out_channels} channels"
                )
            shape = num_relations, num_blocks, in_channels // num_blocks, out_channels // num_blocks
        self.in_channels, self.out_channels, self.aggr = in_channels, out_channels, aggr
        self.num_relations, self.num_bases, self.num_blocks = num_relations, num_bases, num_blocks
        self.weight = nn.Parameter(torch.empty(shape))
        self.comp = nn.Parameter(torch.empty(num_relations, num_bases)) if num_bases else None
        self.root = nn.Parameter(torch.empty(in_channels, out_channels)) if root_weight else None
        self.bias = bias_or_none(out_channels, bias)
        self.reset_parameters()

    @eager
    def forward(
        self,
        x: Features | None,
        edge_index: EdgeInput,
        edge_type: Tensor | None = None,
        *,
        before_aggregation: BeforeAggregation = None,
    ) -> Tensor:
        if before_aggregation is not None:
            raise InputError("RGCNConv transforms by relation, so nothing can come in between")
        x = self._features(x)
        graph = as_graph(edge_index, x.shape[0])
        graph.require_usable_weights(signed=_DIVISORS[self.aggr] is None)
        relations = relations_of(graph, edge_type, self.num_relations)
        weight = self.weight if self.comp is None else torch.tensordot(self.comp, self.weight, 1)
        if self._transforms_first(x, relations):
            sent = ops.linear(x, weight.transpose(1, 2).flatten(0, 1))
            adjacency = relations.by_source_and_type(_DIVISORS[self.aggr], sent.dtype)
            out = ops.propagate(adjacency, sent.reshape(-1, self.out_channels), self.bias)
        else:
            dense = x if isinstance(x, Tensor) else x.to_dense().to(weight)
            out = self._by_group(dense, weight if self.num_blocks else weight[:, None], relations)
        return out if self.root is None else ops.linear(x, self.root.t(), onto=out)

    def _by_group(self, x: Tensor, blocks: Tensor, relations: Relations) -> Tensor:
        """Sums what each node gets by each relation, and transforms those sums."""
        collect, sizes = relations.collect(_DIVISORS[self.aggr], x.dtype), relations.groups_by_type
        if not (on_kernels(x) and small_blocks.suits(x, blocks)):
            sent = segment_product(ops.propagate(relations.gather, x), blocks, sizes)
            return ops.propagate(collect, sent, self.bias)
        sums = ops.propagate(relations.gather, small_blocks.regrouped(x, blocks.shape[1]))
        out = ops.propagate(collect, small_blocks.product(sums, blocks, sizes))
        out = small_blocks.regrouped(out, blocks.shape[3])
        return out if self.bias is None else out + self.bias

    def _features(self, x: Features | None) -> Features:
        if x is None:
            x = torch.arange(self.in_channels)
        if isinstance(x, Tensor) and x.dim() == 1 and not x.is_floating_point():
            x = CSR.from_arrays(torch.arange(len(x) + 1), x, self.in_channels)
        require_matrix(x)
        if x.shape[1] != self.in_channels:
            raise InputError(f"x has {x.shape[1]} channels, and the layer takes {self.in_channels}")
        return x

    def _transforms_first(self, x: Features, relations: Relations) -> bool:
        """Whether a message for every node and relation costs less than one for every group."""
        messages, groups = x.shape[0] * self.num_relations, relations.gather.shape[0]
        if self.num_blocks:
            return False
        if isinstance(x, CSR):
            return messages * self.out_channels <= (groups + x.shape[0]) * self.in_channels
        return messages <= 1.5 * groups and self.out_channels <= self.in_channels

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, num_relations={self.num_relations}"
