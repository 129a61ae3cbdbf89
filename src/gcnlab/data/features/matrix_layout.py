"""Fitting and applying the imputation and scaling of a feature matrix or of feature ids."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from gcnlab.data import limits
from gcnlab.data.features.files import FeatureIds
from gcnlab.data.features.given_roles import column_name
from gcnlab.data.features.recipe import MatrixLayout
from gcnlab.data.matrices import (
    RESCALE_ABOVE,
    from_blocks,
    mostly_zero,
    row_blocks,
    side_by_side,
    take_rows,
    to_dense,
)
from gcnlab.data.raw import Array, Matrix
from gcnlab.data.reading import Reading
from gcnlab.data.target import needs_float64
from gcnlab.errors import InputError

type Centres = tuple[tuple[int, float, float], ...]  # column, centre and scale

_SAMPLE_ROWS = 1000
_LARGEST = np.finfo(np.float32).max


def fit_layout(reading: Reading, stored: Matrix | FeatureIds, seen: Array | None) -> MatrixLayout:
    """Fit the width, vocabulary, imputed values and scales on the `seen` nodes (default: all)."""
    if isinstance(stored, FeatureIds):
        kept = np.ones(len(stored.ids), bool) if seen is None else np.isin(stored.nodes, seen)
        ids = {stored.ids[entry] for entry in np.flatnonzero(kept)}
        if not ids:
            raise InputError("the feature file lists no feature for any node")
        if all(type(i) is int and 0 <= i < 100 * len(ids) + 10_000 for i in ids):
            return MatrixLayout("ids", max(ids) + 1)
        vocabulary = tuple(sorted(set(map(str, ids))))
        return MatrixLayout("ids", len(vocabulary), vocabulary)
    width = stored.shape[1]
    limits.refuse_above(width, limits.MAX_FEATURES, "features", reading.raw.name)
    if stored is reading.raw.features and reading.raw.published:
        return MatrixLayout("numbers", width)
    _refuse_infinite(reading, stored)
    known = stored if seen is None else take_rows(stored, seen)
    centred = _fit_centres(known)
    known = _to_float32(known, centred)
    if mostly_zero([known]):
        cells = sparse.csr_array(known)
        largest = np.zeros(width)
        np.fmax.at(largest, cells.indices, np.abs(cells.data))
        large = np.flatnonzero(largest > RESCALE_ABOVE)
        scales = tuple((int(column), 0, largest[column]) for column in large)
        return MatrixLayout("numbers", width, rescaled=scales, centred=centred)
    dense = side_by_side([known], as_sparse=False)

    def column_means(cells_of: Callable[[Array], Array]) -> Array:
        """Average each column over the cells that are not NaN."""
        sums: Array | float = 0.0
        counts = 0
        for block in row_blocks(dense.shape):
            cells = cells_of(dense[block])
            filled = ~np.isnan(cells)
            sums += cells.sum(axis=0, dtype=np.float64, where=filled)
            counts += filled.sum(axis=0)
        return np.asarray(sums / np.maximum(counts, 1))

    means = column_means(np.asarray)
    large = np.flatnonzero(np.fmax(np.fmax.reduce(dense), -np.fmin.reduce(dense)) > RESCALE_ABOVE)
    spreads = np.sqrt(column_means(lambda cells: np.square(cells[:, large] - means[large])))
    rescaled = tuple(
        (int(column), float(means[column]), float(spread) or 1.0)
        for column, spread in zip(large, spreads, strict=True)
    )
    return MatrixLayout(
        "numbers", width, means=tuple(means.tolist()), rescaled=rescaled, centred=centred
    )


def apply_layout(reading: Reading, stored: Matrix | FeatureIds, layout: MatrixLayout) -> Matrix:
    if isinstance(stored, FeatureIds) != (layout.kind == "ids"):
        wanted = "lists of feature ids" if layout.kind == "ids" else "a matrix of numbers"
        raise InputError(f"the model was trained on {wanted}, which these features are not")
    matrix = _from_listed(reading, stored, layout) if isinstance(stored, FeatureIds) else stored
    if matrix.shape[1] != layout.width:
        raise InputError(
            f"the features have {matrix.shape[1]:,} columns, "
            f"but the model was trained on {layout.width:,}"
        )
    matrix = _to_float32(matrix, layout.centred)
    if layout.means:
        matrix = side_by_side([matrix], as_sparse=False)
    if len(nodes := _nodes_where(matrix, lambda cells: ~np.isfinite(cells))):
        _refuse_infinite(reading, matrix)
        if layout.means:
            _note_emptied(reading, matrix, layout)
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
    changed = sorted({column for column, _, _ in layout.rescaled + layout.centred})
    message = f"feature columns with values above {RESCALE_ABOVE}, rescaled"
    reading.raw.note_cases("rescaled", message, [f"column {column + 1}" for column in changed])
    return _without_columns(matrix, layout.ignored)


def _without_columns(matrix: Matrix, columns: tuple[int, ...]) -> Matrix:
    if not columns:
        return matrix
    kept = np.delete(np.arange(matrix.shape[1]), columns)
    if isinstance(matrix, np.ndarray):
        return from_blocks((len(matrix), len(kept)), lambda rows: matrix[rows][:, kept])
    return matrix[:, kept]


def _note_emptied(reading: Reading, matrix: Matrix, layout: MatrixLayout) -> None:
    """Note the columns that are now all NaN. One that was so in training has the mean 0."""
    is_empty = np.logical_and.reduce([np.isnan(c).all(axis=0) for c in _cell_blocks(matrix)])
    emptied = np.flatnonzero(is_empty & (np.array(layout.means) != 0))
    if names := [column_name(layout, c) for c in np.setdiff1d(emptied, layout.ignored)]:
        message = f"filled in training and now all NaN: {', '.join(names)}"
        reading.note("emptied_column", message)


def _from_listed(reading: Reading, listed: FeatureIds, layout: MatrixLayout) -> Matrix:
    if layout.vocabulary is None:
        found = (i if type(i) is int and 0 <= i < layout.width else -1 for i in listed.ids)
    else:
        place = {name: column for column, name in enumerate(layout.vocabulary)}
        found = (place.get(str(i), -1) for i in listed.ids)
    columns = np.fromiter(found, np.int64, len(listed.ids))
    known = columns >= 0
    unseen = sorted({str(listed.ids[entry]) for entry in np.flatnonzero(~known)})
    reading.raw.note_cases("unseen_features", "feature ids not seen in training, left out", unseen)
    values = np.ones(len(columns), np.float32) if listed.values is None else listed.values
    where = (listed.nodes[known], columns[known])
    matrix = sparse.csr_array((values[known], where), (reading.raw.num_nodes, layout.width))
    if listed.values is None:
        message = "nodes that list a feature id twice, counted once"
        reading.note("repeated_features", message, _nodes_where(matrix, lambda n: n > 1))
        matrix.data[:] = 1
    return matrix


def _cell_blocks(matrix: Matrix) -> list[Array]:
    """Return writable views that cover all the stored values."""
    if isinstance(matrix, np.ndarray):
        return [matrix[block] for block in row_blocks(matrix.shape)]
    return [matrix.data]


def _nodes_where(matrix: Matrix, marks: Callable[[Array], Array]) -> Array:
    """Find the rows that hold a marked cell, or for a sparse matrix a marked entry."""
    if isinstance(matrix, np.ndarray):
        return np.flatnonzero(np.hstack([marks(c).any(axis=1) for c in _cell_blocks(matrix)]))
    entries = np.flatnonzero(marks(matrix.data))
    return np.unique(np.searchsorted(matrix.indptr, entries, "right") - 1)


def _refuse_infinite(reading: Reading, matrix: Matrix) -> None:
    if len(nodes := _nodes_where(matrix, lambda cells: np.abs(cells) > _LARGEST)):
        node = reading.id_at(nodes[0])
        raise InputError(f"a feature of node {node} is infinite, or too large for float32")


def _fit_centres(matrix: Matrix) -> Centres:
    """Find the columns of large, close numbers, which float32 would round together.

    Among such numbers, a few zeros stand for no value, as in the row of a featureless node.
    """
    sample = matrix[:: max(matrix.shape[0] // _SAMPLE_ROWS, 1)]
    mostly_large = np.flatnonzero((abs(sample) > RESCALE_ABOVE).sum(axis=0) > sample.shape[0] / 4)
    centres = []
    for column in mostly_large.tolist():
        if needs_float64(*_mean_and_std(to_dense(sample[:, [column]]))):
            cells = to_dense(matrix[:, [column]])
            mean, std = _mean_and_std(cells)
            if needs_float64(mean, std) and std > 0 and np.mean(cells == 0) < 0.5:
                centres.append((column, mean, std))
    return tuple(centres)


def _to_float32(matrix: Matrix, centres: Centres) -> Matrix:
    """Standardise the `centres` columns, keeping zeros, and cast. Copy only if need be."""
    if matrix.dtype == np.float32 and not centres:
        return matrix
    centre, scale = np.zeros(matrix.shape[1]), np.ones(matrix.shape[1])
    for column, own_centre, own_scale in centres:
        centre[column], scale[column] = own_centre, own_scale

    def standardised(cells: Array, columns: Array | slice = slice(None)) -> Array:
        with np.errstate(over="ignore"):  # infinities are refused later, with their row
            shifted = (cells - centre[columns]) / scale[columns]
            return np.where(cells == 0, 0, shifted).astype(np.float32)

    if isinstance(matrix, np.ndarray):
        return from_blocks((len(matrix), len(centre)), lambda rows: standardised(matrix[rows]))
    cells = standardised(matrix.data, matrix.indices)
    return sparse.csr_array((cells, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def _mean_and_std(cells: Array) -> tuple[float, float]:
    """Return the mean and standard deviation of the cells that are neither zero nor NaN."""
    numbers = np.asarray(cells[np.abs(cells) > 0], np.float64)
    return float(numbers.mean()), float(numbers.std())
