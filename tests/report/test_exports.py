import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from report.several import changed, effect
from report.studies import AWKWARD, results, row, store
from report.typesetting import compiled

import gcnlab
from gcnlab.formulas import unescape_formula
from gcnlab.report.exports import as_latex, as_markdown

NAMES = [*AWKWARD, "[a](b)", "*a* _b_ `c` ~~d~~", "a\\|b", "http://a.b", "-1+1", "\\input{x}"]


def table(names=NAMES):
    return results(*(row(name, "better", flags=[name]) for name in names), name=names[0])


def grid():
    effects = [effect("a=1", 0.03), effect("a=1 x b=2", -0.03, "interaction")]
    return replace(results(changed("a=1", 0.03), changed("b=2", -0.03)), effects=effects)


def test_markdown_reads_back_as_plain_text():
    parser = MarkdownIt().enable(["table", "strikethrough"])
    tokens = parser.parse(as_markdown(table([*NAMES, "two\nlines"])))
    inline = [token.children for token in tokens if token.type == "inline"]
    kinds = {child.type for children in inline for child in children}
    assert kinds == {"text", "strong_open", "strong_close"}
    texts = ["".join(child.content for child in children) for children in inline]
    assert texts[16:-1:8] == texts[23:-1:8] == [*NAMES, "two lines"]
    assert texts[17:20] == ["83.0 ± 1.0", "+3.0 [+1.0, +5.0]", "better"]


def test_latex_escapes_what_it_would_run():
    text = as_latex(table())
    assert r"a\_b\%\$x\$$^{2}$ & \textbf{83.0 $\pm$ 1.0} & +3.0 [+1.0, +5.0]" in text
    assert r"\textbackslash{}input\{x\}" in text
    assert "\n    {[}a](b)" in text  # or the line before would take it as its option


def test_latex_compiles(tmp_path):
    negative = results(row("baseline", role="baseline", mean=-0.5), row("a", mean=-0.2))
    tables = [table([name for name in NAMES if name.isascii()]), grid(), negative]
    choices = [None, "notes", "validation,score,runs"]
    compiled(tmp_path, "\\clearpage".join(as_latex(one, c) for one in tables for c in choices))


def test_columns_come_in_the_order_given_after_the_names():
    lines = as_markdown(grid(), "verdict, score,variant").splitlines()
    assert lines[0] == "| variant | verdict | accuracy |"
    assert lines[3] == "| a=1 | better | **83.0 ± 1.0** |"
    assert lines[6:9:2] == [
        "| effect | size (95%) | verdict |",
        "| a=1 | +3.0 [+2.0, +4.0] | better |",
    ]
    assert "$^{1}$" not in as_latex(table(), ["score"])


@pytest.mark.parametrize(
    ("name", "columns", "reason"),
    [
        ("t.tex", "score,verdcit", "did you mean 'verdict'"),
        ("t.csv", " , ", "no column was named"),
        ("t.html", "score", "--columns cannot act"),
        ("all/", "rank", "unknown column"),
    ],
)
def test_wrong_columns_write_nothing(tmp_path, name, columns, reason):
    study = gcnlab.open_study(store(tmp_path / "study", results()).path)
    with pytest.raises(gcnlab.InputError, match=reason):
        study.report(tmp_path / name, columns=columns)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize(
    ("fields", "bold"),
    [({}, ["a", "close"]), ({"lower_is_better": True}, ["b"])],
)
def test_the_best_scores_as_printed_are_bold_but_never_the_chosen_row(fields, bold):
    rows = [changed("a", 0.03), changed("close", 0.0301), changed("b", -0.03), row("c", "failed")]
    rows += [changed(name, gap, role="chosen") for name, gap in (("up", 0.1), ("down", -0.1))]
    text = as_markdown(replace(results(*rows), **fields))
    assert re.findall(r"\| (\w+) \| \*\*", text) == bold


def test_csv_has_the_chosen_columns_and_the_effects_beside_it(tmp_path):
    study = gcnlab.open_study(store(tmp_path / "study", grid()).path)
    rows, effects = study.report(tmp_path / "t.csv", columns=["score", "runs"])
    assert pd.read_csv(rows).iloc[1].to_dict() == pytest.approx(
        {"variant": "a=1", "mean": 0.83, "std": 0.01, "runs": 3}
    )
    assert effects.name == "t-effects.csv"
    assert pd.read_csv(effects)["kind"].tolist() == ["main effect", "interaction"]


@pytest.mark.parametrize("suffix", [".md", ".tex", ".csv"])
def test_a_table_with_other_columns_is_replaced(tmp_path, suffix):
    study = gcnlab.open_study(store(tmp_path / "study", grid()).path)
    for columns in (None, "variant", "score", "notes,runs,params", None):
        study.report(tmp_path / f"t{suffix}", columns=columns)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "\ufeffvariant,mean,std\r\nbaseline,0.8,0.1\r\nmy idea,0.9,0.1\r\n"),
        ("t.csv", "\ufeffvariant,mean,owner\r\nbaseline,0.8,me\r\n"),
        ("t-effects.csv", "effect,kind\nmine,x\n"),
        ("t.md", "| variant | mean |\n| --- | --- |\n| mine | 1 |\n\nData: from the lab\n"),
    ],
)
def test_a_users_similar_table_is_kept(tmp_path, name, text):
    study = gcnlab.open_study(store(tmp_path / "study", grid()).path)
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(gcnlab.InputError, match="give --overwrite"):
        study.report(tmp_path / name.replace("-effects", ""), columns="score")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["study", name]


@pytest.mark.parametrize("suffix", [".md", ".tex", ".csv"])
def test_the_tables_of_the_first_release_are_replaced(tmp_path, suffix):
    file = tmp_path / f"t{suffix}"
    file.write_bytes(
        Path(__file__).with_name("first-release").joinpath(f"table{suffix}").read_bytes()
    )
    gcnlab.open_study(store(tmp_path / "study", grid()).path).report(file)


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
