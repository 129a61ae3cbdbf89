"""Dropout and the linear map, on dense or sparse features."""

from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional

from gcnlab.errors import InputError
from gcnlab.graph import CSR
from gcnlab.jit.eager import eager
from gcnlab.ops import reference
from gcnlab.ops.cpu import dense as cpu
from gcnlab.ops.dispatch import matched, on_kernels, widened
from gcnlab.ops.noise import draw_noise
from gcnlab.ops.products import propagate

Features = TypeVar("Features", Tensor, CSR, Tensor | CSR)


@eager
def dropout(x: Features, probability: float, training: bool = True) -> Features:
    """Dropout that stores no mask. Sparse features stay sparse."""
    if not training or probability == 0:
        return x
    if isinstance(x, CSR):
        values = torch.ones(x.num_entries) if x.values is None else x.values
        return CSR(x.pattern, dropout(values, probability), fixed=False)
    compute = cpu.dropout if on_kernels(x) else reference.dropout
    return matched(compute(widened(x), draw_noise(probability)), x)


@eager
def linear(x: Tensor | CSR, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`."""
    if x.shape[-1] != weight.shape[1]:
        raise InputError(f"x has {x.shape[-1]} channels, and the layer takes {weight.shape[1]}")
    if isinstance(x, CSR):
        return propagate(x, weight.t(), bias)
    if cpu.is_tall(x, weight) and on_kernels(x) and not torch.is_autocast_enabled("cpu"):
        return cpu.linear(x, weight, bias)
    return functional.linear(x, weight, bias)
