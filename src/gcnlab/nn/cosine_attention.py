from torch import Tensor

from gcnlab import ops
from gcnlab.errors import InputError
from gcnlab.graph import EdgeInput, as_graph
from gcnlab.jit.eager import eager
from gcnlab.nn.graph_layer import GraphLayer
from gcnlab.nn.messages import require_matrix


class CosineAttention(GraphLayer):
    """out_v = the sum of softmax_u(cos(x_u, x_v) / temperature) x_u, over v and the edges into it.

    It has no parameters; x and the result are [nodes, channels]. A zero row has similarity 0.
    Edge weights multiply the exponentials. At a high temperature it tends to the mean. It is
    PyG's `AGNNConv` (Thekumparampil et al., 2018) with a fixed beta of 1 / temperature.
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
