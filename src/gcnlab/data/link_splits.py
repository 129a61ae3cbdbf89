"""Splitting links where nothing but a link says that a node exists."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from gcnlab.data.raw import Array, Split
from gcnlab.data.splits import DrawnSplits


@dataclass(frozen=True, eq=False)
class LinkedSplits(DrawnSplits):
    """Leaves out the held-out links that alone bring a node into the graph.

    That a node is there and has no edge would give them away.
    """

    pairs: Array = field(kw_only=True)

    @staticmethod
    def of(drawn: DrawnSplits, pairs: Array) -> LinkedSplits:
        drawn = replace(drawn, test=_among(pairs, drawn.test, drawn.pool))
        return LinkedSplits(**vars(drawn), pairs=pairs)

    def draw(self, run: int, seed: int) -> Split:
        split = super().draw(run, seed)
        return replace(split, valid=_among(self.pairs, split.valid, split.train))

    def arrays(self) -> list[Array]:
        return [*super().arrays(), self.pairs]


def _among(pairs: Array, items: Array, known: Array) -> Array:
    """The items whose ends both have a `known` link."""
    kept: Array = items[np.isin(pairs[:, items], pairs[:, known], kind="table").all(0)]
    return kept
