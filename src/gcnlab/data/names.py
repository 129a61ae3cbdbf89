"""Matching the column names that people type."""

import re
import unicodedata
from collections.abc import Iterable

from gcnlab.errors import InputError, unknown

SOURCE_WORDS = frozenset({"source", "src", "from", "head", "start", "sender", "origin", "citing"})
TARGET_WORDS = frozenset(
    {"target", "tgt", "dst", "dest", "destination", "to", "tail", "end", "receiver", "recipient"}
    | {"cited"}
)
ID_WORDS = frozenset({"id", "ids", "uid", "uuid", "guid", "idx"})
# What an edge table holds besides its two ends.
ATTRIBUTE_WORDS = frozenset(
    {"weight", "time", "timestamp", "date", "type", "label", "relation", "rating", "amount"}
    | {"count", "value", "score", "distance", "split", "year"}
)


class UnknownColumnError(InputError):
    wanted: str = ""


def name_words(name: str) -> list[str]:
    """Split a name into lower-case words: `FromNodeId` and `from_node_id` give from, node, id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def fold(name: str) -> str:
    """Normalise a name by dropping its case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_unnamed(name: str) -> bool:
    """Whether a reader made the name up, as with a position or pandas' `Unnamed: 0`."""
    return re.fullmatch(r"(Unnamed: )?\d+", name) is not None


def match_name(names: list[str], wanted: str, *, origin: str) -> str | None:
    """Find the column that `wanted` names, exactly or else loosely. Return None for no match."""
    if wanted in names:
        return wanted
    key = fold(wanted)
    folded = [fold(name) for name in names]
    # Graph databases decorate their headers, as in `~id` and `dist:int`.
    bare = [name.lstrip("~#").split(":")[0] for name in folded]
    for spellings in (folded, bare):
        found = [name for name, spelled in zip(names, spellings, strict=True) if spelled == key]
        if len(found) > 1:
            raise InputError(f"{origin}: column {wanted!r} could be {quoted(found, 'or')}")
        if found:
            return found[0]
    return None


def find_column(columns: Iterable[str], wanted: str | int, *, origin: str) -> str:
    """Find a column by name or by position, where 1 is the first and -1 the last."""
    names = list(columns)
    if isinstance(wanted, str):
        if (found := match_name(names, wanted, origin=origin)) is not None:
            return found
        if not re.fullmatch(r"[+-]?\d{1,18}", wanted.strip()):
            error = UnknownColumnError(f"{origin}: {unknown('column', wanted, names)}")
            error.wanted = wanted
            raise error
    position = int(wanted)
    if not 1 <= abs(position) <= len(names):
        raise InputError(
            f"{origin}: there is no column {position}; "
            f"it has {len(names)}, where 1 is the first and -1 the last"
        )
    return names[position - 1 if position > 0 else position]


def quoted(items: Iterable[object], last: str = "and") -> str:
    """Quote up to eight items for a message, as in `'a', 'b' and 'c'`."""
    shown = [repr(item) for item in items]
    if len(shown) > 8:
        return ", ".join(shown[:8]) + ", ..."
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)
