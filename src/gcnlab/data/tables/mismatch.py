"""Explaining why most of the edges' ids are not in the node table."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from gcnlab.data.names import listed
from gcnlab.data.tables.id_column import id_candidates, id_set

if TYPE_CHECKING:
    import pandas as pd

_SLIPS: dict[str, Callable[[str], str]] = {
    "they differ in upper and lower case": str.casefold,
    "one table has lost its leading zeros, as spreadsheets cause": lambda text: text.lstrip("0"),
    "they differ in spaces, quotes or separators": lambda text: re.sub(r"[\W_]", "", text),
    "one table adds a prefix to them": lambda text: re.sub(r"^\D*0*(?=\d)", "", text),
}


def likely_cause(unknown: list[str], nodes: pd.DataFrame, id_column: str) -> str:
    def explains(wanted: list[str], held: set[str]) -> bool:
        return 2 * sum(text in held for text in wanted) > len(wanted)

    for name in id_candidates(nodes):
        if name != id_column and explains(unknown, id_set(nodes[name])):
            return f"they are in column {name!r}, so pass --id {name!r}"
    ids = id_set(nodes[id_column])
    for cause, undo in _SLIPS.items():
        if explains([undo(text) for text in unknown], set(map(undo, ids))):
            return f"{cause}; spell them alike in both"
    if any(re.fullmatch(r"\d[.,]\d+E\+\d+", text) for text in (*unknown, *ids)):
        return "a spreadsheet has rounded long ids to a form like 1.2E+15; export them as text"
    return (
        f"that column holds {listed(sorted(ids)[:3])}, so check that the tables belong together, "
        "are not swapped or cut short, and that --id, --source and --target are right"
    )
