"""Tables of (head, relation, tail): one, or a folder or archive of train, valid and test."""

from __future__ import annotations

import os
import shutil
import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gcnlab.data import limits
from gcnlab.data.edges.typed import in_name_order
from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import Array, Note
from gcnlab.data.sources.arrays import PART_WORDS
from gcnlab.data.unused import left_out_note
from gcnlab.errors import InputError

if TYPE_CHECKING:
    from gcnlab.data.tables.table import Table

RELATION_WORDS = frozenset({"relation", "relationship", "predicate", "rel", "property"})
ROLES = {
    "source": frozenset({"head", "subject", "source", "src", "from", "h", "s"}),
    "relation": RELATION_WORDS | {"type", "r", "p"},
    "target": frozenset({"tail", "object", "target", "dst", "to", "t", "o"}),
}
ARCHIVES = (".tar.gz", ".tgz")
_TABLES = (".txt", ".tsv", ".csv", ".parquet")
_MOST_MEMBERS = 1000


@dataclass
class RawTriples:
    """Triples as the files store them. Entities and relations are numbered in name order."""

    name: str
    rows: Array  # int32 [3, T]: head, relation, tail
    entities: Array
    relations: Array
    parts: Array | None = None  # 0, 1 or 2 for train, valid and test; -1 for none
    decisions: dict[str, Any] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # of the first table, by role

    def notes_on(self, kind: str, message: str, rows: Array) -> list[Note]:
        """A note that counts these [3, T] triples and shows the first, if there are any."""
        entities, relations = self.entities, self.relations
        examples = tuple(f"{entities[h]} {relations[r]} {entities[t]}" for h, r, t in rows.T[:1])
        return [Note(kind, message, rows.shape[1], examples)] if examples else []


def _part_of(name: str) -> int | None:
    stem, suffix = os.path.splitext(name.lower().removesuffix(".gz"))  # noqa: PTH122
    return PART_WORDS.get(stem) if suffix in _TABLES else None


def part_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if _part_of(file.name) is not None)


def holds_triples(path: Path) -> bool:
    if os.path.isdir(path):  # noqa: PTH112 - `Path.is_dir` raises on an over-long name
        graphs = (*path.glob("*.npz"), *path.glob("ind.*.graph"), *path.glob("raw"))
        return not graphs and any(_part_of(file.name) == 0 for file in path.iterdir())
    return path.name.lower().endswith(ARCHIVES)


def read_parts(path: Path, options: LoadOptions) -> RawTriples:
    """Reads the train, valid and test files of a folder, or of an archive of one."""
    name = path.name.split(".")[0] or "triples"
    if path.is_dir():
        return read_tables(name, _files_by_part(path, path.name), options)
    with tempfile.TemporaryDirectory() as scratch:
        _unpack(path, Path(scratch))
        return read_tables(name, _files_by_part(Path(scratch), path.name), options)


def _unpack(path: Path, folder: Path) -> None:
    """Unpacks only regular files with the expected names, so that none lands outside the folder."""
    with limits.reading(path, "a tar archive", tarfile.TarError):
        limits.check_text_size(path)
        with tarfile.open(path, "r|gz") as archive:
            for number, member in enumerate(archive):
                limits.refuse_above(number, _MOST_MEMBERS, "files", path.name)
                file = folder / Path(member.name).name
                if member.isreg() and not member.issparse() and _part_of(file.name) is not None:
                    if file.exists():
                        raise InputError(f"{path.name} holds several files named {file.name}")
                    with file.open("wb") as copy:
                        shutil.copyfileobj(archive.extractfile(member), copy)  # type: ignore[arg-type]


def _files_by_part(folder: Path, origin: str) -> dict[int | None, Any]:
    found: dict[int | None, Any] = {}
    for file in part_files(folder):
        if found.setdefault(part := _part_of(file.name), file) != file:
            raise InputError(f"{origin} has both {found[part].name} and {file.name}; keep one")
    if 0 not in found:
        raise InputError(f"{origin} has no table of triples named train, such as train.txt")
    return {part: found[part] for part in range(3) if part in found}


