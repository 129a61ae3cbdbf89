"""Choosing an edge table's source and target columns."""

import re
from collections.abc import Callable, Iterable
from itertools import combinations

from gcnlab.data.names import (
    ATTRIBUTE_WORDS,
    ID_WORDS,
    SOURCE_WORDS,
    TARGET_WORDS,
    find_column,
    is_unnamed,
    name_words,
    quoted,
)
from gcnlab.data.raw import Series
from gcnlab.data.tables.cells import DATE
from gcnlab.data.tables.id_column import SAMPLE_IDS, holds_fractions, id_set
from gcnlab.data.tables.ids import id_text
from gcnlab.data.tables.table import Table
from gcnlab.errors import InputError

type Values = dict[str, set[str]]  # the distinct cells of each column

_PAIRED_WORDS = {"1": "2", "0": "1", "a": "b", "u": "v", "i": "j", "follower": "followee"}
_RATINGS = frozenset(map(str, range(11)))  # these are among any numbered ids by chance
_UNIX_TIME = re.compile(r"(9|1\d|2[01])\d{8}(\d{3})?")  # from 1998 to 2039, in s or ms
# The overlap of two columns, as a share of the larger one.
_SOME, _MOST, _NEARLY_ALL = 0.2, 0.5, 0.8


def find_ends(
    edges: Table,
    source: str | int | None,
    target: str | int | None,
    node_ids: Callable[[], set[str]],
) -> tuple[str, str]:
    """Find the source and target columns: as given, by name, or else by their contents."""
    origin = edges.origin
    if len(edges.names) < 2:
        raise InputError(
            f"{origin} needs a source and a target column, but has only {quoted(edges.names)}; "
            "separate cells by commas, semicolons, tabs or spaces"
        )
    ends = [
        None if e is None else find_column(edges.names, e, origin=origin) for e in (source, target)
    ]
    if ends[0] is not None and ends[0] == ends[1]:
        raise InputError(f"{origin}: --source and --target are both the column {ends[0]!r}")
    for side, words in enumerate((SOURCE_WORDS, TARGET_WORDS)):
        ends[side] = ends[side] or _named([n for n in edges.names if n not in ends], words)
    if None in ends:
        if source is None and target is None and len(edges.names) > 2:
            ends = [None, None]  # one telling name is no pair: `target` may be a label
        fixed = [end for end in ends if end is not None]
        rest = iter(name for name in _by_content(edges, fixed, node_ids) if name not in fixed)
        ends = [end or next(rest) for end in ends]
    return str(ends[0]), str(ends[1])


def names_its_ends(edges: Table) -> bool:
    return all(_named(edges.names, words) for words in (SOURCE_WORDS, TARGET_WORDS))


def overlap(first: set[str], second: set[str]) -> float:
    """Return the share of the larger set that is also in the other."""
    return len(first & second) / max(len(first), len(second), 1)


def _named(names: list[str], words: frozenset[str]) -> str | None:
    found = [n for n in names if words & set(name_words(n)) and not _is_attribute(n)]
    plain = [n for n in found if set(name_words(n)) <= words | ID_WORDS | {"node"}]
    found = plain or found
    return found[0] if len(found) == 1 else None


def _is_attribute(name: str) -> bool:
    return not ATTRIBUTE_WORDS.isdisjoint(name_words(name))


def _by_content(edges: Table, fixed: list[str], node_ids: Callable[[], set[str]]) -> list[str]:
    headerless = all(map(is_unnamed, edges.names))
    names = edges.names

    def narrow(kept: Iterable[str]) -> list[str]:
        chosen = {*kept, *fixed}
        return [name for name in names if name in chosen] if len(chosen) >= 2 else names

    if headerless:
        names = narrow(name for name in names if name.isdecimal())  # not a saved pandas index
    else:
        names = narrow(
            name
            for name in names
            if not (is_unnamed(name) or _is_attribute(name))
            and name_words(name) not in (["id"], ["edge", "id"])
        )
        pairs = [(a, b) for a in names for b in names if _are_paired(a, b)]
        if len(pairs) == 1 and set(fixed) <= set(pairs[0]):
            return list(pairs[0])
    if len(names) == 2:
        return names

    sample = edges.frame(names[:50], limit=SAMPLE_IDS)
    values_of = {name: id_set(sample[name]) for name in sample.columns}
    if known := node_ids():
        listing = narrow(n for n, ids in values_of.items() if 2 * len(ids & known) > len(ids))
        late_rating = any(
            values_of[name] <= _RATINGS for name in listing if name in list(values_of)[2:]
        )
        if len(listing) > 2 or not late_rating or len(known) <= 2 * len(_RATINGS):
            names = listing
        if len(names) == 2:
            return names
    values_of = {name: values_of[name] for name in names if name in values_of}
    kinds = {name: _kind(sample[name], values_of[name]) for name in values_of}
    if not headerless:
        ends = _by_overlap(values_of, kinds, fixed)
    else:
        ends = _by_place(values_of, kinds, fixed)
        if ends != names[:2] and len(edges.rows) > len(sample):
            # The first rows of a sorted file hold only a few of its sources.
            values_of |= {
                name: set(edges.id_codes(name)[1]) for name in values_of if kinds[name] == "ids"
            }
            ends = _by_place(values_of, kinds, fixed)
    if ends is None:
        raise InputError(
            f"{edges.origin}: cannot tell which two of the columns {quoted(names)} are an edge's "
            "ends; name them with --source and --target"
        )
    return ends


