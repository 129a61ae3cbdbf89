"""Statistics of a row together with its entries."""

import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph import CSR
from gcnlab.jit.eager import eager
from gcnlab.ops import reference
from gcnlab.ops.cpu import statistics as cpu
from gcnlab.ops.dispatch import matched, on_kernels, on_triton, require_shape, single, widened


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
    """z_v = (x_v - mean) / (sqrt(max(variance, var_floor)) + eps), by channel.

    Row v's statistics cover x_v and v's entries; the matrix's values play no part. x is
    [columns, channels], and its first rows belong to the matrix's rows. `match_rms` multiplies
    z_v by the root mean square of x_v. With `gate` [rows] or `gain` [channels], the result is
    m * z + (1 - m) * x, where m is their outer product.
    """
    _check(members, x)
    require_shape("gate", gate, members.shape[0])
    require_shape("gain", gain, x.shape[1])
    if min(eps, var_floor) < 0 or eps == var_floor == 0:
        raise InputError("eps and var_floor must not be negative, nor both be 0")
    settings = float(eps), float(var_floor), bool(match_rms)
    if on_triton(x):
        from gcnlab.ops.cuda import statistics as cuda

        return cuda.standardize(members, x, single(gate, x), single(gain, x), *settings)
    wide = widened(x)
    gate = wide.new_ones(members.shape[0]) if gate is None else matched(gate, wide)
    gain = wide.new_ones(x.shape[1]) if gain is None else matched(gain, wide)
    compute = cpu.standardize if on_kernels(x) else reference.standardize
    return matched(compute(members, wide, gate, gain, *settings), x)


@eager
def moments(members: CSR, x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance that `standardize` uses, for inspection: they carry no gradient."""
    _check(members, x)
    with torch.no_grad():
        wide = widened(x)
        if on_triton(x):
            from gcnlab.ops.cuda import statistics as cuda

            shift, variance = cuda.moments(members, x)
        else:
            shift, variance = (cpu if on_kernels(x) else reference).moments(members, wide)
        return wide[: members.shape[0]] + shift, variance


def _check(members: CSR, x: Tensor) -> None:
    require_shape("x", x, members.shape[1], None)
    if members.shape[0] > members.shape[1]:
        raise InputError(f"each row needs features of its own, and the matrix is {members.shape}")
