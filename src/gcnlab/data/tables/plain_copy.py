"""Making the plain UTF-8 copy of a text file that duckdb reads."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from gcnlab.data import limits
from gcnlab.data.tables.dialect import COMMENT, SPACES
from gcnlab.data.tables.layout import SAMPLE_ROWS
from gcnlab.data.tables.table import BLANK_LINE
from gcnlab.errors import InputError

_CHUNK = 2**16  # stays in the processor's cache through several passes
# When it pads short rows, duckdb silently takes all that follows an unclosed quote for one cell.
# This line then fails to arrive as a row of its own.
LAST_LINE = BLANK_LINE + "end"
_SAMPLE_CHARACTERS = 2**19


@dataclass
class PlainCopy:
    """A plain UTF-8 copy of the file, and what was seen while making it."""

    path: Path
    comment: str = COMMENT  # a pattern for the start of a comment line
    quoted: bool = False
    untidy: bool = False


def _read_line(stream: TextIO, origin: str) -> str:
    line = stream.readline(limits.MAX_ROW_BYTES + 1)
    if "\0" in line:  # UTF-16 without its mark is valid UTF-8
        raise InputError(
            f"{origin} holds NUL bytes, so it is not UTF-8 text; remove them, or name its "
            "encoding with --encoding (utf-16 is likely)"
        )
    limits.refuse_above(len(line), limits.MAX_ROW_BYTES, "or more characters in a row", origin)
    return line


def first_lines(stream: TextIO, origin: str) -> tuple[list[str], list[str]]:
    """Read the comment lines at the top, and a sample of the lines after them."""
    comments: list[str] = []
    lines: list[str] = []
    size = 0
    while line := _read_line(stream, origin):
        if not comments and not lines:
            line = line.removeprefix("\N{BYTE ORDER MARK}")
        if not lines and len(comments) < 10_000 and (line.isspace() or re.match(COMMENT, line)):
            comments.append(line)
            continue
        lines.append(line)
        size += len(line)
        if len(lines) >= SAMPLE_ROWS or (size > _SAMPLE_CHARACTERS and len(lines) >= 10):
            break
    return comments, lines


def write_copy(copy: PlainCopy, chunk: str, stream: TextIO, delimiter: str, origin: str) -> None:
    """Copy the text line for line as UTF-8 with LF, since duckdb reads few other forms."""
    with copy.path.open("wb") as out:
        while chunk:
            chunk = "\n" + chunk  # so that the first line looks like any other
            if delimiter == SPACES:
                chunk = _single_spaced(chunk, copy.comment)
            data = chunk.encode()
            ends = np.frombuffer(data, np.uint8) == ord("\n")
            if blank := bool((ends[1:] & ends[:-1]).any()):  # far quicker than a text search
                for _ in range(2):  # matches do not overlap
                    data = data.replace(b"\n\n", f"\n{BLANK_LINE}\n".encode())
            copy.quoted |= '"' in chunk
            copy.untidy |= blank or any(
                mark in chunk for mark in (" ", "'", "\xa0") if mark != delimiter
            )
            out.write(memoryview(data)[1:])
            chunk = stream.read(_CHUNK) + _read_line(stream, origin)
        if copy.quoted:
            out.write(b"\n" + LAST_LINE.encode())


def _single_spaced(chunk: str, comment: str) -> str:
    if any(mark in chunk for mark in "#%`"):
        chunk = re.sub(f"(?m)^{comment}.*", "", chunk)
    chunk = chunk.replace("\t", " ")
    if "  " in chunk:
        chunk = re.sub(r'("[^"\n]*")|( ) +', r"\1\2", chunk)
    return chunk.replace(" \n", "\n").replace("\n ", "\n")
