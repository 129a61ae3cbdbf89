"""A study's table as Markdown, LaTeX and CSV, with names escaped so that they stay text."""

import csv
import io
import re
import unicodedata

from gcnlab.formulas import escape_formula
from gcnlab.report.table import RIGHT_ALIGNED, footnote, grid, metric_name
from gcnlab.store import Results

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


def _one_line(text: str) -> str:
    return "".join(" " if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in text)


def as_markdown(results: Results) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))

    cells = grid(results)
    cells[0][1] = metric_name(results.metric)
    cells[0][-1] = "notes"
    if not any(row[-1] for row in cells[1:]):
        cells = [row[:-1] for row in cells]
    header, *rows = (
        [cell if place in RIGHT_ALIGNED else escaped(cell) for place, cell in enumerate(row)]
        for row in cells
    )
    rule = ["---:" if place in RIGHT_ALIGNED else "---" for place in range(len(header))]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join([*lines, "", f"Data: {escaped(' '.join(footnote(results)))}", ""])


def as_latex(results: Results) -> str:
    """Write a booktabs table. Remarks become footnotes, where a long one can wrap."""

    def escaped(text: str) -> str:
        return "".join(_LATEX.get(c, c) for c in _one_line(text)).replace("--", "-{}-{}")

    def line(cells: list[str], mark: int | None = None) -> str:
        texts = [escaped(cell) for cell in cells]
        texts[0] += f"$^{{{mark}}}$" if mark else ""
        for place in RIGHT_ALIGNED:
            texts[place] = re.sub(r"-(?=\d)", "$-$", texts[place].replace("{[}", "["))
        return f"    {' & '.join(texts)} \\\\"

    header, *rows = grid(results)
    header[1] = metric_name(results.metric)
    marks = {note: n for n, note in enumerate(dict.fromkeys(r[-1] for r in rows if r[-1]), 1)}
    notes = " ".join(f"$^{{{n}}}${escaped(note)}." for note, n in marks.items())
    sides = "".join("r" if place in RIGHT_ALIGNED else "l" for place in range(len(header) - 1))
    lines = [
        r"% Needs \usepackage{booktabs}; for Chinese names, also xeCJK and XeLaTeX.",
        r"\begin{table}",
        r"  \centering\footnotesize\setlength{\tabcolsep}{4pt}",
        f"  \\caption{{{escaped(' '.join(footnote(results)))}}}",
        f"  \\begin{{tabular}}{{{sides}}}",
        r"    \toprule",
        line(header[:-1]),
        r"    \midrule",
        *(line(row[:-1], marks.get(row[-1])) for row in rows),
        r"    \bottomrule",
        r"  \end{tabular}",
        *[f"  \\par\\smallskip {notes}"] * bool(notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def as_csv(results: Results) -> str:
    """Write unrounded fractions, after a byte order mark that tells Excel the text is UTF-8."""
    records = results.records()
    file = io.StringIO()
    rows = (record.values() for record in records)
    csv.writer(file).writerows(
        [escape_formula(cell) if isinstance(cell, str) else cell for cell in row]
        for row in (records[0], *rows)
    )
    return "\ufeff" + file.getvalue()
