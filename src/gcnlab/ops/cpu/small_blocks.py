"""Products with block-diagonal matrices whose blocks are too small for `torch.bmm` to be fast.

Channels are interleaved: every block's first, then every block's second. Each vector then works
on many blocks at once.
"""

from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.graph.pattern import Array
from gcnlab.jit.kernel import Kernel
from gcnlab.jit.threads import even_bounds, run_parts
from gcnlab.jit.tiles import load, store, tile, zeros
from gcnlab.ops.buffers import array, empty, incoming
from gcnlab.ops.cpu.rows import add_to

_ROWS = 8  # rows that are summed in registers for each update of a weight's gradient


@Kernel
def _multiply_rows(
    start: int, stop: int, runs: Any, x: Any, weight: Any, inputs: int, outputs: int, out: Any
) -> None:
    """`weight` is [runs * outputs * inputs, blocks]."""
    blocks = weight.shape[1]
    for row in range(start, stop):
        for j in range(outputs):
            first = (runs[row] * outputs + j) * inputs
            for block in range(0, blocks, 16):
                span = tile(block, blocks, 16)
                result = zeros(x, span)
                for i in range(inputs):
                    given = load(x, row, tile(i * blocks + block, (i + 1) * blocks, 16))
                    result += given * load(weight, first + i, span)
                store(out, row, tile(j * blocks + block, (j + 1) * blocks, 16), result)


@Kernel
def _weight_gradient(
    start: int, stop: int, starts: Any, x: Any, gradient: Any, inputs: int, outputs: int, out: Any
) -> None:
    blocks = out.shape[1]
    for run in range(start, stop):
        for low in range(starts[run], starts[run + 1], _ROWS):
            for pair in range(outputs * inputs):
                j, i = divmod(pair, inputs)
                for block in range(0, blocks, 16):
                    given = tile(i * blocks + block, (i + 1) * blocks, 16)
                    wanted = tile(j * blocks + block, (j + 1) * blocks, 16)
                    result = zeros(x, given)
                    for row in range(low, min(low + _ROWS, starts[run + 1])):
                        result += load(x, row, given) * load(gradient, row, wanted)
                    add_to(out, run * outputs * inputs + pair, tile(block, blocks, 16), result)


def _multiply(x: Array, weight: Tensor, sizes: list[int]) -> Tensor:
    _, blocks, inputs, outputs = weight.shape
    by_output = array(weight.permute(0, 3, 2, 1)).reshape(-1, blocks)
    runs, out = np.arange(len(sizes)).repeat(sizes), empty(x, len(x), outputs * blocks)
    bounds = even_bounds(len(x), inputs * outputs * blocks)
    run_parts(_multiply_rows.compiled(x.dtype), bounds, runs, x, by_output, inputs, outputs, out)
    return torch.from_numpy(out)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, sizes: list[int]) -> Tensor:
        ctx.sizes = sizes
        ctx.save_for_backward(rows, weight)
        return _multiply(array(rows), weight, sizes)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient = array(incoming(gradients[0]))
        rows, weight = ctx.saved_tensors
        count, blocks, inputs, outputs = weight.shape
        x, starts = array(rows), np.array([0, *accumulate(ctx.sizes)])
        d_weight = weight.new_zeros(count, outputs, inputs, blocks)
        inner = starts.searchsorted(even_bounds(len(x), inputs * outputs * blocks)[1:-1])
        operands = starts, x, gradient, inputs, outputs, array(d_weight).reshape(-1, blocks)
        run_parts(_weight_gradient.compiled(x.dtype), [0, *inner.tolist(), count], *operands)
        d_rows = _multiply(gradient, weight.mT, ctx.sizes) if ctx.needs_input_grad[0] else None
        return d_rows, d_weight.permute(0, 3, 2, 1), None


def suits(x: Tensor, weight: Tensor) -> bool:
    alike = x.dtype is weight.dtype and x.dtype in (torch.float32, torch.float64)
    return alike and weight.shape[1] >= 16 and max(weight.shape[2:]) <= 8


def regrouped(x: Tensor, groups: int) -> Tensor:
    """Interleave `groups` groups of channels. Passing the size of a group undoes that."""
    return x.reshape(len(x), groups, x.shape[1] // groups).transpose(1, 2).flatten(1)


def product(rows: Tensor, weight: Tensor, sizes: list[int]) -> Tensor:
    """Multiply segment s, of `sizes[s]` rows, by `weight[s]`, which is [blocks, in, out]."""
    out: Tensor = _Product.apply(rows, weight, sizes)
    return out
