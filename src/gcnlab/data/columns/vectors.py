"""Reading a vector from one cell: a list, or text such as `[0.1, 0.2]` or `0.1;0.2`."""

import re

import numpy as np

from gcnlab.data.raw import Array

LISTS = (list, tuple, np.ndarray)

_START = re.compile(r"[\[({]|array\(|tensor\(|(?:[-+.\deE]+|nan)[,;|\s]")
# What Python prints around the numbers, as in `array([np.float32(0.5)], dtype=float32)`.
_WRAPPING = re.compile(r"array\(|tensor\(|np\.[a-z]+\d*\(|,\s*(?:dtype|device)=[^,)]+")
_NO_VALUE = re.compile(r"\b(?:None|null|NULL|NA)\b")
_AS_SPACES = str.maketrans("[](){},;|", " " * 9)


def parse_vector(cell: object) -> Array | None:
    """Parse a cell as float64 numbers, with NaN for a missing one. Return None for no vector."""
    if isinstance(cell, str):
        cell = _items(cell.strip())
    if not isinstance(cell, LISTS):
        return None
    try:
        if np.ma.isMaskedArray(cell):  # as duckdb gives a list with nulls
            cell = np.ma.filled(np.ma.asarray(cell, np.float64), np.nan)
        return np.asarray(cell, np.float64).reshape(-1)
    except (TypeError, ValueError):
        return None


def _items(text: str) -> list[str] | None:
    if not _START.match(text) or "_" in text:  # Python reads 1_2 as twelve
        return None
    if "(" in text:
        text = _WRAPPING.sub("", text)
    if "N" in text or "null" in text:
        text = _NO_VALUE.sub("nan", text)
    if ";" in text and "." not in text:  # between semicolons, a comma is a decimal mark
        text = text.replace(",", ".")
    return text.translate(_AS_SPACES).split()
