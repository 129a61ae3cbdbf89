"""The forms that queries come in, whether of pairs or of triples."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterable
from typing import Any

from gcnlab.data.raw import Array
from gcnlab.errors import InputError

OPEN = ("", "?")


def is_table(given: Any) -> bool:
    """Whether queries come as a frame or a file. A text with no comma can only name a file."""
    if isinstance(given, str):
        return os.path.isfile(given) or "," not in given  # noqa: PTH113
    return hasattr(given, "columns") or isinstance(given, os.PathLike)


def query_columns(listed: Iterable[Any], width: int, form: str) -> Array:
    """Reads queries that are texts or sequences into a [width, queries] array of texts."""
    from gcnlab.data.tables.ids import id_text

    rows = []
    for query in listed:
        if isinstance(query, str):
            query = next(csv.reader([" ".join(query.splitlines())], skipinitialspace=True), [])
        row = list(query) if isinstance(query, Iterable) else [query]
        if len(row) != width:
            raise InputError(
                f"expected {form}, not {','.join(map(str, row))!r}; "
                'put a name that has a comma in "quotes"'
            )
        rows += row
    return id_text(rows).reshape(-1, width).T
