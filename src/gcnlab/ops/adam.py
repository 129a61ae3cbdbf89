"""Adam with L2 decay, as `torch.optim.Adam` computes it.

torch's optimisers take a second to import, and their step costs more than a small model's
whole backward pass.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.jit.kernel import Kernel
from gcnlab.jit.tape import do
from gcnlab.jit.threads import even_bounds, run_parts
from gcnlab.jit.tiles import load, store, tile
from gcnlab.jit.torch_private import fused_adam
from gcnlab.jit.vector import flush_below, sqrt
from gcnlab.ops import dispatch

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
    """Updates parameters in place, each with its own decay. A CUDA graph can capture a step."""

    def __init__(self, parameters: Sequence[Tensor], decays: Sequence[float], lr: float) -> None:
        self._parameters, self._decays, self._lr = parameters, decays, lr
        self._moments = [p.new_zeros(2, p.numel()) for p in parameters]
        self._on_gpu = any(map(dispatch.on_gpu, parameters))
        if self._on_gpu:
            self._steps = parameters[0].new_zeros(len(parameters), 1, dtype=torch.float32)
        else:
            self._steps = torch.zeros(len(parameters), 1, dtype=torch.float64)

    def state(self) -> list[Tensor]:
        """The step counts and moments. Zeroing them resets the optimiser."""
        return [self._steps, *self._moments]

    def step(self, gradients: Sequence[Tensor | None]) -> None:
        (self._step_on_gpu if self._on_gpu else self._step_on_cpu)(gradients)
        torch.autograd.graph.increment_version(self._parameters)

    def _step_on_cpu(self, gradients: Sequence[Tensor | None]) -> None:
        steps = self._steps.numpy()
        counted = np.array([[gradient is not None] for gradient in gradients], float)
        do(np.add, steps, counted, steps)
        for number, gradient in enumerate(gradients):
            if gradient is not None:
                parameter = self._parameters[number]  # a user's code may have replaced its data
                if not parameter.detach().numpy().flags.forc:  # not dense
                    parameter.data = parameter.data.contiguous()
                weights = _in_memory_order(parameter, parameter)
                state = self._moments[number].numpy(), steps[number], self._decays[number], self._lr
                operands = weights, _in_memory_order(gradient, parameter), *state
                run_parts(_update.compiled(weights.dtype), even_bounds(weights.size, 8), *operands)

    @torch.no_grad()
    def _step_on_gpu(self, gradients: Sequence[Tensor | None]) -> None:
        """Call torch's fused kernel once for each decay. It needs tensors with equal strides."""
        groups = defaultdict(list)
        for number, gradient in enumerate(gradients):
            if gradient is not None:
                parameter = self._parameters[number]
                if torch.empty_like(parameter).stride() != parameter.stride():  # not dense
                    parameter.data = parameter.data.contiguous()
                layout = parameter.shape, parameter.stride()
                mean, square = (moment.as_strided(*layout) for moment in self._moments[number])
                row = parameter, _laid_out(gradient, parameter), mean, square, self._steps[number]
                groups[self._decays[number], parameter.dtype].append(row)
        settings: dict[str, Any] = {"lr": self._lr, "beta1": _BETA1, "beta2": _BETA2, "eps": _EPS}
        for (decay, _), group in groups.items():
            fused_adam(*map(list, zip(*group, strict=True)), weight_decay=decay, **settings)


def _laid_out(tensor: Tensor, parameter: Tensor) -> Tensor:
    """The tensor as a dense one with the parameter's strides."""
    if tensor.is_sparse or tensor.stride() != parameter.stride():
        return torch.empty_like(parameter).copy_(tensor.to_dense())
    return tensor


def _in_memory_order(tensor: Tensor, parameter: Tensor) -> Any:
    return _laid_out(tensor, parameter).detach().numpy().ravel(order="K")
