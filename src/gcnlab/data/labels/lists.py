"""Reading several labels from one cell, as in `a|b` or `["a", "b"]`."""

import numpy as np

from gcnlab.data import limits
from gcnlab.data.labels.building import multilabel_target
from gcnlab.data.raw import Array, Series
from gcnlab.data.tables.ids import id_order, id_text
from gcnlab.data.target import Target

_SEPARATORS = "|;,"
_LISTS = (list, tuple, set, np.ndarray)


def spelled_out(series: Series) -> Series:
    """Turn the cells that are Python lists into text, so that they are read as in a file."""
    if series.dtype != object or not any(isinstance(cell, _LISTS) for cell in series):
        return series
    return series.map(lambda c: f"[{'|'.join(map(str, c))}]" if isinstance(c, _LISTS) else c)


def are_lists(texts: list[str]) -> bool:
    """Guess whether the labels are lists, as `a|b` beside `a` is and `Paris, Texas` is not."""
    if all(text.startswith("[") and text.endswith("]") for text in texts):
        return True
    lists = split_lists(texts)
    several = [items for items in lists if len(items) > 1]
    alone = set().union(*(items for items in lists if len(items) == 1))
    if _separator(texts) != ",":
        return bool(several)
    return bool(several) and 2 * sum(items <= alone for items in several) >= len(several)


def to_target(series: Series, labelled: Array) -> Target:
    # `id_text` would read the list `1,0` as the number 1.
    cells = [c if isinstance(c, str) else t for c, t in zip(series, id_text(series), strict=True)]
    distinct, codes = np.unique(np.array(cells, object), return_inverse=True)
    column = str(series.name)
    lists = split_lists([text.strip() for text in distinct])
    names = np.array(sorted(set().union(*lists)), object)
    place = {name: position for position, name in enumerate(names[id_order(names)])}
    limits.refuse_above(len(codes) * len(place), limits.MAX_LABEL_CELLS, "label cells", column)
    flags = np.zeros((len(lists) + 1, len(place)), np.float32)
    flags[-1] = np.nan
    for code, items in enumerate(lists):
        flags[code, [place[item] for item in items]] = 1
    return multilabel_target(flags[np.where(labelled, codes, -1)], list(place), column)


def split_lists(texts: list[str]) -> list[set[str]]:
    """Split each text into its labels, by one separator for all."""
    separator = _separator(texts)
    lists = (text.strip("[]").split(separator) for text in texts)
    return [{item.strip(" '\"") for item in items} - {""} for items in lists]


def _separator(texts: list[str]) -> str:
    return next((mark for mark in _SEPARATORS if any(mark in text for text in texts)), "|")
