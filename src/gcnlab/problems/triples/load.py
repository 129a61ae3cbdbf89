"""Loading the triples of a knowledge graph."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gcnlab.data import limits
from gcnlab.data.edges.cleaning import clean_edges
from gcnlab.data.edges.id_spaces import name_different_things, settle_id_spaces
from gcnlab.data.edges.keys import triple_keys
from gcnlab.data.edges.typed import TypedEdges, as_trained, read_types
from gcnlab.data.features.recipe import FeatureRecipe
from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import Array, Note, RawGraph
from gcnlab.data.sources import named
from gcnlab.data.sources.dispatch import read_source
from gcnlab.data.target import Target
from gcnlab.data.unused import left_out_note
from gcnlab.errors import InputError
from gcnlab.files import absolute
from gcnlab.problems.source import Source
from gcnlab.problems.triples import files as reader
from gcnlab.problems.triples.data import TripleDataset, TripleRecipe
from gcnlab.problems.triples.files import RawTriples
from gcnlab.problems.triples.splits import split_triples

_READING = {"edges", "source", "target", "relation", "encoding", "header", "split", "split_seed"}
_READING |= {"bipartite"}


def wants_triples(options: LoadOptions) -> bool:
    """Whether the options ask for triples: by task, by source, or by a lone relation column."""
    if options.task == "triples" or _parts_path(options.data):
        return True
    return options.relation is not None and options.given().keys() <= _READING


def names_relation(raw: RawGraph, options: LoadOptions) -> bool:
    """Whether a lone edge table has a column that says it holds triples."""
    names = () if raw.edge_columns is None else raw.edge_columns.columns
    lone = options.edges is not None and options.given().keys() <= _READING
    return lone and any(name.lower() in reader.RELATION_WORDS for name in names)


def _parts_path(data: Any) -> bool:
    if not isinstance(data, str):
        return False
    name = named.known_name(data)
    return name in named.TRIPLES if name else reader.holds_triples(absolute(data))


def load_triples(source: Source) -> TripleDataset:
    options = source.options
    if options.task not in (None, "triples"):
        raise InputError(f"--task {options.task} cannot act: this data holds triples")
    raw = _read(options)
    numbered_apart = _settle_id_spaces(raw, options.bipartite)
    rows, parts = _distinct(raw)
    labels = rows[1].astype(np.int64)
    target = Target("triples", labels, np.ones(len(labels), bool), tuple(raw.relations), "relation")
    chosen, held_out_notes = split_triples(raw, rows, parts, target, options)
    if named.known_name(str(raw.decisions.get("data"))):
        raw.notes = [note for note in raw.notes if note.kind != "first_triple"]
    else:
        raw.notes += _alike(raw.entities, "entities") + _alike(raw.relations, "relations")
    raw.notes += held_out_notes
    columns = raw.decisions | raw.columns
    recipe = TripleRecipe(
        features=FeatureRecipe(),
        directed=True,
        source=columns.get("source"),
        relation=columns.get("relation"),
        target=columns.get("target"),
        target_kind="triples",
        kind="triples",
        relation_names=target.names,
        entity_names=tuple(raw.entities),
        numbered_apart=numbered_apart,
    )
    given = options.storable(raw.decisions | {"task": "triples"})
    return _finish(raw, rows, recipe, target=target, splits=chosen, options=given)


def load_triples_with(recipe: TripleRecipe, options: LoadOptions) -> TripleDataset:
    """Reads known facts under the model's numbering. New entities are numbered after its own."""
    import pandas as pd

    raw = _read_like(recipe, options)
    if recipe.numbered_apart:
        _settle_id_spaces(raw, True, (str(recipe.source), str(recipe.target)))
    known = np.array(recipe.entity_names, object)
    position = pd.Index(known, dtype=object).get_indexer(raw.entities)
    new = np.flatnonzero(position < 0)
    if len(new) == len(position):
        raise InputError(
            f"the model knows none of these entities: the data has {raw.entities[0]!r}, "
            f"and the model such as {known[0]!r}"
        )
    position[new] = len(known) + np.arange(len(new))
    types = as_trained(raw.rows[1], raw.relations, recipe.relation_names, raw.notes)
    rows = np.stack([position[raw.rows[0]], types, position[raw.rows[2]]], dtype=np.int32)
    if len(new):
        message = "entities that the model has not met, which start from a zero vector"
        raw.notes.append(Note("unseen_entities", message, len(new), tuple(raw.entities[new[:3]])))
    entities = np.append(known, raw.entities[new])
    relations = np.array(recipe.relation_names, object)
    raw = RawTriples(raw.name, rows[:, types >= 0], entities, relations, notes=raw.notes)
    return _finish(raw, _distinct(raw)[0], recipe, target=None)


def _read_like(recipe: TripleRecipe, options: LoadOptions) -> RawTriples:
    """Reads triples by training's columns if they are there, and otherwise finds the columns."""
    from gcnlab.data.names import UnknownColumnError, is_unnamed

    trained = {role: getattr(recipe, role) for role in reader.ROLES}
    if options.edges is None and not _parts_path(options.data):
        return _read(options)
    if all(str(column).isdecimal() for column in trained.values()):
        with suppress(InputError):  # places may fit a table that is laid out otherwise
            raw = _read(options.model_copy(update=trained | options.given()))
            met = set(raw.relations).intersection(recipe.relation_names)
            if raw.columns == trained and 2 * len(met) > len(raw.relations):
                return raw
    trained = {k: v for k, v in trained.items() if isinstance(v, str) and not is_unnamed(v)}
    with suppress(UnknownColumnError):
        return _read(options.model_copy(update=trained | options.given()))
    return _read(options)


