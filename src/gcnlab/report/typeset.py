"""Tables as Markdown, LaTeX and CSV, with names escaped so that they stay text."""

import csv
import io
import re
import unicodedata
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gcnlab.formulas import escape_formula

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=[/\w]+[/:])|(?<=www)\.")
_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[*!?"},  # these combine with adjacent text
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "²": r"\textsuperscript{2}",
}
_PACKAGES = (
    r"% Needs \usepackage{booktabs}; with graphicx, a wide table shrinks to fit. "
    "Chinese names need xeCJK and XeLaTeX."
)
# This tells the second table from one that a user has added to the file.
_BEFORE_EFFECTS = "\n% The grid's effects\n"


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False
    mark: str = ""  # one character that stands for a verdict


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[Cell]]
    numeric: Container[int]  # the places of the columns that hold figures, and no user's text
    notes: list[str]  # for each row; all are empty if notes are not wanted
    caption: str


def markdown(tables: Sequence[Table]) -> str:
    """Write the tables one below the other, and then their captions as one paragraph."""
    blocks = ["\n".join(_markdown_lines(table)) for table in tables]
    captions = " ".join(table.caption for table in tables)
    return "\n\n".join([*blocks, f"Data: {_markdown_text(captions)}\n"])


def _markdown_lines(table: Table) -> list[str]:
    def written(place: int, cell: Cell) -> str:
        text = cell.text if place in table.numeric else _markdown_text(cell.text)
        text = f"**{text}**" if cell.bold else text
        return f"{text} {cell.mark}" if cell.mark else text

    header = [_markdown_text(title) for title in table.header]
    rows = [[written(*placed) for placed in enumerate(row)] for row in table.rows]
    if any(table.notes):
        header.append("notes")
        for row, note in zip(rows, table.notes, strict=True):
            row.append(_markdown_text(note))
    rule = ["---:" if place in table.numeric else "---" for place in range(len(header))]
    return [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))


def latex(tables: Sequence[Table]) -> str:
    """Write booktabs tables. Notes become footnotes, where a long one can wrap."""
    written = ("\n".join(_latex_lines(table)) for table in tables)
    return f"{_PACKAGES}\n{_BEFORE_EFFECTS.join(written)}\n"


def _latex_lines(table: Table) -> list[str]:
    distinct = dict.fromkeys(filter(None, table.notes))
    signs = {note: f"$^{{{number}}}$" for number, note in enumerate(distinct, 1)}
    footnotes = " ".join(f"{sign}{_latex_text(note)}." for note, sign in signs.items())

    def line(texts: list[str]) -> str:
        return f"    {' & '.join(texts)} \\\\"

    def body(row: list[Cell], note: str) -> str:
        texts = [_latex_cell(cell, place in table.numeric) for place, cell in enumerate(row)]
        texts[0] += signs.get(note, "")
        return line(texts)

    sides = "".join("r" if place in table.numeric else "l" for place in range(len(table.header)))
    return [
        r"\begin{table}",
        r"  \centering\footnotesize\setlength{\tabcolsep}{4pt}",
        f"  \\caption{{{_latex_text(table.caption)}}}",
        r"  \providecommand{\resizebox}[3]{#3}",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        f"  \\begin{{tabular}}{{{sides}}}",
        r"    \toprule",
        line([_latex_text(title) for title in table.header]),
        r"    \midrule",
        *map(body, table.rows, table.notes),
        r"    \bottomrule",
        r"  \end{tabular}}",
        *[f"  \\par\\smallskip {footnotes}"] * bool(footnotes),
        r"\end{table}",
    ]


def _latex_cell(cell: Cell, is_numeric: bool) -> str:
    text = _latex_text(cell.text)
    if is_numeric:
        text = re.sub(r"-(?=\d)", "$-$", text.replace("{[}", "["))
    if cell.bold:
        text = f"\\textbf{{\\boldmath {text}}}" if "$-$" in text else f"\\textbf{{{text}}}"
    if cell.mark:  # it takes no width, so that the digits stay in line
        text += f"\\rlap{{$^{{{cell.mark}}}$}}"
    return text


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(c, c) for c in _one_line(text)).replace("--", "-{}-{}")


def _one_line(text: str) -> str:
    return "".join(" " if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in text)


def spreadsheet(records: Sequence[Mapping[str, Any]]) -> str:
    """Write CSV, after a byte order mark that tells Excel the text is UTF-8."""
    file = io.StringIO()
    rows = (record.values() for record in records)
    csv.writer(file).writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
        for row in (records[0], *rows)
    )
    return "\ufeff" + file.getvalue()
