"""Pairs of nodes, or sources with an open target, as users type them."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
import pandas as pd

from gcnlab.data.dataset import Dataset
from gcnlab.data.names import SOURCE_WORDS, TARGET_WORDS, fold
from gcnlab.data.raw import Array
from gcnlab.data.tables.ids import id_text
from gcnlab.data.tables.sources import read_table
from gcnlab.errors import InputError
from gcnlab.problems.queries import OPEN, is_table, query_columns

_log = logging.getLogger("gcnlab")


def read_pairs(given: Any, data: Dataset) -> Array:
    """Reads queries as [2, queries] node positions, with -1 for an open target.

    `given` is a table or its path, one query, or a list of them. A query is two ids, or those as
    a line of CSV; `?` or nothing leaves the target open.
    """
    cells = _from_table(given, data) if is_table(given) else _from_list(given)
    if not cells.size:
        raise InputError("there is no query to answer")
    ids = np.array(data.prefixes, object)[:, None] + cells
    pairs: Array = pd.Index(data.ids, dtype=object).get_indexer(ids.ravel()).reshape(2, -1)
    unknown = (pairs < 0) & ~(np.isin(cells, OPEN) & [[False], [True]])
    for query, end in np.argwhere(unknown.T)[:1]:
        raise InputError(f"query {query + 1}: the id {cells[end, query]!r} is not in this graph")
    for query in np.flatnonzero(pairs[0] == pairs[1])[:1]:
        raise InputError(f"query {query + 1} pairs {cells[0, query]!r} with itself")
    return pairs


def _from_table(source: Any, data: Dataset) -> Array:
    """Reads a table's queries from the columns named like edge ends, or from its only two.

    A lone column lists sources.
    """
    frame = read_table(source, what="queries", header=False)
    cells, names = np.stack([id_text(frame[name]) for name in frame.columns]), list(frame.columns)
    first_row = {prefix + cell for prefix in data.prefixes for cell in cells[:, :1].ravel()}
    has_header = len(frame) and names[0] == "1" and first_row.isdisjoint([*data.ids, "?"])
    if has_header:
        cells, names = cells[:, 1:], list(cells[:, 0])
    ends = (data.recipe.source, SOURCE_WORDS), (data.recipe.target, TARGET_WORDS)
    named = [
        [n for n, name in enumerate(names) if name == trained or fold(name) in words]
        for trained, words in ends
    ]
    if len(named[0]) == len(named[1]) == 1:
        return cells[[named[0][0], named[1][0]]]
    if len(cells) > 2:
        raise InputError("queries need two columns, or columns called source and target")
    if has_header and not named[0]:
        _log.warning(f"the first row of the queries, {','.join(names)!r}, was taken as a header")
    return cells if len(cells) == 2 else np.vstack([cells, np.full_like(cells, "?")])


def _from_list(given: Any) -> Array:
    if hasattr(given, "ndim") and given.ndim == 2 and given.shape[0] == 2:
        raise InputError("an array of two rows could be an edge_index; give a list of pairs")
    given = given.tolist() if hasattr(given, "tolist") else given
    alone = isinstance(given, tuple) and not any(isinstance(part, tuple | list) for part in given)
    listed = [given] if alone or isinstance(given, str | int | float) else given
    return query_columns(listed, 2, "SOURCE,TARGET or SOURCE,?")
