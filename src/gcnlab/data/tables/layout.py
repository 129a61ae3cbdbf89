"""Finding the table in the first rows of a file: where it starts, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import multimode

from gcnlab.data.names import ATTRIBUTE_WORDS, ID_WORDS, SOURCE_WORDS, TARGET_WORDS, name_words
from gcnlab.data.tables.cells import is_missing, is_quantity
from gcnlab.errors import InputError

Row = list[str]

SAMPLE_ROWS = 200
_TITLE_ROWS = 30
_JUDGED_COLUMNS = 40  # from each side of a wide table
_HEADER_WORDS = (
    (SOURCE_WORDS | TARGET_WORDS | ID_WORDS | ATTRIBUTE_WORDS)
    | {"node", "vertex", "name", "user", "item", "class", "category", "group", "prediction"}
    | {"follower", "followee", "followed", "friend", "parent", "child", "subject", "object"}
)


@dataclass(frozen=True)
class TableLayout:
    start: int  # the first row of the table, which is its header if it has one
    header: bool
    unsure: bool  # the file does not show whether it has a header; `header` is then True


def find_layout(rows: list[Row], header: bool | None, *, origin: str) -> TableLayout:
    """Find the table's first row, below any titles. Cells are stripped text, "" if missing."""
    filled = [number for number, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{origin} is empty")

    def below(number: int) -> list[Row]:
        return [rows[later] for later in filled if later > number]

    width = most_common(sum(map(bool, rows[n])) for n in filled[len(filled) // 2 :])
    wide = [n for n in filled[:_TITLE_ROWS] if not _is_title(rows[n], width)] or filled
    start = wide[0]
    # A title with a comma in it can be as wide as the table, but a plainer header follows it.
    for place, number in enumerate(wide[1:10], 1):
        row, earlier = rows[number], wide[:place]
        if any(map(is_quantity, row)) or not _is_header(row, below(number)):
            continue
        fuller = all(sum(map(bool, rows[n])) < sum(map(bool, row)) for n in earlier)
        plainer = naming(row) > max(0.4, *(naming(rows[n]) for n in earlier))
        apart = not any(rows[number - 1]) or all(
            _is_header(rows[n], below(number)) is not False for n in earlier
        )
        if fuller or (plainer and apart):
            start = number

    found = _is_header(rows[start], below(start)) if header is None else header
    if found is False:  # what looked like a title may be a row with empty cells
        shapes = {shape(row[0]) for row in below(start - 1)}
        start = next(n for n in filled if n == start or shape(rows[n][0]) in shapes)
    return TableLayout(start, header=found is not False, unsure=found is None)


def most_common(counts: Iterable[int]) -> int:
    """Return the most frequent count, or the larger one in a tie."""
    return max(multimode(counts))


def _is_title(row: Row, width: int) -> bool:
    if len(row) > 1 and all(row[1:]) and len(row) >= width:  # a header with an unnamed index
        return False
    return sum(map(bool, row)) < max(min(2, width), 0.6 * width)


def shape(cell: str) -> str:
    """Replace each run of digits in a cell by `9`, and each run of letters by `a`."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))


def naming(row: Row) -> float:
    """Return the share of a row's cells that read like column names."""
    worded = [name_words(cell) for cell in row if cell]
    return sum(len(w) <= 3 and not _HEADER_WORDS.isdisjoint(w) for w in worded) / len(worded)


def _is_header(first: Row, body: list[Row]) -> bool | None:
    """Whether `first` names the columns of `body`; None if nothing tells."""
    judged = {*range(len(first))[:_JUDGED_COLUMNS], *range(len(first))[-_JUDGED_COLUMNS:]}
    body = [row for row in body if row != first]  # files that were joined repeat their header
    everywhere = {cell for row in body for cell in row}
    like_data = unlike_data = 0
    for position in judged:
        cell = first[position]
        if is_missing(cell):
            continue
        column = [r[position] for r in body if position < len(r) and not is_missing(r[position])]
        values = set(column)
        if is_quantity(cell) or cell in everywhere:
            like_data += 1
        elif sum(map(is_quantity, values)) > 0.6 * len(values):
            return True  # a word above numbers
        elif values:
            shapes = set(map(shape, values))
            if all("9" in shape for shape in shapes):  # codes such as u17
                stems = {re.sub(r"\d+", "", value) for value in values}
                if "9" not in shape(cell):
                    unlike_data += 1
                elif re.sub(r"\d+", "", cell) in stems or len(cell) in set(map(len, values)):
                    like_data += 1
            elif len(values) <= min(10, len(column) / 10):  # a category that never comes again
                unlike_data += 1
    if not first[0] and first[1:] == [str(n) for n in range(len(first) - 1)]:
        return True  # pandas' default names, after its index
    # Years or numbers may name columns too, but then the first names the ids.
    leading = [row[0] for row in body]
    is_new_word = first[0].replace("_", "").isalpha() and first[0] not in everywhere
    if is_new_word and _is_name(first[0], leading):
        return True
    if like_data:
        return like_data < unlike_data
    return True if unlike_data or any(_is_name(cell, everywhere) for cell in first) else None


def _is_name(cell: str, others: Iterable[str]) -> bool:
    """Whether `cell` has a typical header word, such as `user`, that the data's cells lack."""
    words = name_words(cell)
    telling = _HEADER_WORDS.intersection(words) if len(words) <= 3 else frozenset()
    prefixes = (word for text in others for word in name_words(text)[:1])
    return bool(telling) and bool(len(words) == 1 or telling.difference(prefixes))


def column_names(header: Row, *, origin: str) -> list[str]:
    """Return the header's names, with the column's position for any that is blank."""
    names = [" ".join(cell.split()) or str(position) for position, cell in enumerate(header, 1)]
    if header and not header[0] and "1" in names[1:]:  # pandas' index, before its numbered columns
        names[0] = "Unnamed: 0"
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{origin}: {times} columns are named {name!r}; rename all but one")
    return names
