"""Telling gcnlab's earlier output from a user's file, so that only the first is replaced."""

import re
from collections.abc import Callable
from pathlib import Path

from gcnlab.errors import InputError

# The whole of each file that `report` writes, so that one with a user's additions does not match.
_REPORT_FILES = {
    ".html": r"\s*<!doctype html>.*<footer>Made by gcnlab\.[^\n]*\s*</body>\s*</html>\s*",
    ".svg": r'\s*<svg xmlns=[^>]* font-size="12" fill="#22272e">\s*<title>.*</svg>\s*',
    ".md": r"\| variant \|[^\n]* vs baseline \(95%\) \|[^\n]*\n(\|[^\n]*\n)+\nData: [^\n]*\n",
    ".tex": r"% Needs \\usepackage\{booktabs\};[^\n]*\n\\begin\{table\}\n(  [^\n]*\n)+"
    r"\\end\{table\}\n",
    ".csv": r"\ufeffvariant,[^\n]*mean,std,valid_mean,[^\n]*,parameters,seconds,flags\n.*",
}
_LONGEST_REPORT = 1 << 28  # bytes
_ANSWER_COLUMNS = {"source", "target", "head", "relation", "tail", "rank", "score", "known"}


def require_replaceable(file: Path, is_own: Callable[[Path], bool], command: str) -> None:
    """The file must be absent, empty, or what `is_own` takes for this command's output."""
    if file.is_file() and file.stat().st_size and not is_own(file):
        raise InputError(
            f"{file} exists and is not what `gcnlab {command}` writes, so it will not be "
            "overwritten; choose another name, or give --overwrite"
        )


def is_report_file(file: Path) -> bool:
    if file.stat().st_size > _LONGEST_REPORT:
        return False
    text = file.read_text(encoding="utf-8", errors="replace")
    return re.fullmatch(_REPORT_FILES[file.suffix.lower()], text, re.DOTALL) is not None


def is_prediction_table(file: Path, embeddings: bool) -> bool:
    """A table of embeddings alone could be a user's features, unless `embeddings` are asked for."""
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
