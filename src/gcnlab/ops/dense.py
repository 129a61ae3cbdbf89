"""Ops that need no graph: dropout, linear maps, batch norm and the loss."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gcnlab.errors import InputError
from gcnlab.graph import CSR
from gcnlab.jit.eager import eager
from gcnlab.jit.torch_private import norm_each
from gcnlab.ops import dispatch, reference
from gcnlab.ops.buffers import incoming
from gcnlab.ops.cpu import batch_norm as cpu_batch_norm
from gcnlab.ops.cpu import linear as cpu_linear
from gcnlab.ops.cpu import sums as cpu_sums
from gcnlab.ops.dispatch import choose_kernels, matched, require_shape
from gcnlab.ops.noise import NO_NOISE, DeviceSeed, Noise, draw_noise
from gcnlab.ops.products import propagate


def dropout[Features: (Tensor, CSR, Tensor | CSR)](
    x: Features, probability: float, training: bool = True
) -> Features:
    """Apply dropout as torch does, but without storing the mask. A sparse x stays sparse."""
    if not training or probability == 0:
        return x
    if isinstance(x, CSR):
        values = torch.ones(x.num_entries) if x.values is None else x.values
        return CSR(x.pattern, _dropout(values, probability, relu=False), fixed=False)
    return _dropout(x, probability, relu=False)


def relu_dropout(x: Tensor, probability: float, training: bool = True) -> Tensor:
    """Compute `dropout(relu(x), probability, training)` in one pass, for x of any shape."""
    if training and probability:
        return _dropout(x, probability, relu=True)
    return _dropout(x, 0.0, relu=True) if x.is_cpu and not x.requires_grad else torch.relu(x)


@eager
def _dropout(x: Tensor, probability: float, relu: bool) -> Tensor:
    kernels, features = choose_kernels("dropout", x)
    operands = features, draw_noise(probability, x), relu
    if kernels is not None and dispatch.needs_gradient(x):
        out: Tensor = _Dropout.apply(kernels, *operands)
    else:
        out = (kernels or reference).dropout(*operands)
    return matched(out, x)


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: Any, x: Tensor, noise: Noise, relu: bool) -> Any:
        out = kernels.dropout(x, noise, relu)
        ctx.kernels, ctx.noise = kernels, noise
        # Saving a GPU seed's state makes autograd notice if it changes before the backward pass.
        state = noise[0].state if isinstance(noise[0], DeviceSeed) else None
        ctx.save_for_backward(out if relu else None, state)
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        out, _ = ctx.saved_tensors
        return None, ctx.kernels.dropout(incoming(gradients[0]), ctx.noise, False, out), None, None


@eager
def linear(
    x: Tensor | CSR, weight: Tensor, bias: Tensor | None = None, onto: Tensor | None = None
) -> Tensor:
    """Compute `x @ weight.T + bias + onto`, for a dense or sparse x of shape [rows, inputs].

    `weight` is [outputs, inputs], `bias` [outputs], and `onto` and the result [rows, outputs].
    """
    shape, (outputs, inputs) = x.shape, weight.shape
    if shape[-1] != inputs:
        raise InputError(f"x has {shape[-1]} channels, and the layer takes {inputs}")
    require_shape("bias", bias, outputs)
    require_shape("onto", onto, shape[0], outputs)
    if isinstance(x, CSR):
        out = propagate(x, weight.t(), bias)
    elif cpu_linear.pays(shape[0], inputs, outputs) and cpu_linear.takes(x, weight):
        return cpu_linear.linear(x, weight, matched(bias, x), matched(onto, x))
    else:
        out = functional.linear(x, weight, bias)
    return out if onto is None else onto + out


@eager
def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float = 1e-5,
    *,
    relu: bool = False,
    dropout: float = 0.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """Apply batch norm in training mode to x [nodes, channels], then a ReLU and dropout if asked.

    Returns the result, and the mean and population variance, which carry no gradient. Those two,
    `weight` and `bias` are [channels].
    """
    require_shape("x", x, None, None if weight is None else len(weight))
    require_shape("bias", bias, x.shape[1])
    if len(x) < 2:
        raise InputError("batch statistics need at least two nodes")
    wide = dispatch.widened(x)
    weight = wide.new_ones(x.shape[1]) if weight is None else matched(weight, wide)
    bias = wide.new_zeros(x.shape[1]) if bias is None else matched(bias, wide)
    if dispatch.on_triton(x):  # torch's own norm, and then one pass for all that follows it
        out, mean, variance = reference.batch_norm(wide, weight, bias, eps, False, NO_NOISE)
        out = matched(out, x)
        return _dropout(out, dropout, relu) if relu or dropout else out, mean, variance
    compute = cpu_batch_norm.batch_norm if dispatch.on_kernels(x) else reference.batch_norm
    out, mean, variance = compute(wide, weight, bias, eps, relu, draw_noise(dropout, x))
    return matched(out, x), mean, variance


def joint_norm(tensors: Sequence[Tensor]) -> Tensor:
    """The L2 norm of all the tensors as one vector, without a gradient."""
    if all(tensor.dtype is torch.float32 and tensor.is_cpu for tensor in tensors):
        return cpu_sums.joint_norm(tensors)
    length: Tensor = torch.linalg.vector_norm(torch.stack(list(norm_each(tensors))))
    return length


@eager
def cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    """The mean loss of logits [items, classes] for labels [items]. A bad label gives NaN."""
    require_shape("labels", labels, scores.shape[0])
    if scores.dim() == 2 and scores.numel() and labels.dtype is torch.int64:
        kernels, features = choose_kernels("cross_entropy", scores)
        if kernels is not None:
            loss: Tensor = kernels.cross_entropy(features, labels)
            return loss
    return functional.cross_entropy(scores, labels)
