"""Dropout from a hash, with the ReLU before it in the same pass."""

from typing import Any

import torch
from torch import Tensor

from gcnlab.graph.pattern import Array
from gcnlab.jit.kernel import Helper, Kernel
from gcnlab.jit.threads import even_bounds, run_parts
from gcnlab.jit.tiles import at, drop, load, store, tile
from gcnlab.jit.vector import at_least, filled, if_positive
from gcnlab.ops.cpu.buffers import array, empty, incoming
from gcnlab.ops.dispatch import needs_gradient
from gcnlab.ops.noise import Noise


@Helper
def dropped(value: Any, position: int, noise: Any) -> Any:
    """Multiplies by the mask, as torch does, so that a NaN is never hidden."""
    seed, threshold, scale = noise
    if not threshold:
        return value
    return value * drop(filled(value, scale), at(seed, 0), position, threshold)


@Kernel
def _forward(start: int, stop: int, x: Any, out: Any, relu: bool, noise: Any) -> None:
    for position in range(start, stop, 32):
        span = tile(position, stop, 32)
        value = load(x, 0, span)
        store(out, 0, span, dropped(at_least(value, 0) if relu else value, position, noise))


@Kernel
def _where_passed(
    start: int, stop: int, gradient: Any, out: Any, passed: Any, scale: float
) -> None:
    for position in range(start, stop, 32):
        span = tile(position, stop, 32)
        store(out, 0, span, if_positive(load(passed, 0, span), load(gradient, 0, span) * scale, 0))


def _elementwise(kernel: Kernel, x: Array, *args: Any) -> Tensor:
    out = empty(x, *x.shape)
    run_parts(kernel.compiled(x.dtype), even_bounds(x.size, 4), x.ravel(), out.ravel(), *args)
    return torch.from_numpy(out)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, relu: bool, noise: Noise) -> Tensor:
        out = _elementwise(_forward, array(x), relu, noise)
        ctx.noise = noise
        ctx.save_for_backward(out if relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        gradient, (out,) = incoming(gradients[0]), ctx.saved_tensors
        if out is None:
            return _elementwise(_forward, gradient, False, ctx.noise), None, None
        return _elementwise(_where_passed, gradient, array(out).ravel(), ctx.noise[2]), None, None


def dropout(x: Tensor, noise: Noise, relu: bool = False) -> Tensor:
    if not needs_gradient(x):
        return _elementwise(_forward, array(x), relu, noise)
    out: Tensor = _Dropout.apply(x, relu, noise)
    return out
