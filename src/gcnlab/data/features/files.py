"""Reading features that come as a matrix or as lists of feature ids."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from gcnlab.data import limits
from gcnlab.data.features.recipe import MatrixLayout
from gcnlab.data.matrices import as_matrix, take_rows
from gcnlab.data.raw import Array, Matrix
from gcnlab.data.reading import Reading, by_node, is_pandas
from gcnlab.data.sources.arrays import Npz, read_npy
from gcnlab.errors import InputError

SUFFIXES = (".npy", ".npz", ".json")
_ID_KEYS = ("ids", "id", "node_ids")
_WHOLE = re.compile(r"-?\d+(\.0)?")
_NUMBERED = re.compile(r"0|[1-9][0-9]{0,8}")


@dataclass(frozen=True)
class FeatureIds:
    """Features given as a list of ids for each node, with one entry per (node, feature id)."""

    nodes: Array
    ids: list[Any]
    values: Array | None = None  # None where an id is simply present


def read_features(
    reading: Reading, source: Any, layout: MatrixLayout | None
) -> Matrix | FeatureIds:
    """Read features in node order from a `Path`, a dict by node id, a frame or an array."""
    origin = source.name if isinstance(source, Path) else "features"
    ids = rows = None
    if is_pandas(source):
        source, rows = by_node(reading, source, origin)
        if layout is not None and layout.names:
            if lacking := [name for name in layout.names if name not in source.columns]:
                raise InputError(f"features lacks the column {lacking[0]!r}, which the model uses")
            source = source[list(layout.names)]
    elif isinstance(source, Path):
        source, ids = _read_file(source)
    if isinstance(source, Mapping):
        ids, source = np.array(list(source), object), list(source.values())
    if isinstance(source, list):
        source = _with_whole_ids(source, ids, origin)
    if not (isinstance(source, list) and _lists_ids(source, layout, origin)):
        source = as_matrix(source, origin)
    count = len(source) if isinstance(source, list) else source.shape[0]
    if ids is not None:
        if len(ids) != count:
            raise InputError(f"{origin} has {len(ids):,} ids for {count:,} rows")
        rows = reading.rows_by_id(ids, origin)
    elif rows is None:
        rows = reading.rows_by_position(count, origin)
    reading.note("no_features", f"nodes that {origin} does not cover", np.flatnonzero(rows < 0))
    if not isinstance(source, list):
        return take_rows(source, rows)
    entries = [source[row] if row >= 0 else () for row in rows]
    nodes = np.repeat(np.arange(len(rows)), [len(entry) for entry in entries])
    values = None
    if any(isinstance(entry, dict) for entry in entries):
        cells = (e.values() if isinstance(e, dict) else [1] * len(e) for e in entries)
        values = as_matrix(list(chain.from_iterable(cells)), origin).reshape(-1)
    return FeatureIds(nodes, list(map(_unquoted, chain.from_iterable(entries))), values)


def column_names(reading: Reading, source: Any) -> tuple[str, ...]:
    """Return the feature columns' names if `source` is a frame, to match them when scoring."""
    if not is_pandas(source) or source.ndim == 1:
        return ()
    return tuple(str(name) for name in source.columns if name != reading.raw.id_column)


def _unquoted(item: Any) -> Any:
    """Read the feature id "7" as 7."""
    return int(item) if type(item) is str and _NUMBERED.fullmatch(item) else item


def _read_file(path: Path) -> tuple[Any, Array | None]:
    if path.suffix.lower() == ".npy":
        return read_npy(path, mapped=True), None
    if path.suffix.lower() == ".json":
        with limits.reading(path, "JSON"):
            limits.check_text_size(path)
            return json.loads(path.read_bytes(), object_pairs_hook=_without_conflicts), None
    npz = Npz(path)
    ids = npz.first(*_ID_KEYS)
    matrix = npz.scipy_matrix()
    if matrix is not None:
        return matrix, ids
    keys = [key for key in npz if key not in _ID_KEYS]
    matrix = npz[keys[0]] if len(keys) == 1 else npz.first("features", "node_features", "x", "X")
    if matrix is None:
        raise InputError(f"{path.name} needs an array named features, but has {', '.join(npz)}")
    return matrix, ids


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a dict, refusing a key with two values, of which `json` would keep the last."""
    found = dict(pairs)
    for key, value in pairs:
        if found[key] is not value and found[key] != value:
            raise ValueError(f"the key {key!r} has two different values")
    return found


def _with_whole_ids(entries: list[Any], ids: Array | None, origin: str) -> list[Any]:
    """Read lists of differing lengths as feature ids, so that 7.0 is 7 and 0.5 is an error."""
    if not all(isinstance(e, list | tuple) for e in entries) or len(set(map(len, entries))) < 2:
        return entries
    kinds = Counter(map(type, chain.from_iterable(entries)))
    if len(kinds) == 1 and kinds.keys() <= {int, str}:
        return entries
    are_words = 2 * kinds[str] > kinds.total()
    for row, entry in enumerate(entries):
        for item in entry:
            if not (are_words and isinstance(item, str)) and not _WHOLE.fullmatch(str(item)):
                node = f"row {row + 1}" if ids is None else f"node {ids[row]}"
                raise InputError(
                    f"{origin}: the lists differ in length, so they should hold feature ids, "
                    f"but {node} has {str(item)[:40]!r}"
                )
    texts = [[str(item).removesuffix(".0") for item in entry] for entry in entries]
    return texts if are_words else [list(map(int, entry)) for entry in texts]


def _lists_ids(entries: list[Any], layout: MatrixLayout | None, origin: str) -> bool:
    """Whether the entries list feature ids, as opposed to a vector for each node."""
    if not entries or not all(isinstance(entry, list | tuple | dict) for entry in entries):
        return False
    kinds = {type(item) for entry in entries for item in entry}
    if not kinds <= {int, str}:
        return False
    if layout is not None:
        return layout.kind == "ids"
    if any(isinstance(entry, dict) for entry in entries):
        return True
    if str in kinds or len({len(entry) for entry in entries}) > 1 or not kinds:
        return True
    if min(map(min, entries)) < 0 or 2 * sum(len(set(e)) < len(e) for e in entries) > len(entries):
        return False
    if len(entries[0]) == 1 or max(map(max, entries)) < 2:
        return False
    raise InputError(
        f"every node in {origin} has {len(entries[0])} whole numbers, which could be feature ids "
        'or values; write ids in quotes ("7") or values with a point (7.0)'
    )
