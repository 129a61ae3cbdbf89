"""The linear map of a tall matrix: into pooled memory, and by a loop where MKL is slow."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.jit.kernel import LANES, Kernel, lanes_for
from gcnlab.jit.tape import do
from gcnlab.jit.threads import even_bounds, run_parts
from gcnlab.jit.tiles import at, load, store, tile
from gcnlab.ops.cpu.buffers import array, empty, empty_tensor
from gcnlab.ops.cpu.pool import SMALLEST_BYTES

# MKL takes several times too long over a result with fewer columns than this, as class scores have.
_NARROW = 16


@Kernel
def _narrow_product(start: int, stop: int, x: Any, weight: Any, out: Any) -> None:
    """`weight` is [in_channels + 1, LANES], and ends with the bias. Four rows go together."""
    width = x.shape[1]
    whole, span = tile(0, LANES, LANES), tile(0, out.shape[1], LANES)
    for row in range(start, stop, 4):
        rows = row, min(row + 1, stop - 1), min(row + 2, stop - 1), min(row + 3, stop - 1)
        a = b = c = d = load(weight, width, whole)
        for channel in range(width):
            column = load(weight, channel, whole)
            a += at(x, rows[0] * width + channel) * column
            b += at(x, rows[1] * width + channel) * column
            c += at(x, rows[2] * width + channel) * column
            d += at(x, rows[3] * width + channel) * column
        store(out, rows[0], span, a)
        store(out, rows[1], span, b)
        store(out, rows[2], span, c)
        store(out, rows[3], span, d)


def _narrow(given: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    x, width = array(given), weight.shape[0]
    lanes = lanes_for(width)
    padded, out = np.zeros((x.shape[1] + 1, lanes), x.dtype), empty(x, len(x), width)
    do(np.copyto, padded[:-1, :width], array(weight).T)
    if bias is not None:
        do(np.copyto, padded[-1, :width], array(bias))
    run_parts(_narrow_product.compiled(x.dtype, LANES=lanes), even_bounds(*x.shape), x, padded, out)
    return torch.from_numpy(out)


def is_tall(x: Tensor, weight: Tensor) -> bool:
    """Whether the product or its gradient is large enough for `linear` to pay."""
    large = x.shape[0] * max(weight.shape) * 4 >= SMALLEST_BYTES
    return (
        large
        and x.dim() == 2
        and x.layout is torch.strided
        and x.dtype is weight.dtype
        and x.dtype.itemsize >= 4
    )


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient, (x, weight) = gradients[0], ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        d_weight = None
        if for_weight:  # in the order that leaves the wider side as the result's columns
            d_weight = (x.t() @ gradient).t() if x.shape[1] < _NARROW else gradient.t() @ x
        return (
            linear(gradient, weight.t(), None) if for_x else None,
            d_weight,
            gradient.sum(0) if for_bias else None,
        )


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if weight.shape[0] < _NARROW:
        return _narrow(x, weight, bias)
    out = empty_tensor(x, x.shape[0], weight.shape[0])
    if bias is None:
        return torch.mm(x, weight.t(), out=out)
    return torch.addmm(bias, x, weight.t(), out=out)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out: Tensor = (_Linear.apply if torch.is_grad_enabled() else _product)(x, weight, bias)
    return out
