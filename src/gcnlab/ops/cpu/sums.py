"""Two reductions for which torch's CPU kernels are far slower than memory allows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.jit.kernel import Kernel
from gcnlab.jit.tape import do, is_repeating
from gcnlab.jit.threads import even_bounds, sum_parts
from gcnlab.jit.tiles import load, tile, zeros
from gcnlab.jit.vector import total
from gcnlab.ops.buffers import array
from gcnlab.ops.cpu.rows import add_to

_BLOCK = 128  # rows are summed in blocks of this size, for precision


@Kernel
def _add_rows(start: int, stop: int, x: Any, out: Any) -> None:
    for first in range(start, stop, _BLOCK):
        for column in range(0, x.shape[1], 16):
            span = tile(column, x.shape[1], 16)
            sums = zeros(x, span)
            for row in range(first, min(first + _BLOCK, stop)):
                sums += load(x, row, span)
            add_to(out, 0, span, sums)


@Kernel
def _add_squares(x: Any, out: Any) -> None:
    for first in range(0, len(x), 32 * _BLOCK):
        sums = zeros(x, tile(0, 32, 32))
        for position in range(first, min(first + 32 * _BLOCK, len(x)), 32):
            value = load(x, 0, tile(position, len(x), 32))
            sums += value * value
        out[0] += total(sums)


def column_sums(given: Tensor) -> Tensor:
    """`given.sum(0)`, which is the gradient of a bias."""
    pays = given.shape[1] <= 64 and (given.shape[0] >= _BLOCK or is_repeating())
    if torch.is_grad_enabled() or not pays or not given.numel():
        return given.sum(0)
    x = array(given)
    bounds = even_bounds(len(x), x.shape[1])
    return torch.from_numpy(sum_parts(_add_rows.compiled(x.dtype), bounds, x[0], x))


def joint_norm(tensors: Sequence[Tensor]) -> Tensor:
    """The L2 norm of all the tensors as one vector."""
    squares, length = np.empty(1), np.empty(1, np.float32)
    do(squares.fill, 0)
    for tensor in tensors:
        flat = array(tensor.t() if tensor.dim() == 2 and tensor.stride(0) == 1 else tensor).ravel()
        do(_add_squares.compiled(flat.dtype), flat, squares)
    do(np.sqrt, squares, length)
    return torch.from_numpy(length.reshape(()))
