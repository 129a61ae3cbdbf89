"""Choosing the columns that tie the two tables together: source, target and id."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from gcnlab.data.tables.ids import distinct, id_text, spell_ids
from gcnlab.data.tables.names import (
    ATTRIBUTE_WORDS,
    ID_WORDS,
    SOURCE_WORDS,
    TARGET_WORDS,
    find_column,
    is_unnamed,
    listed,
    name_words,
)
from gcnlab.data.tables.table import Table
from gcnlab.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_ROWS = 5000
_PAIRED_WORDS = (
    ("1", "2"),
    ("0", "1"),
    ("a", "b"),
    ("u", "v"),
    ("i", "j"),
    ("follower", "followee"),
)


def id_set(column: pd.Series) -> set[str]:
    try:
        return set(spell_ids(distinct(column)[1])) - {""}
    except TypeError:  # cells that hold lists are no ids
        return set()


def id_candidates(nodes: pd.DataFrame) -> list[str]:
    """The columns varied enough to hold ids, judged cheaply because tables can be wide."""
    head = nodes.iloc[:SAMPLE_ROWS].to_numpy(dtype=object).T
    variety = [
        len(np.unique(cells.astype(float)) if dtype == np.float64 else set(map(str, cells)))
        for cells, dtype in zip(head, nodes.dtypes, strict=True)
    ]
    return [name for name, n in zip(nodes.columns, variety, strict=True) if 2 * n > max(variety)]


def find_ends(
    edges: Table,
    source: str | int | None,
    target: str | int | None,
    node_ids: Callable[[], set[str]],
) -> tuple[str, str]:
    """The source and target columns: as given, by name, or else by what they hold."""
    origin = edges.origin
    if len(edges.names) < 2:
        raise InputError(
            f"{origin} needs a source and a target column, but has only {listed(edges.names)}; "
            "separate cells by commas, semicolons, tabs or spaces"
        )
    ends = [
        None if e is None else find_column(edges.names, e, origin=origin) for e in (source, target)
    ]
    if ends[0] is not None and ends[0] == ends[1]:
        raise InputError(f"{origin}: --source and --target are both the column {ends[0]!r}")
    for side, words in enumerate((SOURCE_WORDS, TARGET_WORDS)):
        ends[side] = ends[side] or _named([n for n in edges.names if n not in ends], words)
    if None in ends:
        if source is None and target is None and len(edges.names) > 2:
            ends = [None, None]  # one telling name is no pair: `target` may be a label
        fixed = [end for end in ends if end is not None]
        rest = iter(name for name in _by_content(edges, fixed, node_ids) if name not in fixed)
        ends = [end or next(rest) for end in ends]
    return str(ends[0]), str(ends[1])


def _named(names: list[str], words: frozenset[str]) -> str | None:
    found = [n for n in names if words & set(name_words(n)) and not _is_attribute(n)]
    plain = [n for n in found if set(name_words(n)) <= words | ID_WORDS | {"node"}]
    found = plain or found
    return found[0] if len(found) == 1 else None


def _is_attribute(name: str) -> bool:
    return not ATTRIBUTE_WORDS.isdisjoint(name_words(name))


def _by_content(edges: Table, fixed: list[str], node_ids: Callable[[], set[str]]) -> list[str]:
    headerless = all(map(is_unnamed, edges.names))
    names = edges.names

    def narrow(kept: Iterable[str]) -> list[str]:
        chosen = {*kept, *fixed}
        return [name for name in names if name in chosen] if len(chosen) >= 2 else names

    if not headerless:
        names = narrow(
            name
            for name in names
            if not (is_unnamed(name) or _is_attribute(name))
            and name_words(name) not in (["id"], ["edge", "id"])
        )
        pairs = [(a, b) for a in names for b in names if _are_paired(a, b)]
        if len(pairs) == 1 and set(fixed) <= set(pairs[0]):
            return list(pairs[0])
    if len(names) == 2:
        return names

    sample = edges.frame(names[:50], limit=SAMPLE_ROWS)
    held = {name: id_set(sample[name]) for name in sample.columns}
    if known := node_ids():
        names = narrow(n for n, ids in held.items() if 2 * len(ids & known) > len(ids))
        if len(names) == 2:
            return names
    sharing = [
        [a, b]
        for a, b in combinations([name for name in names if name in held], 2)
        if len(held[a] & held[b]) > 0.2 * max(len(held[a]), len(held[b])) and set(fixed) <= {a, b}
    ]
    # Without a header the ends come first, unless one numbers the rows or others fit better.
    by_custom = headerless and set(fixed) <= set(names[:2]) and not _counts_rows(sample[names[0]])
    if by_custom and (not sharing or held[names[0]] & held[names[1]]):
        return names[:2]
    if len(sharing) == 1 and not _counts_rows(sample[sharing[0][0]]):
        return sharing[0]
    raise InputError(
        f"{edges.origin}: cannot tell which two of the columns {listed(names)} are an edge's "
        "ends; name them with --source and --target"
    )


def _are_paired(first: str, second: str) -> bool:
    """As `id_1` and `id_2`, or `u` and `v`."""
    a, b = name_words(first), name_words(second)
    return bool(a and b) and a[:-1] == b[:-1] and (a[-1], b[-1]) in _PAIRED_WORDS


def _counts_rows(column: pd.Series) -> bool:
    cells = id_text(column).tolist()
    return len(cells) >= 20 and any(
        cells == [str(start + n) for n in range(len(cells))] for start in (0, 1)
    )


def find_id(
    nodes: pd.DataFrame, sampled: set[str], every: Callable[[], set[str]], *, origin: str
) -> str:
    """The node column that holds the edges' ids. `every` id is fetched only to break a tie."""
    names = id_candidates(nodes)
    if sampled and not any("." in text for text in sampled):  # spares reading whole measurements
        names = [name for name in names if not _holds_fractions(nodes[name])] or names
    if len(names) == 1:
        return names[0]
    held = {name: id_set(nodes[name]) for name in names}

    def best(wanted: set[str], slack: float) -> list[str]:
        found = {name: len(wanted & held[name]) for name in names}
        return [name for name in names if found[name] >= max(found.values()) * (1 - slack)]

    names = best(sampled, slack=0.1)
    names = [name for name in names if not is_unnamed(name)] or names  # a saved pandas index
    variety = max(len(held[name]) for name in names)
    names = [name for name in names if len(held[name]) == variety]
    if len(names) > 1 and sampled:
        wanted = every()
        names = [name for name in names if wanted <= held[name]] or best(wanted, slack=0.1)

    names.sort(key=lambda name: (_id_likeness(name), name))
    first = id_text(nodes[names[0]]) if len(names) > 1 else None
    rivals = [name for name in names[1:] if (id_text(nodes[name]) != first).any()]
    if not sampled & held[names[0]]:  # the edges tell nothing, so the name must
        if sampled or all(map(is_unnamed, names)):
            return names[0]  # where there are edges, the caller explains the mismatch
        rivals = [name for name in rivals if _id_likeness(name) == _id_likeness(names[0])]
    if rivals:
        raise InputError(
            f"{origin}: the edges could refer to column {listed([names[0], *rivals], 'or')}; "
            "name the right one with --id"
        )
    return names[0]


def _holds_fractions(column: pd.Series) -> bool:
    first = id_set(column.iloc[:100])
    return 2 * sum(bool(re.fullmatch(r"-?\d*\.\d+", text)) for text in first) > len(first)


def _id_likeness(name: str) -> int:
    words = set(name_words(name))
    return 0 if words & ID_WORDS else 1 if words & {"node", "name", "user", "key"} else 2
