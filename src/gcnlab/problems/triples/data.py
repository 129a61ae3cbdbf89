"""A knowledge graph as a data set, whose items are its distinct triples."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gcnlab.data import Dataset
from gcnlab.data.edges.typed import TypedEdges
from gcnlab.data.raw import Array
from gcnlab.data.recipe import TypedRecipe

if TYPE_CHECKING:
    from gcnlab.graph import Graph


@dataclass(frozen=True, kw_only=True)
class TripleRecipe(TypedRecipe):
    entity_names: tuple[str, ...] = ()  # the model learns a vector for each


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TripleDataset(Dataset):
    typed: TypedEdges  # the triples

    items = "triples"
    question = "rank every entity as the missing head or tail of a triple"

    def _make_graph(self) -> Graph:
        return self.typed.on(super()._make_graph())

    def _own_arrays(self) -> list[Array]:
        return self.typed.arrays()

    def facts(self) -> dict[str, Any]:
        relations, triples = self.typed.num_relations, len(self.typed.types)
        size = f"{self.num_nodes:,} entities, {relations:,} relations, {triples:,} triples"
        return {"relations": relations, "relation_sizes": self.typed.sizes(), "size": size}
