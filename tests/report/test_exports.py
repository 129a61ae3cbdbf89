import shutil
import subprocess

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from report.studies import AWKWARD, results, row, store

import gcnlab
from gcnlab.formulas import unescape_formula
from gcnlab.report.exports import as_latex, as_markdown

NAMES = [*AWKWARD, "[a](b)", "*a* _b_ `c` ~~d~~", "a\\|b", "http://a.b", "-1+1", "\\input{x}"]


def table(names=NAMES):
    return results(*(row(name, "better", flags=[name]) for name in names), name=names[0])


def test_markdown_reads_back_as_plain_text():
    parser = MarkdownIt().enable(["table", "strikethrough"])
    tokens = parser.parse(as_markdown(table([*NAMES, "two\nlines"])))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    texts = ["".join(child.content for child in children) for children in inline]
    assert texts[14:-1:7] == texts[20:-1:7] == [*NAMES, "two lines"]
    assert texts[15:18] == ["83.0 ± 1.0", "+3.0 [+1.0, +5.0]", "better"]


def test_latex_escapes_what_it_would_run():
    text = as_latex(table())
    assert r"a\_b\%\$x\$$^{2}$ & 83.0 $\pm$ 1.0 & +3.0 [+1.0, +5.0] & better" in text
    assert r"\textbackslash{}input\{x\}" in text
    assert "\n    {[}a](b)" in text  # or the line before would take it as its option


def test_latex_compiles(tmp_path):
    pdflatex = shutil.which("pdflatex") or pytest.skip("needs pdflatex on the PATH")
    body = as_latex(table([name for name in NAMES if name.isascii()]))
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="utf-8")
    command = [pdflatex, "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def test_csv_is_the_data_frame_with_no_formula_in_it(tmp_path):
    study = gcnlab.open_study(store(tmp_path / "study", table()).path)
    (file,) = study.report(tmp_path / "new" / "scores.CSV")
    read = pd.read_csv(file, index_col="variant")
    assert not any(text[0] in "=+-@" for text in [*read.index, *read["flags"].dropna()])
    figures = ["mean", "std", "difference", "low", "high", "parameters"]
    pd.testing.assert_frame_equal(read.rename(unescape_formula)[figures], study.table()[figures])


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("table.pdf", "end its name in"),
        ("nodes.csv", "will not be overwritten"),
        ("study/runs.csv", "will not be overwritten"),
        ("study/runs/v0r0/curves.csv", "will not be overwritten"),
        ("notes", "is a file"),
        ("notes/report.html", "cannot write"),
    ],
)
def test_a_wrong_path_is_refused_and_harms_nothing(tmp_path, name, reason):
    store(tmp_path / "study", results(), data={"nodes": str(tmp_path / "nodes.csv")})
    for file in ("nodes.csv", "notes", "study/runs.csv"):
        (tmp_path / file).write_text("mine")

    def contents():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    before = contents()
    with pytest.raises(gcnlab.InputError, match=reason):
        gcnlab.open_study(tmp_path / "study").report(tmp_path / name)
    assert contents() == before


def test_a_table_never_replaces_a_part_of_a_folder_of_triples(tmp_path):
    (tmp_path / "train.csv").write_text("mine")
    folder = store(tmp_path / "study", results(), data={"data": str(tmp_path)})
    with pytest.raises(gcnlab.InputError, match="will not be overwritten"):
        gcnlab.open_study(folder.path).report(tmp_path / "train.csv")


def test_a_study_inside_its_data_folder_can_rewrite_its_report(tmp_path):
    folder = store(tmp_path / "graph.v2" / "study", results(), data={"data": "../../graph.v2"})
    study = gcnlab.open_study(folder.path)
    assert study.report() == study.report()
