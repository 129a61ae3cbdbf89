"""A knowledge graph as a data set, whose items are its distinct triples."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gcnlab.data import limits, named, splits
from gcnlab.data.dataset import Dataset
from gcnlab.data.edges import clean_edges
from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import Array, Note, RawGraph, Split
from gcnlab.data.readers import triples as reader
from gcnlab.data.readers.triples import RawTriples
from gcnlab.data.recipe import FeatureRecipe, Recipe
from gcnlab.data.sources import absolute, read_source
from gcnlab.data.splits import FixedSplits, GroupedSplits, Splits
from gcnlab.data.splitting import parse_shares, rule_text
from gcnlab.data.targets import Target
from gcnlab.data.typed_edges import TypedEdges, as_trained, read_types
from gcnlab.errors import InputError

_SHARES = (0.8, 0.1, 0.1)
_READING = {"edges", "source", "target", "relation", "encoding", "header", "split", "split_seed"}


def wants_triples(options: LoadOptions) -> bool:
    """By `task`, by the source, or by a relation column with no nodes to classify."""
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


def load_triples(options: LoadOptions) -> Dataset:
    if options.task not in (None, "triples"):
        raise InputError(f"--task {options.task} cannot act: this data holds triples")
    raw = _read(options)
    rows, parts = _distinct(raw)
    labels = rows[1].astype(np.int64)
    target = Target("triples", labels, np.ones(len(labels), bool), tuple(raw.relations), "relation")
    chosen = _choose_splits(raw, rows, parts, target, options)
    if named.known_name(str(raw.decisions.get("data"))):
        raw.notes = [note for note in raw.notes if note.kind != "first_triple"]
    else:
        raw.notes += _alike(raw.entities, "entities") + _alike(raw.relations, "relations")
    raw.notes += _held_out_notes(raw, rows, chosen.draw(0, 0))
    columns = raw.decisions | raw.columns
    recipe = Recipe(
        FeatureRecipe(),
        directed=True,
        source=columns.get("source"),
        relation=columns.get("relation"),
        target=columns.get("target"),
        target_kind="triples",
        kind="triples",
        relation_names=target.names,
        entity_names=tuple(raw.entities),
    )
    given = options.storable(raw.decisions | {"task": "triples"})
    return _finish(raw, rows, recipe, target=target, splits=chosen, options=given)


def load_triples_with(recipe: Recipe, options: LoadOptions) -> Dataset:
    """Known facts, numbered as the model numbers them. New entities follow the model's own."""
    import pandas as pd

    raw = _read_like(recipe, options)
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
        message = "entities that the model has not met, known only by their neighbours"
        raw.notes.append(Note("unseen_entities", message, len(new), tuple(raw.entities[new[:3]])))
    entities = np.append(known, raw.entities[new])
    relations = np.array(recipe.relation_names, object)
    raw = RawTriples(raw.name, rows[:, types >= 0], entities, relations, notes=raw.notes)
    return _finish(raw, _distinct(raw)[0], recipe, target=None)


def _read_like(recipe: Recipe, options: LoadOptions) -> RawTriples:
    """By the columns that training had, if they are there. Else others may say what they are."""
    from gcnlab.data.tables.names import UnknownColumnError, is_unnamed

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
    about_nodes = "nodes", "label", "features", "roles", "row_order", "inductive", "time"
    options.refuse(*about_nodes, because="a knowledge graph is learned from its triples alone")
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
    if not raw.rows.size:
        raise InputError(f"{raw.name} has no triples")
    limits.refuse_above(len(raw.relations), limits.MAX_RELATIONS, "relations", raw.name)
    limits.refuse_above(len(raw.entities), limits.MAX_ENTITIES, "entities", raw.name)
    return raw


def triple_keys(heads: Array, relations: Array, tails: Array, entities: int) -> Array:
    """One number for each triple, which sorts by relation, head and tail."""
    keys: Array = (relations.astype(np.int64) * entities + heads) * entities + tails
    return keys


def twins(rows: Array, entities: int) -> Array:
    """For each triple, a number that it shares only with its reverse in the same relation."""
    ends = np.minimum(rows[0], rows[2]), np.maximum(rows[0], rows[2])
    return np.unique(triple_keys(ends[0], rows[1], ends[1], entities), return_inverse=True)[1]


