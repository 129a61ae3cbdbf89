"""Reading and cleaning edges that each have a relation type."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gcnlab.data import limits
from gcnlab.data.edges.cleaning import clean_edges, induced
from gcnlab.data.raw import Array, Note, RawGraph
from gcnlab.data.tables.ids import distinct, id_order, id_text
from gcnlab.errors import InputError

if TYPE_CHECKING:
    from gcnlab.graph import Graph, TypedGraph


@dataclass(frozen=True, eq=False)
class TypedEdges:
    """Edges with their relations, without repeats. Undirected ones are stored both ways."""

    index: Array  # int32 [2, E]
    types: Array  # int32 [E]
    names: tuple[str, ...]
    directed: bool
    weight: Array | None = None

    @property
    def num_relations(self) -> int:
        return len(self.names)

    @property
    def num_types(self) -> int:
        """The number of edge types in a model. A directed relation r has the inverse r + R."""
        return self.num_relations * (1 + self.directed)

    def sizes(self) -> dict[str, int]:
        """Count the edges of each relation. An undirected edge counts once."""
        counts = np.bincount(self.types, minlength=self.num_relations) // (2 - self.directed)
        return dict(zip(self.names, counts.tolist(), strict=True))

    def arrays(self) -> list[Array]:
        return [self.index, self.types, *([] if self.weight is None else [self.weight])]

    def taking(self, edges: Array, index: Array | None = None) -> TypedEdges:
        weight = None if self.weight is None else self.weight[edges]
        index = self.index[:, edges] if index is None else index
        return TypedEdges(index, self.types[edges], self.names, self.directed, weight)

    def restricted(self, nodes: Array, num_nodes: int) -> TypedEdges:
        index, kept = induced(self.index, nodes, num_nodes)
        return self.taking(kept, index)

    def on(self, plain: Graph) -> TypedGraph:
        """Add the types to `plain`. In its `origin`, i is edge i here and i + E is the inverse."""
        from gcnlab.graph import TypedGraph
        from gcnlab.graph.relations import Relations

        index, types, weight = self.index, self.types, self.weight
        if self.directed:
            index = np.concatenate([index, index[::-1]], axis=1)
            types = np.append(types, types + self.num_relations)
            weight = None if weight is None else np.tile(weight, 2)
        sizes = plain.num_nodes, self.num_types
        relations = Relations.of(index[0], index[1], types, *sizes, weight=weight, mirrored=True)
        return TypedGraph(plain, relations)


def read_types(raw: RawGraph, wanted: bool | str | int) -> tuple[Array, Array]:
    """Return each stored edge's relation as an index into the sorted names, and those names."""
    if raw.edge_types is not None and (wanted is True or wanted == "edge_type"):
        if raw.edge_types.shape != raw.source.shape:
            raise InputError(f"{raw.name}: edge_type is not one value for each edge")
        values, raw.decisions["relation"] = raw.edge_types, True
    elif raw.edge_columns is None:
        has = "its own, which --relation edge_type uses" if raw.edge_types is not None else "none"
        raise InputError(f"--relation needs edge types, and {raw.name} has {has}")
    else:
        name = raw.find_edge_column("relation" if wanted is True else wanted, "type")
        values, raw.decisions["relation"] = raw.edge_columns[name], name
    (types,), texts = in_name_order([distinct(values)])
    if len(empty := np.flatnonzero(types < 0)):
        row = empty[0] if raw.edge_columns is None else raw.edge_columns.index[empty[0]]
        raise InputError(f"{raw.edge_origin}, row {row}: the edge has no relation; fill it in")
    limits.refuse_above(len(texts), limits.MAX_RELATIONS, "relations", raw.edge_origin)
    return types, texts


def in_name_order(columns: list[tuple[Array, Array]]) -> tuple[list[Array], Array]:
    """Recode columns of (codes, values) as indices into all their sorted names; -1 if empty."""
    texts = id_text(np.concatenate([np.asarray(values, object) for _, values in columns]))
    merged, names = distinct(texts)
    starts = np.cumsum([0, *(len(values) for _, values in columns)])
    codes = [
        np.append(merged[start:stop], -1)[own]
        for (own, _), start, stop in zip(columns, starts, starts[1:], strict=False)
    ]
    used = np.zeros(len(names) + 1, bool)
    for own in codes:
        used[own] = True
    kept = np.flatnonzero(used[:-1] & (names != ""))
    kept = kept[id_order(names[kept])]
    position = np.full(len(names) + 1, -1, np.int32)
    position[kept] = np.arange(len(kept))
    return [position[own] for own in codes], names[kept]


def as_trained(types: Array, names: Array, known: tuple[str, ...], notes: list[Note]) -> Array:
    """Renumber the types as a trained model does, with -1 for those that it has not seen."""
    numbers = {name: number for number, name in enumerate(known)}
    renumbered: Array = np.array([numbers.get(name, -1) for name in names], np.int32)[types]
    if unknown := int(np.count_nonzero(renumbered < 0)):
        examples = tuple(name for name in names if name not in numbers)[:3]
        if unknown == len(types):
            raise InputError(
                f"the model knows none of these relations: the data has {examples[0]!r}, "
                f"and the model such as {known[0]!r}"
            )
        message = "edges of a relation that the model has not met, which carry no typed message"
        notes.append(Note("unknown_relations", message, unknown, examples))
    return renumbered


def clean_typed_edges(
    raw: RawGraph, types: Array, names: tuple[str, ...], weight: Array | None, directed: bool
) -> TypedEdges:
    """Apply `clean_edges` within each relation."""
    order, count = np.argsort(types, kind="stable"), len(names)
    bounds = np.searchsorted(types[order], np.arange(count + 1))
    parts = []
    for own in np.split(order, bounds)[1:-1]:
        own_weight = None if weight is None else weight[own]
        parts.append(clean_edges(raw.source[own], raw.target[own], own_weight, directed=directed))
    repeats = [note for part in parts for note in part.notes if note.kind == "repeated_edges"]
    if repeats:
        message = "repeated edges of one relation merged"
        raw.notes.append(Note("repeated_edges", message, sum(note.count for note in repeats)))
    weights = [part.weight for part in parts if part.weight is not None]
    return TypedEdges(
        np.concatenate([part.index for part in parts], axis=1),
        np.arange(count, dtype=np.int32).repeat([part.index.shape[1] for part in parts]),
        names,
        directed,
        np.concatenate(weights, dtype=np.float32) if weights else None,
    )
