"""A graph that is ready to train on or to score."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gcnlab.data.edges import induced, renumbering
from gcnlab.data.links import Links, Sides, Timeline, pair_keys
from gcnlab.data.matrices import side_by_side
from gcnlab.data.raw import Array, Matrix, Note, Split
from gcnlab.data.recipe import Recipe
from gcnlab.data.splits import FixedSplits, Splits
from gcnlab.data.structural import degree_profile
from gcnlab.data.targets import Target
from gcnlab.data.typed_edges import TypedEdges
from gcnlab.errors import InputError
from gcnlab.spec.kinds import KINDS

if TYPE_CHECKING:
    from gcnlab.graph import Graph


@dataclass(frozen=True)
class Column:
    """What became of one column of the node table."""

    name: str
    role: str
    why: str


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    name: str
    num_nodes: int
    edge_index: Array  # int32 [2, E], sorted by target and then source; see `one_way`
    edge_weight: Array | None
    features: Matrix
    target: Target | None
    recipe: Recipe
    splits: Splits | None = None
    typed: TypedEdges | None = None  # the edges by relation; of a knowledge graph, its items
    links: Links | None = None
    timeline: Timeline | None = None
    sides: Sides | None = None  # where links are predicted in a bipartite graph
    prefixes: tuple[str, str] = ("", "")  # in the ids of sources and of targets numbered apart
    inductive: bool = False
    stored_ids: Array | None = None  # None where a node's id is its position
    id_column: str = "id"
    edge_rows: int = 0  # as stored, before cleaning
    columns: tuple[Column, ...] = ()
    notes: tuple[Note, ...] = ()
    options: dict[str, Any] | None = None  # `load(**options)` gives this again

    @property
    def kind(self) -> str:
        """Of problem: a key of `spec.kinds.KINDS`."""
        return self.recipe.kind

    @property
    def directed(self) -> bool:
        return self.recipe.directed

    @property
    def one_way(self) -> bool:
        """Whether `edge_index` may hold an edge without its reverse."""
        return self.directed or self.recipe.forward_only

    @property
    def num_pairs(self) -> int:
        """Of linked nodes, ordered if the graph is directed."""
        if self.one_way and not self.directed:
            return len(np.unique(pair_keys(self.edge_index)))
        return int(self.edge_index.shape[1]) // (1 if self.directed else 2)

    @property
    def num_features(self) -> int:
        return int(self.features.shape[1])

    @property
    def subjects(self) -> Array | None:
        """Where several items are about one node, each item's node."""
        timeline = self.timeline
        return None if timeline is None or timeline.asked is None else timeline.asked[0]

    @cached_property
    def ids(self) -> Array:
        """Each node's id, as an object array of `str`."""
        known = np.arange(self.num_nodes) if self.stored_ids is None else self.stored_ids
        return known if known.dtype == object else known.astype(str).astype(object)

    def pair_ids(self, pairs: Array) -> list[Array]:
        """The ids of [2, count] pairs, as the columns of sources and of targets spell them."""
        return [
            np.array([text.removeprefix(prefix) for text in ids], object) if prefix else ids
            for ids, prefix in zip(self.ids[pairs], self.prefixes, strict=True)
        ]

    @cached_property
    def graph(self) -> Graph:
        from gcnlab.graph import ForwardGraph, Graph

        kind = ForwardGraph if self.recipe.forward_only else Graph
        plain = kind(self.edge_index, self.num_nodes, self.edge_weight)
        return plain if self.typed is None else self.typed.on(plain)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that can change a run or its stored scores, and of no name or path."""
        x, target = self.features, self.target
        arrays = [x] if isinstance(x, np.ndarray) else [x.indptr, x.indices, x.data]
        arrays += [self.edge_index] + ([] if self.edge_weight is None else [self.edge_weight])
        arrays += [target.values, target.labelled] if target else []
        arrays += self.splits.arrays() if self.splits else []
        for edges in (self.typed, self.links, self.timeline):
            arrays += edges.arrays() if edges else []
        arrays += [np.array(self.recipe.clock.cuts)] if self.recipe.clock else []
        arrays += [np.array(True)] if self.recipe.forward_only else []
        arrays += [self.sides.of_node] if self.sides and not self.sides.one_way else []
        facts = (
            x.shape,
            self.directed,
            self.inductive,
            self.recipe.features.structural,
            (target.kind, target.names) if target else None,
            [(array.shape, array.dtype.str) for array in arrays],
        )
        digest = hashlib.sha256(repr(facts).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).reshape(-1).data)
        if self.stored_ids is not None:
            digest.update("\0".join(self.ids).encode(errors="surrogatepass"))
        return digest.hexdigest()[:32]

    def split(self, run: int, seed: int) -> Split:
        """The items of one run. Given splits cycle; drawn ones keep their test part."""
        if self.splits is None:
            raise InputError(
                f"{self.name} has no labels to learn from; name them with --label, "
                "or say --task link or --task triples"
            )
        split = self.splits.draw(run, seed)
        for part, items in vars(split).items():
            if not len(items):
                what = KINDS[self.kind].items
                raise InputError(
                    f"too few {'labels' if what == 'nodes' else what}: "
                    f"the split ({self.describe_split()}) has no {part} {what}"
                )
        return split

    @property
    def given_splits(self) -> int:
        return len(self.splits.splits) if isinstance(self.splits, FixedSplits) else 0

    def require_split(self, number: int | None) -> None:
        """Of the given ones, counted from 1."""
        if number is not None and number > (given := self.given_splits):
            has = f"has {given}" if given else "has none, so each run draws its own"
            raise InputError(f"there is no split {number}: {self.name} {has}")

    def describe_split(self) -> str:
        if self.splits is None:
            return "no split"
        return self.splits.description + (", inductive" if self.inductive else "")

    def restricted(self, nodes: Array) -> Dataset:
        """The subgraph on these sorted positions, in which the other nodes leave no trace."""
        nodes = np.asarray(nodes)
        if KINDS[self.kind].items != "nodes" or self.timeline:
            raise InputError(f"only data of nodes without times can be restricted, not {self.name}")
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
            typed=self.typed and self.typed.restricted(nodes, self.num_nodes),
            stored_ids=nodes if self.stored_ids is None else self.stored_ids[nodes],
            options=None,
        )

    def rewired(self, edge_index: Array, weight: Array | None, nodes: int | None = None) -> Dataset:
        """With only these edges, sorted, and only the first so many nodes, for a model to see."""
        features = self.features if nodes is None else self.features[:nodes]
        return replace(
            self,
            num_nodes=features.shape[0],
            edge_index=edge_index,
            edge_weight=weight,
            features=self._on_edges(features, edge_index),
        )

    def _on_edges(self, features: Matrix, edge_index: Array) -> Matrix:
        """The features, with those that come from the graph taken from these edges."""
        blocks = [features]
        if structural := self.recipe.features.structural:
            outgoing = self.directed and not self.recipe.forward_only
            profile = degree_profile(edge_index, features.shape[0], outgoing)
            blocks = [features[:, : -structural.width], structural.transform(profile)]
        return side_by_side(blocks, self.recipe.features.sparse)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("graph", "ids")}

    def __repr__(self) -> str:
        if self.kind == "triples" and self.typed:
            return (
                f"Dataset({self.name!r}: {self.num_nodes:,} entities, {self.typed.num_relations:,} "
                f"relations, {len(self.typed.types):,} triples, {self.describe_split()})"
            )
        label = f"{self.target.kind} {self.target.column!r}" if self.target else "no label"
        label = KINDS[self.kind].title if KINDS[self.kind].question else label
        return (
            f"Dataset({self.name!r}: {self.num_nodes:,} nodes, {self.num_pairs:,} edges, "
            f"{self.num_features:,} features, {label}, {self.describe_split()})"
        )
