"""`linear` for matrices of many rows, with its result in pooled memory.

MKL is at its best on wide matrices. On narrow ones it loses up to half its speed in the weights'
gradient, and far more on a result of a few columns, so those take loops of six rows at a time.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.graph.pattern import Array
from gcnlab.jit.kernel import LANES, Helper, Kernel, lanes_for
from gcnlab.jit.tape import do, is_repeating
from gcnlab.jit.threads import even_bounds, run_parts, sum_parts
from gcnlab.jit.tiles import at, load, prefetch, store, tile, zeros
from gcnlab.ops.buffers import array, empty, empty_tensor, optional
from gcnlab.ops.cpu.rows import add_to
from gcnlab.ops.cpu.sums import column_sums
from gcnlab.ops.dispatch import on_kernels
from gcnlab.ops.pool import SMALLEST_BYTES

_NARROW = 64
_BLOCK = 48  # rows of both operands that fit in the L1 cache together


@Helper
def _six(first: int, stop: int) -> Any:
    """Six consecutive indices from `first`, clamped to stay below `stop`."""
    last = stop - 1
    rest = min(first + 3, last), min(first + 4, last), min(first + 5, last)
    return (first, min(first + 1, last), min(first + 2, last)) + rest  # noqa: RUF005 (Numba)


@Helper
def _sums(strided: Any, six: Any, right: Any, low: int, high: int, span: Any, start: Any) -> Any:
    """For each i of `six`: start + the sum over k of left.flat[i * apart + k * step] * right[k]."""
    left, apart, step = strided
    a = b = c = d = e = f = start
    for k in range(low, high):
        row = load(right, k, span)
        a += at(left, six[0] * apart + k * step) * row
        b += at(left, six[1] * apart + k * step) * row
        c += at(left, six[2] * apart + k * step) * row
        d += at(left, six[3] * apart + k * step) * row
        e += at(left, six[4] * apart + k * step) * row
        f += at(left, six[5] * apart + k * step) * row
    return a, b, c, d, e, f


@Helper
def _fetch(x: Any, first: int, stop: int) -> None:
    for position in range(first * x.shape[1], stop * x.shape[1], 16):
        prefetch(x, 0, tile(position, position + 1, 1))


@Kernel
def _times_weight(start: int, stop: int, x: Any, weight: Any, onto: Any, out: Any) -> None:
    """`weight` is by input channel, padded to whole tiles, and ends with the bias."""
    width = x.shape[1]
    for first in range(start, stop, 6):
        rows = _six(first, stop)
        _fetch(x, first + 6, first + 12)
        for column in range(0, out.shape[1], LANES):
            whole, span = tile(column, column + LANES, LANES), tile(column, out.shape[1], LANES)
            sums = _sums((x, width, 1), rows, weight, 0, width, whole, load(weight, width, whole))
            for number in range(6):
                row, result = rows[number], sums[number]
                store(out, row, span, result + load(onto, row, span) if len(onto) else result)


@Kernel
def _weight_gradient(start: int, stop: int, gradient: Any, x: Any, out: Any) -> None:
    outputs, inputs = out.shape
    for low in range(start, stop, _BLOCK):
        high = min(low + _BLOCK, stop)
        for first in range(0, outputs, 6):
            rows = _six(first, outputs)
            ahead = high + first * _BLOCK // outputs, high + (first + 6) * _BLOCK // outputs
            _fetch(x, *ahead)
            _fetch(gradient, *ahead)
            for column in range(0, inputs, LANES):
                span = tile(column, inputs, LANES)
                sums = _sums((gradient, 1, outputs), rows, x, low, high, span, zeros(x, span))
                for number in range(min(6, outputs - first)):
                    add_to(out, rows[number], span, sums[number])


def _bounds(x: Array, weight: Tensor) -> list[int]:
    return even_bounds(len(x), weight.numel() // 8 + 1)


def _product(given: Tensor, weight: Tensor, bias: Tensor | None, onto: Tensor | None) -> Tensor:
    width = weight.shape[0]
    if max(weight.shape) > _NARROW and width >= 16:
        result = empty_tensor(given, given.shape[0], width)
        if bias is None:
            torch.mm(given, weight.t(), out=result)
        else:
            torch.addmm(bias, given, weight.t(), out=result)
        return result if onto is None else result.add_(onto)
    x, lanes = array(given), lanes_for(width, most=16)
    padded = np.zeros((x.shape[1] + 1, width + -width % lanes), x.dtype)
    do(np.copyto, padded[:-1, :width], weight.numpy(force=True).T)
    if bias is not None:
        do(np.copyto, padded[-1, :width], array(bias))
    out = empty(x, len(x), width)
    loop = _times_weight.compiled(x.dtype, LANES=lanes)
    run_parts(loop, _bounds(x, weight), x, padded, optional(onto, x, 2), out)
    return torch.from_numpy(out)


def _gradient_of(weight: Tensor, given: Tensor, gradient: Tensor) -> Tensor:
    if torch.is_grad_enabled() or (max(weight.shape) > _NARROW and weight.shape[1] >= 16):
        return gradient.t() @ given
    x = array(given)
    loop = _weight_gradient.compiled(x.dtype, LANES=lanes_for(x.shape[1], most=16))
    like = np.empty(weight.shape, x.dtype)
    return torch.from_numpy(sum_parts(loop, _bounds(x, weight), like, array(gradient), x))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, onto: Tensor | None
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias, onto)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient, (x, weight) = gradients[0], ctx.saved_tensors
        for_x, for_weight, for_bias, for_onto = ctx.needs_input_grad
        return (
            linear(gradient, weight.t(), None, None) if for_x else None,
            _gradient_of(weight, x, gradient) if for_weight else None,
            column_sums(gradient) if for_bias else None,
            gradient if for_onto else None,
        )


def pays(rows: int, inputs: int, outputs: int) -> bool:
    """Whether the product or its gradient is large enough to outweigh the Python overhead."""
    large = rows * max(inputs, outputs) * 4 >= SMALLEST_BYTES or is_repeating()
    return large and rows * inputs * outputs > 0


def takes(x: Tensor, weight: Tensor) -> bool:
    plain = x.dim() == 2 and x.layout is torch.strided and x.dtype is weight.dtype
    exact = x.dtype in (torch.float32, torch.float64) and not torch.is_autocast_enabled("cpu")
    return plain and exact and on_kernels(x)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, onto: Tensor | None) -> Tensor:
    out: Tensor = (_Linear.apply if torch.is_grad_enabled() else _product)(x, weight, bias, onto)
    return out
