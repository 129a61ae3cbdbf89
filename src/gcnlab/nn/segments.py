"""Multiplying each run of rows by a block-diagonal matrix of its own."""

from typing import Any

import torch
from torch import Tensor

from gcnlab.ops.buffers import empty_tensor, incoming
from gcnlab.ops.dispatch import on_kernels

_WIDEST_JOINED = 32  # narrower products run so far below peak that the added zeros cost nothing


def segment_product(rows: Tensor, weight: Tensor, sizes: list[int]) -> Tensor:
    """Run s has `sizes[s]` rows, and the blocks `weight[s]`, which is [blocks, in, out]."""
    if weight.shape[2:] == (1, 1):
        scaled = zip(rows.split(sizes), weight.flatten(1), strict=True)
        return torch.cat([run * diagonal for run, diagonal in scaled])
    weight = _joined(weight)
    if on_kernels(rows) and rows.dtype is weight.dtype and rows.element_size() > 2:
        product: Tensor = _SegmentProduct.apply(rows, weight, sizes)
        return product
    runs = zip(_runs(rows, weight.shape[1], sizes), weight, strict=True)
    return torch.cat([(run @ blocks).transpose(0, 1).flatten(1) for run, blocks in runs])


def _joined(weight: Tensor) -> Tensor:
    """The same matrices as fewer, larger blocks."""
    count, blocks, inputs, outputs = weight.shape
    most = max(_WIDEST_JOINED // max(inputs, outputs), 1)
    join = max(number for number in range(1, most + 1) if blocks % number == 0)
    if join == 1:
        return weight
    parts = weight.reshape(count, blocks // join, join, inputs, outputs).permute(0, 1, 3, 4, 2)
    return torch.diag_embed(parts, dim1=2, dim2=4).reshape(count, -1, join * inputs, join * outputs)


def _runs(rows: Tensor, blocks: int, sizes: list[int]) -> tuple[Tensor, ...]:
    """Split rows into runs, each viewed as [blocks, rows, width]."""
    return (
        rows.view(len(rows), blocks, rows.shape[1] // blocks)
        .transpose(0, 1)
        .split_with_sizes(sizes, 1)
    )


def _multiply(rows: Tensor, weight: Tensor, sizes: list[int]) -> Tensor:
    blocks = weight.shape[1]
    out = empty_tensor(rows, len(rows), blocks * weight.shape[3])
    runs = _runs(rows, blocks, sizes), weight, _runs(out, blocks, sizes)
    for run, matrices, result in zip(*runs, strict=True):
        torch.bmm(run, matrices, out=result)
    return out


class _SegmentProduct(torch.autograd.Function):
    """Writes each run in place, where autograd would join copies of them both ways."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, sizes: list[int]) -> Tensor:
        ctx.sizes = sizes
        ctx.save_for_backward(rows, weight)
        return _multiply(rows, weight, sizes)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient, (rows, weight) = incoming(gradients[0]), ctx.saved_tensors
        d_weight, blocks = weight.new_empty(weight.shape), weight.shape[1]
        runs = _runs(rows, blocks, ctx.sizes), _runs(gradient, blocks, ctx.sizes), d_weight
        for run, upstream, result in zip(*runs, strict=True):
            torch.bmm(run.mT, upstream, out=result)
        d_rows = _multiply(gradient, weight.mT, ctx.sizes) if ctx.needs_input_grad[0] else None
        return d_rows, d_weight, None
