"""Predicting the links that are missing from a graph."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache

import numpy as np
from torch import Tensor

from gcnlab.data import Split
from gcnlab.data.edges.keys import pair_keys, places_among
from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.metrics import Metric
from gcnlab.models import Network
from gcnlab.problems.inputs import Inputs, room_for
from gcnlab.problems.links.data import LinkDataset, LinkedPairs
from gcnlab.problems.links.heuristics import of_pairs
from gcnlab.problems.links.pair_task import PairBatch, PairLearner
from gcnlab.problems.links.splits import LinkedSplits
from gcnlab.problems.problem import Problem
from gcnlab.spec import Spec

# A training step asks about one fold of the training links and sends messages along the others,
# so that the model never learns to look for the very edge that it is asked about.
FOLDS = 8
_MOST_DRAWS = 10_000


def _candidates(data: LinkDataset, known: Array | None = None) -> LinkedPairs:
    """The nodes that negatives are drawn from.

    Like a scored link's ends, they must have a `known` link: by default, one outside the test.
    """
    if not isinstance(data.splits, LinkedSplits):
        return data.links
    return data.links.among(data.splits.pool if known is None else known)


class _Folds:
    """One split's training links, in folds, and the graph without each fold."""

    def __init__(self, data: LinkDataset, train: Array) -> None:
        self._data, self._links, self._train = data, data.links, train
        self.candidates = _candidates(data, train)
        self.keys = pair_keys(data.links.pairs[:, train])
        shuffled = np.random.default_rng(0).permutation(train)
        self.folds = [np.sort(fold) for fold in np.array_split(shuffled, min(FOLDS, len(train)))]
        self.without: Callable[[int], Inputs] = lru_cache(room_for(data, FOLDS))(self._without)

    @cached_property
    def whole(self) -> Inputs:
        return self._stage(self._train)

    def _without(self, fold: int) -> Inputs:
        return self._stage(np.setdiff1d(self._train, self.folds[fold], assume_unique=True))

    def _stage(self, items: Array) -> Inputs:
        data, kept = self._data, np.isin(self._links.item_of_edge, items, kind="table")
        weight = None if data.edge_weight is None else data.edge_weight[kept]
        return Inputs(data.rewired(data.edge_index[:, kept], weight))


class LinkLearner(PairLearner[LinkDataset]):
    """Trains on folds of the training links, and scores held-out links from all of those."""

    def __init__(self, problem: Problem, data: LinkDataset) -> None:
        super().__init__(problem, data)
        self._links = data.links
        self._test_negatives = lru_cache(maxsize=1)(self._draw_test_negatives)
        self._made: Callable[[bytes], _Folds] = lru_cache(maxsize=1)(
            lambda train: _Folds(data, np.frombuffer(train, np.int64))
        )

    def _folds(self, split: Split) -> _Folds:
        return self._made(split.train.astype(np.int64).tobytes())

    def trained_on(self, split: Split) -> Inputs:
        return self._folds(split).whole

    def train_batches(
        self, model: Network, spec: Spec, split: Split, metric: Metric, seed: int
    ) -> Iterator[Tensor]:
        folds = self._folds(split)
        for number, items in enumerate(folds.folds):
            negatives = unlinked_pairs(folds.candidates, folds.keys, len(items), seed + number)
            pairs = [self._links.pairs[:, items], negatives]
            yield _scores(model, spec, folds.without(number), pairs)

    def scores(self, model: Network, spec: Spec, split: Split, part: str) -> Tensor:
        return _scores(model, spec, self.trained_on(split), self.eval_pairs(split, part))

    def eval_pairs(self, split: Split, part: str) -> list[Array]:
        """A part's links and negatives. Validation's avoid the test negatives, not test links."""
        if part == "test":
            return self.pairs(split.test)
        known = self._links.pairs[:, np.concatenate([split.train, split.valid])]
        avoided = np.sort(pair_keys(np.hstack([known, self._test_negatives(len(split.test))])))
        negatives = unlinked_pairs(self._folds(split).candidates, avoided, len(split.valid), 0)
        return [self._links.pairs[:, split.valid], negatives]

    def _draw_test_negatives(self, count: int) -> Array:
        return unlinked_pairs(_candidates(self.data), pair_keys(self._links.pairs), count, 1)

    def pairs(self, items: Array) -> list[Array]:
        return [self._links.pairs[:, items], self._test_negatives(len(items))]


def _scores(model: Network, spec: Spec, stage: Inputs, columns: list[Array]) -> Tensor:
    pairs = np.hstack(columns)
    heuristics = of_pairs(stage.data.graph, pairs) if spec.heuristics else None
    return PairBatch(columns[0].shape[1], pairs, heuristics).scores(model, spec, stage)


def unlinked_pairs(links: LinkedPairs, avoided: Array, count: int, seed: int) -> Array:
    """Samples [2, count] pairs uniformly, except those whose `pair_keys` are in `avoided`."""
    random, pairs = np.random.default_rng(seed), np.empty((2, count), np.int32)
    open_ = np.arange(count)
    for _ in range(_MOST_DRAWS):
        drawn = np.stack(
            [random.choice(side, len(open_)) for side in (links.sources, links.targets)]
        )
        pairs[:, open_] = drawn
        open_ = open_[(drawn[0] == drawn[1]) | (places_among(pair_keys(drawn), avoided) >= 0)]
        if not len(open_):
            return pairs
    raise InputError("nearly all pairs of the nodes in training are linked, leaving no negatives")
