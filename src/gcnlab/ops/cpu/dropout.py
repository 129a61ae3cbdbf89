"""The Numba kernels of dropout, which hash each position and can apply a ReLU first."""

from typing import Any

import torch
from torch import Tensor

from gcnlab.jit.kernel import Helper, Kernel
from gcnlab.jit.threads import even_bounds, run_parts
from gcnlab.jit.tiles import at, drop, load, store, tile
from gcnlab.jit.vector import at_least, filled, if_positive
from gcnlab.ops.buffers import array, empty
from gcnlab.ops.noise import Noise


@Helper
def dropped(value: Any, position: int, noise: Any) -> Any:
    """Multiply by the mask, as torch does, so that a NaN is never hidden."""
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


def dropout(given: Tensor, noise: Noise, relu: bool, passed: Tensor | None = None) -> Tensor:
    """The mask comes from the noise, or from where `passed` is positive if that is given."""
    x = array(given)
    out = empty(x, *x.shape)
    kernel = _forward if passed is None else _where_passed
    mask = (relu, noise) if passed is None else (array(passed).ravel(), noise[2])
    run_parts(kernel.compiled(x.dtype), even_bounds(x.size, 4), x.ravel(), out.ravel(), *mask)
    return torch.from_numpy(out)
