"""What `load` was given, and the steps of loading that the kinds of problem share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from gcnlab.data import LoadOptions, Recipe, Target
from gcnlab.data.edges.cleaning import Edges
from gcnlab.data.edges.id_spaces import settle_id_spaces
from gcnlab.data.edges.reading import fit_scale
from gcnlab.data.features.encoding import apply_features
from gcnlab.data.features.recipe import FeatureRecipe
from gcnlab.data.names import UnknownColumnError
from gcnlab.data.options import LABEL_KINDS
from gcnlab.data.raw import Array, Matrix, RawGraph
from gcnlab.data.reading import Reading
from gcnlab.data.sources.dispatch import from_tables, read_source
from gcnlab.data.times.reading import Times, read_clock
from gcnlab.errors import InputError


class Source:
    """The options of one `load`, and the graph that they name. Each part is read on first use."""

    def __init__(self, options: LoadOptions) -> None:
        self.options = options

    @cached_property
    def raw(self) -> RawGraph:
        return read_source(self.options)

    @cached_property
    def reading(self) -> Reading:
        raw = self.raw
        if not raw.num_nodes:
            raise InputError(f"{raw.name} has no nodes")
        settle_id_spaces(raw, self.options.bipartite)
        return Reading(raw, self.options)

    @property
    def labels_nodes(self) -> bool:
        """Whether the nodes have labels, and `--task` asks for nothing else."""
        has_labels = self.options.label is not None or self.raw.labels is not None
        return has_labels and self.options.task in (None, *LABEL_KINDS)

    @cached_property
    def times(self) -> Times | None:
        options = self.options
        times = read_clock(self.reading, self.labels_nodes and not options.scored_later)
        if not (self.labels_nodes and times):
            options.refuse("scored_later", because="it is for node labels with --time")
        if times:
            options.refuse("relation", because="--time takes edges without types")
            options.refuse("group", because="--time decides the split")
            options.refuse("inductive", because="--time decides what training sees")
        return times


def recipe_fields(
    reading: Reading,
    features: FeatureRecipe,
    target: Target | None,
    known: Edges,
    seen: Array | None,
) -> dict[str, Any]:
    """The fields that every `Recipe` has. Weights are scaled by the `known` edges among `seen`."""
    raw, options = reading.raw, reading.options
    if raw.directed is False:
        options.refuse("directed", because=f"{raw.name} is an undirected graph")
    if not reading.row_order_acted:
        options.refuse("row_order", because="no array is matched to a table's rows")
    return {
        "features": features,
        "directed": options.directed,
        "weight": raw.decisions.get("weight"),
        "weight_scale": fit_scale(known, raw.num_nodes, seen),
        "id": raw.id_column if options.nodes is not None or options.id is not None else None,
        "source": raw.decisions.get("source"),
        "target": raw.decisions.get("target"),
        "target_kind": target.kind if target else None,
        "target_names": target.names if target else (),
        "target_column": target.column if target else None,
        "numbered_apart": bool(raw.numbered_apart),
    }


def scaled_weights(edges: Edges, scale: float | None) -> Array | None:
    return None if edges.weight is None else (edges.weight / (scale or 1)).astype(np.float32)


def dataset_fields(
    reading: Reading, edges: Edges, features: Matrix, recipe: Recipe
) -> dict[str, Any]:
    """The fields that every `Dataset` has, except its target and splits."""
    raw = reading.raw
    return {
        "name": raw.name,
        "num_nodes": raw.num_nodes,
        "edge_index": edges.index,
        "edge_weight": scaled_weights(edges, recipe.weight_scale),
        "features": features,
        "recipe": recipe,
        "inductive": reading.options.inductive,
        "stored_ids": raw.ids,
        "id_column": raw.id_column,
        "prefixes": raw.prefixes,
        "edge_rows": len(raw.source),
        "columns": tuple(reading.columns[n] for n in reading.column_names if n in reading.columns),
        "notes": tuple(raw.notes),
        "options": reading.options.storable(raw.decisions),
    }


@contextmanager
def reading_like(recipe: Recipe, options: LoadOptions, **trained: Any) -> Iterator[Reading]:
    """Opens a graph to score under training's column names, and explains a missing column."""
    if "relation" not in trained:
        options.refuse("relation", because="the model was trained without edge types")
    if not recipe.directed:
        options.refuse("directed", because="the model was trained on undirected edges")
    if recipe.weight is None:
        options.refuse("weight", because="the model was trained without edge weights")
    trained |= {"directed": recipe.directed, "weight": recipe.weight}
    trained["bipartite"] = recipe.numbered_apart
    if from_tables(options):
        trained |= {"source": recipe.source, "target": recipe.target}
        trained |= {"id": recipe.id} if options.nodes is not None else {}
    elif recipe.source is None:
        trained["id"] = recipe.id
    try:
        yield Source(options.model_copy(update=trained | options.given())).reading
    except UnknownColumnError as error:
        for option in trained.keys() - options.given().keys():
            if trained[option] == error.wanted:
                raise InputError(
                    f"the model was trained with the {option} column {error.wanted!r}, which "
                    f"this data lacks; add it, or name the one in its place with --{option}"
                ) from None
        raise


def scoring_fields(reading: Reading, edges: Edges, recipe: Recipe) -> dict[str, Any]:
    """The fields of a `Dataset` to score, with its features encoded as in training."""
    features = apply_features(reading, edges.index, recipe.features)
    connected = np.zeros(reading.raw.num_nodes, bool)
    connected[edges.index] = True
    message = "nodes without edges, so no neighbour affects their scores"
    reading.note("isolated", message, np.flatnonzero(~connected))
    reading.raw.notes = [note for note in reading.raw.notes if note.kind != "directed"]
    return dataset_fields(reading, edges, features, recipe) | {"options": None}
