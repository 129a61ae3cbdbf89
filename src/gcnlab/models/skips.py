"""Skip connections. Each joins a convolution's output `h` with what came before it.

A skip with weights reads its input after dropout, as any layer does. An identity skip reads it
before, so that a deep stack does not drop the same signal once a layer.
"""

import math
from typing import cast

import torch
from torch import Tensor, nn

from gcnlab import ops
from gcnlab.models.forward_state import ForwardState
from gcnlab.nn.linear import Layer, Linear
from gcnlab.nn.messages import Features, first_rows
from gcnlab.spec import Spec


class Residual(Layer):
    """h + x, with x projected if asked or if widths differ, and optionally scaled."""

    def __init__(self, widths: tuple[int, int], bias: bool, project: bool, scaled: bool) -> None:
        super().__init__()
        self.lin = Linear(*widths, bias) if project or widths[0] != widths[1] else None
        self.scale = nn.Parameter(torch.empty(())) if scaled else None

    def reset_own_parameters(self) -> None:
        if self.scale is not None:
            nn.init.constant_(self.scale, 0.1)

    def forward(self, h: Tensor, x: Features, state: ForwardState) -> Tensor:
        own = first_rows(x if self.lin is None else state.dropped[-1], len(h))
        if self.lin is None:
            skip = own if isinstance(own, Tensor) else own.to_dense()
        elif self.scale is None:
            return cast(Tensor, self.lin(own, onto=h))
        else:
            skip = self.lin(own)
        return h + skip if self.scale is None else torch.addcmul(h, self.scale, skip)


class DenseSkip(Layer):
    """h + a projection of the inputs of this and every earlier graph layer."""

    def __init__(self, widths: list[int], width: int, bias: bool) -> None:
        super().__init__()
        self.lins = nn.ModuleList(
            Linear(source, width, bias and number == 0) for number, source in enumerate(widths)
        )

    def forward(self, h: Tensor, x: Features, state: ForwardState) -> Tensor:
        for lin, earlier in zip(self.lins, state.dropped, strict=True):
            h = lin(first_rows(earlier, len(h)), onto=h)
        return h


class InitialSkip(Layer):
    """(1 - alpha) h + alpha h0, then optionally GCNII's map (1 - beta) I + beta W."""

    identity: Tensor  # (1 - beta) I

    def __init__(self, widths: tuple[int, int], bias: bool, alpha: float, beta: float) -> None:
        super().__init__()
        self.alpha, self.beta = alpha, beta
        self.lin = Linear(*widths, bias) if widths[0] != widths[1] else None
        self.mapping = Linear(*widths, bias=False) if beta else None
        self.register_buffer(
            "identity", (1 - beta) * torch.eye(widths[1]) if beta else None, persistent=False
        )

    def forward(self, h: Tensor, x: Features, state: ForwardState) -> Tensor:
        assert state.initial is not None
        if self.lin is None:
            h = torch.add(state.share_of_initial(self.alpha, len(h)), h, alpha=1 - self.alpha)
        else:
            h = torch.lerp(h, self.lin(state.initial[: len(h)]), self.alpha)
        if self.mapping is None:
            return h
        return ops.linear(h, torch.add(self.identity, self.mapping.weight, alpha=self.beta))


def build_skip(spec: Spec, in_widths: list[int], width: int, mapped: bool) -> nn.Module | None:
    """Build the skip of a `Block` with these widths. `mapped` adds GCNII's identity mapping."""
    widths, number = (in_widths[-1], width), len(in_widths)
    if spec.residual == "dense":
        return DenseSkip(in_widths, width, spec.bias)
    if spec.residual == "initial":
        if number == 1 and spec.transform and not spec.input_linear:
            return None  # this layer makes the initial representation
        beta = math.log(spec.lambda_ / number + 1) if mapped else 0.0
        return InitialSkip(widths, spec.bias, spec.alpha, beta)
    if spec.residual == "none":
        return None
    return Residual(widths, spec.bias, spec.residual == "linear", spec.residual == "scaled")
