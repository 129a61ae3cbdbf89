"""A `Spec` as a module."""

from collections.abc import Callable
from functools import reduce
from typing import cast

import torch
from torch import Tensor, nn

from gcnlab import ops
from gcnlab.errors import InputError
from gcnlab.graph import Graph, ReceptiveField, TypedGraph, as_graph
from gcnlab.graph.typed import relations_of
from gcnlab.models.block import Block
from gcnlab.models.forward_state import ForwardState
from gcnlab.models.fusion import fuse, hidden_block_class
from gcnlab.models.network import Network, derive_seed
from gcnlab.models.parts import ACTIVATIONS
from gcnlab.models.stateful_norms import has_stateful_norm
from gcnlab.models.user_modules import Adapter, adapters_in
from gcnlab.nn.linear import Layer, Linear
from gcnlab.nn.messages import Features
from gcnlab.spec import Spec

_JUMPS: dict[str, Callable[[list[Tensor]], Tensor]] = {
    "concat": lambda outputs: torch.cat(outputs, 1),
    "max": lambda outputs: reduce(torch.maximum, outputs),
    "sum": lambda outputs: reduce(torch.add, outputs),
}


class Model(Network):
    """The graph neural network that a `Spec` describes.

    Called as `(x, edge_index, edge_weight=None, edge_type=None)`, it maps x [nodes, in_channels]
    to scores [nodes, out_channels]. A `Graph` may stand in for `edge_index`.

    Args:
        spec: The architecture.
        in_channels, out_channels: The number of features, and of classes or targets.
        seed: Each layer is initialised from (seed, layer name), so that variants get the same
            initial weights for the layers that they share.
        relations: The number of edge types, which `aggregate=rgcn` needs along with `edge_type`.

    >>> model = gcnlab.Model(gcnlab.Spec(residual="add"), 16, 7)
    >>> model(torch.randn(3, 16), torch.tensor([[0, 1], [1, 2]])).shape
    torch.Size([3, 7])
    """

    def __init__(
        self, spec: Spec, in_channels: int, out_channels: int, seed: int = 0, relations: int = 0
    ) -> None:
        super().__init__()
        if spec.layers == 0:
            raise InputError("layers=0 leaves no graph layer to build")
        self.relations = relations if spec.aggregate == "rgcn" else 0
        if spec.aggregate == "rgcn" and relations < 1:
            raise InputError("aggregate=rgcn needs `relations`, the number of edge types")
        self.spec, self.in_channels, self.seed = spec, in_channels, seed
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)  # for user modules that cannot be reset
            self._build(spec.resolved(), in_channels, out_channels)
        self._has_user_code = bool(adapters_in(self))
        self._needs_whole_graph = self._has_user_code or self.relations or has_stateful_norm(self)
        self.is_static = not (self._needs_whole_graph or spec.edge_dropout)
        aggregator = spec.component("aggregate")
        self.takes_sparse = spec.input_linear or aggregator.build is None or aggregator.widths < 2
        self._hops = sum(block.hops + (block.norm_hops or 0) for block in self._blocks)
        self._start = {  # users' modules may have no reset_parameters
            name: parameter.detach().clone()
            for name, parameter in self.named_parameters()
            if ".module." in name and not nn.parameter.is_lazy(parameter)
        }
        self.reset_parameters()

    def _build(self, spec: Spec, width: int, out_channels: int) -> None:
        self.input = Linear(width, spec.hidden, spec.bias) if spec.input_linear else None
        width = spec.hidden if spec.input_linear else width
        early_output = None if spec.transform else Linear(width, out_channels, spec.bias)
        widths = [width if spec.transform else out_channels]
        self._blocks: list[Block] = []
        for number in range(spec.layers):
            hidden = number < spec.hidden_blocks
            width = spec.hidden if hidden else out_channels
            block = hidden_block_class(spec) if hidden else Block
            self._blocks.append(block(spec, widths, width, self.relations))
            widths = [*widths, width]
        self._output_dropout = fuse(self._blocks, spec)
        self.blocks = nn.ModuleList(self._blocks)
        joined = width * (spec.layers if spec.jump == "concat" else 1)
        late = spec.transform and spec.dense_output
        self.output = Linear(joined, out_channels, spec.bias) if late else early_output
        blind = any(adapter.ignores_weights for adapter in adapters_in(self._blocks[0].conv))
        if spec.edge_dropout and blind:
            raise InputError(f"edge_dropout needs aggregate={spec.aggregate} to take edge_weight")

    @torch.no_grad()
    def reset_parameters(self) -> None:
        for name, start in self._start.items():
            self.get_parameter(name).copy_(start)
        with torch.random.fork_rng(devices=[]):
            for name, child in self.named_children():
                _reset(child, name, self.seed)

    def expect_sparse_features(self) -> None:
        for module in self.modules():
            if isinstance(module, Linear) and module.in_channels == self.in_channels:
                module.store_by_input()

    def reach(self, training: bool) -> int | None:
        spec = self.spec
        unfrozen = any(training or not norm.frozen for norm in self.whole_graph_norms())
        changing = training and (spec.norm == "batch" or spec.edge_dropout)
        return None if self._needs_whole_graph or unfrozen or changing else self._hops

    def layers_by_role(self) -> tuple[nn.Module, list[nn.Module]]:
        dense: list[nn.Module] = [lin for lin in (self.input, self.output) if lin is not None]
        return (self._blocks[0] if self.spec.transform and not self.input else dense[0]), dense

    def forward(
        self,
        x: Features,
        edges: Tensor | Graph | ReceptiveField,
        edge_weight: Tensor | None = None,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        if edge_type is not None:
            if not self.relations:
                raise InputError("edge_type cannot act: only aggregate=rgcn reads it")
            graph = as_graph(cast(Tensor | Graph, edges), x.shape[0], edge_weight)
            relations = relations_of(graph, edge_type, self.relations)
            edges, edge_weight = TypedGraph(cast(Graph, graph), relations), None
        return self.embed_and_score(x, edges, edge_weight)[1]

    def embed_and_score(
        self, x: Features, edges: Tensor | Graph | ReceptiveField, edge_weight: Tensor | None = None
    ) -> tuple[Features, Tensor]:
        """Return the output layer's input and its output."""
        spec, training = self.spec, self.training
        state = ForwardState(self._drop_edges(edges, x.shape[0], edge_weight), self._hops)
        if spec.input_linear:
            assert self.input is not None
            x = self.input(ops.dropout(x, spec.input_dropout, training))
            x = state.initial = ACTIVATIONS[spec.activation](x)
        embedding = x
        if not spec.transform:
            x = state.initial = self._predict(x, spec.dropout if self.input else spec.input_dropout)
        outputs: list[Tensor] = []
        for block in self._blocks:
            embedding = x if spec.transform else embedding
            x = h = block(x, state)
            if spec.jump != "none":
                outputs.append(h)
            if spec.residual != "dense":  # so that inference holds one layer at a time
                state.dropped.clear()
            if state.initial is None and spec.residual == "initial":
                state.initial = h
        if not (spec.transform and spec.dense_output):
            return embedding, h
        if spec.jump != "none":
            h = _JUMPS[spec.jump]([output[: len(h)] for output in outputs])
        return h, self._predict(h, self._output_dropout)

    def _predict(self, x: Features, dropout: float) -> Tensor:
        assert self.output is not None
        scores: Tensor = self.output(ops.dropout(x, dropout, self.training))
        return scores

    def _drop_edges(
        self, edges: Tensor | Graph | ReceptiveField, nodes: int, edge_weight: Tensor | None
    ) -> Graph | ReceptiveField:
        if isinstance(edges, ReceptiveField):
            return edges
        graph = as_graph(edges, nodes, edge_weight)
        assert isinstance(graph, Graph)
        if not (self.training and self.spec.edge_dropout):
            return graph
        if isinstance(graph, TypedGraph) and (self.relations or self._has_user_code):
            _, typed_pairs, pairs = graph.pair_numbers()
            stays = ops.dropout(torch.ones(pairs, device="cpu"), self.spec.edge_dropout) > 0
            return graph.edge_subgraph(stays.numpy()[typed_pairs])
        pair, pairs = graph.pairs()
        kept = ops.dropout(torch.ones(pairs), self.spec.edge_dropout)
        if self.spec.propagation != "sum":  # every other aggregator normalises what is left
            kept = kept.sign()
        weight = graph.edge_weight
        return graph.reweighted(kept[pair] if weight is None else weight * kept[pair].to(weight))


def _reset(module: nn.Module, name: str, seed: int) -> None:
    torch.default_generator.manual_seed(derive_seed(seed, name))
    if isinstance(module, Layer):
        module.reset_own_parameters()
    elif not isinstance(module, nn.ModuleList):  # it initialises its own children
        owner = module.module if isinstance(module, Adapter) else module
        getattr(owner, "reset_parameters", lambda: None)()
        return
    for child_name, child in module.named_children():
        _reset(child, f"{name}.{child_name}", seed)
