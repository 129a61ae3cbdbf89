"""Choosing the node table's id column."""

import re
from collections.abc import Callable

import numpy as np

from gcnlab.data.names import ID_WORDS, is_unnamed, name_words, quoted
from gcnlab.data.raw import DataFrame, Series
from gcnlab.data.tables.ids import distinct, id_text, spell_ids
from gcnlab.errors import InputError

SAMPLE_IDS = 5000
_MISMATCHES: dict[str, Callable[[str], str]] = {
    "they differ in upper and lower case": str.casefold,
    "one table has lost its leading zeros, as spreadsheets cause": lambda text: text.lstrip("0"),
    "they differ in spaces, quotes or separators": lambda text: re.sub(r"[\W_]", "", text),
    "one table adds a prefix to them": lambda text: re.sub(r"^\D*0*(?=\d)", "", text),
}


def id_set(column: Series) -> set[str]:
    try:
        return set(spell_ids(distinct(column)[1])) - {""}
    except TypeError:  # cells that hold lists are no ids
        return set()


def id_candidates(nodes: DataFrame) -> list[str]:
    """List the columns whose first rows are varied enough to hold ids."""
    head = nodes.iloc[:SAMPLE_IDS].to_numpy(dtype=object).T
    variety = [
        len(np.unique(cells.astype(float)) if dtype == np.float64 else set(map(str, cells)))
        for cells, dtype in zip(head, nodes.dtypes, strict=True)
    ]
    return [name for name, n in zip(nodes.columns, variety, strict=True) if 2 * n > max(variety)]


def find_id(
    nodes: DataFrame, sampled: set[str], every: Callable[[], set[str]], *, origin: str
) -> str:
    """Find the node column that holds the edges' `sampled` ids. `every()` id breaks a tie."""
    names = id_candidates(nodes)
    if sampled and not any("." in text for text in sampled):  # spares reading whole measurements
        names = [name for name in names if not holds_fractions(nodes[name])] or names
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
            f"{origin}: the edges could refer to column {quoted([names[0], *rivals], 'or')}; "
            "name the right one with --id"
        )
    return names[0]


def holds_fractions(column: Series) -> bool:
    first = id_set(column.iloc[:100])
    return 2 * sum(bool(re.fullmatch(r"-?\d*\.\d+", text)) for text in first) > len(first)


def _id_likeness(name: str) -> int:
    words = set(name_words(name))
    return 0 if words & ID_WORDS else 1 if words & {"node", "name", "user", "key"} else 2


def likely_cause(unknown: list[str], nodes: DataFrame, id_column: str) -> str:
    """Explain why the `unknown` ids of the edges are not in the node table."""

    def explains(wanted: list[str], held: set[str]) -> bool:
        return 2 * sum(text in held for text in wanted) > len(wanted)

    for name in id_candidates(nodes):
        if name != id_column and explains(unknown, id_set(nodes[name])):
            return f"they are in column {name!r}, so pass --id {name!r}"
    ids = id_set(nodes[id_column])
    for cause, undo in _MISMATCHES.items():
        if explains([undo(text) for text in unknown], set(map(undo, ids))):
            return f"{cause}; spell them alike in both"
    if any(re.fullmatch(r"\d[.,]\d+E\+\d+", text) for text in (*unknown, *ids)):
        return "a spreadsheet has rounded long ids to a form like 1.2E+15; export them as text"
    return (
        f"that column holds {quoted(sorted(ids)[:3])}, so check that the tables belong together, "
        "are not swapped or cut short, and that --id, --source and --target are right"
    )
