"""Mean cross entropy with its gradient in one pass."""

from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from gcnlab.ops.buffers import incoming
from gcnlab.ops.cuda.language import Pointer, across, kernel, read
from gcnlab.ops.cuda.launch import ceil_div, floats, launch, power_of_two

_TILE = 4096


@kernel
def _loss(
    scores: Pointer,
    labels: Pointer,
    gradient: Pointer,
    losses: Pointer,
    rows: int,
    classes: int,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Each program leaves its rows' share of the mean in `losses`."""
    row = tl.program_id(0).to(tl.int64) * LANES + tl.arange(0, LANES)[:, None]
    channel, valid = tl.arange(0, BLOCK)[None, :], row < rows
    highest, total = tl.full((LANES, 1), -3e38, tl.float32), tl.zeros((LANES, 1), tl.float32)
    for first in range(0, classes, BLOCK):
        inside = first + channel < classes
        score = read(scores + row * classes + first + channel, valid & inside)
        score = tl.where(inside, score, float("-inf"))
        top = tl.maximum(highest, tl.max(score, 1, keep_dims=True))
        total = total * tl.exp(highest - top) + across(tl.exp(score - top))
        highest = top
    label = tl.load(labels + row, mask=valid, other=0)
    for first in range(0, classes, BLOCK):
        place, mask = row * classes + first + channel, valid & (first + channel < classes)
        chance = tl.exp(read(scores + place, mask) - highest) / total
        tl.store(gradient + place, (chance - (first + channel == label)) / rows, mask=mask)
    known = (label >= 0) & (label < classes)
    loss = highest - read(scores + row * classes + label, valid & known) + tl.log(total)
    loss = tl.where(valid, tl.where(known, loss, float("nan")), 0.0)
    tl.store(losses + tl.program_id(0), tl.sum(loss) / rows)


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, labels: Tensor) -> Tensor:
        rows, classes = scores.shape
        block = min(max(power_of_two(classes), 8), 512)
        programs = ceil_div(rows, _TILE // block)
        ctx.gradient = floats(scores, rows, classes)
        losses = floats(scores, programs) if programs > 1 else floats(scores)
        operands = scores, labels.contiguous(), ctx.gradient, losses, rows, classes
        tile = {"LANES": _TILE // block, "BLOCK": block, "num_warps": 16}
        launch(_loss, (programs,), scores, *operands, **tile)
        return losses.sum() if programs > 1 else losses

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return ctx.gradient * incoming(gradients[0]), None


def cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    loss: Tensor = _CrossEntropy.apply(scores, labels.to(scores.device))
    return loss
