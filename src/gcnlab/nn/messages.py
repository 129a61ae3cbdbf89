"""What the convolutions share."""

from collections.abc import Callable

import torch
from torch import Tensor

from gcnlab import ops
from gcnlab.graph import CSR
from gcnlab.nn.graph_layer import require_matrix
from gcnlab.nn.linear import Linear

type Features = Tensor | CSR
# Runs on the transformed features. It may return fewer rows, as a stage of a receptive field does.
type BeforeAggregation = Callable[[Tensor], Tensor] | None
type Adjacency = Callable[[int, torch.dtype], CSR]

# Roughly how many multiply-adds of a dense product cost as much as one of a sparse product.
_GATHER_COST = 6
_NARROWEST = 16  # a narrower row is gathered no faster


def first_rows(x: Features, rows: int) -> Features:
    """The features of a graph's targets, which come first."""
    if x.shape[0] == rows:
        return x
    return x.head(rows) if isinstance(x, CSR) else x[:rows]


def transform_and_propagate(
    x: Features, lin: Linear, bias: Tensor | None, adjacency: Adjacency, before: BeforeAggregation
) -> Tensor:
    """A x W + bias, in whichever order is cheaper. `adjacency(nodes, dtype)` gives A."""
    require_matrix(x)
    weight = lin.weight_for(x.shape[-1])
    if before is not None:
        h = before(ops.linear(x, weight))
        return ops.propagate(adjacency(h.shape[0], h.dtype), h, bias)
    csr = adjacency(x.shape[0], weight.dtype)
    if isinstance(x, Tensor) and x.layout is torch.strided:
        (targets, sources), (wide_out, wide_in) = csr.shape, weight.shape
        extra_width = max(wide_in, _NARROWEST) - max(wide_out, _NARROWEST)
        if (sources - targets) * wide_in * wide_out > _GATHER_COST * csr.num_entries * extra_width:
            return ops.linear(ops.propagate(csr, x), weight, bias)
    return ops.propagate(csr, ops.linear(x, weight), bias)
