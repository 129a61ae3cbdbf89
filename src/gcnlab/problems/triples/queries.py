"""Triples with a head or a tail left open, as users type them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import Array
from gcnlab.errors import InputError, unknown
from gcnlab.problems.queries import OPEN, is_table, query_columns
from gcnlab.problems.triples.data import TripleDataset
from gcnlab.problems.triples.files import ROLES, find_roles, open_triples

_MOST_SUGGESTED = 100_000  # names to search for a near spelling


def read_queries(given: Any, data: TripleDataset) -> Array:
    """Reads queries as [3, queries] numbers of head, relation and tail, with -1 for an open end.

    `given` is a table or its path, one query, or a list of them. A query is three names, or
    those as a line of CSV; `?` or nothing leaves an end open.
    """
    import pandas as pd

    cells = _from_table(given, data) if is_table(given) else _from_list(given)
    if not cells.size:
        raise InputError("there is no query to answer")
    is_open = np.isin(cells, OPEN)
    if len(bad := np.flatnonzero(is_open[1] | (is_open[0] & is_open[2]))):
        raise InputError(
            f"query {bad[0] + 1} ({','.join(cells[:, bad[0]])}) needs a relation, "
            "and a head or a tail"
        )
    entities = pd.Index(data.ids, dtype=object)
    indexes = entities, pd.Index(data.typed.names, dtype=object), entities
    numbers = np.stack([index.get_indexer(own) for index, own in zip(indexes, cells, strict=True)])
    for query, part in np.argwhere(((numbers < 0) & ~is_open).T)[:1]:
        what, typed = "relation" if part == 1 else "entity", cells[part, query]
        raise InputError(
            f"query {query + 1}: {unknown(what, typed, indexes[part][:_MOST_SUGGESTED])}"
        )
    return np.where(is_open, -1, numbers)


def _from_table(source: Any, data: TripleDataset) -> Array:
    from gcnlab.data.tables.database import database
    from gcnlab.data.tables.ids import id_text

    with database() as db:
        table = open_triples(db, source, LoadOptions(), what="queries", guess_header=False)
        frame = table.frame(list(find_roles(table, LoadOptions(), by_content=False).values()))
    cells = np.stack([id_text(frame[name]) for name in frame.columns])
    trained = [getattr(data.recipe, role) for role in ROLES]
    return cells[:, 1:] if cells[:, :1].ravel().tolist() == trained else cells


def _from_list(given: Any) -> Array:
    def is_cell(part: Any) -> bool:
        return "," not in part if isinstance(part, str) else not isinstance(part, Iterable)

    listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if len(listed) == 3 and any(map(is_cell, listed)) and isinstance(given, tuple):
        listed = [listed]
    return query_columns(listed, 3, "HEAD,RELATION,? or ?,RELATION,TAIL")
