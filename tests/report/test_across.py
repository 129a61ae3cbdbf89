"""The tables, words and page of a study of several data sets."""

import re
from html import unescape

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from report.several import changed, effect, part, three_sets
from report.studies import AWKWARD, row
from report.typesetting import compiled

from gcnlab import InputError
from gcnlab.api.multi_study import MultiStudy
from gcnlab.report.across.answer import closing_lines
from gcnlab.report.across.exports import as_latex, as_markdown, as_text
from gcnlab.report.across.page import as_fragment, as_page
from gcnlab.study.pooling import pool

RMSE = {"metric": "rmse", "in_percent": False, "lower_is_better": True}
NAMES = [*AWKWARD, "[a](b)", "\\input{x}", "a,\nb"]


def awkward(names=NAMES):
    rows = [changed(name, 0.03, flags=[name]) for name in names]
    effects = [effect(name, -0.03) for name in names]
    return pool([part(name, *rows, effects=effects, leaks=[name]) for name in names])


def unstored(results):
    return MultiStudy(results, None, None)


def test_the_terminal_marks_the_best_and_the_verdicts():
    scores, pooled, footnote, _ = as_text(three_sets()).split("\n\n")
    cells = [re.split(r" {2,}", line) for line in scores.splitlines()]
    assert cells[0] == ["variant", "cora", "citeseer", "chameleon", "mean rank"]
    assert cells[2] == ["skip", "*85.0 ± 1.0 +", "*83.0 ± 1.0 +", "78.0 ± 1.0 -", "*2.00"]
    assert cells[3][2:4] == ["failed", "80.0 ± 1.0 ="]
    assert cells[4][3] == "n/a"
    assert re.search(r"skip +\+2.0 \[ \+1.4, \+2.6\] +better +better on cora and cit", pooled)
    assert "only on cora and citeseer" in pooled
    assert "runs failed: the loss became nan (citeseer)" in pooled
    assert "mean difference over these data sets" in footnote


def test_the_closing_lines():
    assert closing_lines(three_sets()) == [
        "skip beats the baseline, averaged over these 3 data sets: +2.0 [+1.4, +2.6] points.",
        "Worse on average: deep.",
        "The graph helps on cora and citeseer; without it, the score changes by -8.7 [-9.2, -8.1] "
        "points, averaged over these 3 data sets.",
        "The data sets disagree about skip: it is better on cora and citeseer, "
        "but worse on chameleon.",
        "The control mlp beats the baseline on chameleon.",
        "Runs of wild failed on citeseer.",
        "The best mean rank among 4 rows is 2.00, for skip.",
        "The means describe these data sets only, and do not predict another graph.",
        "Next, each data set's own study says which model to use there, and how to decide the "
        "rest.",
    ]


@pytest.mark.parametrize(
    ("rows", "fields", "first_line"),
    [
        ([], {}, "No change was tried"),
        ([changed("a", 0.0, 0.05)], {}, "No change is shown to beat the baseline"),
        ([changed("a", 0.05, interval=None)], {}, "cannot tell a change from noise"),
        ([row("a", "failed")], {}, "because runs failed"),
        ([changed("a", -0.05, sign=-1)], RMSE, "because rmse need not have the same unit"),
        ([changed("a", 0.05), row("b")], {"against": "b"}, "a beats b, averaged"),
    ],
)
def test_every_outcome_has_words_and_every_format(tmp_path, rows, fields, first_line):
    results = pool([part(name, *rows, **fields) for name in "xy"])
    assert first_line in closing_lines(results)[0]
    assert first_line in as_text(results)
    assert unstored(results).report(tmp_path) == unstored(results).report(tmp_path)


def test_a_decided_mean_says_when_a_data_set_leans_the_other_way():
    parts = [
        part(name, changed("a", gap), effects=[effect("a", gap)])
        for name, gap in (("x", 0.05), ("y", -0.005))
    ]
    lines = closing_lines(pool(parts))
    assert "In the grid, on average, a helps: +2.3 [+1.5, +3.0] points." in lines
    assert "The data sets do not all point the same way on a and the main effect a." in lines
    assert "ahead on 1 data set, behind on 1" in as_text(pool(parts))


def test_the_lowest_error_is_in_bold_and_the_chosen_row_never():
    rows = [changed("a", -0.05, sign=-1), changed("c", -0.09, role="chosen"), changed("b", 0.05)]
    text = as_markdown(pool([part(name, *rows, **RMSE) for name in "xy"]), "score")
    assert re.findall(r"\*\*(.*?)\*\*", text) == ["0.750 ± 0.010"] * 2


def test_mixed_metrics_are_named():
    parts = [part("x", changed("a", 0.05)), part("y", changed("a", 0.05), metric="roc_auc")]
    text = as_text(pool(parts))
    assert "x (accuracy)" in text and "y (ROC AUC)" in text
    assert "a point of accuracy and ROC AUC to be worth the same" in text


def test_chosen_columns():
    header, _, _, skip, *_ = as_markdown(three_sets(), "rank,score").splitlines()
    assert header == "| variant | mean rank | cora | citeseer | chameleon |"
    assert skip == "| skip | **2.00** | **85.0 ± 1.0** + | **83.0 ± 1.0** + | 78.0 ± 1.0 - |"
    with pytest.raises(InputError, match="unknown column 'params'"):
        as_latex(three_sets(), "params")


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_compiles(tmp_path, packages):
    table = as_latex(three_sets())
    assert r"skip$^{1}$ & \textbf{85.0 $\pm$ 1.0}\rlap{$^{+}$} &" in table
    wide = as_latex(awkward([name for name in NAMES if name.isascii()]))
    log = compiled(tmp_path, table + wide, packages)
    assert ("Overfull \\hbox" in log) == ("graphicx" not in packages)


def test_names_stay_text_in_markdown():
    tokens = MarkdownIt().enable("table").parse(as_markdown(awkward()))
    inline = [token.children for token in tokens if token.type == "inline"]
    kinds = {child.type for children in inline for child in children}
    assert kinds == {"text", "strong_open", "strong_close"}
    texts = ["".join(child.content for child in children) for children in inline]
    assert texts[1 : len(NAMES) + 1] == [name.replace("\n", " ") for name in NAMES]


@pytest.mark.parametrize("render", [lambda results: as_page(results, linked=True), as_fragment])
def test_names_stay_text_in_html(render):
    page = render(awkward())
    assert "<script" not in page
    assert AWKWARD[0] in unescape(page.replace("<wbr>", ""))


def test_csv_is_the_data_frame_with_no_formula_in_it(tmp_path):
    study = unstored(three_sets())
    (file,) = study.report(tmp_path / "t.csv")
    read = pd.read_csv(file, index_col="variant")
    figures = ["cora: mean", "chameleon: difference", "mean_rank", "difference", "low", "high"]
    pd.testing.assert_frame_equal(read[figures], study.table()[figures])

    for file in unstored(awkward()).report(tmp_path / "odd.csv"):
        read = pd.read_csv(file, dtype=str)
        texts = [*read.columns, *read.iloc[:, 0], *read["notes"].dropna()]
        assert not any(text[0] in "=+-@" for text in texts)


@pytest.mark.parametrize("suffix", [".md", ".tex", ".csv"])
def test_tables_replace_earlier_ones_but_not_a_users_file(tmp_path, suffix):
    study, file = unstored(awkward()), tmp_path / f"t{suffix}"
    for columns in (None, "rank", "verdict,score", None):
        study.report(file, columns=columns)
    with file.open("a") as opened:
        opened.write("\nMy own words.\n")
    with pytest.raises(InputError, match="give --overwrite"):
        study.report(file)
