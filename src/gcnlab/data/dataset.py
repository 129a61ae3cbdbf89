"""A graph that is ready to train on or to score."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from gcnlab.data.edges.keys import pair_keys
from gcnlab.data.features.structural import degree_profile
from gcnlab.data.matrices import side_by_side
from gcnlab.data.raw import Array, ColumnRole, Matrix, Note, Split
from gcnlab.data.recipe import Recipe
from gcnlab.data.splits.dependence import Dependence
from gcnlab.data.splits.splitters import Splitter
from gcnlab.data.target import Target
from gcnlab.errors import InputError

if TYPE_CHECKING:
    from gcnlab.graph import Graph


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """A graph with its features, target and split, as `gcnlab.load` returns it.

    Each kind of problem has a subclass with its own fields. The things that it predicts (nodes,
    pairs or triples) are its *items*: a split holds their positions, and `target` their labels.

    Example:
        data = gcnlab.load("generated:nodes=500")
        train = data.split(run=0, seed=0).train
        x, y = data.features[train], data.target.values[train]  # [300, 32] and [300]
    """

    name: str
    num_nodes: int
    edge_index: Array  # int32 [2, E], sorted by target and then source; see `one_way`
    edge_weight: Array | None  # float32 [E]
    features: Matrix  # float32 [N, F], as a NumPy array or a SciPy CSR array
    recipe: Recipe
    target: Target | None = None  # None without labels, and in data that is only to be scored
    splits: Splitter | None = None
    groups: Array | None = None  # each item's first item among those that a split keeps together
    inductive: bool = False
    # Where each fold has encoders of its own: (this data, the nodes to fit on) -> the fold's data.
    refit: Callable[[Any, Array], Any] | None = None
    stored_ids: Array | None = None  # None where a node's id is its position
    id_column: str = "id"
    prefixes: tuple[str, str] = ("", "")  # added to source and target ids to keep them apart
    edge_rows: int = 0  # as stored, before cleaning
    columns: tuple[ColumnRole, ...] = ()
    notes: tuple[Note, ...] = ()
    options: dict[str, Any] | None = None  # `load(**options)` gives this again

    items: ClassVar[str] = "nodes"  # what is predicted, in the plural
    question: ClassVar[str | None] = None  # what is predicted, unless it is a label

    @property
    def kind(self) -> str:
        """The kind of prediction problem, such as `nodes` or `links`."""
        return self.recipe.kind

    @property
    def labels(self) -> Target:
        """The target. Unlike `target`, it raises an `InputError` if there are no labels."""
        if self.target is None:
            raise self._unlabelled()
        return self.target

    def _unlabelled(self) -> InputError:
        return InputError(
            f"{self.name} has no labels to learn from; name them with --label, "
            "or say --task link or --task triples"
        )

    @property
    def directed(self) -> bool:
        return self.recipe.directed

    @property
    def one_way(self) -> bool:
        """Whether `edge_index` may hold an edge without its reverse."""
        return self.directed

    @property
    def num_pairs(self) -> int:
        """The number of linked pairs of nodes, which are ordered if the graph is directed."""
        if self.one_way and not self.directed:
            return len(np.unique(pair_keys(self.edge_index)))
        return int(self.edge_index.shape[1]) // (1 if self.directed else 2)

    @property
    def num_features(self) -> int:
        return int(self.features.shape[1])

    @property
    def subjects(self) -> Array | None:
        """Each item's node where several items are about one node, or else None."""
        return None

    def dependence(self, tested: Array) -> Dependence:
        """Return the clusters in which these test items may err together, if there are any."""
        return Dependence()

    @property
    def model_order(self) -> Array:
        """The nodes in the order in which a model numbers them."""
        return np.arange(self.num_nodes)

    @cached_property
    def ids(self) -> Array:
        """Each node's id, as an object array of `str`."""
        known = np.arange(self.num_nodes) if self.stored_ids is None else self.stored_ids
        return known if known.dtype == object else known.astype(str).astype(object)

    @cached_property
    def graph(self) -> Graph:
        return self._make_graph()

    def _make_graph(self) -> Graph:
        from gcnlab.graph import Graph

        return Graph(self.edge_index, self.num_nodes, self.edge_weight)

    def _own_arrays(self) -> list[Array]:
        """Return the arrays that a subclass adds to the fingerprint."""
        return []

    def facts(self) -> dict[str, Any]:
        """Return the fields of `DataCheck` that a subclass adds to `check`."""
        return {}

    def was_read_by(self, recipe: Recipe) -> bool:
        """Whether a model with this recipe can score the data as it is."""
        return recipe == self.recipe

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that can change a run or its scores, but of no name or path."""
        x, target = self.features, self.target
        arrays = [x] if isinstance(x, np.ndarray) else [x.indptr, x.indices, x.data]
        arrays += [self.edge_index] + ([] if self.edge_weight is None else [self.edge_weight])
        arrays += [target.values, target.labelled] if target else []
        arrays += self.splits.arrays() if self.splits else []
        arrays += self._own_arrays()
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
        """Return one run's split. Folds and given splits are used in turn."""
        if self.splits is None:
            raise self._unlabelled()
        split = self.splits.draw(run, seed)
        for part, items in vars(split).items():
            if not len(items):
                what = self.items
                lacking = "labels" if what == "nodes" else what
                lacking += " in distinct groups" * (self.groups is not None)
                raise InputError(
                    f"too few {lacking}: the split ({self.describe_split()}) has no {part} {what}"
                )
        return split

    @property
    def given_splits(self) -> int:
        return self.splits.given if self.splits else 0

    @property
    def test_parts(self) -> int:
        """The number of folds or of given splits, or 1 if every run tests the same items."""
        return self.splits.test_parts if self.splits else 1

    @property
    def is_folded(self) -> bool:
        return self.test_parts > 1 and not self.given_splits

    @property
    def could_fold(self) -> bool:
        """Whether cross-validation is possible, and would test more labels than the split does."""
        return False

    def encoded_for(self, run: int) -> Self:
        """Return the data as a run sees it: in an inductive study, with its fold's encoders."""
        if self.refit is None or self.splits is None:
            return self
        seen = self.splits.visible_rows(run)
        assert seen is not None
        own: Self = self.refit(self, seen)
        return own

    def require_split(self, number: int | None) -> None:
        """Raise unless the data has a given split or a fold of this number, counted from 1."""
        count = self.test_parts if self.test_parts > 1 else self.given_splits
        if number is not None and number > count:
            has = f"has {count}" if count else "has none, so each run draws its own"
            raise InputError(f"there is no split {number}: {self.name} {has}")

    def describe_split(self) -> str:
        if self.splits is None:
            return "no split"
        return self.splits.description + (", inductive" if self.inductive else "")

    def restricted(self, nodes: Array) -> Self:
        """Return the subgraph induced by these sorted nodes, with no trace of the others."""
        raise InputError(f"only data of nodes without times can be restricted, not {self.name}")

    def rewired(self, edge_index: Array, weight: Array | None, nodes: int | None = None) -> Self:
        """Return a copy with these sorted edges and, if given, only the first `nodes` nodes."""
        features = self.features if nodes is None else self.features[:nodes]
        return replace(
            self,
            num_nodes=features.shape[0],
            edge_index=edge_index,
            edge_weight=weight,
            features=self._on_edges(features, edge_index),
        )

    def _on_edges(self, features: Matrix, edge_index: Array) -> Matrix:
        """Recompute the structural features, if there are any, from these edges."""
        blocks = [features]
        if structural := self.recipe.features.structural:
            profile = degree_profile(edge_index, features.shape[0], structural.counts_outgoing)
            blocks = [features[:, : -structural.width], structural.transform(profile)]
        return side_by_side(blocks, self.recipe.features.sparse)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("graph", "ids")}

    def __repr__(self) -> str:
        label = f"{self.target.kind} {self.target.column!r}" if self.target else "no label"
        size = self.facts().get("size") or (
            f"{self.num_nodes:,} nodes, {self.num_pairs:,} edges, {self.num_features:,} features, "
            f"{self.kind if self.question else label}"
        )
        return f"Dataset({self.name!r}: {size}, {self.describe_split()})"