def read_tables(name: str, sources: Mapping[int | None, Any], options: LoadOptions) -> RawTriples:
    """Reads triples from tables, given by their part of the split, or from one under None."""
    from gcnlab.data.tables.database import database

    columns: dict[str, list[tuple[Array, Array]]] = {role: [] for role in ROLES}
    notes: list[Note] = []
    layouts: dict[tuple[str, ...], dict[str, str]] = {}  # so that the first table decides for all
    parts, places = [], []
    with database() as db:
        for part, source in sources.items():
            table = open_triples(db, source, options, what="edges", guess_header=part is None)
            if not len(table.rows):
                raise InputError(f"{table.origin} has no triples")
            if (layout := tuple(table.names)) not in layouts:
                layouts[layout] = find_roles(table, options)
            decisions = layouts[layout]
            for role, column in decisions.items():
                columns[role].append(table.id_codes(column))
            places.append((table.origin, table.rows, dict(decisions)))
            others = [column for column in table.names if column not in decisions.values()]
            if part is not None:
                parts.append(np.full(len(table.rows), part))
            elif (marked := _split_column(table, others, options)) is not None:
                from gcnlab.data.splits.given import row_parts

                parts.append(row_parts(table.frame([marked])[marked], table.origin))
                others.remove(marked)
            if others and not notes:
                notes.append(left_out_note("columns that are no part of a triple", others))
    ends, entities = in_name_order(columns["source"] + columns["target"])
    types, relations = in_name_order(columns["relation"])
    rows = [np.stack(own) for own in zip(ends, types, ends[len(types) :], strict=False)]
    for own, (origin, numbers, names) in zip(rows, places, strict=True):
        if len(empty := np.argwhere(own.T < 0)):
            row, column = numbers[empty[0, 0]], list(names.values())[empty[0, 1]]
            raise InputError(
                f"{origin}, row {row}: column {column!r} is empty; "
                "a triple needs a head, a relation and a tail"
            )
    if any(_by_word([column], ROLES[role]) is None for role, column in places[0][2].items()):
        head, relation, tail = rows[0][:, 0]
        first = (
            f"head {entities[head]!r}, relation {relations[relation]!r}, tail {entities[tail]!r}"
        )
        notes.append(Note("first_triple", f"the first row was read as {first}"))
    return RawTriples(
        name,
        np.concatenate(rows, axis=1),
        entities,
        relations,
        np.concatenate(parts) if parts else None,
        dict(decisions) if None in sources else {},
        notes,
        places[0][2],
    )


def open_triples(
    db: Any, source: Any, options: LoadOptions, *, what: str, guess_header: bool
) -> Table:
    """Opens a table of triples, whose first row is a header only if it names its columns.

    With `guess_header`, a first row that looks like one and whose cells never recur is one too.
    """
    from gcnlab.data.names import is_unnamed, match_name
    from gcnlab.data.tables.sources import open_table, require_sure_header

    def opened(header: bool | None) -> Table:
        return open_table(db, source, what=what, encoding=options.encoding, header=header)

    table = opened(options.header)
    if options.header is not None or not isinstance(source, str | os.PathLike):
        return table
    typed = [getattr(options, role) for role in ROLES]
    names = [name for name in typed if isinstance(name, str) and not name.lstrip("-").isdecimal()]
    named = any(match_name(table.names, name, origin=table.origin) for name in names)
    if named or sum(_by_word(table.names, words) is not None for words in ROLES.values()) > 1:
        return table
    if names:
        return opened(True)
    if all(map(is_unnamed, table.names)):
        return table
    bare = opened(False)
    columns = (bare.id_codes(name)[0] for name in bare.names[:3])
    if not guess_header or any(codes[0] in codes[1:] for codes in columns):
        return bare
    require_sure_header(table)
    return table


