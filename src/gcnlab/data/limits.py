"""Size limits for input, and the checks that enforce them before a file is expanded."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from gcnlab.errors import InputError

MAX_NODES = 500_000_000
MAX_EDGES = 1_000_000_000  # stored both ways, they still fit 32-bit offsets
MAX_RELATIONS = 20_000
MAX_ENTITIES = 1 << 24  # so that a triple fits one 64-bit key, and a rank one float32
MAX_FEATURES = 10_000_000
MAX_LABEL_CELLS = 2_000_000_000  # nodes times labels, for multi-label targets
MAX_ARRAY_BYTES = 32 * 2**30  # one npy file, or an archive once expanded
MAX_TEXT_BYTES = 4 * 2**30  # XML, GML, JSON or one OGB file, once expanded
MAX_TABLE_BYTES = 16 * 2**30  # delimited text, once expanded; it is streamed, so may be larger
MAX_ROW_BYTES = 8 * 2**20
MAX_COLUMNS = 50_000
MAX_ROWS = 500_000_000
MAX_PARQUET_CELLS = 4_000_000_000
MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_SHEET_CELLS = 100_000_000
# Real data packs less tightly than this, unless it is small or is an array of nearly all zeros.
MAX_EXPANSION = 400
FREE_TEXT_BYTES = 256 * 2**20
FREE_ARRAY_BYTES = 2 * 2**30
_DEFLATE_MAX_RATIO = 1032
_CHUNK = 2**22
# What the libraries raise on a file that is missing or damaged.
DAMAGE = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error, RecursionError)
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)  # the last, if encrypted


def refuse_above(count: int, limit: int, what: str, origin: object) -> None:
    if count > limit:
        raise InputError(f"{origin}: {count:,} {what} is above the limit of {limit:,}")


def _check_expansion(path: Path, expanded: int, packed: int, limit: int, free: int) -> None:
    refuse_above(expanded, limit, "bytes once expanded", path.name)
    if expanded > max(free, MAX_EXPANSION * packed):
        raise InputError(
            f"{path.name} expands past the limit of {MAX_EXPANSION} times its size; "
            "if it really holds data, give that uncompressed (a table as plain CSV)"
        )


def check_archive(archive: zipfile.ZipFile, path: Path) -> None:
    """Refuse a zip file by its declared sizes, which `zipfile` never reads past."""
    expanded = sum(member.file_size for member in archive.infolist())
    _check_expansion(path, expanded, path.stat().st_size, MAX_ARRAY_BYTES, FREE_ARRAY_BYTES)


def check_text_size(path: Path, limit: int | None = None) -> None:
    """Refuse text above `limit` bytes (default: `MAX_TEXT_BYTES`), or gzip that expands too far."""
    limit = limit or MAX_TEXT_BYTES
    size = path.stat().st_size
    refuse_above(size, limit, "bytes", path.name)
    if size * _DEFLATE_MAX_RATIO > FREE_TEXT_BYTES and is_gzip(path):
        # Gzip's own size field wraps at 4 GiB and is not binding, so count the bytes.
        with path.open("rb") as file, gzip.open(file) as stream:
            while stream.read(_CHUNK):
                _check_expansion(path, stream.tell(), file.tell(), limit, FREE_TEXT_BYTES)


def check_workbook(path: Path) -> None:
    """Refuse an xlsx file that expands too far, or has too large a sheet."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        unpacked = sum(member.file_size for member in members)
        _check_expansion(path, unpacked, path.stat().st_size, MAX_WORKBOOK_BYTES, FREE_TEXT_BYTES)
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
                    refuse_above(height * width, MAX_SHEET_CELLS, "cells in a sheet", path.name)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if is_gzip(path) else path.open("rb")


@contextmanager
def reading(path: Path, form: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's error on a missing or damaged file into a one-line `InputError`."""
    errors += DAMAGE
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"no such file: {path}") from None
    except errors as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(f"cannot read {path.name} as {form}: {reason}") from None
