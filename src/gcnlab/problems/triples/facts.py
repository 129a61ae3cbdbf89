"""The triples that a model knows, and those that it is asked to rank."""

from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from gcnlab.data.edges.cleaning import clean_edges
from gcnlab.data.edges.keys import pair_keys
from gcnlab.data.edges.typed import TypedEdges
from gcnlab.data.raw import Array
from gcnlab.graph import Graph, TypedGraph
from gcnlab.problems.triples.model import TripleModel
from gcnlab.problems.triples.ranking import Answers, Queries, ScoreChunk, filtered_ranks


class Facts:
    def __init__(self, triples: TypedEdges, entities: int) -> None:
        self.triples, self.entities, self.queries = triples, entities, Queries.of(triples)
        self.degrees = np.bincount(self.queries.given, minlength=entities)

    def __len__(self) -> int:
        return len(self.triples.types)

    @cached_property
    def graph(self) -> TypedGraph:
        """The graph of the triples and their inverses. Untyped layers see it as undirected."""
        pairs = clean_edges(self.triples.index[0], self.triples.index[1]).index
        return self.triples.on(Graph(pairs, self.entities))

    @cached_property
    def counts(self) -> sparse.csr_array:
        """How often each entity answers each relation: [relations and their inverses, entities]."""
        queries, shape = self.queries, (2 * self.triples.num_relations, self.entities)
        ones = np.ones(len(queries.given), np.float32)
        return sparse.csr_array((ones, (queries.relations, queries.answers)), shape)


class HeldOut:
    """Held-out triples, ranked with every other `known` answer filtered out."""

    def __init__(self, triples: TypedEdges, known: TypedEdges) -> None:
        self.triples, self.queries = triples, Queries.of(triples)
        self._entities = Queries.of(known).known()
        self._relations = Answers(pair_keys(known.index, directed=True), known.types)

    def ranks(self, model: TripleModel, z: Tensor) -> Tensor:
        """The ranks of each triple's tail, head and relation, as [triples, 3]."""
        given, relations, answers = self.queries.tensors(z.device)
        table = z.T.contiguous()
        return self._ranked(
            lambda part: model.queries(z[given[part]], relations[part]) @ table,
            lambda part: model.relation_scores(z[given[part]], z[answers[part]]),
            len(z),
            z.device,
        )

    def ranks_by_count(self, facts: Facts) -> Array:
        """The ranks when entities are scored by how often they answer the relation in training."""
        asked, counts, count = self.queries, facts.counts, facts.triples.num_relations
        as_tail, as_head = counts[:count].T.tocsr(), counts[count:].T.tocsr()
        sizes = counts[:count].sum(axis=1).clip(min=1)

        def relation_scores(part: slice) -> Tensor:
            both = as_head[asked.given[part]] * as_tail[asked.answers[part]]
            return torch.from_numpy(both.toarray() / sizes)

        return self._ranked(
            lambda part: torch.from_numpy(counts[asked.relations[part]].toarray()),
            relation_scores,
            facts.entities,
            torch.device("cpu"),
        ).numpy()

    def _ranked(
        self, by_entity: ScoreChunk, by_relation: ScoreChunk, entities: int, device: torch.device
    ) -> Tensor:
        queries, triples = self.queries, self.triples
        answers = torch.as_tensor(queries.answers, device=device)
        ends = filtered_ranks(by_entity, entities, answers, self._entities, queries.questions())
        types = torch.as_tensor(queries.relations[: len(triples.types)], device=device)
        known = self._relations, pair_keys(triples.index, directed=True)
        relations = filtered_ranks(by_relation, triples.num_relations, types, *known)
        return torch.stack([*ends.chunk(2), relations], 1)
