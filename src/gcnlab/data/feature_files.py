"""Features that come as a matrix or as lists of feature ids, and their frozen layout."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gcnlab.data import limits
from gcnlab.data.blocks import row_blocks
from gcnlab.data.indexed import by_node, is_pandas
from gcnlab.data.matrices import as_matrix, mostly_zero, side_by_side, take_rows
from gcnlab.data.raw import Array, Matrix, Note
from gcnlab.data.readers.arrays import Npz, read_npy
from gcnlab.data.reading import Reading
from gcnlab.data.recipe import Layout
from gcnlab.errors import InputError

SUFFIXES = (".npy", ".npz", ".json")
_WHOLE = re.compile(r"-?\d+(\.0)?")
_NUMBERED = re.compile(r"0|[1-9][0-9]{0,8}")
_UNWIELDY = 100  # a column with larger values would swamp the others, so it is rescaled


@dataclass(frozen=True)
class Listed:
    """One entry for each (node, feature id)."""

    nodes: Array
    ids: list[Any]
    values: Array | None = None  # None where an id is simply present


def read_features(reading: Reading, source: Any, layout: Layout | None) -> Matrix | Listed:
    """In node order, from a `Path`, a dict by node id, a frame or an array."""
    if is_pandas(source):
        return _from_pandas(reading, source, layout)
    origin, ids = source.name if isinstance(source, Path) else "features", None
    if isinstance(source, Path):
        source, ids = _read_file(source)
    if isinstance(source, Mapping):
        ids, source = np.array(list(source), object), list(source.values())
    if isinstance(source, list):
        source = _with_whole_ids(source, ids, origin)
    if isinstance(source, list) and _lists_ids(source, layout, origin):
        count = len(source)
    else:
        source = as_matrix(source, origin)
        count = source.shape[0]
    if ids is not None and len(ids) != count:
        raise InputError(f"{origin} has {len(ids):,} ids for {count:,} rows")
    rows = (
        reading.rows_by_position(count, origin) if ids is None else reading.rows_by_id(ids, origin)
    )
    reading.note("no_features", f"nodes that {origin} does not cover", np.flatnonzero(rows < 0))
    if not isinstance(source, list):
        return take_rows(source, rows)
    entries = [source[row] if row >= 0 else () for row in rows]
    nodes = np.repeat(np.arange(len(rows)), [len(entry) for entry in entries])
    values = None
    if any(isinstance(entry, dict) for entry in entries):
        cells = (e.values() if isinstance(e, dict) else [1] * len(e) for e in entries)
        values = as_matrix(list(chain.from_iterable(cells)), origin).reshape(-1)
    return Listed(nodes, list(map(_unquoted, chain.from_iterable(entries))), values)


def column_names(reading: Reading, source: Any) -> tuple[str, ...]:
    """A frame's feature columns, by which they are found again."""
    if not is_pandas(source) or source.ndim == 1:
        return ()
    return tuple(str(name) for name in source.columns if name != reading.raw.id_column)