def _by_word(names: list[str], words: frozenset[str]) -> str | None:
    from gcnlab.data.names import ID_WORDS, name_words

    plain = words | ID_WORDS | {"node", "entity", "name", "edge"}
    found = [name for name in names if (own := set(name_words(name))) & words and own <= plain]
    return found[0] if len(found) == 1 else None


def find_roles(table: Table, options: LoadOptions, by_content: bool = True) -> dict[str, str]:
    """The source, relation and target columns: as given, by name, or else by what they hold."""
    from gcnlab.data.names import find_column, quoted

    origin = table.origin
    found: dict[str, str] = {}
    for role in ROLES:
        if (wanted := getattr(options, role)) is not None:
            column = find_column(table.names, role if wanted is True else wanted, origin=origin)
            if column in found.values():
                raise InputError(f"{origin}: column {column!r} cannot be two parts of a triple")
            found[role] = column
    for role, words in ROLES.items():
        free = [name for name in table.names if name not in found.values()]
        if role not in found and (named := _by_word(free, words)):
            found[role] = named
    free = [name for name in table.names if name not in found.values() and name.lower() != "split"]
    if len(found) < 3 and len(free) != 3 - len(found):
        raise InputError(
            f"{origin}: cannot tell a head, a relation and a tail among {quoted(table.names)}; "
            "a triple takes three columns, which --source, --relation and --target name"
        )
    if by_content and not found:
        free.insert(1, free.pop(_relation_among(table, free)))
    rest = iter(free)
    return {role: found.get(role) or next(rest) for role in ROLES}


def _relation_among(table: Table, names: list[str]) -> int:
    """Guesses the columns: the ends share the most names, or else relations are the fewest."""
    from gcnlab.data.names import quoted

    held = [set(table.id_codes(name)[1]) - {""} for name in names]
    shared = [held[place - 1] & held[place - 2] for place in range(3)]
    place = max((1, 2, 0), key=lambda p: (len(shared[p]), 4 * len(held[p]) < len(held[1])))
    if not shared[place] or not all(text.isdecimal() for text in shared[place]):
        return place
    if (numbered := _numbered_relation(held)) is None:
        raise InputError(
            f"{table.origin}: cannot tell which of the numbered columns {quoted(names)} is the "
            "relation; name it with --relation"
        )
    return numbered


def _numbered_relation(held: list[set[str]]) -> int | None:
    """Guesses the relation column among numbers, where an overlap may be chance.

    Relations are usually the fewest, and are numbered from 0 or 1.
    """
    from gcnlab.data.tables.ends import overlap

    overlaps = [overlap(held[place - 1], held[place - 2]) for place in range(3)]
    best = max((1, 2, 0), key=overlaps.__getitem__)
    named = [not all(text.isdecimal() for text in values) for values in held]
    could_be = [named[place] or bool(held[place] & {"0", "1"}) for place in range(3)]
    is_fewest = len(held[best]) == min(map(len, held))
    if best == 1:
        return 1 if is_fewest or (could_be[1] and overlaps[1] > 0.5) else None
    if not could_be[best] and could_be[1] and not overlaps[1] and overlaps[best] < 0.75:
        return 1  # the heads and the tails are different entities of one numbering
    is_clear = (is_fewest and len(held[best]) < len(held[1])) or named[best]
    return best if is_clear and overlaps[best] > (0.2 if could_be[best] else 0.75) else None


def _split_column(table: Table, others: list[str], options: LoadOptions) -> str | None:
    from gcnlab.data.names import find_column
    from gcnlab.data.splits.choosing import is_rule

    wanted = options.split
    if isinstance(wanted, str | int) and not is_rule(str(wanted)):
        column = find_column(table.names, wanted, origin=table.origin)
        if column not in others:
            raise InputError(f"column {column!r} cannot be both part of a triple and the split")
        return column
    return next((name for name in others if name.lower() == "split"), None)
