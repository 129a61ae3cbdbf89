import torch
from torch import Tensor, nn

from gcnlab import ops
from gcnlab.nn.attention_conv import AttentionConv
from gcnlab.nn.linear import Linear
from gcnlab.nn.messages import Features


class GATConv(AttentionConv):
    """Graph attention (Veličković et al., 2018). For each head, with h = x W:

        out_v = b + sum_u softmax_u(leaky_relu(a_src . h_u + a_dst . h_v)) h_u

    Args:
        in_channels, out_channels: The widths of x [nodes, in_channels] and of each head.
        heads, concat: The output is [nodes, heads * out_channels], or without `concat` the mean.
        negative_slope: The slope of the leaky ReLU.
        dropout, value_dropout: On the attention weights, and (as in the paper's code) on h_u
            after scoring.
        add_self_loops, bias, residual: Whether to attend to v itself, add b, and add x_v W_res.
        edge_dim: Not supported. `edge_weight` is, and multiplies the softmax's exponentials.

    >>> GATConv(16, 8, heads=4)(torch.randn(3, 16), torch.tensor([[0, 1], [1, 2]])).shape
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
        residual: bool = False,
        value_dropout: float = 0.0,
    ) -> None:
        options = heads, concat, negative_slope, dropout, add_self_loops, edge_dim, bias, residual
        super().__init__(in_channels, out_channels, *options)
        self.value_dropout = value_dropout
        self.lin = Linear(in_channels, heads * out_channels, bias=False)
        self.att_src = nn.Parameter(torch.empty(1, heads, out_channels))
        self.att_dst = nn.Parameter(torch.empty(1, heads, out_channels))
        self.reset_own_parameters()

    def transform(self, x: Features) -> Tensor:
        h: Tensor = self.lin(x)
        return h

    def score(self, x: Features, messages: Tensor, targets: int) -> tuple[Tensor, ops.Score]:
        vectors = self.att_dst.squeeze(0), self.att_src.squeeze(0)
        values = ops.dropout(messages, self.value_dropout, self.training)
        return values, ops.Additive(messages, messages, *vectors, self.negative_slope)
