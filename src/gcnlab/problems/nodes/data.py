"""Data sets whose items are labelled nodes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gcnlab.data import Dataset
from gcnlab.data.edges.cleaning import induced, renumbering
from gcnlab.data.edges.typed import TypedEdges
from gcnlab.data.raw import Array
from gcnlab.data.splits.dependence import Dependence, by_region

if TYPE_CHECKING:
    from gcnlab.graph import Graph


class NodeDataset(Dataset):
    @property
    def could_fold(self) -> bool:
        return self.test_parts == 1

    def dependence(self, tested: Array) -> Dependence:
        if self.groups is not None:
            return Dependence(self.groups, "taking duplicates and groups as one")
        return by_region(self.edge_index, self.labels.labelled, tested)

    def restricted(self, nodes: Array) -> Self:
        nodes = np.asarray(nodes)
        if nodes.dtype.kind not in "iu" or (nodes[1:] <= nodes[:-1]).any():
            raise ValueError("nodes must be positions in ascending order, each once")
        edge_index, kept = induced(self.edge_index, nodes, self.num_nodes)
        return replace(
            self,
            num_nodes=len(nodes),
            edge_index=edge_index,
            edge_weight=None if self.edge_weight is None else self.edge_weight[kept],
            features=self._on_edges(self.features[nodes], edge_index),
            target=self.target and self.target.restricted(nodes),
            splits=self.splits and self.splits.renumbered(renumbering(nodes, self.num_nodes)),
            stored_ids=nodes if self.stored_ids is None else self.stored_ids[nodes],
            groups=None,
            refit=None,
            options=None,
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TypedNodeDataset(NodeDataset):
    typed: TypedEdges  # the same edges, by relation

    def restricted(self, nodes: Array) -> Self:
        plain = super().restricted(nodes)
        return replace(plain, typed=self.typed.restricted(np.asarray(nodes), self.num_nodes))

    def _make_graph(self) -> Graph:
        return self.typed.on(super()._make_graph())

    def _own_arrays(self) -> list[Array]:
        return self.typed.arrays()

    def facts(self) -> dict[str, Any]:
        return {"relations": self.typed.num_relations, "relation_sizes": self.typed.sizes()}
