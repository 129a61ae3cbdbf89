"""Repeated stratified cross-validation, in which every labelled item is tested once a round."""

import heapq
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gcnlab.data.raw import Array, Split
from gcnlab.data.splits.splitters import Splitter
from gcnlab.data.target import Target

DEFAULT_FOLDS = 5
MOST_FOLDS = 100
_VALID_PARTS = 5  # validation takes one fold, but no more than a fifth of the labels
_LARGE_GROUP = 0.1  # of a fold


@dataclass(frozen=True, eq=False)
class Folds(Splitter):
    """Run r tests fold r % `count`, and each round of `count` runs draws the folds afresh."""

    count: int
    pool: Array  # the labelled items
    strata: Array  # of the pool
    seed: int
    groups: Array | None = None
    hides_among: int = 0  # if inductive, the number of nodes, of which encoders see only some

    @staticmethod
    def of(target: Target, count: int, seed: int, groups: Array | None = None) -> "Folds":
        pool = np.flatnonzero(target.labelled)
        return Folds(count, pool, target.strata()[pool], seed, groups)

    @property
    def description(self) -> str:  # type: ignore[override]
        return f"{self.count}-fold cross-validation"

    @property
    def test_parts(self) -> int:
        return self.count

    def draw(self, run: int, seed: int) -> Split:
        repetition, tested = divmod(run, self.count)
        rng = np.random.default_rng([2, self.seed, repetition])
        fold, turn = self._deal_items(rng) if self.groups is None else self._deal_groups(rng)
        # A rare class lies in adjacent folds, so this leaves one of its items for training.
        validating = (tested + self.count // 2) % self.count
        is_test = fold == tested
        is_valid = (fold == validating) & (turn % _VALID_PARTS < self.count)
        return Split(self.pool[~is_test & ~is_valid], self.pool[is_valid], self.pool[is_test])

    def visible_rows(self, run: int) -> Array | None:
        if not self.hides_among:
            return None
        split = self.draw(run, 0)
        return np.setdiff1d(np.arange(self.hides_among), np.concatenate([split.valid, split.test]))

    def _deal_items(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return each item's fold and its number in that fold, dealing one stratum at a time."""
        shuffled = rng.permutation(len(self.pool))
        order = shuffled[np.argsort(self.strata[shuffled], kind="stable")]
        place = np.empty(len(order), np.int64)
        place[order] = np.arange(len(order))
        return place % self.count, place // self.count

    def _deal_groups(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Give each group to the smallest fold so far: large groups first, then by stratum."""
        assert self.groups is not None
        _, group, sizes = np.unique(self.groups[self.pool], return_inverse=True, return_counts=True)
        rarity = np.argsort(np.argsort(np.bincount(self.strata), kind="stable"))
        stratum = np.full(len(sizes), len(rarity))
        np.minimum.at(stratum, group, rarity[self.strata])  # a group counts as its rarest label
        chance = rng.uniform(0.5, 1.5, len(sizes))
        is_large = sizes > max(_LARGE_GROUP * len(self.pool) / self.count, 1)
        order = np.lexsort((chance, np.where(is_large, -sizes * chance, stratum)))

        loads = [(0, fold, 0) for fold in range(self.count)]
        dealt = []
        for size in sizes[order].tolist():
            load, fold, turn = loads[0]
            dealt.append((fold, turn))
            heapq.heapreplace(loads, (load + size, fold, turn + 1))
        by_item = np.array(dealt).reshape(-1, 2)[np.argsort(order)[group]]
        return by_item[:, 0], by_item[:, 1]

    def arrays(self) -> list[Array]:
        settings = np.array([self.count, self.seed % 2**63])
        return [settings, self.pool, self.strata, *([] if self.groups is None else [self.groups])]

    def renumbered(self, position: Array) -> Self:
        pool = position[self.pool].astype(np.int64)
        groups = None if self.groups is None else self.groups[position >= 0]
        kept = pool >= 0
        return replace(
            self, pool=pool[kept], strata=self.strata[kept], groups=groups, hides_among=0
        )
