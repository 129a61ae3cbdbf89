"""Loading a graph whose nodes have labels."""

from functools import partial
from typing import Any

import numpy as np

from gcnlab.data import LoadOptions, Recipe, Target
from gcnlab.data.edges.cleaning import Edges
from gcnlab.data.edges.reading import read_edges
from gcnlab.data.features.encoding import fit_features
from gcnlab.data.features.recipe import FeatureRecipe
from gcnlab.data.inspection.leaks import LeakSearch, find_leaks
from gcnlab.data.labels.reading import read_target
from gcnlab.data.raw import Array, Matrix
from gcnlab.data.reading import Reading
from gcnlab.data.recipe import TypedRecipe
from gcnlab.data.splits.choosing import choose_splits, drawn_splits
from gcnlab.data.splits.duplicates import find_duplicates, note_parted
from gcnlab.data.splits.folds import Folds
from gcnlab.data.splits.groups import joined, read_groups
from gcnlab.data.splits.splitters import Splitter
from gcnlab.problems.nodes.data import NodeDataset, TypedNodeDataset
from gcnlab.problems.nodes.refitting import Refit
from gcnlab.problems.source import (
    Source,
    dataset_fields,
    reading_like,
    recipe_fields,
    scoring_fields,
)


def load_nodes(source: Source) -> NodeDataset:
    reading = source.reading
    edges, typed = read_edges(reading)
    target = read_target(reading)
    groups = read_groups(reading, target)
    splits = choose_splits(reading, target, groups=groups)
    reserved = dict(reading.columns)
    features, encoding, splits, groups = encode(reading, edges, target, splits, groups)
    seen = splits.visible_rows(0) if splits else None
    fitted = recipe_fields(reading, encoding, target, edges, seen)
    own: dict[str, Any] = {"target": target, "splits": splits, "groups": groups}
    if seen is not None and isinstance(splits, Folds):
        own["refit"] = Refit.of(reading, reserved, edges, features)
    if typed is None:
        return NodeDataset(**dataset_fields(reading, edges, features, Recipe(**fitted)), **own)
    relation = reading.raw.decisions["relation"]
    recipe = TypedRecipe(
        kind="typed-nodes", relation=relation, relation_names=typed.names, **fitted
    )
    return TypedNodeDataset(**dataset_fields(reading, edges, features, recipe), **own, typed=typed)


def load_nodes_with(recipe: Recipe, options: LoadOptions) -> NodeDataset:
    with reading_like(recipe, options) as reading:
        edges, _ = read_edges(reading, relations=())
    return NodeDataset(**scoring_fields(reading, edges, recipe))


def load_typed_nodes_with(recipe: TypedRecipe, options: LoadOptions) -> TypedNodeDataset:
    with reading_like(recipe, options, relation=recipe.relation) as reading:
        edges, typed = read_edges(reading, recipe.relation_names)
    assert typed is not None
    return TypedNodeDataset(**scoring_fields(reading, edges, recipe), typed=typed)


def encode(
    reading: Reading,
    edges: Edges,
    target: Target | None,
    splits: Splitter | None,
    groups: Array | None = None,
) -> tuple[Matrix, FeatureRecipe, Splitter | None, Array | None]:
    """Fit the features and search them for leaks.

    Duplicates join the `groups`, and a drawn split is then drawn again. Both are returned.
    """
    raw = reading.raw
    notes, columns = list(raw.notes), dict(reading.columns)
    features, recipe = fit_features(
        reading, edges.index, splits.visible_rows(0) if splits else None
    )
    if target is None or splits is None:
        return features, recipe, splits, groups
    own = features[:, : -recipe.structural.width] if recipe.structural else features
    originals = find_duplicates(raw, own, target, is_table=recipe.layout is None)
    if originals is not None and "split_seed" in raw.decisions:
        groups = joined(groups, originals)
        splits = drawn_splits(reading, target, groups)
        if (seen := splits.visible_rows(0)) is not None:  # the encoders must forget the held out
            raw.notes, reading.columns = notes, columns
            features, recipe = fit_features(reading, edges.index, seen)
        message = "nodes with the same features or neighbours as another, kept in its part of the"
        copies = np.flatnonzero(originals != np.arange(raw.num_nodes))
        reading.note("duplicates", f"{message} split", copies)
    elif originals is not None:
        note_parted(reading, originals, splits.draw(0, 0))
    raw.notes += find_leaks(reading, features, recipe, partial(_leak_search, target))
    return features, recipe, splits, groups


def _leak_search(target: Target, chance: float) -> LeakSearch:
    from gcnlab.data.inspection.label_leaks import LabelLeaks

    return LabelLeaks(target, chance)
