"""Data sets that have times."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gcnlab.data import Dataset, Recipe
from gcnlab.data.clock import Clock, Timeline
from gcnlab.data.raw import Array

if TYPE_CHECKING:
    from gcnlab.graph import Graph
    from gcnlab.graph.snapshot import SnapshotHistory

NORMS_OVER_TIME = ("norm=frozen", "norm=neighborhood", "norm=window")


@dataclass(frozen=True, kw_only=True)
class TimedRecipe(Recipe):
    clock: Clock

    reads = ("time",)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TimedDataset(Dataset):
    recipe: TimedRecipe
    timeline: Timeline
    past: SnapshotHistory | None = None  # in a snapshot, the events that led up to it

    @property
    def one_way(self) -> bool:
        return self.directed or self.recipe.clock.forward_only

    @property
    def model_order(self) -> Array:
        return np.argsort(self.timeline.arrival, kind="stable")

    def in_model_order(self) -> Self:
        """A copy with its features in order of arrival, so that a snapshot's rows come first."""
        return replace(self, features=self.features[self.model_order])

    def _make_graph(self) -> Graph:
        from gcnlab.graph import ForwardGraph, Graph
        from gcnlab.graph.snapshot import Snapshot

        kind = ForwardGraph if self.recipe.clock.forward_only else Graph
        graph = kind(self.edge_index, self.num_nodes, self.edge_weight)
        return graph if self.past is None else Snapshot(graph, self.past)

    def facts(self) -> dict[str, Any]:
        clock, timeline = self.recipe.clock, self.timeline
        span = clock.text(np.nanmin(timeline.arrival)), clock.text(clock.cuts[-1])
        return {"events": 0 if clock.of_nodes else len(timeline.time), "span": span}
