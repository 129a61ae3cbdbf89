"""What a graph file's node attributes are: their declared types, names and drawing data."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

_WHOLE_TYPES = {"int", "integer", "long", "short", "byte", "biginteger"}
_REAL_TYPES = {"float", "double", "bigdecimal"}
_NAMES = {"label", "name", "id", "shared name", "suid"}  # the last two are Cytoscape's
_DRAWING = {"x", "y", "z", "r", "g", "b", "color", "shape", "size"}
_MOSTLY_DISTINCT = 0.9


def typed_value(text: str | None, declared: str | None) -> Any:
    """An XML value in its declared type. What does not fit stays text."""
    text = (text or "").strip()
    if not text:
        return None
    try:
        if declared in _WHOLE_TYPES:
            return int(text)
        if declared in _REAL_TYPES:
            return float(text)
    except ValueError:
        return text
    if declared and declared.removeprefix("list") in _WHOLE_TYPES | _REAL_TYPES:
        return "[" + ", ".join(re.findall(r"[^\s,;|\[\]]+", text)) + "]"
    return text


def with_declared_codes(columns: pd.DataFrame, texts: Collection[str] | None) -> pd.DataFrame:
    """Whole numbers that are declared as text are codes, so their columns become categories.

    Without `texts`, the values are Python's, and each declares its own type.
    """
    names = [name for name in columns if texts is None or name in texts]
    return columns.astype({name: "category" for name in names if _holds_codes(columns[name])})


def _holds_codes(column: pd.Series) -> bool:
    values = column.dropna()
    is_code = (isinstance(value, str) and value.isdecimal() for value in values)
    return all(is_code) and values.nunique() > 2  # two values are one feature either way


def find_non_features(columns: pd.DataFrame, own_keys: Collection[str]) -> dict[str, str]:
    """The attributes that name or draw the nodes, each with what it holds.

    A layout is computed from every edge, so as a feature it would give held-out links away.
    `own_keys` are the GraphML attributes whose key is their name, as Gephi writes its drawing.
    """
    found = {
        name: "names"
        for name in columns
        if name.lower() in _NAMES and _is_mostly_distinct(columns[name])
    }
    drawing = _DRAWING.intersection(columns)
    has_colour = {"r", "g", "b"} <= drawing or "color" in drawing
    parts = ({"x", "y"} <= drawing) + has_colour + ("size" in drawing)
    by_gephi = drawing <= set(own_keys) and "color" not in drawing
    if parts < (2 if by_gephi else 3):  # alone, each may well be a measurement
        drawing = set()
    return found | {name: "drawing data" for name in columns if name in drawing | {"pos"}}


def _is_mostly_distinct(column: pd.Series) -> bool:
    values = column.dropna().map(str)
    return bool(values.nunique() > _MOSTLY_DISTINCT * len(values))
