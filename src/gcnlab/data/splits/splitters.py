"""The splitters, which give each run its training, validation and test items."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gcnlab.data.raw import Array, Split
from gcnlab.data.target import Target
from gcnlab.errors import InputError

Shares = tuple[float, float, float]
DEFAULT_SHARES: Shares = (0.6, 0.2, 0.2)


class Splitter(ABC):
    """The source of each run's training, validation and test items."""

    description: str
    given = 0  # how many fixed splits runs take in turn

    @property
    def test_parts(self) -> int:
        """How many runs it takes to test every item that is ever tested."""
        return self.given or 1

    @abstractmethod
    def draw(self, run: int, seed: int) -> Split:
        """Return one run's split, which depends only on `run` and `seed`."""

    @abstractmethod
    def arrays(self) -> list[Array]:
        """Return every array that decides the splits, for the data's fingerprint."""

    @abstractmethod
    def renumbered(self, position: Array) -> Self:
        """Return the same splits on a subgraph, given each item's `position` there or -1."""

    def visible_rows(self, run: int) -> Array | None:
        """Return the nodes that encoders may be fitted on in a run, or None for all."""
        return None


@dataclass(frozen=True, eq=False)
class FixedSplits(Splitter):
    """Fixed splits, which the runs use in turn."""

    description: str
    splits: tuple[Split, ...]
    visible: Array | None = None

    @property
    def given(self) -> int:  # type: ignore[override]
        return len(self.splits)

    def visible_rows(self, run: int) -> Array | None:
        return self.visible

    def draw(self, run: int, seed: int) -> Split:
        return self.splits[run % len(self.splits)]

    def arrays(self) -> list[Array]:
        return [part for split in self.splits for part in split.parts]

    def renumbered(self, position: Array) -> Self:
        moved = [position[part][position[part] >= 0].astype(np.int64) for part in self.arrays()]
        splits = tuple(Split(*moved[start : start + 3]) for start in range(0, len(moved), 3))
        return replace(self, splits=splits, visible=None)


@dataclass(frozen=True, eq=False)
class DrawnSplits(Splitter):
    """A fixed test part, and a pool from which each run draws a stratified train and valid."""

    description: str
    test: Array
    pool: Array
    strata: Array
    train_sizes: Array
    valid_sizes: Array
    test_is_drawn: bool = True

    def draw(self, run: int, seed: int) -> Split:
        rank = _random_rank(self.strata, np.random.default_rng([1, seed % 2**64, run]))
        rank -= self.train_sizes[self.strata]
        valid = (rank >= 0) & (rank < self.valid_sizes[self.strata])
        return Split(self.pool[rank < 0], self.pool[valid], self.test)

    def arrays(self) -> list[Array]:
        return [self.test, self.pool, self.strata, self.train_sizes, self.valid_sizes]

    def renumbered(self, position: Array) -> Self:
        test, pool = position[self.test].astype(np.int64), position[self.pool].astype(np.int64)
        kept = pool >= 0
        return replace(self, test=test[test >= 0], pool=pool[kept], strata=self.strata[kept])


@dataclass(frozen=True, eq=False)
class GroupedSplits(Splitter):
    """Splits of groups, whose items stay together."""

    of_groups: DrawnSplits
    groups: Array  # each item's group

    @property
    def description(self) -> str:  # type: ignore[override]
        return self.of_groups.description

    def draw(self, run: int, seed: int) -> Split:
        parts = self.of_groups.draw(run, seed).parts
        return Split(*(np.flatnonzero(np.isin(self.groups, part, kind="table")) for part in parts))

    def arrays(self) -> list[Array]:
        return [*self.of_groups.arrays(), self.groups]

    def renumbered(self, position: Array) -> Self:
        return replace(self, groups=self.groups[position >= 0])


def shares_text(shares: Shares) -> str:
    return "/".join(f"{100 * share:.10g}" for share in shares)


