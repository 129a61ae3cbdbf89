"""Parsing `predict --only`: ids as a,b,c, or as @FILE with one per line."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path

from gcnlab.errors import InputError
from gcnlab.formulas import unescape_formula


def read_id_lists(texts: Iterable[str], header: str) -> list[str]:
    """Return every listed id. A file may start with `header`, the name of the id column."""
    if not (ids := [one for text in texts for one in _listed_ids(text, header)]):
        raise InputError("--only lists no id")
    return ids


def _listed_ids(text: str, header: str) -> list[str]:
    """Read @FILE, or else parse a line of CSV, in which an id with a comma can be quoted."""
    if text.startswith("@"):
        path = Path(text[1:])
        if os.path.isfile(path) or path.suffix.lower() in (".txt", ".csv", ".tsv"):  # noqa: PTH113
            return _ids_in_file(path, header)
    return [one.strip() for one in next(csv.reader([text]), []) if one.strip()]


def _ids_in_file(path: Path, header: str) -> list[str]:
    """Read one id per line, which may be quoted as in a CSV file."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    ids = [unescape_formula(",".join(cells).strip()) for cells in csv.reader(lines) if any(cells)]
    ids = [one for one in ids if one]
    return ids[1:] if ids[:1] == [header] else ids
