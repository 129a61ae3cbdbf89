"""The labels that a model learns, in one form for every task."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gcnlab.data.raw import Array

YES = frozenset({"1", "+1", "true", "t", "yes", "y", "positive", "pos", "on", "x"})
NO = frozenset({"0", "-1", "false", "f", "no", "n", "negative", "neg", "off"})


@dataclass(frozen=True, eq=False)
class Target:
    """The labels of N items.

    For the kinds `binary` and `multiclass`, `values` is int64 [N] and indexes `names`, with -1 for
    no label. It is float [N, K] for `multilabel` and float [N] for `numeric`, with 0 for no label.
    """

    kind: str
    values: Array
    labelled: Array  # bool [N]
    names: tuple[str, ...]
    column: str

    @property
    def has_classes(self) -> bool:
        return self.kind in ("binary", "multiclass")

    def restricted(self, nodes: Array) -> Self:
        return replace(self, values=self.values[nodes], labelled=self.labelled[nodes])

    def sizes(self) -> Array:
        """Count the nodes that have each class or label."""
        known = self.values[self.labelled]
        if self.has_classes:
            return np.bincount(known, minlength=len(self.names))
        return np.count_nonzero(known, axis=0) if known.ndim == 2 else np.array([len(known)])

    def strata(self) -> Array:
        """Return each node's stratum for a split: its class, its rarest label, or its decile."""
        if self.has_classes:
            return self.values
        if self.kind == "multilabel":
            rarest_first = np.argsort(self.sizes(), kind="stable")
            return self.values[:, rarest_first].argmax(axis=1)
        known = self.values[self.labelled]
        bins = int(np.clip(len(known) // 10, 1, 10))
        return np.searchsorted(np.quantile(known, np.arange(1, bins) / bins), self.values)


def needs_float64(centre: float, spread: float) -> bool:
    """Whether numbers lie so far from zero that float32 would blur the differences between them."""
    return abs(centre) > 1000 * spread
