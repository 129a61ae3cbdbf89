"""Telling comments from rows. `# text` is always a comment, but `#text` may start with an id."""

import re

import numpy as np

from gcnlab.data.raw import Array
from gcnlab.data.tables.cells import is_quantity
from gcnlab.data.tables.dialect import COMMENT, MARKED, MARKS, SPACES, split_rows
from gcnlab.data.tables.layout import most_common, naming
from gcnlab.data.tables.table import Table
from gcnlab.errors import InputError


def comment_pattern(lines: list[str], delimiter: str) -> str:
    """A pattern for the start of a comment line, judged by a file's first lines."""
    rows = [row for row in split_rows(lines, delimiter) if any(row)]
    plain = [row for row in rows if not row[0].startswith(MARKS)]
    if not plain or (width := most_common(map(len, plain))) < 2:
        return COMMENT
    marked = sum(len(row) == width for row in rows if row[0].startswith(MARKS))
    if marked > len(plain) or any(row[1].startswith(MARKS) for row in plain if row[1:]):
        return COMMENT  # ids start with the mark
    if all(is_quantity(row[0]) for row in plain[1:] or plain):
        return MARKED
    # Among names, only a line that cannot be a row is surely a comment.
    if delimiter == SPACES:
        row = rf'.*"|\S*(?:[ \t]+\S+){{{width - 1}}}[ \t]*$'
    else:
        row = f".*{re.escape(delimiter)}"
    return f"(?:{COMMENT}|[#%](?!{row}))"


def count_leading(lines: list[str], delimiter: str, comment: str, header: bool | None) -> int:
    """How many of the first lines are comments. A last one such as `#id,age` is the header."""
    is_skipped = (line.isspace() or bool(re.match(comment, line)) for line in lines)
    count = next((number for number, skipped in enumerate(is_skipped) if not skipped), 0)
    last = max((number for number in range(count) if not lines[number].isspace()), default=None)
    if last is None or header is False or re.match(COMMENT, lines[last]):
        return count
    names, first_row = (split_rows([lines[number]], delimiter)[0] for number in (last, count))
    if len(names) < 2 or (first_row[0] and not is_quantity(first_row[0])):
        return count  # a plainer header follows
    if delimiter == SPACES:
        is_prose = len(names) == 2 and not naming(names)  # any two words fit an edge list
        if len(names) != len(first_row) or (is_prose and not header):
            return count
    return count if is_quantity(names[0].lstrip("#%")) else last


def without_comments(lines: list[str], delimiter: str, comment: str) -> list[str]:
    """Below the first row, a line with a delimiter in it is data even if it starts with `# `."""
    return [
        "\n" if re.match(comment, line) and (delimiter == SPACES or delimiter not in line) else line
        for line in lines
    ]


def declared_sides(comments: list[str]) -> bool | None:
    """Whether the two ends are numbered apart, if the first line says so as KONECT's files do."""
    declared = re.fullmatch(r"%\s*(bip|sym|asym)(\s+\w+)?\s*", comments[0]) if comments else None
    return None if declared is None else declared[1] == "bip"


def refuse_comment_rows(edges: Table, ends: list[Array], ids: Array, known: int) -> None:
    """Raises if the only ids that start with a mark look like comments that fit the columns.

    Such a row is an edge that was commented out, or joins two words that no other row has.
    `ends` are positions in `ids`, of which the first `known` come from the node table.
    """
    marked = [node for node in range(known, len(ids)) if ids[node].startswith(MARKS)]
    if not marked:
        return
    first, second = ends
    rows = np.flatnonzero(np.isin(first, marked))
    if 2 * len(rows) > len(first) or np.isin(second, marked).any():
        return
    unmarked = {ids[node] for node in np.union1d(np.delete(first, rows), np.delete(second, rows))}
    for row in rows:
        source, target = ids[first[row]], ids[second[row]]
        if source.lstrip("#% ") not in unmarked and target in unmarked:
            return
    if len(rows):
        raise InputError(
            f"{edges.origin}, row {edges.rows[rows[0]]}: {ids[first[rows[0]]]!r} could start a "
            "comment or be an id; delete the row, or list the id in a --nodes table"
        )
