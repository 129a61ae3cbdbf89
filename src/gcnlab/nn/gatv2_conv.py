import torch
from torch import Tensor, nn

from gcnlab import ops
from gcnlab.nn.attention_conv import AttentionConv
from gcnlab.nn.linear import Linear
from gcnlab.nn.messages import Features, first_rows


class GATv2Conv(AttentionConv):
    """Dynamic graph attention (Brody et al., 2022). For each head:

        out_v = b + sum_u softmax_u(a . leaky_relu(x_u W_l + x_v W_r)) x_u W_l

    Shapes and arguments are `GATConv`'s, less `value_dropout`. `share_weights` makes W_r = W_l.

    >>> GATv2Conv(16, 8, heads=4)(torch.randn(3, 16), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([3, 32])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        *,
        bias: bool = True,
        share_weights: bool = False,
        residual: bool = False,
    ) -> None:
        options = heads, concat, negative_slope, dropout, add_self_loops, edge_dim, bias, residual
        super().__init__(in_channels, out_channels, *options)
        self.share_weights = share_weights
        self.lin_l = Linear(in_channels, heads * out_channels, bias)
        self.lin_r = (
            self.lin_l if share_weights else Linear(in_channels, heads * out_channels, bias)
        )
        self.att = nn.Parameter(torch.empty(1, heads, out_channels))
        self.reset_own_parameters()

    def transform(self, x: Features) -> Tensor:
        h: Tensor = self.lin_l(x)
        return h

    def score(self, x: Features, messages: Tensor, targets: int) -> tuple[Tensor, ops.Score]:
        query = messages if self.share_weights else self.by_head(self.lin_r(first_rows(x, targets)))
        return messages, ops.GATv2(query, messages, self.att.squeeze(0), self.negative_slope)
