from torch import Tensor, nn

from gcnlab import ops
from gcnlab.graph import CSR


class Dropout(nn.Module):
    """Zeroes each value with probability `p` in training, and divides the rest by 1 - p.

    x is a tensor of any shape or a `CSR`, which stays sparse. No mask is stored.

    >>> Dropout(0.5)(torch.ones(100)).unique()
    tensor([0., 2.])
    """

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Tensor | CSR) -> Tensor | CSR:
        return ops.dropout(x, self.p, self.training)

    def extra_repr(self) -> str:
        return f"p={self.p}"