def _distinct(raw: RawTriples) -> tuple[Array, Array | None]:
    """In the order of their keys. A triple that is in several parts stays in the earliest."""
    keys = triple_keys(raw.rows[0], raw.rows[1], raw.rows[2], len(raw.entities))
    order = np.argsort(keys) if raw.parts is None else np.lexsort((raw.parts % 4, keys))
    first = np.diff(keys[order], prepend=-1) != 0
    kept, repeats = order[first], order[~first]
    crossing = np.zeros(len(repeats), bool)
    if raw.parts is not None:
        crossing = raw.parts[repeats] != raw.parts[kept][first.cumsum() - 1][~first]
    message = "triples in more than one part of the split, kept in the earliest"
    raw.notes += _note(
        raw, "repeated_triples", "repeated triples merged", raw.rows[:, repeats[~crossing]]
    )
    raw.notes += _note(raw, "shared_triples", message, raw.rows[:, repeats[crossing]])
    return raw.rows[:, kept], None if raw.parts is None else raw.parts[kept]


def _choose_splits(
    raw: RawTriples, rows: Array, parts: Array | None, target: Target, options: LoadOptions
) -> Splits:
    text = rule_text(options.split)
    shares = _SHARES if text in ("stratified", "random") else parse_shares(text)
    has_own = parts is not None and (parts > 0).any()
    is_column = isinstance(options.split, str | int) and options.edges is not None and has_own
    if shares is None and options.split is not None and text != "own" and not is_column:
        raise InputError("for triples, --split takes own, a column, or shares such as 80/10/10")
    groups = twins(rows, len(raw.entities))
    if parts is None or not has_own or shares:
        if text == "own":
            raise InputError(f"--split own cannot act: {raw.name} has no split of its own")
        shares = shares or _SHARES
        raw.decisions |= {"split": splits.shares_text(shares), "split_seed": options.split_seed}
        drawn = splits.stratified(_by_group(target, groups), shares, options.split_seed)
        return GroupedSplits(
            replace(drawn, description=f"{splits.shares_text(shares)} by relation"), groups
        )
    options.refuse("split_seed", because="the test part is not drawn (own split)")
    own = Split(*(np.flatnonzero(parts == part) for part in range(3)))
    for part in ("train", "test"):
        if not len(getattr(own, part)):
            raise InputError(f"{raw.name} has no {part} triples; --split 80/10/10 draws a split")
    if len(own.valid):
        return FixedSplits("own split", (own,))
    groups = np.unique(4 * groups + parts % 4, return_inverse=True)[1]
    grouped = Split(*(np.unique(groups[part]) for part in vars(own).values()))
    drawn = splits.with_drawn_validation("own split", grouped, _by_group(target, groups))
    return GroupedSplits(drawn, groups)


def _by_group(target: Target, groups: Array) -> Target:
    relations = np.empty(groups.max() + 1, np.int64)
    relations[groups] = target.values
    return replace(target, kind="multiclass", values=relations, labelled=relations >= 0)


def _held_out_notes(raw: RawTriples, rows: Array, split: Split) -> list[Note]:
    """What makes some validation and test triples unlike the others."""
    held, groups = np.append(split.valid, split.test), twins(rows, len(raw.entities))
    seen = np.bincount(rows[::2, split.train].ravel(), minlength=len(raw.entities)) > 0
    taught = np.bincount(rows[1, split.train], minlength=len(raw.relations)) > 0
    unseen = raw.entities[~seen]
    message = "entities in no training triple, which start from a zero vector"
    notes = [Note("unseen_entities", message, len(unseen), tuple(unseen[:3]))] * bool(len(unseen))
    for part in ("valid", "test"):
        own = rows[:, getattr(split, part)]
        message = f"{part} triples with such an entity, ranked like the others"
        notes += _note(raw, f"unseen_in_{part}", message, own[:, ~seen[own[::2]].all(0)])
    message = "held-out triples of a relation that training lacks"
    notes += _note(raw, "unseen_relations", message, rows[:, held[~taught[rows[1, held]]]])
    mirrored = held[np.isin(groups[held], groups[split.train])]
    message = "held-out triples whose reverse is in training, which a drawn --split avoids"
    return notes + _note(raw, "reversed_triples", message, rows[:, mirrored])


def _alike(names: Array, what: str) -> list[Note]:
    from gcnlab.data.tables.names import fold

    first: dict[str, str] = {}
    pairs = [(first.setdefault(fold(name).rstrip("."), name), name) for name in names]
    examples = [f"{one!r} and {other!r}" for one, other in pairs if one != other]
    message = f"{what} spelled almost as another is, kept apart"
    return [Note(f"alike_{what}", message, len(examples), tuple(examples[:2]))] if examples else []


def _note(raw: RawTriples, kind: str, message: str, rows: Array) -> list[Note]:
    names = raw.entities, raw.relations
    examples = tuple(f"{names[0][h]} {names[1][r]} {names[0][t]}" for h, r, t in rows.T[:1])
    return [Note(kind, message, rows.shape[1], examples)] if examples else []


def _finish(raw: RawTriples, rows: Array, recipe: Recipe, **rest: Any) -> Dataset:
    return Dataset(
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