def fit_layout(reading: Reading, stored: Matrix | Listed, seen: Array | None) -> Layout:
    """Learns from the `seen` nodes only, or from all."""
    if isinstance(stored, Listed):
        kept = np.ones(len(stored.ids), bool) if seen is None else np.isin(stored.nodes, seen)
        ids = {stored.ids[entry] for entry in np.flatnonzero(kept)}
        if not ids:
            raise InputError("the feature file lists no feature for any node")
        if all(type(i) is int and 0 <= i < 100 * len(ids) + 10_000 for i in ids):
            return Layout("ids", max(ids) + 1)
        vocabulary = tuple(sorted(set(map(str, ids))))
        return Layout("ids", len(vocabulary), vocabulary)
    width = stored.shape[1]
    limits.refuse_above(width, limits.MAX_FEATURES, "features", reading.raw.name)
    if stored is reading.raw.features and reading.raw.published:
        return Layout("numbers", width)
    _refuse_infinite(reading, stored)
    known = stored if seen is None else take_rows(stored, seen)
    if mostly_zero([known]):
        cells = sparse.csr_array(known)
        largest = np.zeros(width)
        np.fmax.at(largest, cells.indices, np.abs(cells.data))
        large = np.flatnonzero(largest > _UNWIELDY)
        return Layout("numbers", width, rescaled=tuple((int(c), 0, largest[c]) for c in large))
    dense = side_by_side([known], as_sparse=False)

    def column_means(cells_of: Callable[[Array], Array]) -> Array:
        """Over the cells that are not NaN."""
        sums, counts = 0.0, 0
        for block in row_blocks(dense.shape):
            cells = cells_of(dense[block])
            filled = ~np.isnan(cells)
            sums += cells.sum(axis=0, dtype=np.float64, where=filled)
            counts += filled.sum(axis=0)
        return np.asarray(sums / np.maximum(counts, 1))

    means = column_means(np.asarray)
    large = np.flatnonzero(np.fmax(np.fmax.reduce(dense), -np.fmin.reduce(dense)) > _UNWIELDY)
    spreads = np.sqrt(column_means(lambda cells: np.square(cells[:, large] - means[large])))
    rescaled = tuple(
        (int(column), float(means[column]), float(spread) or 1.0)
        for column, spread in zip(large, spreads, strict=True)
    )
    return Layout("numbers", width, means=tuple(means.tolist()), rescaled=rescaled)


def apply_layout(reading: Reading, stored: Matrix | Listed, layout: Layout) -> Matrix:
    if isinstance(stored, Listed) != (layout.kind == "ids"):
        wanted = "lists of feature ids" if layout.kind == "ids" else "a matrix of numbers"
        raise InputError(f"the model was trained on {wanted}, which these features are not")
    matrix = _from_listed(reading, stored, layout) if isinstance(stored, Listed) else stored
    if matrix.shape[1] != layout.width:
        raise InputError(
            f"the features have {matrix.shape[1]:,} columns, "
            f"but the model was trained on {layout.width:,}"
        )
    if layout.means:
        matrix = side_by_side([matrix], as_sparse=False)
    if len(nodes := _nodes_where(matrix, lambda cells: ~np.isfinite(cells))):
        _refuse_infinite(reading, matrix)
        filler = "the column's mean" if layout.means else "0"
        reading.note("missing_features", f"nodes with NaN features, read as {filler}", nodes)
        for cells in _cell_blocks(matrix):
            np.copyto(cells, np.array(layout.means or 0, np.float32), where=np.isnan(cells))
    if layout.rescaled:
        columns, centres, scales = map(np.array, zip(*layout.rescaled, strict=True))
        if isinstance(matrix, np.ndarray):
            for cells in _cell_blocks(matrix):
                cells[:, columns] = (cells[:, columns] - centres) / scales
        else:
            divisor = np.ones(layout.width)
            divisor[columns] = scales
            matrix.data[:] = matrix.data / divisor[matrix.indices]
        message = f"feature columns with values above {_UNWIELDY}, rescaled"
        examples = tuple(f"column {column + 1}" for column in columns[:3])
        reading.raw.notes.append(Note("rescaled", message, len(columns), examples))
    return matrix


def _from_pandas(reading: Reading, source: Any, layout: Layout | None) -> Matrix:
    frame, rows = by_node(reading, source, "features")
    if layout is not None and layout.names:
        if lacking := [name for name in layout.names if name not in frame.columns]:
            raise InputError(f"features lacks the column {lacking[0]!r}, which the model uses")
        frame = frame[list(layout.names)]
    reading.note("no_features", "nodes that features does not cover", np.flatnonzero(rows < 0))
    return take_rows(as_matrix(frame, "features"), rows)


def _unquoted(item: Any) -> Any:
    """The feature id "7" is 7."""
    return int(item) if type(item) is str and _NUMBERED.fullmatch(item) else item


