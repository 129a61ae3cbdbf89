"""A model of a knowledge graph: learned entity vectors, graph layers over them, and a decoder."""

import torch
from torch import Tensor, nn

from gcnlab import ops
from gcnlab.graph import Graph
from gcnlab.models.model import Model
from gcnlab.models.network import Network, derive_seed
from gcnlab.models.user_modules import Factory, UserModel
from gcnlab.problems.triples.data import TripleRecipe
from gcnlab.spec import Spec

_START = 0.1  # the spread of the vectors that training starts from


class TripleModel(Network):
    """Embeds a knowledge graph's entities as z, and scores triples with a bilinear decoder.

    A triple's score is `queries(z[head], relation) @ z[tail]`.
    Relation r + R is the inverse of r, and asks for heads.
    """

    seen: Tensor  # [entities]: which had a training triple. The others start from a zero vector.

    def __init__(
        self, spec: Spec, entities: int, relations: int, seed: int, factory: Factory | None = None
    ) -> None:
        super().__init__()
        self.spec, self.num_relations, width = spec, relations, spec.hidden

        def table(name: str, rows: int) -> nn.Parameter:
            random = torch.Generator().manual_seed(derive_seed(seed, name))
            return nn.Parameter(_START * torch.randn(rows, width, generator=random))

        self.entity = table("entity", entities)
        self.relation = table("relation", relations * (1 + spec.inverse_vectors))
        self.register_buffer("seen", torch.ones(entities, dtype=torch.bool))
        self.encoder: Network | None = None
        if factory is not None:
            self.encoder = UserModel(factory, width, width)
        elif spec.layers:  # the task drops edges, as it takes the targets out in any case
            whole = spec.where_acting(edge_dropout=0.0)
            self.encoder = Model(whole, width, width, seed, relations=2 * relations)

    def inputs(self, entities: int) -> Tensor:
        """The learned vectors, and zeros for any entities that have come since."""
        learned = self.entity * self.seen[:, None]
        new = entities - len(learned)
        return nn.functional.pad(learned, (0, 0, 0, new)) if new else learned

    def forward(self, graph: Graph) -> Tensor:
        x = self.inputs(graph.num_nodes)
        z: Tensor = x if self.encoder is None else self.encoder(x, graph)
        return z

    def relation_vectors(self) -> Tensor:
        """The vectors of the relations, followed by those of their inverses."""
        if self.spec.inverse_vectors:
            return self.relation
        inverse: Tensor = self.relation
        if self.spec.decoder == "complex":
            real, imaginary = inverse.chunk(2, 1)
            inverse = torch.cat([real, -imaginary], 1)
        return torch.cat([self.relation, inverse])

    def queries(self, given: Tensor, relations: Tensor) -> Tensor:
        """The query vectors, whose dot product with an entity's embedding is its score."""
        vectors = nn.functional.embedding(relations, self.relation_vectors())
        return self._product(given, ops.dropout(vectors, self.spec.dropout, self.training))

    def relation_scores(self, heads: Tensor, tails: Tensor) -> Tensor:
        """[pairs, relations]: each relation's score for each pair, asked both ways round."""
        forward, inverse = self.relation_vectors().chunk(2)
        there, back = self._product(heads, tails, -1), self._product(tails, heads, -1)
        return there @ forward.T + back @ inverse.T

    def _product(self, left: Tensor, right: Tensor, sign: int = 1) -> Tensor:
        """The elementwise product, complex for ComplEx. A `sign` of -1 conjugates `left`."""
        if self.spec.decoder == "distmult":
            return left * right
        (a, b), (c, d) = left.chunk(2, 1), right.chunk(2, 1)
        parts = torch.addcmul(a * c, b, d, value=-sign), torch.addcmul(a * d, b, c, value=sign)
        return torch.cat(parts, 1)

    def layers_by_role(self) -> tuple[nn.Module, list[nn.Module]]:
        return (self, []) if self.encoder is None else self.encoder.layers_by_role()


def build_triple_model(
    recipe: TripleRecipe, in_channels: int, spec: Spec, seed: int, factory: Factory | None
) -> TripleModel:
    return TripleModel(spec, len(recipe.entity_names), len(recipe.relation_names), seed, factory)
