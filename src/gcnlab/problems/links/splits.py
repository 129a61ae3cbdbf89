"""Splitting links so that having no edge in training does not give a node's links away."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from gcnlab.data.raw import Array, Split
from gcnlab.data.splits.splitters import DrawnSplits
from gcnlab.problems.links.data import LinkedPairs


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


def gives_links_away(links: LinkedPairs, nodes: int, held_out: float) -> bool:
    """Whether having no edge in training suggests that a node has a held-out link.

    It does, unless the graph lists enough nodes that have no link at all. `held_out` is the share
    of links that training lacks.
    """
    degree = np.bincount(links.pairs.reshape(-1), minlength=nodes)
    for ends, side in zip(links.pairs, (links.sources, links.targets), strict=True):
        ends = links.pairs if links.sources is links.targets else ends
        in_links = np.mean(held_out ** (degree[ends] - 1))
        in_negatives = np.mean(held_out ** degree[side])
        never_linked = np.mean(degree[side] == 0)
        if in_negatives < 0.9 * in_links or never_linked < in_negatives / 3:
            return True
    return False


def _among(pairs: Array, items: Array, known: Array) -> Array:
    """The items whose ends both have a `known` link."""
    kept: Array = items[np.isin(pairs[:, items], pairs[:, known], kind="table").all(0)]
    return kept
