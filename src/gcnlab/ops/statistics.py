"""The mean and variance over each node and its neighbours, and z-scores from them."""

from typing import Any

import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph import CSR
from gcnlab.jit.eager import eager
from gcnlab.ops import reference
from gcnlab.ops.buffers import incoming
from gcnlab.ops.dispatch import as_weight, choose_kernels, matched, needs_gradient, require_shape


@eager
def standardize(
    members: CSR,
    x: Tensor,
    *,
    eps: float = 1e-5,
    var_floor: float = 1e-5,
    gate: Tensor | None = None,
    gain: Tensor | None = None,
    match_rms: bool = False,
) -> Tensor:
    """Standardise each node's features among the node and its neighbours, channel by channel.

        z_v = (x_v - mean) / (sqrt(max(variance, var_floor)) + eps)

    Row v of `members` lists v's neighbours, and its values are ignored. x is [columns, channels],
    with the rows' own features first, and the result is [rows, channels]. `match_rms` multiplies
    z_v by the root mean square of x_v. With `gate` [rows] or `gain` [channels], the result is
    m * z + (1 - m) * x, where m is their outer product.

    >>> pair = CSR.from_arrays(indptr=[0, 1, 2], indices=[1, 0], columns=2)
    >>> standardize(pair, torch.tensor([[1.0], [5.0]]), eps=0).tolist()
    [[-1.0], [1.0]]
    """
    _check(members, x)
    require_shape("gate", gate, members.shape[0])
    require_shape("gain", gain, x.shape[1])
    if min(eps, var_floor) < 0 or eps == var_floor == 0:
        raise InputError("eps and var_floor must not be negative, nor both be 0")
    settings = float(eps), float(var_floor), bool(match_rms)
    kernels, features = choose_kernels("statistics", x)
    operands = features, as_weight(gate, features), as_weight(gain, features)
    if kernels is None:
        out = reference.standardize(members, *operands, settings)
    elif needs_gradient(*operands):
        out = _Standardize.apply(kernels, members.pattern, settings, *operands)
    else:
        out, _ = kernels.forward(members.pattern, operands, settings, save=False)
    return matched(out, x)


@eager
def moments(members: CSR, x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance that `standardize` uses, each [rows, channels], without gradients."""
    _check(members, x)
    rows = members.shape[0]
    kernels, features = choose_kernels("statistics", x.detach())
    if kernels is None:
        shift, variance = reference.moments(members, features)
    else:
        operands = features, None, None
        _, saved = kernels.forward(members.pattern, operands, (1.0, 0.0, False), save=True)
        shift, variance = saved.view(rows, 2, x.shape[1]).unbind(1)
    return features[:rows] + shift, variance


class _Standardize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: Any, pattern: Any, settings: Any, *operands: Any) -> Any:
        out, saved = kernels.forward(pattern, operands, settings, save=True)
        ctx.kernels, ctx.pattern, ctx.settings = kernels, pattern, settings
        ctx.save_for_backward(*operands, saved)
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        *operands, saved = ctx.saved_tensors
        gradient = incoming(gradients[0])
        results = ctx.kernels.backward(ctx.pattern, operands, ctx.settings, saved, gradient)
        return None, None, None, *results


def _check(members: CSR, x: Tensor) -> None:
    require_shape("x", x, members.shape[1], None)
    if members.shape[0] > members.shape[1]:
        raise InputError(f"each row needs features of its own, and the matrix is {members.shape}")
