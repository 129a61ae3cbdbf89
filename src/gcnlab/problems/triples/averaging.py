"""Validating and keeping a running mean of the weights, which has less noise than the last."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from gcnlab.jit.torch_private import lerp_each

_RECENCY = 4  # step t counts t^4, so the mean trails the weights by a sixth of the steps so far


class Averaging:
    """Keeps a running mean of a model's weights, which the model holds between epochs.

    The weights that training goes on from wait in buffers, which a checkpoint saves and a state
    dict leaves out.
    """

    def __init__(self, model: nn.Module) -> None:
        self._weights: list[Tensor] = [w for w in model.parameters() if w.requires_grad]
        self._store = model.averaging = nn.Module()
        for number, tensor in enumerate([torch.zeros((), dtype=torch.int64), *self._weights]):
            self._store.register_buffer(f"_{number}", tensor.detach().clone(), persistent=False)

    def over(self, losses: Iterator[Tensor]) -> Iterator[Tensor]:
        """Passes on an epoch's losses, and averages the weights after each step."""
        counter, *aside = self._store.buffers()
        steps = int(counter)
        if steps:
            self._swap(aside)
        for loss in losses:
            yield loss
            steps += 1
            with torch.no_grad():
                lerp_each(aside, self._weights, (_RECENCY + 1) / (steps + _RECENCY))
        counter.fill_(steps)
        self._swap(aside)

    @torch.no_grad()
    def _swap(self, aside: list[Tensor]) -> None:
        for weight, other in zip(self._weights, aside, strict=True):
            held = weight.clone()
            weight.copy_(other)
            other.copy_(held)
