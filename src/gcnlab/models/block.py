"""The one block: dropout, convolution, skip, norm, activation."""

from functools import partial
from typing import cast

from torch import Tensor, nn

from gcnlab import ops
from gcnlab.graph import Structure
from gcnlab.models.forward_state import ForwardState
from gcnlab.models.parts import ACTIVATIONS, Conv, build_conv, build_mix, build_norm
from gcnlab.models.skips import build_skip
from gcnlab.nn import BatchNorm
from gcnlab.nn.linear import Layer
from gcnlab.nn.messages import Features
from gcnlab.spec import Spec


class Block(Layer):
    """The graph layer of this `width`, after those whose input widths are `earlier`[:-1]."""

    def __init__(self, spec: Spec, earlier: list[int], width: int, relations: int) -> None:
        super().__init__()
        hidden = len(earlier) <= spec.hidden_blocks
        reads_features = len(earlier) == 1 and not spec.input_linear
        mapped = spec.lambda_ > 0 and hidden and not reads_features
        self.dropout = (spec.input_dropout if reads_features else spec.dropout) * spec.transform
        self.conv: nn.Module = (
            Conv(build_mix(spec, width), None, bias=False)
            if mapped or not spec.transform
            else build_conv(spec, (earlier[-1], width), not hidden, relations)
        )
        self.hops = int(spec.aggregate != "none")
        self.skip = build_skip(spec, earlier, width, mapped)
        self.skip_position = spec.residual_position if self.skip is not None else None
        normed = len(earlier) <= spec.normed_blocks
        self.norm, self.norm_hops = build_norm(spec, width) if normed else (None, None)
        self.norm_position = spec.norm_position if self.norm is not None else None
        self.activation = ACTIVATIONS[spec.activation] if hidden else None
        late = "after_activation" in (self.skip_position, self.norm_position)
        self.ends_in_relu = hidden and spec.activation == "relu" and not late
        # The next layer's dropout, where the model has moved it here to share the ReLU's pass.
        self.next_dropout = 0.0

    def forward(self, x: Features, state: ForwardState) -> Tensor:
        dropped = ops.dropout(x, self.dropout, self.training)
        state.dropped.append(dropped)
        early_norm = None
        if self.norm_position == "before_aggregation":
            early_norm = partial(self._normalize, graph=self._norm_graph(state))
        h: Tensor = self.conv(dropped, state.step(self.hops), before_aggregation=early_norm)
        if self.skip_position == "before_activation":
            h = self._join(h, x, state)
        if self.norm_position == "after_skip":
            if self.ends_in_relu and isinstance(norm := self.norm, BatchNorm):
                return cast(Tensor, norm(h, relu=True, dropout=self.next_dropout))
            h = self._normalize(h, self._norm_graph(state))
        if self.ends_in_relu:
            return ops.relu_dropout(h, self.next_dropout, self.training)
        if self.activation is not None:
            h = self.activation(h)
        if self.skip_position == "after_activation":
            h = self._join(h, x, state)
        if self.norm_position == "after_activation":
            h = self._normalize(h, self._norm_graph(state))
        return h

    def _join(self, h: Tensor, x: Features, state: ForwardState) -> Tensor:
        assert self.skip is not None
        joined: Tensor = self.skip(h, x, state)
        return joined

    def _norm_graph(self, state: ForwardState) -> Structure | None:
        return None if self.norm_hops is None else state.step(self.norm_hops)

    def _normalize(self, h: Tensor, graph: Structure | None) -> Tensor:
        assert self.norm is not None
        normalized: Tensor = self.norm(h) if graph is None else self.norm(h, graph)
        return normalized
