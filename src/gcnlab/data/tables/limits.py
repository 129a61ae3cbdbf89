"""How large a table may be. Packed files are measured before anything is built from them."""

from __future__ import annotations

import gzip
import re
import zipfile
from pathlib import Path

from gcnlab.data.limits import MAX_EXPANSION
from gcnlab.errors import InputError

MAX_TEXT_BYTES = 16 * 2**30
MAX_ROW_BYTES = 8 * 2**20
MAX_COLUMNS = 50_000
MAX_ROWS = 500_000_000
MAX_PARQUET_CELLS = 4_000_000_000
MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_SHEET_CELLS = 100_000_000
EXPANSION_ALLOWANCE = 256 * 2**20

_CHUNK = 2**22


def check_limit(amount: int, limit: int, unit: str, *, origin: str) -> None:
    if amount > limit:
        raise InputError(f"{origin} is too large: the limit is {limit:,} {unit}")


def _check_expansion(unpacked: int, packed: int, limit: int, *, origin: str) -> None:
    check_limit(unpacked, limit, "bytes once unpacked", origin=origin)
    if unpacked > max(EXPANSION_ALLOWANCE, MAX_EXPANSION * packed):
        raise InputError(
            f"{origin} expands past the limit of {MAX_EXPANSION} times its size; "
            "if it really is a table, give it as plain CSV"
        )


def check_gzip(path: Path, *, origin: str) -> None:
    # The size in a gzip's trailer wraps at 4 GiB and is not binding, so count.
    with path.open("rb") as packed, gzip.open(packed) as stream:
        while stream.read(_CHUNK):
            _check_expansion(stream.tell(), packed.tell(), MAX_TEXT_BYTES, origin=origin)


def check_workbook(path: Path, *, origin: str) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        unpacked = sum(member.file_size for member in members)
        _check_expansion(unpacked, path.stat().st_size, MAX_WORKBOOK_BYTES, origin=origin)
        for member in members:
            # A sheet is read as a full rectangle, so one far-off cell can cost gigabytes.
            # Reading to the end also lets zipfile reject a member that lied about its size.
            height = width = 0
            with archive.open(member) as stream:
                tail = b""
                while chunk := stream.read(_CHUNK):
                    cells = re.findall(rb""" r=["']([A-Z]{1,3})(\d{1,9})[^>]*[^/]>""", tail + chunk)
                    tail = chunk[-200:]
                    if cells:
                        letters, rows = zip(*cells, strict=True)
                        width = max(width, *map(_column_number, set(letters)))
                        height = max(height, *map(int, set(rows)))
                    check_limit(height * width, MAX_SHEET_CELLS, "cells in a sheet", origin=origin)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
