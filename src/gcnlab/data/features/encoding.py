"""Assembling node features from a matrix, from table columns and from degrees."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gcnlab.data.columns.encoders import Encoders, fit_encoders
from gcnlab.data.edges.cleaning import induced
from gcnlab.data.features.files import SUFFIXES, column_names, read_features
from gcnlab.data.features.given_roles import IGNORE, GivenRoles, read_roles
from gcnlab.data.features.matrix_layout import apply_layout, fit_layout
from gcnlab.data.features.recipe import FeatureRecipe
from gcnlab.data.features.structural import Structural, degree_profile
from gcnlab.data.matrices import mostly_zero, side_by_side, take_rows
from gcnlab.data.raw import Array, Matrix
from gcnlab.data.reading import Reading
from gcnlab.data.unused import left_out_note
from gcnlab.errors import InputError
from gcnlab.files import absolute

STRUCTURAL = "structural"
_LEFT_OUT = {
    "identifier": "node columns that look like identifiers,",
    "constant": "node columns in which nothing tells nodes apart,",
    "ignore": "node columns that --role ignores,",
    "unused": "node columns that are not among --features,",
}


def fit_features(
    reading: Reading, edge_index: Array, seen: Array | None
) -> tuple[Matrix, FeatureRecipe]:
    """Build the features, fitting on the `seen` nodes (default: all), and return their recipe."""
    raw = reading.raw
    source, names, structural = _parse(reading)
    stored = None if source is None else read_features(reading, source, None)
    if reading.options.features is None:
        stored = raw.features
        names = [name for name in reading.column_names if name not in reading.columns]
    blocks, recipe, layout = [], FeatureRecipe(), None

    if stored is not None:
        layout = replace(fit_layout(reading, stored, seen), names=column_names(reading, source))
    roles = read_roles(reading, names, layout)
    if roles.to_store:
        raw.decisions["roles"] = roles.to_store
    ignored = [column for column, role in roles.in_matrix.items() if role == IGNORE]
    if stored is not None and layout is not None:
        layout = replace(layout, ignored=tuple(sorted(ignored)))
        if len(layout.ignored) < layout.width or source is not None:
            blocks.append(apply_layout(reading, stored, layout))
            recipe = replace(recipe, layout=layout)
    if names and (encoded := _fit_columns(reading, names, roles, seen)):
        blocks.append(encoded[0])
        recipe = replace(recipe, encoders=encoded[1])
    for name in reading.column_names:
        if name not in reading.columns:
            reading.reserve(name, "unused", "left out: not among --features")
    _note_left_out(reading, roles)
    if recipe.encoders and _has_no_header(reading):
        needed = (int(name) for name, c in reading.columns.items() if c.role != "label")
        recipe = replace(recipe, unnamed_columns=max(needed))
    if structural or not sum(block.shape[1] for block in blocks):
        if not structural:
            ignores_any = ignored or IGNORE in roles.kinds.values()
            if reading.options.features is not None and not ignores_any:
                raise InputError("--features gives no feature: its columns are ids or constant")
            reading.note("structural", "no features were found, so local degree statistics serve")
        directed = reading.counts_outgoing
        own = profile = degree_profile(edge_index, raw.num_nodes, directed)
        if seen is not None:
            own = degree_profile(induced(edge_index, seen, raw.num_nodes)[0], len(seen), directed)
        scaling = Structural.fit(own)
        blocks.append(scaling.transform(profile))
        recipe = replace(recipe, structural=scaling)
    known = blocks if seen is None else [take_rows(block, seen) for block in blocks]
    recipe = replace(recipe, sparse=mostly_zero(known))
    return side_by_side(blocks, recipe.sparse), recipe


def apply_features(reading: Reading, edge_index: Array, recipe: FeatureRecipe) -> Matrix:
    """Build the features of new data as `recipe` says, without fitting anything."""
    raw, blocks = reading.raw, []
    source, names, _ = _parse(reading)
    if recipe.layout is None and source is not None:
        raise InputError("--features cannot act: the model was trained without a feature file")
    if names and recipe.encoders is None:
        raise InputError("--features cannot act: the model was trained without feature columns")
    if recipe.layout is not None:
        stored = raw.features
        if source is not None:
            stored = read_features(reading, source, recipe.layout)
        if stored is None:
            raise InputError(
                f"the model was trained on {recipe.layout.width:,} features that are not columns "
                "of a table; give their file with --features"
            )
        blocks.append(apply_layout(reading, stored, recipe.layout))
    if recipe.encoders is not None:
        if reading.frame is None:
            raise InputError("the model was trained on node columns; give their table with --nodes")
        if _has_no_header(reading) and len(reading.column_names) < recipe.unnamed_columns:
            raise InputError(
                f"{raw.node_origin} has no header and {len(reading.column_names):,} columns, but "
                f"training had {recipe.unnamed_columns:,}, so they may have shifted; keep every "
                "column in its place, the label's too"
            )
        encoders = Encoders.from_dict(recipe.encoders)
        matrix, notes = encoders.transform(reading.frame, origin=raw.node_origin)
        blocks.append(matrix)
        raw.notes += notes
    if recipe.structural is not None:
        profile = degree_profile(edge_index, raw.num_nodes, reading.counts_outgoing)
        blocks.append(recipe.structural.transform(profile))
    return side_by_side(blocks, recipe.sparse)


def _has_no_header(reading: Reading) -> bool:
    return all(name == str(place) for place, name in enumerate(reading.column_names, 1))


def _parse(reading: Reading) -> tuple[Any, list[str], bool]:
    """Split the `features` option into a file or array, column names, and a structural flag."""
    wanted = reading.options.features
    if wanted is None:
        return None, [], False
    if isinstance(wanted, str) and wanted.lower().endswith(SUFFIXES) and absolute(wanted).exists():
        wanted = [wanted]
    is_list = isinstance(wanted, list | tuple) and all(isinstance(v, str | int) for v in wanted)
    if not is_list and not isinstance(wanted, str | int):
        return wanted, [], False
    files: list[Path] = []
    names, structural = [], False
    for item in reading.column_list(wanted):
        if item in reading.column_names:
            names.append(item)
        elif item == STRUCTURAL:
            structural = True
        elif str(item).lower().endswith(SUFFIXES):
            files.append(absolute(item))
        elif absolute(str(item)).is_file():
            raise InputError(
                f"--features reads npy, npz and JSON files, not {Path(item).name}; "
                "a table of features is given as --nodes"
            )
        else:
            names.append(reading.find(item, "--features"))
    if len(files) > 1:
        raise InputError("--features takes one file; join them into one array")
    names = list(dict.fromkeys(names))
    for name in names:
        if name in reading.columns:
            raise InputError(f"column {name!r} is the {reading.columns[name].role}, not a feature")
    reading.raw.decisions["features"] = [*map(str, files), *names, *[STRUCTURAL] * structural]
    return files[0] if files else None, names, structural


def _note_left_out(reading: Reading, roles: GivenRoles) -> None:
    raw = reading.raw
    for role, what in _LEFT_OUT.items():
        names = [column.name for column in reading.columns.values() if column.role == role]
        names += [name for name, given in roles.to_store.items() if given == role]
        if names:
            raw.notes.append(left_out_note(what, names))
    if raw.features is not None and reading.options.features is not None:
        message = f"the feature matrix of {raw.name} is left out: --features replaces it"
        reading.note("left_out", message)


def _fit_columns(
    reading: Reading, names: list[str], given: GivenRoles, seen: Array | None
) -> tuple[Matrix, dict[str, Any]] | None:
    raw, frame = reading.raw, reading.frame[names]
    rows = np.flatnonzero(frame.index.to_numpy() >= 0)
    rows = rows if seen is None else np.intersect1d(rows, seen)
    origin = raw.node_origin
    encoders = fit_encoders(frame, rows=rows, roles=given.kinds, kept=given.kept, origin=origin)
    roles = encoders.roles
    raw.decisions["roles"] = roles | given.to_store
    raw.notes += encoders.notes
    for name, why in encoders.describe().items():
        reading.reserve(name, roles[name], why)
    if not encoders.width:
        return None
    matrix, notes = encoders.transform(frame, origin=raw.node_origin)
    raw.notes += [note for note in notes if note not in raw.notes]
    return matrix, encoders.to_dict()
