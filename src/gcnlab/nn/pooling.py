import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph.devices import capturing
from gcnlab.ops.dispatch import require_shape, widened


class Pooling:
    """Averages node rows by graph, and spreads graph rows to nodes. No `batch` means one graph."""

    def __init__(self, batch: Tensor | None, nodes: int) -> None:
        require_shape("batch", batch, nodes)
        self._batch = batch = batch if nodes else None
        if batch is None:
            return
        recording = capturing(batch)  # and so the numbers cannot be read
        if batch.is_floating_point() or (not recording and batch.min() < 0):
            raise InputError("batch must hold each node's graph number, from 0")
        counts = batch.new_zeros(nodes if recording else int(batch.max()) + 1)
        self._counts = counts.index_add_(0, batch, torch.ones_like(batch)).clamp_(min=1)

    def mean(self, x: Tensor) -> Tensor:
        batch, wide = self._batch, widened(x)
        if batch is None:
            return wide.sum(0, keepdim=True) / max(len(x), 1)
        sums = wide.new_zeros(len(self._counts), *x.shape[1:])
        if x.is_cuda:  # indexing sorts; the other forms add in an order that varies between calls
            sums = sums.index_put((batch,), wide, accumulate=True)
        else:
            sums = sums.index_add_(0, batch, wide)
        return sums / self._counts.view(-1, *[1] * (x.dim() - 1))

    def spread(self, by_graph: Tensor) -> Tensor:
        """Each node's graph's row. A single row is left to broadcast."""
        if self._batch is None or len(by_graph) == 1:
            return by_graph
        return by_graph[self._batch] if by_graph.is_cuda else by_graph.index_select(0, self._batch)