def _kind(column: Series, values: set[str]) -> str:
    """Guess what a column holds: row numbers, amounts, times, or else ids."""
    if values and _counts_rows(column):
        return "row numbers"
    if holds_fractions(column):
        return "amounts"
    is_time = (DATE.fullmatch(text) or _UNIX_TIME.fullmatch(text) for text in values)
    return "times" if values and all(is_time) else "ids"


def _sharing(values_of: Values, fixed: list[str], least: float) -> list[list[str]]:
    """Find the pairs of columns that overlap by more than `least`, not counting stray ratings."""
    return [
        [a, b]
        for a, b in combinations(values_of, 2)
        if set(fixed) <= {a, b}
        and overlap(values_of[a], values_of[b]) > least
        and (
            (values_of[a] <= _RATINGS) == (values_of[b] <= _RATINGS)
            or overlap(values_of[a], values_of[b]) > _MOST
        )
    ]


def _by_overlap(values_of: Values, kinds: dict[str, str], fixed: list[str]) -> list[str] | None:
    """Choose as ends the only two columns that share their values, in a table with a header."""
    sharing = _sharing(values_of, fixed, _SOME)
    if len(sharing) != 1 or kinds[sharing[0][0]] == "row numbers":
        return None
    by_chance = any(values_of[name] <= _RATINGS for name in sharing[0])
    others = (name for name in values_of if name not in sharing[0] and kinds[name] == "ids")
    if by_chance and any(len(values_of[name]) > len(_RATINGS) for name in others):
        return None
    return sharing[0]


def _by_place(values_of: Values, kinds: dict[str, str], fixed: list[str]) -> list[str] | None:
    """Choose the first two columns of a table without a header, unless the values disagree."""
    first, second = leading = list(values_of)[:2]
    own = overlap(values_of[first], values_of[second])
    counted = [name for name in values_of if kinds[name] == "row numbers"]
    alike = first not in counted and (kinds[second] in (kinds[first], "row numbers") or own > _SOME)
    usual = alike and set(fixed) <= set(leading)
    least = max(_MOST, 2 * own) if usual and own and kinds[first] == "ids" else _SOME
    rivals = [pair for pair in _sharing(values_of, fixed, least) if pair != leading]
    if usual and kinds[first] == "ids":
        rivals = [pair for pair in rivals if not _are_attributes(pair, values_of, leading, counted)]
    if usual and not rivals:
        return leading
    if len(rivals) != 1 or rivals[0][0] in counted:
        return None
    source, target = rival = rivals[0]
    passed_over = [name for name in leading if name not in rival]
    if own <= _SOME and all(kinds[name] != "ids" for name in passed_over):
        return rival
    # Counts overlap with numbered ids by chance, and names do not.
    shared = values_of[source] & values_of[target]
    are_names = not all(text.isdecimal() for text in shared)
    are_same = (
        overlap(values_of[source], values_of[target]) > _NEARLY_ALL and not shared <= _RATINGS
    )
    is_fuller = all(len(values_of[name]) <= 2 * len(shared) for name in passed_over[1:])
    return rival if fixed or (not own and is_fuller and (are_names or are_same)) else None


def _are_attributes(
    pair: list[str], values_of: Values, leading: list[str], counted: list[str]
) -> bool:
    """Whether a pair overlaps as attributes do: one counts the rows, or both hold a few codes."""
    are_codes = all(name not in leading and len(values_of[name]) <= len(_RATINGS) for name in pair)
    return are_codes or pair[1] in counted


def _are_paired(first: str, second: str) -> bool:
    """Whether two names form a pair, as `id_1` and `id_2` or `u` and `v` do."""
    a, b = name_words(first), name_words(second)
    return bool(a and b) and a[:-1] == b[:-1] and _PAIRED_WORDS.get(a[-1]) == b[-1]


def _counts_rows(column: Series) -> bool:
    cells = id_text(column).tolist()
    return len(cells) >= 20 and any(
        cells == [str(start + n) for n in range(len(cells))] for start in (0, 1)
    )
