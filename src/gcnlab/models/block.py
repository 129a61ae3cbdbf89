"""The graph layer that every built-in model is a stack of."""

from functools import partial

from torch import Tensor, nn

from gcnlab import ops
from gcnlab.graph import Structure
from gcnlab.models.forward_state import ForwardState
from gcnlab.models.parts import ACTIVATIONS, Conv, ConvShape, build_conv, build_mix, build_norm
from gcnlab.models.skips import build_skip
from gcnlab.nn.linear import Layer
from gcnlab.nn.messages import BeforeAggregation, Features
from gcnlab.spec import Spec


class Block(Layer):
    """dropout -> conv -> + skip -> norm -> activation. The spec can move the skip and the norm.

    `in_widths` has the input width of every block up to this one, whose output has `width`.
    """

    def __init__(self, spec: Spec, in_widths: list[int], width: int, relations: int) -> None:
        super().__init__()
        number = len(in_widths)
        hidden = number <= spec.hidden_blocks
        reads_features = number == 1 and not spec.input_linear
        identity_mapping = spec.lambda_ > 0 and hidden and not reads_features  # as in GCNII
        self.dropout = (spec.input_dropout if reads_features else spec.dropout) * spec.transform
        self.conv: nn.Module = (
            Conv(build_mix(spec, width), None, bias=False)
            if identity_mapping or not spec.transform
            else build_conv(spec, ConvShape((in_widths[-1], width), hidden, relations))
        )
        self.hops = int(spec.aggregate != "none")
        self.skip = build_skip(spec, in_widths, width, identity_mapping)
        self.skip_position = spec.residual_position
        normed = spec.norm != "none" and number <= spec.normed_blocks
        self.norm: nn.Module | None
        self.norm_hops: int | None
        self.norm, self.norm_hops = build_norm(spec, width) if normed else (None, None)
        self.norm_position = spec.norm_position if normed else None
        self.activation = ACTIVATIONS[spec.activation] if hidden else None

    def forward(self, x: Features, state: ForwardState) -> Tensor:
        dropped = ops.dropout(x, self.dropout, self.training)
        state.dropped.append(dropped)
        inner_norm = self._inner_norm(state)
        h = self.conv(dropped, state.step(self.hops), before_aggregation=inner_norm)
        h = self._skip_at("before_activation", h, x, state)
        h = self._norm_at("after_skip", h, state)
        h = self._activate(h)
        h = self._skip_at("after_activation", h, x, state)
        return self._norm_at("after_activation", h, state)

    def _skip_at(self, position: str, h: Tensor, x: Features, state: ForwardState) -> Tensor:
        return h if position != self.skip_position or self.skip is None else self.skip(h, x, state)

    def _norm_at(self, position: str, h: Tensor, state: ForwardState) -> Tensor:
        return self._normalize(self._norm_graph(state), h) if position == self.norm_position else h

    def _inner_norm(self, state: ForwardState) -> BeforeAggregation:
        """The norm, if the convolution is to call it between its transform and its aggregation."""
        if self.norm_position != "before_aggregation":
            return None
        return partial(self._normalize, self._norm_graph(state))

    def _norm_graph(self, state: ForwardState) -> Structure | None:
        return None if self.norm_hops is None else state.step(self.norm_hops)

    def _normalize(self, graph: Structure | None, h: Tensor) -> Tensor:
        assert self.norm is not None
        out: Tensor = self.norm(h) if graph is None else self.norm(h, graph)
        return out

    def _activate(self, h: Tensor) -> Tensor:
        return h if self.activation is None else self.activation(h)