def _read(options: LoadOptions) -> RawTriples:
    about_nodes = "nodes", "label", "features", "roles", "row_order", "inductive", "time", "group"
    options.refuse(
        *about_nodes,
        "unlabelled",
        "scored_later",
        because="a knowledge graph is learned from its triples alone",
    )
    options.refuse(
        "weight", "directed", because="a triple is a fact, with a direction and no weight"
    )
    if options.edges is not None or _parts_path(options.data):
        options.refuse("id", because="there is no node table")
    if options.edges is not None:
        if options.data is not None:
            raise InputError("give either a data argument or --edges, not both")
        is_file = isinstance(options.edges, str)
        source = str(absolute(options.edges)) if is_file else options.edges
        name = Path(source).name.split(".")[0] if is_file else ""
        raw = reader.read_tables(name or "triples", {None: source}, options)
        raw.decisions["edges"] = source
    elif _parts_path(options.data):
        known = named.known_name(options.data)
        path = named.locate(known) if known else absolute(options.data)
        raw = reader.read_parts(path, options)
        raw.name, raw.decisions["data"] = known or raw.name, known or str(path)
    else:
        graph = read_source(options)
        types, names = read_types(graph, options.relation or True)
        rows = np.stack([graph.source, types, graph.target], dtype=np.int32)
        ids = np.arange(graph.num_nodes).astype(str) if graph.ids is None else graph.ids
        raw = RawTriples(graph.name, rows, ids.astype(object), names, decisions=graph.decisions)
        raw.notes += graph.notes
        raw.notes += [left_out_note(what, own) for what, own in graph.left_out.items() if own]
    if not raw.rows.size:
        raise InputError(f"{raw.name} has no triples")
    limits.refuse_above(len(raw.relations), limits.MAX_RELATIONS, "relations", raw.name)
    limits.refuse_above(len(raw.entities), limits.MAX_ENTITIES, "entities", raw.name)
    return raw


def _settle_id_spaces(
    raw: RawTriples, bipartite: bool | None, names: tuple[str, str] | None = None
) -> bool:
    """Separates heads from tails if they are numbered apart, and says whether they are."""
    columns = raw.decisions | raw.columns
    source, target = names or (str(columns.get(end, end)) for end in ("source", "target"))
    if not bipartite and not name_different_things(source, target):
        return False
    graph = RawGraph(raw.name, len(raw.entities), raw.rows[0], raw.rows[2], raw.entities)
    graph.edge_origin, graph.decisions = raw.name, {"source": source, "target": target}
    settle_id_spaces(graph, bipartite)
    assert graph.ids is not None
    raw.rows, raw.entities = np.stack([graph.source, raw.rows[1], graph.target]), graph.ids
    raw.notes += graph.notes
    return bool(graph.numbered_apart)


def _distinct(raw: RawTriples) -> tuple[Array, Array | None]:
    """The distinct triples, sorted, and their parts. One in several parts stays in the earliest."""
    keys = triple_keys(raw.rows[0], raw.rows[1], raw.rows[2], len(raw.entities))
    order = np.argsort(keys) if raw.parts is None else np.lexsort((raw.parts % 4, keys))
    first = np.diff(keys[order], prepend=-1) != 0
    kept, repeats = order[first], order[~first]
    crossing = np.zeros(len(repeats), bool)
    if raw.parts is not None:
        crossing = raw.parts[repeats] != raw.parts[kept][first.cumsum() - 1][~first]
    message = "repeated triples merged"
    raw.notes += raw.notes_on("repeated_triples", message, raw.rows[:, repeats[~crossing]])
    message = "triples in more than one part of the split, kept in the earliest"
    raw.notes += raw.notes_on("shared_triples", message, raw.rows[:, repeats[crossing]])
    return raw.rows[:, kept], None if raw.parts is None else raw.parts[kept]


def _alike(names: Array, what: str) -> list[Note]:
    from gcnlab.data.names import fold

    first: dict[str, str] = {}
    pairs = [(first.setdefault(fold(name).rstrip("."), name), name) for name in names]
    examples = [f"{one!r} and {other!r}" for one, other in pairs if one != other]
    message = f"{what} spelled almost as another is, kept apart"
    return [Note(f"alike_{what}", message, len(examples), tuple(examples[:2]))] if examples else []


def _finish(raw: RawTriples, rows: Array, recipe: TripleRecipe, **rest: Any) -> TripleDataset:
    return TripleDataset(
        name=raw.name,
        num_nodes=len(raw.entities),
        edge_index=clean_edges(rows[0], rows[2], directed=True).index,
        edge_weight=None,
        features=np.zeros((len(raw.entities), 0), np.float32),
        recipe=recipe,
        stored_ids=raw.entities,
        edge_rows=raw.rows.shape[1],
        notes=tuple(raw.notes),
        typed=TypedEdges(rows[::2].copy(), rows[1].copy(), tuple(raw.relations), directed=True),
        **rest,
    )
