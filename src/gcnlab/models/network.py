"""The base class of every model that is trained or scored."""

import hashlib
from contextlib import ExitStack

import torch
from torch import nn

from gcnlab.graph import Graph, ReceptiveField
from gcnlab.nn.messages import Features
from gcnlab.nn.whole_graph_norms import WholeGraphNorm


def derive_seed(*parts: object) -> int:
    """A seed that depends on every part, and is the same in every process."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


class Network(nn.Module):
    takes_sparse = False
    is_static = False  # whether every pass does the same operations, so that it can be replayed

    def reach(self, training: bool) -> int | None:
        """Return the radius of a node's receptive field, or None if it is the whole graph."""
        return None

    def layers_by_role(self) -> tuple[nn.Module, list[nn.Module]]:
        """The first layer and the dense ones, which a `Spec` can decay differently."""
        raise NotImplementedError

    def whole_graph_norms(self) -> list[WholeGraphNorm]:
        return [module for module in self.modules() if isinstance(module, WholeGraphNorm)]

    @torch.no_grad()
    def freeze(self, x: Features, graph: Graph | ReceptiveField) -> None:
        """Freeze whole-graph norms on this graph, so that adding nodes changes no old score."""
        with ExitStack() as stack:
            for norm in self.whole_graph_norms():
                stack.enter_context(norm.freezing())
            self.eval()(x, graph)
