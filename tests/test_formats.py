"""What earlier versions stored still opens. tests/stored/make.py adds a folder."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import gcnlab
from gcnlab.cli.app import app
from gcnlab.store import folder
from gcnlab.store import model_file as file

STORED = Path(__file__).parent / "stored"
FOLDERS = sorted(STORED.glob("format-*"))
PREDICTIONS = [
    pytest.param(home, arguments, id=f"{home.name}-{arguments.split()[0]}")
    for home in FOLDERS
    for arguments in (home / "predict-arguments.txt").read_text().splitlines()
]


@pytest.fixture(params=FOLDERS, ids=lambda home: home.name)
def home(request):
    return request.param


@pytest.fixture
def run(home, tmp_path, monkeypatch, capsys):
    """Runs a command line in a copy of the stored folder, and gives its stdout."""
    monkeypatch.chdir(shutil.copytree(home, tmp_path / "copy"))

    def command(line):
        assert not app(line.split(), standalone_mode=False)
        return capsys.readouterr().out

    return command


def stored_rows():
    return json.loads(Path("study/study.json").read_text())["results"]["variants"]


def assert_same_table(path, stored):
    pd.testing.assert_frame_equal(pd.read_csv(path), pd.read_csv(stored), rtol=0, atol=1e-5)


def test_todays_formats_have_a_folder():
    studies = [json.loads((home / "study/study.json").read_text())["format"] for home in FOLDERS]
    assert folder.FORMAT in studies
    models = [path.read_bytes() for path in STORED.glob("format-*/*.gcnlab")]
    assert any(b'"gcnlab_format":"%d"' % file.FORMAT in model for model in models)


def test_a_folder_is_small_and_names_no_other_place(home):
    files = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    assert sum(map(len, files.values())) < 150_000
    assert not [path for path, content in files.items() if f"/{home.name}/".encode() in content]


def test_show_and_table(run):
    shown, table = json.loads(run("show study --json")), gcnlab.open_study("study").table()
    for stored, row in zip(stored_rows(), shown["variants"], strict=True):
        assert stored.items() <= row.items()
        assert table.loc[stored["name"], "mean"] == stored["mean"]
        assert f"{100 * stored['mean']:.1f}" in run("show study")


def test_curves(run):
    study, trained = gcnlab.open_study("study"), [row for row in stored_rows() if row["spec"]]
    assert {"mlp", "baseline", "norm=neighborhood"} <= {row["name"] for row in trained}
    for row in trained:
        stored = pd.concat(pd.read_csv(f"study/runs/{key}/curves.csv") for key in row["runs"])
        curves = study.curves(row["name"])[stored.columns]
        assert curves.to_numpy() == pytest.approx(stored.to_numpy())


def test_report(run):
    written = [Path(line) for line in run("report study").splitlines()]
    assert {path.suffix for path in written} == {".html", ".md", ".tex", ".csv", ".svg"}
    page = Path("study/report.html").read_text(encoding="utf-8")
    assert all(row["name"] in page for row in stored_rows())
    assert "ignores both features and edges" in page


def test_diagnose_reads_the_data_and_the_weights_again(run):
    stored = json.loads(Path("study/diagnosis.json").read_text())
    assert gcnlab.open_study("study").folder.read_diagnoses().keys() == stored.keys()
    found = json.loads(run("diagnose study --json"))["variants"]
    assert [one["name"] for one in found] == list(stored)
    for one in found:
        assert one["notes"] == []
        assert one["profile"]["peak_memory"] > 0
        assert len(one["layers"]) == len(stored[one["name"]]["layers"]) > 0


def test_a_new_export_predicts_as_the_old_one_did(run):
    run("export study --variant norm=neighborhood --out new.gcnlab")
    run("predict new.gcnlab --nodes users.csv --edges calls.csv --out new.csv")
    assert_same_table("new.csv", "nodes-predicted.csv")


@pytest.mark.parametrize(("home", "arguments"), PREDICTIONS)
def test_a_model_file_predicts_as_it_did(run, arguments):
    run(f"predict {arguments} --out new.csv")
    assert_same_table("new.csv", f"{Path(arguments.split()[0]).stem}-predicted.csv")


def test_a_study_keeps_its_results_when_run_again_on_changed_data(run):
    run("compare study/study.toml --role note=ignore --jobs 1")
    run("report study")
    before = Path("study/study.json").read_text()
    calls = Path("calls.csv")
    calls.write_text("".join(calls.read_text().splitlines(keepends=True)[:-20]))
    run("compare study/study.toml --role note=ignore --jobs 1")
    assert before in [path.read_text() for path in Path("study/earlier").glob("*/study.json")]
    assert not Path("study/table.md").exists()
