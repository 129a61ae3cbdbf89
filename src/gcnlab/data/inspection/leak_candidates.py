"""Listing the encoded features to test for leaks, each traced back to the user's column."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gcnlab.data.columns.column import Column
from gcnlab.data.columns.encoders import Encoders
from gcnlab.data.features.recipe import FeatureRecipe
from gcnlab.data.matrices import to_dense
from gcnlab.data.raw import Array, Matrix, Series
from gcnlab.data.reading import Reading

_BAG_WIDTH = 50
_BAG_SHARE = 0.25  # of non-zero cells


@dataclass(frozen=True)
class Candidate:
    column: str | range  # of the node table, or of the feature matrix
    values: Array  # one for each node in the sample
    is_category: bool = False  # then the values are codes
    is_word: bool = False  # one of many that are mostly zero
    cells: Series | None = None  # as the table has them
    is_text: bool = False

    @cached_property
    def ranks(self) -> Array:
        """Each value's place among the distinct values."""
        return np.unique(self.values, return_inverse=True)[1]

    @cached_property
    def filled(self) -> Array:
        if self.cells is None:
            return np.ones(len(self.values), bool)
        return Column.of(self.cells, "").filled


def shuffled(items: Array) -> Array:
    """Shuffle with an unusual seed, since generated labels may come from a small one."""
    return np.random.default_rng(list(b"leaks")).permutation(items)


def candidates(
    reading: Reading,
    features: Matrix,
    recipe: FeatureRecipe,
    nodes: Array,
    worth_testing: Callable[[Matrix], Array],
) -> Iterator[Candidate]:
    """Yield the features of the sampled `nodes`, skipping those that `worth_testing` rejects."""
    sample = features[nodes]
    is_worth = worth_testing(sample != 0)
    sample = np.asfortranarray(sample) if isinstance(sample, np.ndarray) else sample.tocsc()

    def one_by_one(span: range) -> Iterator[tuple[int, Array]]:
        for place in np.flatnonzero(is_worth[span.start : span.stop]).tolist():
            yield place, to_dense(sample[:, [span[place]]])[:, 0]

    start = 0
    if layout := recipe.layout:
        stored = np.delete(np.arange(layout.width), layout.ignored).tolist()
        start = len(stored)
        is_bag = _is_bag(sample[:, :start])
        for place, values in one_by_one(range(start)):
            yield Candidate(range(stored[place], stored[place] + 1), values, is_word=is_bag)
        if span := _one_hot_span(sample[:, :start]):
            codes = _codes(sample[:, span.start : span.stop])
            yield Candidate(range(stored[span[0]], stored[span[-1]] + 1), codes, is_category=True)
    if not recipe.encoders:
        return
    encoders = Encoders.from_dict(recipe.encoders)
    roles = encoders.roles
    spans = {name: range(start + s.start, start + s.stop) for name, s in encoders.spans.items()}
    numbers = [span.start for name, span in spans.items() if roles[name] == "number"]
    numbers_are_bag = _is_bag(sample[:, numbers])
    for name, span in spans.items():
        role = roles[name]
        if role == "number" and not is_worth[span.start]:
            continue
        block, cells = sample[:, span.start : span.stop], reading.frame[name].iloc[nodes]
        if role == "category":
            yield Candidate(name, _codes(block), is_category=True, cells=cells)
            continue
        if role == "text":
            has_words = _codes(block) > 0
            yield Candidate(name, has_words, is_category=True, cells=cells, is_text=True)
        is_word = numbers_are_bag if role == "number" else role == "text" or _is_bag(block)
        for count, (_, values) in enumerate(one_by_one(span)):
            # Which cells are filled is the same for all of a column's features.
            yield Candidate(name, values, is_word=is_word, cells=None if count else cells)


def _is_bag(block: Matrix) -> bool:
    rows, width = block.shape
    return bool(width >= _BAG_WIDTH and (block != 0).sum() < _BAG_SHARE * rows * width)


def _codes(one_hot: Matrix) -> Array:
    """Return the column that is set in each row, counted from 1, or 0 if none is."""
    return np.asarray(one_hot @ np.arange(1, one_hot.shape[1] + 1, dtype=np.float32))


def _one_hot_span(block: Matrix) -> range | None:
    """Find the 0/1 columns, if they are adjacent and one-hot encode a single category."""
    ones = np.asarray((block == 1).sum(axis=0))
    flags = np.flatnonzero((ones > 0) & (ones == (block != 0).sum(axis=0)))
    if not 2 < len(flags) < block.shape[0] / 5:
        return None
    span = range(flags[0], flags[-1] + 1)
    counts = (block[:, span.start : span.stop] != 0).sum(axis=1)
    return span if counts.max() == 1 and counts.mean() > 0.9 else None
