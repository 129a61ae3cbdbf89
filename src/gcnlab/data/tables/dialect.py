"""Telling from its first lines how a text file separates cells."""

import csv
import re

from gcnlab.data.limits import MAX_ROW_BYTES
from gcnlab.data.tables.cells import UNSURE, decimal_marks
from gcnlab.data.tables.layout import Row, most_common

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
    """The delimiter that gives most rows one width. Ties go against the comma, a decimal mark."""
    lines = [line for line in lines if line.strip() and not re.match(COMMENT, line)]
    if len(unmarked := [line for line in lines if not line.startswith(MARKS)]) > 1:
        lines = unmarked
    agreeing: dict[str, int] = {}
    for delimiter in ("\t", ";", ",", "|", SPACES):
        if delimiter != SPACES and not any(delimiter in line for line in lines):
            continue
        try:
            widths = [len(row) for row in split_rows(lines, delimiter)]
        except csv.Error:
            continue
        if not widths or (width := most_common(widths[len(widths) // 2 :])) < 2:
            continue
        # Titles, names and times hold spaces too, so spaces need a clean sheet or no rival.
        if delimiter == SPACES and (agreeing or named_csv) and set(widths) != {width}:
            continue
        agreeing[delimiter] = widths.count(width)
    return max(agreeing, key=agreeing.__getitem__, default=",")


def find_decimal_mark(rows: list[Row], delimiter: str) -> str | None:
    """The mark that the file's numbers prove, for columns whose own cells leave it open."""
    marks = decimal_marks({cell for row in rows for cell in row})
    if len(marks) == 1 and not (delimiter == "," and "," in marks):
        return next(iter(marks))
    return UNSURE if delimiter == ";" or "," in marks else None


def is_matrix_market(lines: list[str]) -> bool:
    """By the banner. Some collections comment out the line of sizes, which leaves an edge list."""
    if not lines or not re.match(r"(?i)%+\s*MatrixMarket\b", lines[0]):
        return False
    sizes = next((line.split() for line in lines if line.strip() and line[0] != "%"), [])
    return len(sizes) != 2 or "coordinate" not in lines[0].lower()
