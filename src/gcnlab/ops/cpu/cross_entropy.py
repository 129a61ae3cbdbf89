"""Mean cross entropy with its gradient in one pass. torch is slow over rows of a few classes."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.graph.pattern import Array
from gcnlab.jit.kernel import Kernel
from gcnlab.jit.tape import do
from gcnlab.jit.threads import even_bounds, sum_parts
from gcnlab.jit.tiles import at, load, store, tile
from gcnlab.jit.vector import exp
from gcnlab.ops.buffers import array, empty, incoming
from gcnlab.ops.dispatch import needs_gradient


@Kernel
def _loss(
    start: int, stop: int, scores: Any, labels: Any, classes: int, out: Any, mean: Any
) -> None:
    """Add some rows of flat `scores` to the `mean` loss, and write its gradient to `out`."""
    loss, product, share = 0.0, 1.0, 1 / len(labels)
    for row in range(start, stop):
        first = row * classes
        highest = at(scores, first)
        for place in range(first + 1, first + classes):
            highest = max(highest, at(scores, place))
        for place in range(first, first + classes):
            out[np.uint64(place)] = at(scores, place) - highest
        if not 0 <= at(labels, row) < classes:
            mean[0] = math.nan
            return
        loss -= at(out, first + at(labels, row))
    for position in range(start * classes, stop * classes, 16):
        span = tile(position, stop * classes, 16)
        store(out, 0, span, exp(load(out, 0, span)))
    for row in range(start, stop):
        first, summed = row * classes, 0.0
        for place in range(first, first + classes):
            summed += at(out, place)
        factor = share / summed
        for place in range(first, first + classes):
            out[np.uint64(place)] *= factor
        out[first + at(labels, row)] -= share
        product *= summed  # one logarithm serves many rows
        if product > 1e250:
            loss, product = loss + math.log(product), 1.0
    mean[0] += (loss + math.log(product)) * share


def _loss_and_gradient(given: Tensor, labels: Tensor) -> tuple[Tensor, Array]:
    scores = array(given)
    gradient, (rows, classes) = empty(scores, *scores.shape), scores.shape
    operands = scores.ravel(), array(labels), classes, gradient.ravel()
    loop, bounds = _loss.compiled(scores.dtype), even_bounds(rows, 16 * classes)
    loss = sum_parts(loop, bounds, operands[0][:1], *operands)
    return torch.from_numpy(loss.reshape(())), gradient


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, labels: Tensor) -> Tensor:
        loss, ctx.gradient = _loss_and_gradient(scores, labels)
        return loss

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        scaled = empty(ctx.gradient, *ctx.gradient.shape)
        do(np.multiply, ctx.gradient, array(incoming(gradients[0])), scaled)
        return torch.from_numpy(scaled), None


def cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    if not needs_gradient(scores):
        return _loss_and_gradient(scores, labels)[0]
    loss: Tensor = _CrossEntropy.apply(scores, labels)
    return loss
