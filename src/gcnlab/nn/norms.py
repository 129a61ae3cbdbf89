"""Norms that need no edges."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gcnlab import ops
from gcnlab.errors import unknown
from gcnlab.jit.eager import eager
from gcnlab.nn.pooling import Pooling
from gcnlab.ops.dispatch import require_shape, widened

_FEW = 1 << 18  # values


class BatchNorm(nn.Module):
    """out = weight * (x - mean) / sqrt(var + eps) + bias, by channel over x [nodes, in_channels].

    Args:
        momentum: The weight of a new batch in the running statistics; None for a plain average.
        affine: Whether to learn `weight` and `bias`.
        track_running_stats: Whether evaluation uses the running statistics.

    >>> BatchNorm(1, affine=False)(torch.tensor([[2.0], [4.0]])).round().tolist()
    [[-1.0], [1.0]]
    """

    def __init__(
        self,
        in_channels: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.module = nn.BatchNorm1d(in_channels, eps, momentum, affine, track_running_stats)

    def reset_parameters(self) -> None:
        self.module.reset_parameters()

    @eager
    def forward(self, x: Tensor, *, relu: bool = False, dropout: float = 0.0) -> Tensor:
        """`relu` and `dropout` follow the norm, in the same pass."""
        norm = self.module
        if not norm.training:
            out: Tensor = norm(x)
            return out.relu_() if relu else out
        tail: dict[str, Any] = {"relu": relu, "dropout": dropout}
        out, mean, variance = ops.batch_norm(x, norm.weight, norm.bias, norm.eps, **tail)
        if norm.running_mean is not None and norm.running_var is not None:
            assert norm.num_batches_tracked is not None
            seen = norm.num_batches_tracked.add_(1)
            momentum: Any = norm.momentum
            if momentum is None:
                momentum = 1 / int(seen) if seen.is_cpu else (1 / seen).to(norm.running_mean)
            norm.running_mean.lerp_(mean.to(norm.running_mean), momentum)
            unbiased = variance * (len(x) / (len(x) - 1))
            norm.running_var.lerp_(unbiased.to(norm.running_var), momentum)
        return out


class LayerNorm(nn.Module):
    """out = weight * (x - mean) / sqrt(var + eps) + bias, on x [nodes, in_channels].

    Args:
        affine: Whether to learn `weight` and `bias`.
        mode: Take the statistics over all values of each "graph" (PyG's default), or over the
            channels of each "node" (a `Spec`'s `norm=layer`).

    >>> LayerNorm(2, mode="node")(torch.tensor([[2.0, 4.0]])).round().tolist()
    [[-1.0, 1.0]]
    """

    def __init__(
        self, in_channels: int, eps: float = 1e-5, affine: bool = True, mode: str = "graph"
    ) -> None:
        super().__init__()
        if mode not in ("graph", "node"):
            raise unknown("mode", mode, ["graph", "node"])
        self.in_channels, self.eps, self.mode = in_channels, eps, mode
        self.weight = nn.Parameter(torch.ones(in_channels)) if affine else None
        self.bias = nn.Parameter(torch.zeros(in_channels)) if affine else None

    def reset_parameters(self) -> None:
        if self.weight is not None and self.bias is not None:
            nn.init.ones_(self.weight)
            nn.init.zeros_(self.bias)

    def forward(
        self, x: Tensor, batch: Tensor | None = None, batch_size: int | None = None
    ) -> Tensor:
        if self.mode == "node":
            if x.dtype is torch.float32:  # torch's own norm loses digits on features far from 0
                x = x - x.detach()[..., :1]
            return functional.layer_norm(x, [self.in_channels], self.weight, self.bias, self.eps)
        wide = widened(x)
        if batch is None:  # PyG puts eps outside the root for one graph, and inside for a batch
            centred = wide + -wide.mean()
            centred.sub_(centred.detach().mean())  # what rounding took off the first mean
            deviation = _length(centred) * max(x.numel(), 1) ** -0.5 + self.eps
        else:
            require_shape("x", x, None, self.in_channels)
            graphs = Pooling(batch, len(x))
            centred = wide + graphs.spread(-graphs.mean(wide.mean(1, keepdim=True)))
            centred.sub_(graphs.spread(graphs.mean(centred.detach().mean(1, keepdim=True))))
            variance = graphs.mean(centred.square().mean(1, keepdim=True))
            centred, deviation = centred * graphs.spread((variance + self.eps).rsqrt()), None
        weight, bias = self.weight, self.bias
        if weight is None or bias is None:
            return (centred if deviation is None else centred / deviation).to(x.dtype)
        out = (centred * (weight if deviation is None else widened(weight) / deviation)).add_(bias)
        return out if wide is x else out.to(torch.promote_types(x.dtype, weight.dtype))


def _length(x: Tensor) -> Tensor:
    """Return the Euclidean norm. Millions of float32 values need two steps for accuracy."""
    norm = torch.linalg.vector_norm
    if x.numel() <= _FEW:
        return norm(x)  # type: ignore[no-any-return]
    return norm(norm(x, dim=-1), dtype=torch.float64).to(x.dtype)  # type: ignore[no-any-return]


class NodeNorm(nn.Module):
    """Divides each node by the p-th root of its own standard deviation (Zhou et al., 2021).

    On x [nodes, channels]: out_v = x_v / (var(x_v) + eps)^(1 / 2p).

    >>> NodeNorm(p=1)(torch.tensor([[2.0, 6.0]])).round()
    tensor([[1., 3.]])
    """

    def __init__(self, p: float = 1.0, eps: float = 1e-5) -> None:
        super().__init__()
        self.p, self.eps = p, eps

    def reset_parameters(self) -> None:
        """It has none, but PyG's wrappers call this on any norm."""

    def forward(self, x: Tensor) -> Tensor:
        wide = widened(x)
        variance = (wide - wide.mean(-1, keepdim=True)).square().mean(-1, keepdim=True)
        return (wide * (variance + self.eps).pow(-0.5 / self.p)).to(x.dtype)
