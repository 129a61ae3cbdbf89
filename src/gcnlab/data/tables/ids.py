"""The canonical text of ids and labels, and the canonical order of nodes."""

import re
from datetime import datetime, time
from typing import Any

import numpy as np

from gcnlab.data.raw import Array
from gcnlab.data.tables.database import database

# Three zeros are left out because 1.000 may be a thousand.
_WHOLE = re.compile(r"(?:-(?=0))?(0|-?[1-9]\d*)(?:[.,]00?|\.0{4,})")
_SAVETXT = re.compile(r"-?\d\.\d{18}e\+[01]\d")  # how numpy.savetxt writes a whole number


def distinct(values: Any) -> tuple[Array, Array]:
    """Return each value's index among the distinct values (-1 if missing), and those values."""
    import pandas as pd

    if not isinstance(values, np.ndarray | pd.Series | pd.Index):
        values = pd.Series(list(values), dtype=object)
    if values.dtype == object or isinstance(values.dtype, pd.StringDtype):
        values = np.asarray(values, dtype=object)
    codes, uniques = pd.factorize(values)
    if uniques.dtype.kind == "M":
        uniques = pd.DatetimeIndex(uniques).astype(object)
    return codes, np.asarray(uniques)


def id_text(values: Any) -> Array:
    """Convert ids or labels of any type to an object array of `str`, with `""` if missing.

    Text stays as typed (`0001` is not `1`, `NA` is an id), less the spaces around it. A whole
    number loses the `.0` that it gains by passing through a float column.
    """
    from pandas.api.types import infer_dtype

    if getattr(getattr(values, "dtype", None), "kind", None) == "O":
        cells = np.asarray(values, dtype=object)
        # Spelling each distinct value once pays for labels, but not for ids.
        if infer_dtype(cells, skipna=False) == "string" and len(set(cells[:1000])) > 900:
            return spell_ids(cells)
    codes, uniques = distinct(values)
    return np.append(spell_ids(uniques), "")[codes]


def spell_ids(present: Array) -> Array:
    """Apply `id_text` to values of which none is missing."""
    items = present if present.dtype.kind == "f" else present.tolist()  # float32 keeps its digits
    texts = [(item if type(item) is str else _spell(item)).strip() for item in items]
    joined = "".join(texts)
    if "." in joined or "," in joined:
        texts = [_without_fraction(t) if t[-1:] == "0" or "e+" in t else t for t in texts]
    return np.fromiter(texts, object, len(texts))


def _spell(value: object) -> str:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return str(value.date())
    return str(value)


def _without_fraction(text: str) -> str:
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return _spell(float(text)) if _SAVETXT.fullmatch(text) else text


def id_order(ids: Any) -> Array:
    """Argsort text ids: plain integers first, by value, and then the rest by code point."""
    import pandas as pd

    if len(ids) == 0:
        return np.empty(0, np.int64)
    frame = pd.DataFrame({"id": pd.Series(np.asarray(ids), dtype=object), "i": np.arange(len(ids))})
    with database() as db:
        db.sql.register("ids", frame)
        order = db.sql.execute(
            """SELECT i FROM (SELECT id::VARCHAR AS id, i FROM ids) ORDER BY
               CASE WHEN regexp_full_match(id, '0|-?[1-9][0-9]{0,36}') THEN id::HUGEINT END
               NULLS LAST, id, i"""
        ).fetchnumpy()["i"]
    return np.asarray(order, dtype=np.int64)


def distinct_texts(values: Any) -> tuple[Array, list[str]]:
    """Return each cell's index (-1 if empty) among the sorted distinct texts, and those texts."""
    import pandas as pd

    cells = id_text(values)
    texts = pd.unique(cells[cells != ""])
    texts = texts[id_order(texts)]
    return pd.Index(texts, dtype=object).get_indexer(cells), list(texts)
