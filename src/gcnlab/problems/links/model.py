"""A model of pairs: any node model as the encoder, and a small network as the decoder."""

from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from gcnlab import ops
from gcnlab.data import Recipe
from gcnlab.graph import CSR, Graph
from gcnlab.graph.pattern import Array
from gcnlab.models.model import Model
from gcnlab.models.network import Network, derive_seed
from gcnlab.models.user_modules import Factory, UserModel
from gcnlab.nn.linear import Linear
from gcnlab.nn.messages import Features
from gcnlab.problems.links.heuristics import heuristics_width
from gcnlab.spec import Spec


class LinkModel(Network):
    """A link predictor: `forward` embeds the nodes, and `score` gives a logit for each pair.

    A pair also has `heuristics` numbers of its own. Unless `ordered`, its ends are alike.
    With `layers=0` there is no encoder.
    """

    def __init__(
        self,
        spec: Spec,
        in_channels: int,
        heuristics: int,
        ordered: bool,
        seed: int = 0,
        factory: Factory | None = None,
    ) -> None:
        super().__init__()
        width, self._dropout = spec.hidden, spec.dropout
        self.encoder: Network | None = None
        if factory is not None:
            self.encoder = UserModel(factory, in_channels, width)
        elif spec.layers:
            self.encoder = Model(spec, in_channels, width, seed)
        self.takes_sparse = self.encoder is None or self.encoder.takes_sparse
        inputs = {"heuristics": heuristics}
        if self.encoder is not None:
            inputs |= {"product": width, "source": width, "target": width * ordered}
        self._seed = seed
        with torch.random.fork_rng(devices=[]):
            terms = {name: Linear(n, width, bias=False) for name, n in inputs.items() if n}
            self.terms, self.output = nn.ModuleDict(terms), Linear(width, 1)
        self.bias = nn.Parameter(torch.empty(width))
        self._reset_decoder()

    def reset_parameters(self) -> None:
        getattr(self.encoder, "reset_parameters", lambda: None)()
        self._reset_decoder()

    def _reset_decoder(self) -> None:
        nn.init.zeros_(self.bias)
        with torch.random.fork_rng(devices=[]):
            for name, layer in [*self.terms.items(), ("output", self.output)]:
                torch.default_generator.manual_seed(derive_seed(self._seed, "decoder", name))
                cast(Linear, layer).reset_parameters()

    def layers_by_role(self) -> tuple[nn.Module, list[nn.Module]]:
        return (self.terms, []) if self.encoder is None else self.encoder.layers_by_role()

    def forward(self, x: Features, graph: Graph) -> Tensor:
        if self.encoder is None:
            return self.bias.new_empty(x.shape[0], 0)
        embeddings: Tensor = self.encoder(x, graph)
        return embeddings

    def score(self, embeddings: Tensor, pairs: Array, heuristics: Array | None) -> Tensor:
        """A logit for each of the [2, count] pairs. A node yet to arrive embeds as zeros."""
        terms, hidden = self.terms, cast(Tensor, self.bias)
        if heuristics is not None:
            hidden = hidden + terms["heuristics"](torch.from_numpy(heuristics).to(hidden))
        if self.encoder is not None:
            picks = [_picking(end, len(embeddings)) for end in pairs]
            for pick, name in zip(picks, ("source", "target"), strict=True):
                term = terms[name if name in terms else "source"]
                hidden = hidden + ops.propagate(pick, term(embeddings))
            source, target = (ops.propagate(pick, embeddings) for pick in picks)
            hidden = terms["product"](source * target, onto=hidden)
        logits: Tensor = self.output(ops.relu_dropout(hidden, self._dropout, self.training))
        return logits[:, 0]


def _picking(nodes: Array, count: int) -> CSR:
    """A sparse matrix that selects rows. Unlike indexing, its gradient needs no atomics."""
    present = nodes < count
    return CSR.from_arrays(np.append(0, present.cumsum()), nodes[present], count)


def build_link_model(
    recipe: Recipe, in_channels: int, spec: Spec, seed: int, factory: Factory | None
) -> LinkModel:
    timed = "time" in recipe.reads
    heuristics = spec.heuristics * heuristics_width(timed)
    model = LinkModel(spec, in_channels, heuristics, timed or recipe.directed, seed, factory)
    if recipe.features.sparse and isinstance(model.encoder, Model):
        model.encoder.expect_sparse_features()
    return model
