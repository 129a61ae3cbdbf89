"""The steps of a training epoch that need no graph."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from gcnlab.errors import InputError
from gcnlab.graph import CSR
from gcnlab.jit.eager import eager
from gcnlab.jit.torch_private import norm_each
from gcnlab.ops import reference
from gcnlab.ops.cpu import batch_norm as cpu_batch_norm
from gcnlab.ops.cpu import cross_entropy as cpu_cross_entropy
from gcnlab.ops.cpu import dropout as cpu_dropout
from gcnlab.ops.cpu import linear as cpu_linear
from gcnlab.ops.cpu import sums as cpu_sums
from gcnlab.ops.dispatch import matched, on_gpu, on_kernels, on_triton, require_shape, widened
from gcnlab.ops.noise import NO_NOISE, draw_noise
from gcnlab.ops.products import propagate


def dropout[Features: (Tensor, CSR, Tensor | CSR)](
    x: Features, probability: float, training: bool = True
) -> Features:
    """Dropout that stores no mask. Sparse features stay sparse."""
    if not training or probability == 0:
        return x
    if isinstance(x, CSR):
        values = torch.ones(x.num_entries) if x.values is None else x.values
        return CSR(x.pattern, _dropout(values, probability, relu=False), fixed=False)
    return _dropout(x, probability, relu=False)


def relu_dropout(x: Tensor, probability: float, training: bool = True) -> Tensor:
    """`dropout(relu(x))` in one pass."""
    if training and probability:
        return _dropout(x, probability, relu=True)
    return _dropout(x, 0.0, relu=True) if x.is_cpu and not x.requires_grad else torch.relu(x)


@eager
def _dropout(x: Tensor, probability: float, relu: bool) -> Tensor:
    if on_triton(x):
        from gcnlab.ops.cuda import dropout as cuda

        return cuda.dropout(x, draw_noise(probability, x), relu)
    compute = cpu_dropout.dropout if on_kernels(x) else reference.dropout
    return matched(compute(widened(x), draw_noise(probability, x), relu), x)


@eager
def linear(
    x: Tensor | CSR, weight: Tensor, bias: Tensor | None = None, onto: Tensor | None = None
) -> Tensor:
    """`x @ weight.T + bias + onto`."""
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
    """x standardised by channel, scaled, shifted and then put through a ReLU and dropout if asked.

    Also returns the mean and population variance, which carry no gradient.
    """
    require_shape("x", x, None, None if weight is None else len(weight))
    require_shape("bias", bias, x.shape[1])
    if len(x) < 2:
        raise InputError("batch statistics need at least two nodes")
    wide = widened(x)
    weight = wide.new_ones(x.shape[1]) if weight is None else matched(weight, wide)
    bias = wide.new_zeros(x.shape[1]) if bias is None else matched(bias, wide)
    if on_triton(x):  # torch's own norm, and then one pass for all that follows it
        out, mean, variance = reference.batch_norm(wide, weight, bias, eps, False, NO_NOISE)
        out = matched(out, x)
        return _dropout(out, dropout, relu) if relu or dropout else out, mean, variance
    compute = cpu_batch_norm.batch_norm if on_kernels(x) else reference.batch_norm
    out, mean, variance = compute(wide, weight, bias, eps, relu, draw_noise(dropout, x))
    return matched(out, x), mean, variance


def joint_norm(tensors: Sequence[Tensor]) -> Tensor:
    """The Euclidean length of them all as one vector. It carries no gradient."""
    if all(
        tensor.dtype is torch.float32 and not on_gpu(tensor) and tensor.is_cpu for tensor in tensors
    ):
        return cpu_sums.joint_norm(tensors)
    length: Tensor = torch.linalg.vector_norm(torch.stack(list(norm_each(tensors))))
    return length


@eager
def cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    """The mean loss of [items, classes] logits; NaN if a label is no class number."""
    require_shape("labels", labels, scores.shape[0])
    if scores.dim() == 2 and scores.numel() and labels.dtype is torch.int64:
        if on_triton(scores):
            from gcnlab.ops.cuda import cross_entropy as cuda

            return cuda.cross_entropy(scores, labels.to(scores.device))
        if on_kernels(scores):
            return cpu_cross_entropy.cross_entropy(widened(scores), labels)
    return functional.cross_entropy(scores, labels)
