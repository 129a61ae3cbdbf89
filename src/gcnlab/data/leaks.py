"""Finds features that give the label away.

Sort the labelled nodes by one feature. If neighbours in that order nearly always share a label, the
feature alone tells it. One test thus serves numbers, dates, categories and the mere presence of a
value, and a column of unique values earns nothing by being unique.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from gcnlab.data.raw import Array, Matrix, Note
from gcnlab.data.reading import Reading
from gcnlab.data.recipe import FeatureRecipe
from gcnlab.data.targets import Target

_SAMPLE = 5000
_FEWEST_NODES = 20
_WIDEST_MATRIX = 2000
_THRESHOLD = 0.9


def find_leaks(
    reading: Reading, target: Target, features: Matrix, recipe: FeatureRecipe
) -> list[Note]:
    """The notes only flag a column: dropping it would let test labels shape the model."""
    nodes = np.random.default_rng(0).permutation(np.flatnonzero(target.labelled))[:_SAMPLE]
    if len(nodes) < _FEWEST_NODES:
        return []
    judge = _Judge(target, nodes)
    notes = []
    for name, keys, texts in _columns(reading, nodes) if recipe.encoders else ():
        if told := judge.told_by(keys) or judge.named_in(texts):
            message = f"column {name!r} {told}; if it is not known in advance, leave it out with "
            notes.append(Note("leak", message + f"--role {name}=ignore", examples=(name,)))
    if recipe.layout and recipe.layout.width <= _WIDEST_MATRIX:
        sample = features[nodes][:, : recipe.layout.width]
        for place, keys in enumerate(
            (sample if isinstance(sample, np.ndarray) else sample.toarray()).T
        ):
            if told := judge.told_by(keys):
                name = f"feature {place + 1}"
                message = f"{name} {told}; if it is not known in advance, remove it"
                notes.append(Note("leak", message, examples=(name,)))
    return notes


def _columns(reading: Reading, nodes: Array) -> Iterator[tuple[str, Array, list[str]]]:
    """Each feature column's name, its sort keys, and its cells if it is free text."""
    import pandas as pd

    from gcnlab.data.columns import read_numbers, read_times
    from gcnlab.data.columns.column import Column

    origin = reading.raw.node_origin
    for name, role in reading.raw.decisions["roles"].items():
        series = reading.frame[name]
        if role in ("ignore", "identifier", "constant"):
            continue
        cells = series.iloc[nodes]
        keys, distinct = pd.factorize(cells.astype(str) if cells.dtype == object else cells)
        if role == "date" and len(distinct) > 2:
            keys = read_times(series, origin=origin)[nodes]
        elif role == "number" and len(distinct) > 2:
            # Numbers that are not plain need the whole column to settle their decimal mark.
            is_plain = Column.of(cells, origin).plain_numbers is not None
            keys = read_numbers(cells if is_plain else series, origin=origin)
            keys = keys if is_plain else keys[nodes]
        yield name, keys, [str(cell) for cell in cells] if role == "text" else []


class _Judge:
    def __init__(self, target: Target, nodes: Array) -> None:
        self.target, self.values = target, target.values[nodes]
        if target.kind == "numeric":
            self.values = np.searchsorted(np.sort(self.values), self.values)
            self.parts = self.values[:, None].astype(np.float64)
            self.names = [f"the label {target.column!r}"]
        else:
            sizes = target.restricted(nodes).sizes()
            least = max(_FEWEST_NODES // 2, len(nodes) // (20 if target.has_classes else 200))
            large = np.flatnonzero((sizes >= least) & (sizes <= len(nodes) - least))[:50]
            flags = self.values[:, None] == large if target.has_classes else self.values[:, large]
            self.parts = flags.astype(np.float32)
            self.names = [f"which nodes are {target.names[code]!r}" for code in large]
            shares = sizes / len(nodes)
            self.chance = float(shares @ shares)
        self.spread = 2 * self.parts.var(axis=0)  # the squared gap between two random nodes

    def told_by(self, keys: Array) -> str:
        """What the keys give away, in words, or nothing."""
        order = np.argsort(keys, kind="stable")
        if self.target.has_classes:
            ordered = self.values[order]
            changes = np.count_nonzero(ordered[1:] != ordered[:-1])
            unavoidable = np.count_nonzero(np.bincount(ordered)) - 1
            expected = (1 - self.chance) * len(keys) - unavoidable
            if expected >= 5 and changes - unavoidable <= (1 - _THRESHOLD) * expected:
                return f"gives the label {self.target.column!r} away"
        gaps = np.square(np.diff(self.parts[order], axis=0)).mean(axis=0)
        told = np.flatnonzero(gaps < (1 - _THRESHOLD) / 2 * self.spread)
        return f"gives away {self.names[told[0]]}" if len(told) else ""

    def named_in(self, texts: list[str]) -> str:
        """Whether free text mostly spells out its node's class, and no other."""
        if not texts or not self.target.has_classes or len(self.target.names) > 100:
            return ""
        patterns = [re.compile(rf"\b{re.escape(name)}\b", re.I) for name in self.target.names]
        found = np.array([[bool(p.search(text)) for p in patterns] for text in texts[:500]])
        own = found[np.arange(len(found)), self.values[:500]] & (found.sum(axis=1) == 1)
        return f"spells out the label {self.target.column!r}" if own.mean() > _THRESHOLD else ""
