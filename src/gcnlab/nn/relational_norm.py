import torch
from torch import Tensor

from gcnlab import ops
from gcnlab.graph import EdgeInput, as_graph
from gcnlab.graph.relations import Neighborhoods
from gcnlab.graph.typed import relations_of
from gcnlab.jit.eager import eager
from gcnlab.nn.neighborhood_norm import NeighborhoodNorm, Statistics
from gcnlab.ops.dispatch import require_shape, widened


class RelationalNeighborhoodNorm(NeighborhoodNorm):
    """`NeighborhoodNorm` with separate statistics for each relation and direction.

    Each (v, relation, direction) that has an edge is a group: v and those neighbours. z_v is the
    mean of its groups' z, or 0 if it has none, and alpha_v uses v's total degree. With one
    symmetric relation it equals `NeighborhoodNorm`, whose shapes and arguments it has. Inverse
    edges need not be added. Memory grows with the groups, of which there are at most two an edge.

    >>> edge_index, edge_type = torch.tensor([[0, 1], [1, 2]]), torch.tensor([0, 1])
    >>> RelationalNeighborhoodNorm(16)(torch.randn(3, 16), edge_index, edge_type).shape
    torch.Size([3, 16])
    """

    def __init__(
        self,
        channels: int,
        beta: float = 0.8,
        eps: float = 1e-5,
        var_floor: float = 1e-5,
        mean_degree: float | None = None,
        adaptive: bool = True,
    ) -> None:
        super().__init__(channels, 1, beta, eps, var_floor, mean_degree, adaptive)

    @eager
    def forward(  # type: ignore[override]
        self,
        x: Tensor,
        edge_index: EdgeInput,
        edge_type: Tensor | None = None,
        batch: Tensor | None = None,
    ) -> Tensor:
        groups, alpha = self._groups(x, edge_index, edge_type, batch)
        # The output is linear in z, so the mean of the groups' outputs is that of their mean z.
        copies = ops.propagate(groups.copies, widened(x))
        gate = ops.propagate(groups.copies, alpha[:, None])[: groups.members.shape[0], 0]
        by_group = self._standardize(groups.members, copies, gate)
        return _mean_by_node(groups, by_group).to(x.dtype)

    @torch.no_grad()
    def statistics(  # type: ignore[override]
        self,
        x: Tensor,
        edge_index: EdgeInput,
        edge_type: Tensor | None = None,
        batch: Tensor | None = None,
    ) -> Statistics:
        """Alpha, and the mu and sigma of each node's groups, averaged."""
        groups, alpha = self._groups(x, edge_index, edge_type, batch)
        mu, variance = ops.moments(groups.members, ops.propagate(groups.copies, x))
        sigma = variance.clamp(min=self.var_floor).sqrt()
        return Statistics(alpha, _mean_by_node(groups, mu), _mean_by_node(groups, sigma))

    def _groups(
        self, x: Tensor, edge_index: EdgeInput, edge_type: Tensor | None, batch: Tensor | None
    ) -> tuple[Neighborhoods, Tensor]:
        require_shape("x", x, None, self.channels)
        graph = as_graph(edge_index, len(x))
        return relations_of(graph, edge_type, None).neighborhoods, self._alpha(graph, batch)

    def extra_repr(self) -> str:
        return f"{self.channels}, adaptive={self.gamma is not None}"


def _mean_by_node(groups: Neighborhoods, values: Tensor) -> Tensor:
    return ops.propagate(groups.collect, values) / groups.counts.to(values.device)
