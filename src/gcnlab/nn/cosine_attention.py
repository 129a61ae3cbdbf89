from torch import Tensor

from gcnlab import ops
from gcnlab.errors import InputError
from gcnlab.graph import EdgeInput, as_graph
from gcnlab.jit.eager import eager
from gcnlab.nn.graph_layer import GraphLayer, require_matrix


class CosineAttention(GraphLayer):
    """Attention without parameters: out_v = sum_u softmax_u(cos(x_u, x_v) / temperature) x_u.

    It is PyG's `AGNNConv` (Thekumparampil et al., 2018) with beta fixed at 1 / temperature. x is
    [nodes, channels]. A zero row has similarity 0, and edge weights multiply the exponentials.

    Args:
        temperature: As it grows, the layer tends to the mean.
        dropout: On the attention weights.
        add_self_loops: Whether v attends to itself.

    >>> CosineAttention(0.5)(torch.randn(3, 16), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([3, 16])
    """

    def __init__(
        self, temperature: float = 1.0, dropout: float = 0.0, add_self_loops: bool = True
    ) -> None:
        super().__init__()
        if not temperature > 0:
            raise InputError(f"temperature must be above 0, not {temperature}")
        self.temperature, self.dropout, self.add_self_loops = temperature, dropout, add_self_loops

    @eager
    def forward(
        self, x: Tensor, edge_index: EdgeInput, edge_weight: Tensor | None = None
    ) -> Tensor:
        require_matrix(x)
        graph = as_graph(edge_index, len(x), edge_weight)
        graph.require_usable_weights()
        csr = graph.adjacency("sum", float(self.add_self_loops), x.dtype)
        one_head = x.unsqueeze(1)
        score = ops.Cosine(one_head, one_head, 1 / self.temperature)
        return ops.attend(csr, one_head, score, dropout=self.dropout * self.training).squeeze(1)

    def extra_repr(self) -> str:
        return f"temperature={self.temperature}"
