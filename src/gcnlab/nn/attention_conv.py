from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab import ops
from gcnlab.errors import InputError
from gcnlab.graph import EdgeInput, Graph, as_graph
from gcnlab.jit.eager import eager
from gcnlab.nn.graph_layer import GraphLayer, require_matrix
from gcnlab.nn.linear import Layer, Linear, bias_or_none
from gcnlab.nn.messages import BeforeAggregation, Features, first_rows


class AttentionConv(Layer, GraphLayer):
    """The base of `GATConv` and `GATv2Conv`, which add their weights and attention score."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int,
        concat: bool,
        negative_slope: float,
        dropout: float,
        add_self_loops: bool,
        edge_dim: int | None,
        bias: bool,
        residual: bool,
    ) -> None:
        super().__init__()
        if edge_dim is not None:
            raise InputError("edge features (edge_dim) are not supported; edge_weight is")
        self.in_channels, self.out_channels, self.heads = in_channels, out_channels, heads
        self.concat, self.negative_slope = concat, negative_slope
        self.dropout, self.add_self_loops = dropout, add_self_loops
        width = out_channels * (heads if concat else 1)
        self.res = Linear(in_channels, width, bias=False) if residual else None
        self.bias = bias_or_none(width, bias)

    def transform(self, x: Features) -> Tensor:
        """The messages, as [nodes, heads * out_channels]."""
        raise NotImplementedError

    def score(self, x: Features, messages: Tensor, targets: int) -> tuple[Tensor, ops.Score]:
        """The values to sum and their score, from messages split by head."""
        raise NotImplementedError

    def by_head(self, h: Tensor) -> Tensor:
        return h.reshape(len(h), self.heads, self.out_channels)

    @eager
    def forward(
        self,
        x: Features,
        edge_index: EdgeInput,
        edge_weight: Tensor | None = None,
        *,
        return_attention_weights: bool | None = None,
        before_aggregation: BeforeAggregation = None,
    ) -> Any:
        """The new features; with `return_attention_weights`, (features, (edge_index, weights))."""
        require_matrix(x)
        h = self.transform(x)
        if before_aggregation is not None:
            h = before_aggregation(h)
        graph = as_graph(edge_index, len(h), edge_weight)
        graph.require_usable_weights()
        csr = graph.adjacency("sum", float(self.add_self_loops), h.dtype)
        operands = csr, *self.score(x, self.by_head(h), graph.num_targets)
        averaged = self.heads > 1 and not self.concat
        options: dict[str, Any] = {"dropout": self.dropout * self.training}
        if self.bias is not None:
            options["bias"] = (
                self.bias.expand(self.heads, -1) if averaged else self.bias.view(self.heads, -1)
            )
        if return_attention_weights:
            out, weights = ops.attend_with_weights(*operands, **options)
        else:
            out = ops.attend(*operands, **options)
        out = out.mean(1) if averaged else out.flatten(1)
        if self.res is not None:
            out = self.res(first_rows(x, len(out)), onto=out)
        if not return_attention_weights:
            return out
        if not isinstance(graph, Graph):
            raise InputError("attention weights are returned for a whole graph only")
        edges, rank = csr.pattern.cached(
            ("edges", out.device), lambda: self._edges_and_ranks(graph, out.device)
        )
        return out, (edges.clone(), weights[rank])

    def _edges_and_ranks(self, graph: Graph, device: torch.device) -> tuple[Tensor, Tensor]:
        edges = np.stack(graph.topology.edges(self.add_self_loops), dtype=np.int64)
        rank = graph.topology.messages(self.add_self_loops)[1].astype(np.int64)
        return torch.as_tensor(edges, device=device), torch.as_tensor(rank, device=device)
