"""Metrics of links, events and triples, where an item is a true fact among false ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gcnlab.metrics.metric import Array, Formula, Metric
from gcnlab.metrics.ranking import share_below

LINK_KINDS = ("link", "events")


@dataclass(frozen=True)
class LinkAuc:
    """The chance that a true link outranks any of the negatives in one column of the outputs."""

    column: int

    def __call__(self, outputs: Array, labels: Array) -> float:
        return float(share_below(np.sort(outputs[:, self.column]), outputs[:, 0]).mean())


@dataclass(frozen=True)
class OnLinks:
    """A formula for two classes, applied to the true links and to one column of negatives."""

    binary: Formula
    column: int

    def as_classes(self, outputs: Array) -> tuple[Array, Array]:
        scores = np.concatenate([outputs[:, 0], outputs[:, self.column]])
        return np.column_stack([np.zeros_like(scores), scores]), link_classes(len(outputs))

    def __call__(self, outputs: Array, labels: Array) -> float:
        return self.binary(*self.as_classes(outputs))


def link_classes(links: int) -> Array:
    """The classes of that many true links, followed by those of their negatives."""
    return np.repeat([1, 0], links)


def on_links(metric: Metric, historical: bool = False) -> Metric:
    """Adapt a metric for two classes, to tell true links from random or historical negatives."""
    return replace(
        metric,
        name=("historical_" if historical else "link_") + metric.name,
        kinds=("events",) if historical else LINK_KINDS,
        formula=OnLinks(metric.formula, 2 if historical else 1),
        unit=lambda labels: metric.unit(link_classes(len(labels))),
        is_historical=historical,
    )


@dataclass(frozen=True)
class MeanOf:
    """A formula that is the mean of a figure from 0 to 1 for each item."""

    by_item: Callable[[Array], Array]

    def __call__(self, outputs: Array, labels: Array) -> float:
        return float(self.by_item(outputs).mean())


def _hits(most: int) -> MeanOf:
    return MeanOf(lambda ranks: (ranks[:, :2] <= most).mean(1))


RANKING = {
    "mrr": MeanOf(lambda ranks: (1 / ranks[:, :2].astype(np.float64)).mean(1)),
    **{f"hits@{most}": _hits(most) for most in (1, 3, 10)},
    "relation_accuracy": MeanOf(lambda ranks: (ranks[:, 2] == 1).astype(np.float64)),
}
