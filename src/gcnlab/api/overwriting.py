"""Protecting the user's files: a command replaces its own earlier output, and never its input."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from gcnlab.errors import InputError

# Each pattern matches a whole file of `report`, so one that a user has added to does not match.
_REPORT_FILES = {
    ".html": r"\s*<!doctype html>.*<footer>Made by gcnlab\.[^\n]*\s*</body>\s*</html>\s*",
    ".svg": r'\s*<svg xmlns=[^>]* font-size="12" fill="#22272e">\s*<title>.*</svg>\s*',
    ".md": r"\| variant \|[^\n]*\n(\|[^\n]*\n)+(\n\| effect \|[^\n]*\n(\|[^\n]*\n)+)?"
    r"\nData: [^\n]* test scores[^\n]*\n",
    ".tex": r"% Needs \\usepackage\{booktabs\};[^\n]*\n\\begin\{table\}\n(  [^\n]*\n)+"
    r"\\end\{table\}\n(% The grid's effects\n\\begin\{table\}\n(  [^\n]*\n)+\\end\{table\}\n)?",
    ".csv": r"\ufeffvariant,[^\n]*mean,std,valid_mean,[^\n]*,parameters,seconds,flags\n.*",
}
# The titles in a CSV file with chosen columns, with effects, or of several data sets.
_CSV_TITLES = re.compile(
    r"(.*: )?(mean|std|difference|verdict)|valid_mean|mean_rank|low|high|advice|runs|parameters"
    r"|seconds|flags|notes|kind",
    re.DOTALL,
)
_LONGEST_REPORT = 1 << 28  # bytes
_ANSWER_COLUMNS = {"source", "target", "head", "relation", "tail", "rank", "score", "known"}


def is_input(file: Path, values: Iterable[object], home: Path = Path()) -> bool:
    """Tell whether one of these option values names the file. Relative names start from `home`."""
    return file.exists() and any(map(file.samefile, _files(values, home)))


def _files(values: Iterable[object], home: Path) -> Iterator[Path]:
    # os.path does not raise on a text that cannot be a path, such as an odd column name.
    for name in _names(values):
        path = home / os.path.expanduser(name)  # noqa: PTH111
        if os.path.isdir(path):  # noqa: PTH112
            from gcnlab.data.sources.arrays import PART_WORDS

            parts = (f for f in path.iterdir() if f.name.lower().partition(".")[0] in PART_WORDS)
            yield from filter(os.path.exists, parts)
        elif os.path.exists(path):  # noqa: PTH110
            yield path


def _names(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _names(value)
        elif isinstance(value, str | Path):
            yield from filter(None, [str(value), *str(value).split(",")])


def require_replaceable(file: Path, is_own: Callable[[Path], bool], command: str) -> None:
    """Raise unless the file is absent, empty, or recognised by `is_own` as earlier output."""
    if file.is_file() and file.stat().st_size and not is_own(file):
        raise InputError(
            f"{file} exists and is not what `gcnlab {command}` writes, so it will not be "
            "overwritten; choose another name, or give --overwrite"
        )


def is_report_file(file: Path, new_text: str = "") -> bool:
    """Recognise an earlier report's file. `new_text` is what would replace it."""
    if file.stat().st_size > _LONGEST_REPORT:
        return False
    text = file.read_text(encoding="utf-8", errors="replace")
    suffix = file.suffix.lower()
    if re.fullmatch(_REPORT_FILES[suffix], text, re.DOTALL):
        return True
    return suffix == ".csv" and _is_same_table(text, new_text)


def _is_same_table(old_text: str, new_text: str) -> bool:
    """A few titles such as "mean" could be anyone's, so the rows must be this study's too."""
    try:
        old, new = (list(filter(None, csv.reader(io.StringIO(t)))) for t in (old_text, new_text))
    except csv.Error:
        return False
    if len(old) < 2 or not all(map(_CSV_TITLES.fullmatch, old[0][1:])):
        return False
    return {row[0] for row in old} <= {row[0] for row in new}


def is_prediction_table(file: Path, embeddings: bool) -> bool:
    """Recognise `predict`'s output by its columns.

    Embeddings alone could be a user's features, so they count only if `embeddings` are asked for.
    """
    from gcnlab.data.tables.write import written_columns

    columns = written_columns(file)
    if len(columns) < 2:
        return False
    first, *rest = columns
    if first == "query" and "known" in rest:
        return set(rest) <= _ANSWER_COLUMNS
    if rest[0] == "prediction":
        return all(name.startswith(("probability_", "embedding_")) for name in rest[1:])
    return embeddings and rest == [f"embedding_{number}" for number in range(len(rest))]
