from torch import Tensor, nn

from gcnlab import ops
from gcnlab.graph import CSR


class Dropout(nn.Module):
    """Dropout that stores no mask, and leaves sparse features sparse."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Tensor | CSR) -> Tensor | CSR:
        return ops.dropout(x, self.p, self.training)

    def extra_repr(self) -> str:
        return f"p={self.p}"
