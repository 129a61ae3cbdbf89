"""Adam with L2 decay, as `torch.optim.Adam` computes it.

torch's optimisers take a second to import, and their step costs more than a small model's
whole backward pass.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.jit.kernel import Kernel
from gcnlab.jit.tape import do
from gcnlab.jit.threads import even_bounds, run_parts
from gcnlab.jit.tiles import load, store, tile
from gcnlab.jit.vector import flush_below, sqrt

_BETA1, _BETA2, _EPS = 0.9, 0.999, 1e-8
# Unused weights decay towards the subnormal range, where many processors are very slow.
_NEGLIGIBLE = 1e-30


@Kernel
def _update(
    start: int,
    stop: int,
    weights: Any,
    gradients: Any,
    moments: Any,
    steps: Any,
    decay: float,
    lr: float,
) -> None:
    rate, correction = lr / (1 - _BETA1 ** steps[0]), 1 / math.sqrt(1 - _BETA2 ** steps[0])
    for position in range(start, stop, 16):
        span = tile(position, stop, 16)
        weight = load(weights, 0, span)
        gradient = flush_below(load(gradients, 0, span) + decay * weight, math.sqrt(_NEGLIGIBLE))
        mean = _BETA1 * load(moments, 0, span) + (1 - _BETA1) * gradient
        square = _BETA2 * load(moments, 1, span) + (1 - _BETA2) * gradient * gradient
        store(moments, 0, span, flush_below(mean, _NEGLIGIBLE))
        store(moments, 1, span, square)
        store(weights, 0, span, weight - rate * mean / (sqrt(square) * correction + _EPS))


class Adam:
    """Updates CPU parameters in place."""

    def __init__(self, parameters: Sequence[Tensor], decays: Sequence[float], lr: float) -> None:
        self._parameters, self._decays, self._lr = parameters, decays, lr
        self._moments = [p.new_zeros(2, p.numel()).numpy() for p in parameters]
        self._steps = np.zeros((len(parameters), 1))

    def state(self) -> list[Tensor]:
        """Views of all that a step changes, apart from the parameters."""
        return [torch.from_numpy(array) for array in (self._steps, *self._moments)]

    def step(self, gradients: Sequence[Tensor | None]) -> None:
        stepped = np.array([[gradient is not None] for gradient in gradients], float)
        do(np.add, self._steps, stepped, self._steps)
        for number, gradient in enumerate(gradients):
            if gradient is not None:
                parameter = self._parameters[number]  # whose data a user's code may have replaced
                if not parameter.detach().numpy().flags.forc:  # it has gaps
                    parameter.data = parameter.data.contiguous()
                weights = _in_memory_order(parameter, parameter)
                state = self._moments[number], self._steps[number], self._decays[number], self._lr
                operands = weights, _in_memory_order(gradient, parameter), *state
                run_parts(_update.compiled(weights.dtype), even_bounds(weights.size, 8), *operands)
        torch.autograd.graph.increment_version(self._parameters)


def _in_memory_order(tensor: Tensor, parameter: Tensor) -> Any:
    """A flat array in which `tensor`'s elements lie as the parameter's do."""
    if tensor.is_sparse or tensor.stride() != parameter.stride():
        tensor = torch.empty_like(parameter).copy_(tensor.to_dense())
    return tensor.detach().numpy().ravel(order="K")
