"""The largest input that is read, and the guards that refuse more before expanding it."""

import gzip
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
# Real data packs less tightly than this, unless it is small or is an array of nearly all zeros.
MAX_EXPANSION = 400
FREE_TEXT_BYTES = 256 * 2**20
FREE_ARRAY_BYTES = 2 * 2**30
# What the libraries raise on a file that is missing or damaged.
DAMAGE = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error, RecursionError)


def refuse_above(count: int, limit: int, what: str, origin: object) -> None:
    if count > limit:
        raise InputError(f"{origin}: {count:,} {what} is above the limit of {limit:,}")


def check_archive(archive: zipfile.ZipFile, path: Path) -> None:
    """The declared sizes can be trusted, as `zipfile` never returns more than they say."""
    expanded = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_ARRAY_BYTES, max(FREE_ARRAY_BYTES, MAX_EXPANSION * path.stat().st_size))
    refuse_above(expanded, limit, "bytes once expanded", path.name)


def check_text_size(path: Path, packed: bool = False) -> None:
    """Gzip's own size field wraps at 4 GiB, so a file that could pass the limit is counted."""
    size, limit = path.stat().st_size, MAX_TEXT_BYTES
    most_that_deflate_expands = 1032
    packed = packed or path.suffix.lower() == ".gz"
    if packed and size * most_that_deflate_expands > FREE_TEXT_BYTES:
        with path.open("rb") as file, gzip.open(file) as stream:
            while size <= limit and stream.read(1 << 24):
                size = stream.tell()
                limit = min(MAX_TEXT_BYTES, max(FREE_TEXT_BYTES, MAX_EXPANSION * file.tell()))
    if size > limit:
        raise InputError(f"{path.name} expands past the limit of {limit:,} bytes")


def open_bytes(path: Path) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


@contextmanager
def reading(path: Path, form: str, *errors: type[Exception]) -> Iterator[None]:
    """Turns what a library raises on a missing or damaged file into one line."""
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
