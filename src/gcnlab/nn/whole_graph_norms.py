"""Norms whose statistics cover a whole graph, and can be frozen for scoring other graphs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from gcnlab.nn.pooling import Pooling
from gcnlab.ops.dispatch import widened

_STATISTICS = ("frozen_mean", "frozen_square")


class WholeGraphNorm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self._recording = False
        for name in _STATISTICS:  # absent from the state dict until frozen, as PyG's has none
            self.register_buffer(name, None)

    @property
    def frozen(self) -> bool:
        return self.frozen_mean is not None

    @contextmanager
    def freezing(self) -> Iterator[None]:
        """Keeps the statistics of the graph seen inside the block, for every later evaluation."""
        self._recording = True
        try:
            yield
        finally:
            self._recording = False

    def reset_parameters(self) -> None:
        for name in _STATISTICS:
            setattr(self, name, None)

    def _mean(self, name: str, x: Tensor, graphs: Pooling) -> Tensor:
        frozen: Tensor | None = getattr(self, name)
        if self._recording:
            setattr(self, name, x.detach().mean(0, keepdim=True))
        elif frozen is not None and not self.training:
            return frozen
        return graphs.mean(x)

    def _centred(self, x: Tensor, graphs: Pooling) -> tuple[Tensor, Tensor]:
        """x less its graph's mean, and that mean."""
        mean = self._mean("frozen_mean", x, graphs)
        # Adding the negative spares the backward pass a negation at full size.
        centred = widened(x) + graphs.spread(-mean)
        if mean is not self.frozen_mean:  # take off what rounding left of the mean
            centred.sub_(graphs.spread(graphs.mean(centred.detach())))
        return centred, mean

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        for name in _STATISTICS:
            stored = state_dict.get(prefix + name)
            setattr(self, name, None if stored is None else torch.empty_like(stored))
        super()._load_from_state_dict(state_dict, prefix, *args)


class GraphNorm(WholeGraphNorm):
    """Normalises x [nodes, in_channels] by channel, over each graph's nodes (Cai et al., 2021).

    out = weight * c / sqrt(mean(c^2) + eps) + bias, where c = x - mean_scale * mean(x).

    >>> GraphNorm(16)(torch.randn(4, 16), batch=torch.tensor([0, 0, 1, 1])).shape
    torch.Size([4, 16])
    """

    def __init__(self, in_channels: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.in_channels, self.eps = in_channels, eps
        self.weight = nn.Parameter(torch.ones(in_channels))
        self.bias = nn.Parameter(torch.zeros(in_channels))
        self.mean_scale = nn.Parameter(torch.ones(in_channels))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.ones_(self.weight)
        nn.init.zeros_(self.bias)
        nn.init.ones_(self.mean_scale)

    def forward(
        self, x: Tensor, batch: Tensor | None = None, batch_size: int | None = None
    ) -> Tensor:
        graphs = Pooling(batch, len(x))
        centred, mean = self._centred(x, graphs)
        centred.add_(graphs.spread((1 - self.mean_scale) * mean))
        variance = self._mean("frozen_square", centred.square(), graphs)
        scale = graphs.spread(self.weight * (variance + self.eps).rsqrt())
        return (centred * scale).add_(self.bias).to(x.dtype)


class PairNorm(WholeGraphNorm):
    """Centres and rescales each graph's rows of x [nodes, channels] (Zhao and Akoglu, 2020).

    out_v = scale * c_v / sqrt(mean(|c|^2) + eps), where c = x - mean(x). With
    `scale_individually`, each node gets the length `scale`.

    >>> PairNorm(scale=3)(torch.tensor([[2.0], [4.0]])).round().tolist()
    [[-3.0], [3.0]]
    """

    def __init__(
        self, scale: float = 1.0, scale_individually: bool = False, eps: float = 1e-5
    ) -> None:
        super().__init__()
        self.scale, self.scale_individually, self.eps = scale, scale_individually, eps

    def forward(
        self, x: Tensor, batch: Tensor | None = None, batch_size: int | None = None
    ) -> Tensor:
        graphs = Pooling(batch, len(x))
        centred, _ = self._centred(x, graphs)
        if self.scale_individually:
            inverse = (torch.linalg.vector_norm(centred, dim=-1, keepdim=True) + self.eps).pow(-1)
        else:
            squares = centred.square().sum(-1, keepdim=True)
            inverse = graphs.spread(
                (self._mean("frozen_square", squares, graphs) + self.eps).rsqrt()
            )
        out: Tensor = centred * (inverse if self.scale == 1 else inverse * self.scale)
        return out.to(x.dtype)
