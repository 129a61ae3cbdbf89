"""Running a block's batch norm, its ReLU and the next layer's dropout as one kernel."""

from itertools import zip_longest
from typing import cast

from torch import Tensor

from gcnlab import ops
from gcnlab.graph import Structure
from gcnlab.models.block import Block
from gcnlab.models.skips import Residual
from gcnlab.nn import BatchNorm
from gcnlab.spec import Spec


class FusedBlock(Block):
    """A `Block` whose last step is a ReLU. It computes the same in fewer passes over memory."""

    next_dropout = 0.0  # taken over from the layer that follows
    relu_in_norm = False

    def _normalize(self, graph: Structure | None, h: Tensor) -> Tensor:
        if self.relu_in_norm:
            return cast(Tensor, cast(BatchNorm, self.norm)(h, relu=True, dropout=self.next_dropout))
        return super()._normalize(graph, h)

    def _activate(self, h: Tensor) -> Tensor:
        return h if self.relu_in_norm else ops.relu_dropout(h, self.next_dropout, self.training)


def hidden_block_class(spec: Spec) -> type[Block]:
    late = "after_activation" in (spec.residual_position, spec.norm_position)
    return FusedBlock if spec.activation == "relu" and not late else Block


def fuse(blocks: list[Block], spec: Spec) -> float:
    """Set up each `FusedBlock`, and return the dropout that is left to the output layer."""
    for block, following in zip_longest(blocks, blocks[1:]):
        if not isinstance(block, FusedBlock):
            continue
        block.relu_in_norm = spec.norm == "batch" and spec.norm_position == "after_skip"
        # These read the block's output before dropout, so dropout cannot move into the block.
        initial_skip = spec.residual == "initial" and block is blocks[0] and not spec.input_linear
        next_skip = following and following.skip
        identity_skip = isinstance(next_skip, Residual) and next_skip.lin is None
        if initial_skip or identity_skip or spec.jump != "none":
            continue
        block.next_dropout = spec.dropout
        if following is None:
            return 0.0
        following.dropout = 0.0
    return spec.dropout
