import re
import shutil
import subprocess
import sys
from dataclasses import fields
from html import unescape
from xml.etree import ElementTree

import pytest
from helpers import quick_study
from report.studies import AWKWARD, crowded, diagnosis, grid_of_errors, results, row, store

import gcnlab
from gcnlab.api.overwriting import is_report_file
from gcnlab.api.reporting import write_report
from gcnlab.store.diagnosis import DegreeReadings, Diagnosis, Profile


def page_of(folder):
    return write_report(folder).read_text(encoding="utf-8")


def sections(page):
    return re.findall(r'<section id="(.*?)"', page)


def test_a_real_study_with_a_sweep_and_a_failure(tmp_path):
    variants = {"skip": {"residual": "add"}, "wild": {"lr": 1e30}}
    study = quick_study(variants, sweep={"layers": [2, 3]})
    (file,) = study.report(tmp_path / "r.html")
    page = file.read_text(encoding="utf-8")
    assert {"differences", "sweep", "table", "curves", "data", "repeat"} <= {*sections(page)}
    assert study["wild,layers=2"].flags[0] in unescape(page)
    assert f"{100 * study['skip,layers=3'].mean:.1f}" in page
    assert str(study.path) not in page  # which is gone when the study is
    with pytest.raises(gcnlab.InputError, match="give a path"):
        study.report()


def test_a_study_that_a_command_cannot_repeat_says_so(tmp_path):
    page = page_of(store(tmp_path, results(row("mine", "better")), data=None, variants={}))
    assert "gcnlab compare" not in page
    assert "came from memory" in page
    assert "can be repeated only from Python: mine" in page


def test_figures_that_are_missing_or_damaged_leave_the_rest(tmp_path):
    blank = diagnosis()
    blank.profile = Profile()
    for bucket in blank.degrees:
        bucket.score = None
    for layer in blank.layers:
        vars(layer).update({f.name: None for f in fields(layer) if "None" in str(f.type)})
        layer.histogram, layer.by_degree = [], [DegreeReadings(None, None)] * 3
    folder = store(tmp_path, results(row("a", "worse")), {"baseline": blank, "a": Diagnosis()})
    shutil.rmtree(tmp_path / "runs" / "v0r0")
    for number, curves in enumerate(tmp_path.glob("runs/*/curves.csv")):
        curves.write_text(["", "epoch,train_loss\n", "epoch,train_loss\n1,x"][number % 3])
    folder.plan_path.write_text("variants = 3")
    page = page_of(folder)
    assert sections(page) == ["differences", "table", "findings", "data"]
    assert not re.search(r"\b(None|nan)\b", page)


def test_the_page_does_not_grow_with_epochs(tmp_path):
    small = page_of(crowded(tmp_path / "small", variants=5, epochs=200, runs=1))
    large = page_of(crowded(tmp_path / "large", variants=5, epochs=2000, runs=2))
    assert len(large) < 1.1 * len(small)


def test_written_pages_and_figures_are_recognised_as_ours(tmp_path):
    files = gcnlab.open_study(grid_of_errors(tmp_path).path).report()
    drawn = [file for file in files if file.suffix in (".html", ".svg")]
    assert {"report.html", "effects.svg"} <= {file.name for file in drawn}
    assert all(map(is_report_file, drawn))


def test_more_variants_add_only_rows_of_tables(tmp_path):
    few, many = (page_of(crowded(tmp_path / str(n), variants=n, runs=1)) for n in (50, 100))
    assert many.count("<figure class") <= few.count("<figure class")
    assert len(many) - len(few) < 50 * 1000


def test_another_plan_takes_the_old_report_and_diagnoses_away(tmp_path):
    folder = store(tmp_path, results(), {"baseline": diagnosis()})
    write_report(folder)
    folder.write_plan("runs = 2", "")
    assert not folder.report_path.exists()
    assert folder.read_diagnoses() == {}
    assert len([*tmp_path.glob("earlier/*/*")]) == 4


def test_every_svg_is_xml_in_which_names_are_text(tmp_path):
    crowded(tmp_path, variants=6, runs=1)
    files = [file for file in gcnlab.open_study(tmp_path).report() if file.suffix == ".svg"]
    figures = {file.name: ElementTree.parse(file).getroot() for file in files}
    tags = {one.tag.split("}")[1] for figure in figures.values() for one in figure.iter()}
    assert tags == {"svg", "title", "desc", "rect", "text", "line", "path", "g"}
    for name in ("differences.svg", "by-class-recall.svg"):
        assert {*AWKWARD} <= {*figures[name].itertext()}


def test_characters_that_xml_refuses_are_replaced(tmp_path):
    store(tmp_path, results(row("a\x00\x1b\u202eb", "better")))
    gcnlab.open_study(tmp_path).report()
    texts = ElementTree.parse(tmp_path / "figures" / "differences.svg").getroot().itertext()
    assert "a\ufffd\ufffd\ufffdb" in texts


def test_the_command_writes_everything_without_torch(tmp_path):
    store(tmp_path, results(row("a", "better")))
    command = [sys.executable, "-X", "importtime", "-m", "gcnlab", "report", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    names = ["report.html", "table.md", "table.tex", "table.csv", "figures/differences.svg"]
    assert done.stdout.splitlines()[:5] == [str(tmp_path / name) for name in names]
    assert not re.search(r"\| +(torch|pandas)$", done.stderr, re.MULTILINE)


def test_a_variant_that_could_not_be_examined_is_not_called_healthy(tmp_path):
    found = {"baseline": diagnosis(), "a": Diagnosis(notes=["It could not be examined: why."])}
    page = page_of(store(tmp_path, results(row("a", "worse")), found))
    assert "No known cause of trouble was found in baseline." in page
    assert "It could not be examined: why." in page
