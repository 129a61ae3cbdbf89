"""A data set whose items are labelled nodes, each in a snapshot of a growing graph."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from gcnlab.data import Recipe
from gcnlab.data.raw import Array
from gcnlab.data.splits.dependence import Dependence, by_time
from gcnlab.problems.temporal.data import TimedDataset


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GrowingDataset(TimedDataset):
    # [2, items]: a node, and the snapshot in which its label is asked for. Item i is node i. After
    # the nodes come the test nodes that are asked about again.
    asked: Array

    @property
    def subjects(self) -> Array:
        nodes: Array = self.asked[0]
        return nodes

    def dependence(self, tested: Array) -> Dependence:
        nodes, snapshots = self.asked
        has_own_time = self.recipe.clock.of_nodes
        return by_time(self.timeline.arrival[nodes] if has_own_time else snapshots, tested)

    def in_model_order(self) -> Self:
        target = self.target and self.target.restricted(self.model_order)
        return replace(super().in_model_order(), target=target)

    def was_read_by(self, recipe: Recipe) -> bool:
        has_all_edges = not self.recipe.clock.forward_only
        return recipe == self.recipe or (has_all_edges and recipe == untimed(self.recipe))

    def _own_arrays(self) -> list[Array]:
        clock = self.recipe.clock
        flags = [np.array(True)] if clock.forward_only else []
        return [*self.timeline.arrays(), self.asked, np.array(clock.cuts), *flags]


def untimed(recipe: Recipe) -> Recipe:
    """The recipe that reads the same graph as it is now, without its times."""
    plain = {field.name: getattr(recipe, field.name) for field in fields(Recipe)}
    return replace(Recipe(**plain), kind=Recipe.kind)
