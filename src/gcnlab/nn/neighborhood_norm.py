import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gcnlab import ops
from gcnlab.errors import InputError
from gcnlab.graph import CSR, EdgeInput, Structure, as_graph
from gcnlab.graph.devices import cached_on
from gcnlab.jit.eager import eager
from gcnlab.nn.graph_layer import GraphLayer
from gcnlab.nn.pooling import Pooling
from gcnlab.ops.dispatch import require_shape


class Statistics(NamedTuple):
    alpha: Tensor  # [nodes]
    mu: Tensor  # [nodes, channels]
    sigma: Tensor  # [nodes, channels], the root of the floored variance


def _unless_nan(pinned: Tensor, otherwise: Tensor | float) -> Tensor:
    if isinstance(otherwise, Tensor):
        return torch.where(pinned.isnan(), otherwise, pinned)
    return pinned.nan_to_num(otherwise, math.inf)


class NeighborhoodNorm(GraphLayer):
    """Standardises each node against its neighbourhood, the more so the higher its degree.

    N(v) is v and every node within `hops` of it, each once; direction, repeats and self loops
    change nothing. By channel, with mu and var taken over N(v):

        z_v     = (x_v - mu_v) / (sqrt(max(var_v, var_floor)) + eps)
        alpha_v = sigmoid(beta * (degree_v - mean_degree))
        out_v   = x_v + gamma * alpha_v * (rms(x_v) * z_v - x_v)      adaptive
        out_v   = alpha_v * z_v + (1 - alpha_v) * x_v                 adaptive=False

    Args:
        channels: The width of x [nodes, channels] and of the output.
        beta: Its initial value. gamma is learned too, by channel and from 0, so the adaptive
            form starts as the identity.
        mean_degree: None takes the mean of the graph given, or of each graph in `batch`. Set it
            after training, so that unrelated new nodes change no old score.

    >>> NeighborhoodNorm(16)(torch.randn(3, 16), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([3, 16])
    """

    pinned_degree: Tensor

    def __init__(
        self,
        channels: int,
        hops: int = 1,
        beta: float = 0.8,
        eps: float = 1e-5,
        var_floor: float = 1e-5,
        mean_degree: float | None = None,
        adaptive: bool = True,
    ) -> None:
        super().__init__()
        if not isinstance(hops, int) or hops < 1:
            raise InputError(f"hops must be a whole number from 1, not {hops!r}")
        self.channels, self.hops, self.eps, self.var_floor = channels, hops, eps, var_floor
        self.initial_beta = beta
        self.beta = nn.Parameter(torch.empty(()))
        self.gamma = nn.Parameter(torch.empty(channels)) if adaptive else None
        self.register_buffer("pinned_degree", torch.empty(()))
        self.mean_degree = mean_degree
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.constant_(self.beta, self.initial_beta)
        if self.gamma is not None:
            nn.init.zeros_(self.gamma)

    def no_weight_decay(self) -> set[str]:
        """The parameters that an optimiser should not decay."""
        return {"beta", "gamma"}

    @property
    def mean_degree(self) -> float | None:
        """The pinned mean degree, which the state dict keeps."""
        pinned = self.pinned_degree.item()
        return None if math.isnan(pinned) else pinned

    @mean_degree.setter
    def mean_degree(self, degree: float | None) -> None:
        if degree is not None and not degree >= 0:
            raise InputError(f"mean_degree must be 0 or more, not {degree}")
        self.pinned_degree.fill_(math.nan if degree is None else degree)

    @eager
    def forward(self, x: Tensor, edge_index: EdgeInput, batch: Tensor | None = None) -> Tensor:
        require_shape("x", x, None, self.channels)
        graph = as_graph(edge_index, len(x))
        return self._standardize(graph.neighborhoods(self.hops), x, self._alpha(graph, batch))

    def _standardize(self, members: CSR, x: Tensor, gate: Tensor) -> Tensor:
        floors = {"eps": self.eps, "var_floor": self.var_floor}
        adaptive = self.gamma is not None
        return ops.standardize(members, x, gate=gate, gain=self.gamma, match_rms=adaptive, **floors)

    @torch.no_grad()
    def statistics(
        self, x: Tensor, edge_index: EdgeInput, batch: Tensor | None = None
    ) -> Statistics:
        """The alpha, mu and sigma that `forward` uses on this input."""
        graph = as_graph(edge_index, len(x))
        mu, variance = ops.moments(graph.neighborhoods(self.hops), x)
        return Statistics(self._alpha(graph, batch), mu, variance.clamp(min=self.var_floor).sqrt())

    def _alpha(self, graph: Structure, batch: Tensor | None) -> Tensor:
        beta = self.beta
        wide = torch.promote_types(beta.dtype, torch.float32)
        degree = cached_on(graph.degree, beta.device).to(wide)
        mean: Tensor | float
        if beta.is_cpu and (pinned := self.mean_degree) is not None:
            mean = pinned
        elif batch is None:
            mean = graph.mean_degree
        else:
            graphs = Pooling(batch, len(degree))
            mean = graphs.spread(graphs.mean(degree))
        if not beta.is_cpu:  # reading the buffer would wait for the device
            mean = _unless_nan(self.pinned_degree.to(wide), mean)
        return torch.sigmoid(beta * (degree - mean))

    def extra_repr(self) -> str:
        return f"{self.channels}, hops={self.hops}, adaptive={self.gamma is not None}"
