"""Data sets whose items are linked pairs of nodes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gcnlab.data import Dataset, Recipe, Target
from gcnlab.data.edges.sides import Sides
from gcnlab.data.raw import Array


@dataclass(frozen=True, eq=False)
class LinkedPairs:
    """The items of static link prediction: each linked pair once, in either direction."""

    pairs: Array  # int32 [2, items]
    item_of_edge: Array  # for each of the data set's edges
    # The nodes that a link can start at and end at: two sides if the graph is bipartite, else all.
    sources: Array
    targets: Array

    def arrays(self) -> list[Array]:
        return [self.pairs, self.sources, self.targets]

    def among(self, items: Array) -> LinkedPairs:
        """A copy whose candidate sources and targets are the ends of these links."""
        sources, targets = (
            side[np.isin(side, self.pairs[:, items], kind="table")]
            for side in (self.sources, self.targets)
        )
        return replace(self, sources=sources, targets=targets)


@dataclass(frozen=True, kw_only=True)
class PairRecipe(Recipe):
    bipartite: bool | None = None  # None, in format 1, means only if no node is both ends


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PairDataset(Dataset):
    """What missing and future links share."""

    sides: Sides | None  # of a bipartite graph

    def pair_ids(self, pairs: Array) -> list[Array]:
        """The ids of [2, count] pairs, as the columns of sources and of targets spell them."""
        return [
            np.array([text.removeprefix(prefix) for text in ids], object) if prefix else ids
            for ids, prefix in zip(self.ids[pairs], self.prefixes, strict=True)
        ]

    def _own_arrays(self) -> list[Array]:
        return [self.sides.of_node] if self.sides and not self.sides.one_way else []


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinkDataset(PairDataset):
    links: LinkedPairs

    items = "pairs"
    question = "tell held-out links from pairs that are not linked"

    def _own_arrays(self) -> list[Array]:
        return [*self.links.arrays(), *super()._own_arrays()]


def all_true(kind: str, asked: Array) -> Target:
    """The target where the items are links, which need no label."""
    return Target(kind, np.zeros(len(asked), np.int8), asked, (), "links")
