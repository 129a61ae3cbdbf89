import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import UninitializedParameter

from gcnlab import ops
from gcnlab.errors import InputError
from gcnlab.graph import CSR


def glorot_(weight: Tensor) -> None:
    """Uniform on the last two dimensions' fan; the draw does not depend on memory layout."""
    bound = math.sqrt(6 / max(weight.shape[-2] + weight.shape[-1], 1))
    with torch.no_grad():
        weight.copy_(weight.new_empty(weight.shape).uniform_(-bound, bound))


def bias_or_none(channels: int, wanted: bool) -> nn.Parameter | None:
    return nn.Parameter(torch.zeros(channels)) if wanted else None


class Layer(nn.Module):
    """A module whose matrices start Glorot-uniform and whose vectors start at zero."""

    def reset_parameters(self) -> None:
        for child in self.children():
            if hasattr(child, "reset_parameters"):
                child.reset_parameters()  # type: ignore[operator]
        self.reset_own_parameters()

    def reset_own_parameters(self) -> None:
        for parameter in self.parameters(recurse=False):
            if not isinstance(parameter, UninitializedParameter):
                (glorot_ if parameter.dim() > 1 else nn.init.zeros_)(parameter)


class Linear(Layer):
    """out = x @ weight.T + bias, where x [nodes, in_channels] is a tensor or a sparse `CSR`.

    With `in_channels=-1` the width is taken from the first input, as in PyG.

    >>> Linear(-1, out_channels=32, bias=False)(torch.randn(3, 16)).shape
    torch.Size([3, 32])
    """

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__()
        if isinstance(in_channels, tuple | list):
            raise InputError(
                f"in_channels must be one number, not {in_channels!r}: "
                "separate source and target features are not supported"
            )
        self.in_channels, self.out_channels = in_channels, out_channels
        self.weight: Tensor = (
            UninitializedParameter()
            if in_channels < 0
            else nn.Parameter(torch.empty(out_channels, in_channels))
        )
        self.bias = bias_or_none(out_channels, bias)
        self.reset_parameters()

    def forward(self, x: Tensor | CSR, onto: Tensor | None = None) -> Tensor:
        """Adds the result to `onto`, if given, in the same pass."""
        return ops.linear(x, self.weight_for(x.shape[-1]), self.bias, onto)

    def weight_for(self, in_channels: int) -> Tensor:
        """The weight, made now if its width was left open."""
        weight = self.weight
        if self.in_channels < 0 and isinstance(weight, UninitializedParameter):
            self.in_channels = in_channels
            with torch.inference_mode(False):
                weight.materialize((self.out_channels, in_channels))
                glorot_(weight)
        return weight

    def store_by_input(self) -> None:
        """Store the weight column-major, which saves a copy in products with sparse features."""
        self.weight.data = self.weight.data.t().contiguous().t()

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars or self.in_channels < 0)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        stored = state_dict.get(prefix + "weight")
        if isinstance(stored, UninitializedParameter) and self.in_channels < 0:
            return  # not even the bias: until its first call, PyG's is uninitialised memory
        if stored is not None:
            self.weight_for(stored.shape[-1])
        super()._load_from_state_dict(state_dict, prefix, *args)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, bias={self.bias is not None}"