def _read_file(path: Path) -> tuple[Any, Array | None]:
    if path.suffix.lower() == ".npy":
        return read_npy(path, mapped=True), None
    if path.suffix.lower() == ".json":
        with limits.reading(path, "JSON"):
            limits.check_text_size(path)
            return json.loads(path.read_bytes(), object_pairs_hook=_without_conflicts), None
    npz = Npz(path)
    ids = npz.first("ids", "id", "node_ids")
    matrix = npz.scipy_matrix()
    if matrix is not None:
        return matrix, ids
    keys = [key for key in npz if key not in ("ids", "id", "node_ids")]
    matrix = npz[keys[0]] if len(keys) == 1 else npz.first("features", "node_features", "x", "X")
    if matrix is None:
        raise InputError(f"{path.name} needs an array named features, but has {', '.join(npz)}")
    return matrix, ids


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`json` would keep the last of two values silently."""
    found = dict(pairs)
    if len(found) < len(pairs):
        for key, value in pairs:
            if found[key] != value:
                raise ValueError(f"the key {key!r} has two different values")
    return found


def _with_whole_ids(entries: list[Any], ids: Array | None, origin: str) -> list[Any]:
    """Lists of differing lengths can only hold feature ids: 7.0 is then 7, and 0.5 a mistake."""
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


def _lists_ids(entries: list[Any], layout: Layout | None, origin: str) -> bool:
    """Whether the entries list feature ids, as opposed to a vector for each node."""
    if not entries or not all(isinstance(entry, list | tuple | dict) for entry in entries):
        return False
    kinds = {type(item) for entry in entries for item in entry}
    if not kinds <= {int, str}:
        return False
    if layout is not None:
        return layout.kind == "ids"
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


def _from_listed(reading: Reading, listed: Listed, layout: Layout) -> Matrix:
    if layout.vocabulary is None:
        found = (i if type(i) is int and 0 <= i < layout.width else -1 for i in listed.ids)
    else:
        place = {name: column for column, name in enumerate(layout.vocabulary)}
        found = (place.get(str(i), -1) for i in listed.ids)
    columns = np.fromiter(found, np.int64, len(listed.ids))
    known = columns >= 0
    if not known.all():
        unseen = sorted({str(listed.ids[entry]) for entry in np.flatnonzero(~known)})
        message = "feature ids not seen in training, left out"
        reading.raw.notes.append(Note("unseen_features", message, len(unseen), tuple(unseen[:3])))
    values = np.ones(len(columns), np.float32) if listed.values is None else listed.values
    where = (listed.nodes[known], columns[known])
    matrix = sparse.csr_array((values[known], where), (reading.raw.num_nodes, layout.width))
    if listed.values is None:
        message = "nodes that list a feature id twice, counted once"
        reading.note("repeated_features", message, _nodes_where(matrix, lambda n: n > 1))
        matrix.data[:] = 1
    return matrix


def _cell_blocks(matrix: Matrix) -> list[Array]:
    """Views of all that is stored."""
    if isinstance(matrix, np.ndarray):
        return [matrix[block] for block in row_blocks(matrix.shape)]
    return [matrix.data]


def _nodes_where(matrix: Matrix, marks: Callable[[Array], Array]) -> Array:
    """The rows that hold a marked cell, or for a sparse matrix a marked entry."""
    if isinstance(matrix, np.ndarray):
        return np.flatnonzero(np.hstack([marks(c).any(axis=1) for c in _cell_blocks(matrix)]))
    entries = np.flatnonzero(marks(matrix.data))
    rows: Array = np.unique(np.searchsorted(matrix.indptr, entries, "right") - 1)
    return rows


def _refuse_infinite(reading: Reading, matrix: Matrix) -> None:
    if len(nodes := _nodes_where(matrix, np.isinf)):
        node = reading.id_at(nodes[0])
        raise InputError(f"a feature of node {node} is infinite, or too large for float32")
