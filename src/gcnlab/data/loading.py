"""`load` and `load_with`: from what the user has to a `Dataset`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from gcnlab.data.dataset import Dataset
from gcnlab.data.duplicates import find_duplicates, note_parted
from gcnlab.data.edges import Edges
from gcnlab.data.features import apply_features, fit_features
from gcnlab.data.id_spaces import settle_id_spaces
from gcnlab.data.leaks import find_leaks
from gcnlab.data.links import Sides
from gcnlab.data.node_times import forward_edges
from gcnlab.data.options import LoadOptions, validated
from gcnlab.data.posed import Posed
from gcnlab.data.posing import make_links, pose
from gcnlab.data.raw import Matrix, RawGraph
from gcnlab.data.reading import Reading
from gcnlab.data.recipe import FeatureRecipe, Recipe
from gcnlab.data.sides import find_sides, sides_by_direction
from gcnlab.data.sources import absolute, from_tables, read_source
from gcnlab.data.splitting import keeping_together
from gcnlab.data.tables.names import UnknownColumnError
from gcnlab.data.timing import make_timeline, read_clock, read_clock_like
from gcnlab.data.triples import load_triples, load_triples_with, names_relation, wants_triples
from gcnlab.data.weights import fit_scale, read_edges
from gcnlab.errors import InputError
from gcnlab.spec.kinds import KINDS
from gcnlab.spec.plan import is_plan, read_plan

_TRAINING_ONLY = (
    "label",
    "unlabelled",
    "task",
    "roles",
    "split",
    "split_seed",
    "inductive",
    "scored_later",
    "bipartite",
)


def load(data: Any = None, **options: Any) -> Dataset:
    """Reads a graph, cleans its edges, encodes its features and settles its split.

    `data` is a built-in name, a graph file or folder, a PyG `Data`, a NetworkX graph, a SciPy
    matrix or a `Dataset`. Tables come by `nodes` and `edges`. With none of these, the graph is the
    built-in generated one. The options are the fields of `LoadOptions`: nodes, edges, label, id,
    source, target, weight, relation, features, directed, task, roles, split, split_seed, time,
    scored_later, inductive, bipartite, unlabelled, encoding, header and row_order.
    """
    chosen = validated(LoadOptions, {"data": data, **options}, "data option")
    if isinstance(data, Dataset):
        chosen.refuse(*options, because="the data is loaded already; give it to the first load")
        return data
    if wants_triples(chosen):
        return load_triples(chosen)
    raw = read_source(chosen)
    if names_relation(raw, chosen):
        return load_triples(chosen)
    reading = _start(raw, chosen)
    if raw.directed is False:
        chosen.refuse("directed", because=f"{raw.name} is an undirected graph")
    has_labels = chosen.label is not None or raw.labels is not None
    labels_nodes = has_labels and chosen.task not in ("link", "events")
    times = read_clock(reading, forward_only=labels_nodes and not chosen.scored_later)
    if not (labels_nodes and times and times[1].of_nodes):
        chosen.refuse("scored_later", because="it is for node labels with times on the nodes")
    edges, typed = read_edges(reading)
    posed = pose(reading, times, edges)
    edges = posed.edges or edges
    posed, features, feature_recipe = _encode(reading, posed)
    target, seen = posed.target, posed.seen
    if not reading.row_order_acted:
        chosen.refuse("row_order", because="no array is matched to a table's rows")
    raw.notes += find_leaks(reading, posed, features, feature_recipe)
    recipe = Recipe(
        feature_recipe,
        directed=chosen.directed,
        weight=raw.decisions.get("weight"),
        weight_scale=fit_scale(posed.known, raw.num_nodes, seen),
        id=raw.id_column if chosen.nodes is not None or chosen.id is not None else None,
        source=raw.decisions.get("source"),
        target=raw.decisions.get("target"),
        target_kind=target.kind if target else None,
        target_names=target.names if target else (),
        target_column=target.column if target else None,
        kind="typed-nodes" if typed else posed.kind,
        clock=posed.clock,
        relation=raw.decisions.get("relation"),
        relation_names=typed.names if typed else (),
        numbered_apart=bool(raw.numbered_apart),
        bipartite=posed.sides is not None,
    )
    rest: dict[str, Any] = {
        "target": target,
        "splits": posed.splits,
        "options": chosen.storable(raw.decisions),
    }
    rest |= {"typed": typed, "links": posed.links, "timeline": posed.timeline, "sides": posed.sides}
    loaded = _finish(reading, edges, features, recipe, **rest)
    # So far, structural features are those of the edges that may be learned from.
    return loaded if posed.known is edges else loaded.rewired(edges.index, loaded.edge_weight)


def _encode(reading: Reading, posed: Posed) -> tuple[Posed, Matrix, FeatureRecipe]:
    """Fits the features, and draws the split again if they show that nodes are duplicates."""
    raw, target = reading.raw, posed.target
    notes, columns = list(raw.notes), dict(reading.columns)
    features, recipe = fit_features(reading, posed.known.index, posed.seen)
    if target is None or posed.splits is None or KINDS[posed.kind].items != "nodes":
        return posed, features, recipe
    own = features[:, : -recipe.structural.width] if recipe.structural else features
    originals = find_duplicates(raw, own, target.restricted(np.arange(raw.num_nodes)))
    if originals is None:
        return posed, features, recipe
    if "split_seed" not in raw.decisions:  # the split is given, or by time
        note_parted(reading, originals, posed.splits.draw(0, 0))
        return posed, features, recipe
    splits, seen = keeping_together(reading, target, originals)
    if seen is not None:  # the encoders must forget the nodes that are now held out
        raw.notes, reading.columns = notes, columns
        features, recipe = fit_features(reading, posed.known.index, seen)
    message = "nodes with the same features or neighbours as another, kept in its part of the split"
    reading.note("duplicates", message, np.flatnonzero(originals != np.arange(raw.num_nodes)))
    return replace(posed, splits=splits, seen=seen), features, recipe


def load_with(recipe: Recipe, data: Any = None, **options: Any) -> Dataset:
    """Reads the same, a grown or another graph just as the one that `recipe` came from.

    Nothing is fitted, and no label is read. The id, source, target, weight, relation and time
    columns have their old names, unless these options give new ones.
    """
    chosen = validated(LoadOptions, {"data": data, **options}, "data option")
    chosen.refuse(*_TRAINING_ONLY, because="it only applies to training")
    if isinstance(data, Dataset):
        chosen.refuse(*options, because="the data is loaded already")
        untimed = replace(data.recipe, clock=None)
        if recipe == data.recipe or (recipe == untimed and not data.recipe.forward_only):
            return data
        if data.options is None:
            raise InputError(
                f"{data.name} was encoded for another model; give the graph or tables themselves"
            )
        return load_with(recipe, **_for_scoring(recipe, data.options))
    if is_plan(data):
        stored = read_plan(absolute(str(data))).data or {}
        return load_with(recipe, **_for_scoring(recipe, stored) | options)
    if data is None and not from_tables(chosen):
        raise InputError("no graph to score: give a data argument, or --nodes and --edges")
    if recipe.clock is None:
        chosen.refuse("time", because="this model reads no times")
    if recipe.kind == "triples":
        return load_triples_with(recipe, chosen)
    if recipe.relation is None:
        chosen.refuse("relation", because="the model was trained without edge types")
    if not recipe.directed:
        chosen.refuse("directed", because="the model was trained on undirected edges")
    if recipe.weight is None:
        chosen.refuse("weight", because="the model was trained without edge weights")

    frozen: dict[str, Any] = {"directed": recipe.directed, "weight": recipe.weight}
    frozen |= {"relation": recipe.relation, "bipartite": recipe.numbered_apart}
    if from_tables(chosen):
        frozen |= {"source": recipe.source, "target": recipe.target}
        frozen |= {"id": recipe.id} if chosen.nodes is not None else {}
    elif recipe.source is None:
        frozen["id"] = recipe.id
    try:
        completed = chosen.model_copy(update=frozen | chosen.given())
        reading = _start(read_source(completed), completed)
        times = None if recipe.clock is None else read_clock_like(reading, recipe.clock)
        edges, typed = read_edges(reading, recipe.relation_names)
    except UnknownColumnError as error:
        for option in frozen.keys() - chosen.given().keys():
            if frozen[option] == error.wanted:
                raise InputError(
                    f"the model was trained with the {option} column {error.wanted!r}, which "
                    f"this data lacks; add it, or name the one in its place with --{option}"
                ) from None
        raise
    rest: dict[str, Any] = {"typed": typed, "target": None}
    if times is not None:
        if recipe.forward_only:
            edges = forward_edges(reading, edges, times[0])
            message = "nodes without a time, taken as older than all others"
            reading.note("no_time", message, np.flatnonzero(np.isnan(times[0])))
        rest["timeline"] = make_timeline(reading, times, edges)
    if recipe.kind in ("links", "events"):
        rest["sides"] = _sides_like(recipe, reading.raw)
    if recipe.kind == "links":
        rest["links"] = make_links(edges, reading.raw.num_nodes, rest["sides"])
    features = apply_features(reading, edges.index, recipe.features)
    connected = np.zeros(reading.raw.num_nodes, bool)
    connected[edges.index] = True
    message = "nodes without edges, scored from their own features alone"
    reading.note("isolated", message, np.flatnonzero(~connected))
    reading.raw.notes = [n for n in reading.raw.notes if n.kind != "directed"]
    return _finish(reading, edges, features, recipe, **rest)


def _sides_like(recipe: Recipe, raw: RawGraph) -> Sides | None:
    if recipe.bipartite is None:
        return sides_by_direction(raw)
    return find_sides(raw, required=True) if recipe.bipartite else None


def _for_scoring(recipe: Recipe, options: dict[str, Any]) -> dict[str, Any]:
    unused = {*_TRAINING_ONLY, "directed", *([] if recipe.weight else ["weight"])}
    unused |= set() if recipe.kind in ("typed-nodes", "triples") else {"relation"}
    unused |= set() if recipe.clock else {"time"}
    return {key: value for key, value in options.items() if key not in unused}


def _start(raw: RawGraph, options: LoadOptions) -> Reading:
    if not raw.num_nodes:
        raise InputError(f"{raw.name} has no nodes")
    settle_id_spaces(raw, options.bipartite)
    return Reading(raw, options)


def _finish(
    reading: Reading, edges: Edges, features: Matrix, recipe: Recipe, **rest: Any
) -> Dataset:
    raw = reading.raw
    weight = None
    if edges.weight is not None:
        weight = (edges.weight / (recipe.weight_scale or 1)).astype(np.float32)
    return Dataset(
        name=raw.name,
        num_nodes=raw.num_nodes,
        edge_index=edges.index,
        edge_weight=weight,
        features=features,
        recipe=recipe,
        inductive=reading.options.inductive,
        stored_ids=raw.ids,
        id_column=raw.id_column,
        prefixes=raw.prefixes,
        edge_rows=len(raw.source),
        columns=tuple(reading.columns[n] for n in reading.column_names if n in reading.columns),
        notes=tuple(raw.notes),
        **rest,
    )
