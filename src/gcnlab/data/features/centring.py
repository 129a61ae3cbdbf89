"""Centring a matrix's columns of large, close numbers, which float32 would round together."""

import numpy as np
from scipy import sparse

from gcnlab.data.blocks import from_blocks
from gcnlab.data.matrices import RESCALE_ABOVE, to_dense
from gcnlab.data.raw import Array, Matrix
from gcnlab.data.target import needs_float64

type Centres = tuple[tuple[int, float, float], ...]  # column, centre and scale

_SAMPLE_ROWS = 1000


def fit_centres(matrix: Matrix) -> Centres:
    """Among such numbers, a few zeros stand for no value, as in the row of a featureless node."""
    sample = matrix[:: max(matrix.shape[0] // _SAMPLE_ROWS, 1)]
    mostly_large = np.flatnonzero((abs(sample) > RESCALE_ABOVE).sum(axis=0) > sample.shape[0] / 4)
    centres = []
    for column in mostly_large.tolist():
        if not _are_close(_present(to_dense(sample[:, [column]]))):
            continue
        cells = to_dense(matrix[:, [column]])
        numbers = _present(cells)
        if _are_close(numbers) and numbers.std() > 0 and np.mean(cells == 0) < 0.5:
            centres.append((column, float(numbers.mean()), float(numbers.std())))
    return tuple(centres)


def to_float32(matrix: Matrix, centres: Centres) -> Matrix:
    """The matrix itself, if there is nothing to change. Zeros stay zeros."""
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


def _present(cells: Array) -> Array:
    return np.asarray(cells[np.abs(cells) > 0], np.float64)


def _are_close(numbers: Array) -> bool:
    return needs_float64(numbers.mean(), numbers.std())
