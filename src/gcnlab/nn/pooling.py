from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.ops.dispatch import require_shape, widened


def mean_by_graph(x: Tensor, batch: Tensor | None) -> Tensor:
    """For each row, the mean of its graph's rows. Without `batch`, one row that broadcasts."""
    if batch is None:
        return x.mean(0, keepdim=True)
    require_shape("batch", batch, len(x))
    if len(x) == 0:
        return x
    if batch.is_floating_point() or batch.min() < 0:
        raise InputError("batch must hold each node's graph number, from 0")
    counts = batch.bincount().clamp(min=1)
    wide = widened(x)
    sums = wide.new_zeros(len(counts), *x.shape[1:]).index_add(0, batch, wide)
    return (sums / counts.view(-1, *[1] * (x.dim() - 1))).to(x.dtype).index_select(0, batch)
