"""Finding nodes that are copies of each other, so that a split keeps them together.

Copies have the same features, or the same neighbours, where that is too unlikely to be chance.
"""

import numpy as np
from scipy import sparse

from gcnlab.data.matrices import row_blocks
from gcnlab.data.raw import Array, Matrix, RawGraph, Split
from gcnlab.data.reading import Reading
from gcnlab.data.target import Target

# Equal rows are copies if chance would give each fewer equal rows than this.
_CHANCE_TWINS = 0.01
_CHANCE_NEAR_TWINS = 1e-8  # for rows that are equal only in part
# A larger group with several labels is a category, such as a town with its own columns.
_MOST_WITH_MIXED_LABELS = 4
_FEWEST_NEIGHBOURS = 3
_BLOCKS = 4  # of columns, in one of which copies in a table may differ
_COLUMNS_JUDGED = 32


def find_duplicates(
    raw: RawGraph, features: Matrix, target: Target, is_table: bool
) -> Array | None:
    """Return, for each node, the first labelled node that it copies, or else the node itself.

    Return None if there are no copies. `features` must leave out structural features. Rows of a
    table may differ in a few columns, such as the date on which each was saved.
    """
    nodes = np.flatnonzero(target.labelled)
    labels = _hashes(target.values[nodes].reshape(len(nodes), -1))
    sends = _adjacency(raw)
    found = [_copies(rows, nodes, labels) for rows in (features, sends, sends + sends.T)]
    if is_table and features.shape[1] >= _BLOCKS:
        block = np.arange(features.shape[1]) * _BLOCKS // features.shape[1]
        found += [
            _copies(features[:, block != n], nodes, labels, _CHANCE_NEAR_TWINS)
            for n in range(_BLOCKS)
        ]
    copies, originals = np.hstack(found)
    if not len(copies):
        return None
    return first_connected(copies, originals, raw.num_nodes)


def note_parted(reading: Reading, originals: Array, split: Split) -> None:
    """Note the test nodes that have a duplicate in the training part of a given split."""
    parted = split.test[np.isin(originals[split.test], originals[split.train])]
    message = "test nodes with the same features or neighbours as a training node"
    reading.note("parted_duplicates", message, parted)


def first_connected(ones: Array, others: Array, count: int) -> Array:
    """Return, for each of `count` items, the first item in its connected component."""
    from scipy.sparse.csgraph import connected_components

    pairs = sparse.csr_array((np.ones(len(ones), bool), (ones, others)), (count, count))
    component = connected_components(pairs, directed=False)[1]
    return np.asarray(np.unique(component, return_index=True)[1][component])


def _adjacency(raw: RawGraph) -> sparse.csr_array:
    kept = raw.source != raw.target
    entries = np.ones(np.count_nonzero(kept), bool), (raw.source[kept], raw.target[kept])
    return sparse.csr_array(entries, (raw.num_nodes, raw.num_nodes))


def _copies(rows: Matrix, nodes: Array, labels: Array, chance: float = _CHANCE_TWINS) -> Array:
    """Return [2, count]: the `nodes` whose row copies an earlier one's, and that earlier node."""
    _, first, group, sizes = np.unique(_hashes(rows)[nodes], True, True, True)
    mixed = np.bincount(group, labels != labels[first][group]) > 0
    suspects = np.flatnonzero((sizes > 1) & ~(mixed & (sizes > _MOST_WITH_MIXED_LABELS)))
    if len(suspects):
        twins = _twins_by_chance(rows, nodes[first[suspects]], sizes[suspects])
        suspects = suspects[twins < chance]
    chosen = np.isin(group, suspects) & (first[group] != np.arange(len(nodes)))
    return np.stack([nodes[chosen], nodes[first[group[chosen]]]])


def _twins_by_chance(rows: Matrix, chosen: Array, sizes: Array) -> Array:
    """Estimate how many equal rows each chosen one would have if columns were independent.

    Zeros count as certain. A value's frequency is taken among the rows outside its group.
    """
    count, width = rows.shape
    if isinstance(rows, np.ndarray):
        rows = sparse.csr_array(rows[:, :: width // _COLUMNS_JUDGED + 1])
    own = rows[chosen]
    lengths = np.diff(own.indptr)
    owner = np.repeat(np.arange(len(chosen)), lengths)
    if rows.dtype == bool:
        frequency = np.bincount(rows.indices, minlength=width)[own.indices]
    else:
        every, wanted = np.sort(_entry_keys(rows)), _entry_keys(own)
        frequency = every.searchsorted(wanted, "right") - every.searchsorted(wanted)
    shares = (frequency - sizes[owner] + 0.5) / (count - sizes[owner] + 0.5)
    twins = count * np.exp(np.bincount(owner, np.log(shares), len(chosen)))
    fewest = _FEWEST_NEIGHBOURS if rows.dtype == bool else 1
    return np.where(lengths >= fewest, twins, np.inf)


def _entry_keys(rows: sparse.csr_array) -> Array:
    """Pack each entry's column and value into one number."""
    return np.asarray(rows.indices.astype(np.uint64) << 32 | _bits(rows.data))


def _bits(values: Array) -> Array:
    return (values.astype(np.float32) + np.float32(0)).view(np.uint32)  # adding 0 makes -0 plain


def _hashes(rows: Matrix) -> Array:
    """Hash each row to 64 bits, by integer sums that wrap around and so ignore order."""
    odd = np.random.default_rng(0).integers(2**64, size=rows.shape[1], dtype=np.uint64) | 1
    if isinstance(rows, np.ndarray):
        blocks = (_bits(rows[block]) @ odd for block in row_blocks(rows.shape))
        return np.concatenate([np.empty(0, np.uint64), *blocks])
    terms = odd[rows.indices] if rows.dtype == bool else odd[rows.indices] * _bits(rows.data)
    sums = np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])
    return np.asarray(np.diff(sums[rows.indptr]))
