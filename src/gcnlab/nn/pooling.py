import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph.devices import capturing
from gcnlab.ops.dispatch import require_shape, widened


def mean_by_graph(x: Tensor, batch: Tensor | None) -> Tensor:
    """For each row, the mean of its graph's rows. Without `batch`, one row that broadcasts."""
    if batch is None:
        return x.mean(0, keepdim=True)
    require_shape("batch", batch, len(x))
    if len(x) == 0:
        return x
    recording = capturing(batch)  # and so the numbers cannot be read
    if batch.is_floating_point() or (not recording and batch.min() < 0):
        raise InputError("batch must hold each node's graph number, from 0")
    wide, graphs = widened(x), len(x) if recording else int(batch.max()) + 1
    counts = torch.zeros(graphs, dtype=batch.dtype, device=batch.device)
    counts = counts.index_add(0, batch, torch.ones_like(batch)).clamp(min=1)
    counts, sums = counts.view(-1, *[1] * (x.dim() - 1)), wide.new_zeros(graphs, *x.shape[1:])
    if x.is_cuda:  # these forms sort; the others add in an order that varies from call to call
        return (sums.index_put((batch,), wide, accumulate=True) / counts)[batch].to(x.dtype)
    return (sums.index_add(0, batch, wide) / counts).to(x.dtype).index_select(0, batch)
