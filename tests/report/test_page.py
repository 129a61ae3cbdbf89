import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields
from html import unescape
from xml.etree import ElementTree

import pytest
from helpers import quick_study
from report.studies import AWKWARD, COMMAND, crowded, diagnosis, results, row, store

import gcnlab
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


def test_the_command_survives_a_shell(tmp_path):
    folder = store(tmp_path / "it's $(mine) & more", results())
    (command,) = re.findall(r'<pre class="command">(.*?)</pre>', page_of(folder))
    assert shlex.split(unescape(command)) == ["gcnlab", "compare", str(folder.plan_path)]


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


def test_the_page_does_not_grow_with_epochs_or_classes(tmp_path):
    small = page_of(crowded(tmp_path / "small", variants=5, classes=20, epochs=200, runs=1))
    large = page_of(crowded(tmp_path / "large", variants=5, classes=1000, epochs=2000, runs=2))
    assert len(large) < 1.1 * len(small)


def test_more_variants_add_only_rows_of_tables(tmp_path):
    few, many = (page_of(crowded(tmp_path / str(n), variants=n, runs=1)) for n in (50, 100))
    assert many.count("<figure") <= few.count("<figure")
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


def test_in_a_browser(tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    pages = [
        write_report(store(tmp_path / "two", results(row(AWKWARD[0], "better")))).as_uri(),
        write_report(crowded(tmp_path / "twenty")).as_uri(),
    ]
    complaints, requests = [], []
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda complaint: complaints.append(complaint))
        tab.on("request", lambda request: requests.append(request.url))
        for page in pages:
            tab.goto(page)
            tab.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
            assert tab.inner_text("h1").startswith(f"{AWKWARD[0]} beats the baseline")
            assert tab.locator("script").count() == 0
            for link in tab.locator("nav a").evaluate_all("links => links.map(a => a.hash)"):
                assert tab.locator(link).count() == 1
            for width in (1280, 720, 320):
                tab.set_viewport_size({"width": width, "height": 800})
                assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert {*AWKWARD} <= {*tab.locator("#differences .label").all_inner_texts()}
        command = tab.locator("#findings .command").first
        command.click()
        assert tab.evaluate("getSelection().toString()").strip() == f"{COMMAND} {AWKWARD[0]}"
    assert (complaints, requests) == ([], pages)


def test_a_variant_that_could_not_be_examined_is_not_called_healthy(tmp_path):
    found = {"baseline": diagnosis(), "a": Diagnosis(notes=["It could not be examined: why."])}
    page = page_of(store(tmp_path, results(row("a", "worse")), found))
    assert "No known cause of trouble was found in baseline." in page
    assert "It could not be examined: why." in page
