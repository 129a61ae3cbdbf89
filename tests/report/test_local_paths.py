"""A page names no folder of its author, and its commands still work."""

import re
import shlex
import shutil
import tomllib
from html import unescape
from pathlib import Path

import pytest
from report.studies import results, row, store

from gcnlab.cli.app import app
from gcnlab.report.local_paths import LocalPaths, named_files
from gcnlab.report.page import Page
from gcnlab.report.stored import Stored
from gcnlab.store import StudyFolder
from gcnlab.store.diagnosis import Diagnosis, Finding

TABLES = Path(__file__).parents[1] / "stored" / "format-2"


def blocks(page, kind):
    found = re.findall(rf'<pre class="{kind}">(.*?)</pre>', page, re.DOTALL)
    return [unescape(re.sub(r"</?span>", "", text)) for text in found]


def run(words):
    assert not app(words, standalone_mode=False)


def test_a_reader_repeats_the_study_and_tests_a_fix_from_the_page_alone(tmp_path, monkeypatch):
    author, reader = tmp_path / "alice's work", tmp_path / "bob"
    for folder in (author, reader):
        folder.mkdir()
        for name in ("users.csv", "calls.csv"):
            shutil.copy(TABLES / name, folder)
    monkeypatch.chdir(author)
    data = "--nodes users.csv --edges calls.csv --label plan --role note=ignore --split 60/20/20"
    quick = "--runs 2 --jobs 1 --no-controls"
    run(f"compare {data} --set hidden=4,epochs=12 --try lr=1e30 {quick} --out study".split())
    page = Path("study/report.html").read_text(encoding="utf-8")
    assert "alice" not in page
    assert tmp_path.name not in page
    first = StudyFolder(Path("study")).read_results()[0]

    monkeypatch.chdir(reader)
    shutil.rmtree(author)
    fix, *_, repeat = map(shlex.split, blocks(page, "command"))
    Path("study.toml").write_text(blocks(page, "plan")[0], encoding="utf-8")
    run([*repeat[1:], "--jobs", "1", "--out", "again"])
    again = StudyFolder(Path("again")).read_results()[0]
    assert [one.runs for one in again.variants] == [one.runs for one in first.variants]
    run([*fix[1:], *quick.split(), "--out", "fixed"])
    fixed = StudyFolder(Path("fixed")).read_results()[0]
    assert fixed.data["fingerprint"] == first.data["fingerprint"]


@pytest.mark.parametrize("has_plan", [True, False])
def test_no_part_of_the_page_names_a_folder(tmp_path, has_plan):
    nodes, plugin = "/home/alice/it's $(mine)/users.csv", "/opt/alice/parts.py"
    failure = f"failed in /home/alice/lib/net.py, writing {tmp_path}/runs/x"
    table = results(row("a", "failed", flags=[failure]), check=[f"  note      {nodes} is odd"])
    command = shlex.join(["gcnlab", "compare", "--nodes", nodes, "--plugin", plugin])
    found = Diagnosis([Finding("divergence", failure, {}, command)], notes=[failure])
    folder = store(tmp_path, table, {"a": found}, data={"nodes": nodes}, plugins=[plugin])
    if not has_plan:
        folder.plan_path.unlink()
    page = Page(Stored(folder)).html()
    assert "alice" not in page
    assert tmp_path.name not in page
    assert "failed in net.py, writing ./runs/x" in page
    assert blocks(page, "command")[0] == "gcnlab compare --nodes ./users.csv --plugin ./parts.py"
    if has_plan:
        plan = tomllib.loads(blocks(page, "plan")[0])
        assert (plan["data"], plan["plugins"]) == ({"nodes": "./users.csv"}, ["./parts.py"])


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ({"data": "/home/al/cora"}, ["./cora"]),
        ({"data": "cora", "split": "60/20/20"}, ["cora", "60/20/20"]),
        ({"nodes": "/al/n/part.csv", "edges": "/al/e/part.csv"}, ["./n/part.csv", "./e/part.csv"]),
        ({"edges": r"C:\Users\al\e.csv"}, ["./e.csv"]),
        ({"features": ["/al/x.npy", "age"]}, [["./x.npy", "age"]]),
        ({"label": "/film/film/genre", "id": "/m/id.x"}, ["/film/film/genre", "/m/id.x"]),
    ],
)
def test_files_are_shortened_and_other_names_are_not(data, shown):
    paths = LocalPaths(named_files({"data": data}, []), Path("/study"))
    assert list(paths.hidden(data).values()) == shown


def test_a_line_of_python_loses_its_folders_too():
    plugin = r"C:\Users\al\parts.py"
    paths = LocalPaths([plugin], Path("/study"))
    line = f"gcnlab.compare(data, plugins={[plugin]!r})"
    assert paths.command(line) == "gcnlab.compare(data, plugins=['./parts.py'])"


def test_a_message_keeps_its_links_and_fractions():
    message = "see https://pytorch.org/docs/stable/notes.html; 3/4 of a/b/c failed at 60/20/20"
    assert LocalPaths([], Path("/study")).message(message) == message
