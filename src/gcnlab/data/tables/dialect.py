"""Finding a text file's delimiter, decimal mark and comments from its first lines."""

import csv
import re

from gcnlab.data.limits import MAX_ROW_BYTES
from gcnlab.data.tables.cells import UNSURE, decimal_marks, is_quantity
from gcnlab.data.tables.layout import Row, most_common, naming

SPACES = " "  # any run of spaces and tabs
MARKS = ("#", "%")
# A comment in any file, where `#tag` may be an id. A code fence comes with a pasted table.
COMMENT = r"(?:[#%]+(?: |$)|```)"
MARKED = r"(?:[#%]|```)"  # a comment where no id starts with a mark


def split_rows(lines: list[str], delimiter: str) -> list[Row]:
    if delimiter == SPACES:
        lines = [line.replace("\t", " ").strip() for line in lines]
    usual_limit = csv.field_size_limit(MAX_ROW_BYTES)
    try:
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    finally:
        csv.field_size_limit(usual_limit)
    return [[cell.strip() for cell in row] for row in rows]


def find_delimiter(lines: list[str], *, named_csv: bool) -> str:
    """Find the delimiter that gives most rows one width. Tabs and semicolons win ties."""
    lines = [line for line in lines if line.strip() and not re.match(COMMENT, line)]
    if len(unmarked := [line for line in lines if not line.startswith(MARKS)]) > 1:
        lines = unmarked
    agreeing: dict[str, int] = {}
    for delimiter in ("\t", ";", ",", "|", SPACES):  # a comma may also be a decimal mark
        if delimiter != SPACES and not any(delimiter in line for line in lines):
            continue
        try:
            widths = [len(row) for row in split_rows(lines, delimiter)]
        except csv.Error:
            continue
        if not widths or (width := most_common(widths[len(widths) // 2 :])) < 2:
            continue
        # Titles, names and times hold spaces too, so spaces must fit every row or have no rival.
        if delimiter == SPACES and (agreeing or named_csv) and set(widths) != {width}:
            continue
        agreeing[delimiter] = widths.count(width)
    return max(agreeing, key=agreeing.__getitem__, default=",")


def find_decimal_mark(rows: list[Row], delimiter: str) -> str | None:
    """Find the decimal mark that the whole file proves, for columns that are ambiguous alone."""
    marks = decimal_marks({cell for row in rows for cell in row})
    if len(marks) == 1 and not (delimiter == "," and "," in marks):
        return next(iter(marks))
    return UNSURE if delimiter == ";" or "," in marks else None


def is_matrix_market(lines: list[str]) -> bool:
    """Whether the lines have the banner. If the sizes are commented out, it is an edge list."""
    if not lines or not re.match(r"(?i)%+\s*MatrixMarket\b", lines[0]):
        return False
    sizes = next((line.split() for line in lines if line.strip() and line[0] != "%"), [])
    return len(sizes) != 2 or "coordinate" not in lines[0].lower()


def comment_pattern(lines: list[str], delimiter: str) -> str:
    """Choose the pattern that starts a comment. `# text` always does, but `#text` may be an id."""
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
    """Count the comment lines at the top, less a last one such as `#id,age` that is the header."""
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
    """Blank out comments. Below the first row, a line with a delimiter is data despite a `# `."""
    return [
        "\n" if re.match(comment, line) and (delimiter == SPACES or delimiter not in line) else line
        for line in lines
    ]


def declared_sides(comments: list[str]) -> bool | None:
    """Whether the two ends are numbered apart, if the first line says so as KONECT's files do."""
    declared = re.fullmatch(r"%\s*(bip|sym|asym)(\s+\w+)?\s*", comments[0]) if comments else None
    return None if declared is None else declared[1] == "bip"
