"""Dropout from a hash, and a linear map whose large results land on huge pages."""

from typing import Any

import torch
from torch import Tensor

from gcnlab.graph.pattern import Array
from gcnlab.jit.kernel import Kernel
from gcnlab.jit.threads import even_bounds, run_parts
from gcnlab.jit.tiles import drop, load, store, tile, zeros
from gcnlab.ops.cpu.buffers import array, empty, empty_tensor, incoming, needs_gradient
from gcnlab.ops.cpu.pool import SMALLEST_BYTES
from gcnlab.ops.noise import Noise


@Kernel
def _mask(start: int, stop: int, x: Any, out: Any, seed: int, threshold: int, scale: float) -> None:
    for position in range(start, stop, 32):
        span = tile(position, stop, 32)
        factor = drop(zeros(x, span) + scale, seed, position, threshold)
        store(out, 0, span, load(x, 0, span) * factor)


def _masked(x: Array, noise: Noise) -> Tensor:
    out = empty(x, *x.shape)
    run_parts(_mask.compiled(x.dtype), even_bounds(x.size, 2), x.ravel(), out.ravel(), *noise)
    return torch.from_numpy(out)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, noise: Noise) -> Tensor:
        ctx.noise = noise
        return _masked(array(x), noise)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _masked(incoming(gradients[0]), ctx.noise), None


def dropout(x: Tensor, noise: Noise) -> Tensor:
    out: Tensor = _Dropout.apply(x, noise) if needs_gradient(x) else _masked(array(x), noise)
    return out


def is_tall(x: Tensor, weight: Tensor) -> bool:
    """Whether the product or its gradient is large enough for `linear` to pay."""
    large = x.shape[0] * max(weight.shape) * 4 >= SMALLEST_BYTES
    plain = x.dim() == 2 and x.layout is torch.strided
    return large and plain and x.dtype is weight.dtype and x.dtype.itemsize >= 4


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        out = empty_tensor(x, len(x), len(weight))
        if bias is None:
            return torch.mm(x, weight.t(), out=out)
        return torch.addmm(bias, x, weight.t(), out=out)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient, (x, weight) = gradients[0], ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        return (
            linear(gradient, weight.t(), None) if for_x else None,
            gradient.t() @ x if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out: Tensor = _Linear.apply(x, weight, bias)
    return out