def from_parts(parts: Array) -> Split:
    """Build a split from each item's part: 0 for train, 1 for valid, 2 for test, -1 for none."""
    return Split(*(np.flatnonzero(parts == part) for part in range(3)))


def stratified(target: Target, shares: Shares, seed: int) -> DrawnSplits:
    """Split each stratum by `shares`, keeping at least one of its nodes for training."""
    sizes = np.bincount(target.strata()[target.labelled])
    spare = np.maximum(sizes - 1, 0)
    test = np.minimum(_apportion(sizes, shares[2]), spare)
    valid = np.minimum(_apportion(sizes - test, shares[1] / (1 - shares[2])), spare - test)
    description = f"stratified {shares_text(shares)}"
    return _draw_test(description, target, sizes - test - valid, valid, test, seed)


def per_class(target: Target, train: int, valid: int | None, seed: int) -> DrawnSplits:
    """Train on `train` nodes per class, test on half of the rest, and validate on the others."""
    if not target.has_classes:
        raise InputError(f"--split per-class needs classes, but the label is {target.kind}")
    sizes = target.sizes()
    needed = train + 2 * (valid or 1)
    if sizes.min() < needed:
        raise InputError(
            f"--split per-class needs {needed} labelled nodes in each class, "
            f"but {target.names[sizes.argmin()]!r} has {sizes.min()}"
        )
    test = (sizes - train) // 2
    valid_sizes = sizes - train - test if valid is None else np.full_like(sizes, valid)
    description = f"{train} per class"
    return _draw_test(description, target, np.full_like(sizes, train), valid_sizes, test, seed)


def with_drawn_validation(description: str, split: Split, target: Target) -> DrawnSplits:
    """Let each run hold out a quarter of the training part of a split that has no validation."""
    strata = target.strata()[split.train]
    sizes = np.bincount(strata)
    valid = np.minimum(_apportion(sizes, 0.25), np.maximum(sizes - 1, 0))
    description += ", a quarter of training validates"
    return DrawnSplits(description, split.test, split.train, strata, sizes - valid, valid, False)


def by_time(
    times: Array, labelled: Array, shares: Shares, column: str, what: str = "labelled nodes"
) -> FixedSplits:
    """Train on the oldest nodes and test on the newest. Nodes with equal times stay together."""
    nodes = np.flatnonzero(labelled & ~np.isnan(times))
    moments, counts = np.unique(times[nodes], return_counts=True)
    if len(moments) < 3:
        raise InputError(
            f"a split by time needs {what} at three or more times; {column!r} has {len(moments)}"
        )
    passed = np.cumsum(counts) / len(nodes)
    last_train = int(np.abs(passed[:-2] - shares[0]).argmin())
    later = np.abs(passed[last_train + 1 : -1] - shares[0] - shares[1])
    last_valid = last_train + 1 + int(later.argmin())
    part = np.searchsorted(moments[[last_train, last_valid]], times[nodes])
    split = Split(nodes[part == 0], nodes[part == 1], nodes[part == 2])
    return FixedSplits(f"by {column}, oldest first", (split,))


def _draw_test(
    description: str, target: Target, train: Array, valid: Array, test: Array, seed: int
) -> DrawnSplits:
    nodes = np.flatnonzero(target.labelled)
    strata = target.strata()[nodes]
    tested = _random_rank(strata, np.random.default_rng([0, seed])) < test[strata]
    return DrawnSplits(description, nodes[tested], nodes[~tested], strata[~tested], train, valid)


def _apportion(sizes: Array, share: float) -> Array:
    """Take `share` of each size, rounded so that errors do not add up over small classes."""
    totals: Array = np.rint(np.cumsum(sizes) * share).astype(np.int64)
    return np.diff(totals, prepend=0)


def _random_rank(strata: Array, rng: np.random.Generator) -> Array:
    """Return each item's rank within its stratum after a shuffle."""
    shuffled = rng.permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    sizes = np.bincount(strata)
    rank = np.empty(len(strata), np.int64)
    rank[order] = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return rank
