"""A command replaces its own earlier output, and a user's file only when told to."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from gcnlab import InputError
from gcnlab.cli.app import app
from gcnlab.data.tables.write import write_table

STORED = Path(__file__).parents[1] / "stored" / "format-1"
PREDICTIONS = (STORED / "predict-arguments.txt").read_text().splitlines()
PREDICT = f"predict {PREDICTIONS[0]}"
SUFFIXES = [".csv", ".tsv", ".parquet", ".xlsx"]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))


def run(line):
    assert not app(line.split(), standalone_mode=False)


def assert_kept_unless_told(command, file):
    before = file.read_bytes()
    with pytest.raises(InputError, match="give --overwrite"):
        run(f"{command} --out {file}")
    assert file.read_bytes() == before
    run(f"{command} --out {file} --overwrite")
    assert file.read_bytes() != before


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "columns", [["user", "plan"], ["user", "prediction", "notes"], ["user", "embedding_0"]]
)
def test_predict_keeps_a_users_table(suffix, columns):
    file = Path(f"train{suffix}")
    write_table(pd.DataFrame([range(len(columns))], columns=columns), file)
    assert_kept_unless_told(PREDICT, file)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_predict_keeps_a_file_that_it_cannot_read(suffix):
    file = Path(f"other{suffix}")
    file.write_bytes(b"\xff\xfe\x00 not a table")
    assert_kept_unless_told(PREDICT, file)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_predict_replaces_its_own_output(suffix):
    Path(f"scores{suffix}").touch()
    for arguments in [f"{PREDICTIONS[0]} --embeddings", *PREDICTIONS, PREDICTIONS[0]]:
        run(f"predict {arguments} --out scores{suffix}")


def test_predict_replaces_what_the_first_release_wrote():
    run(f"{PREDICT} --out nodes-predicted.csv")


def test_predict_never_replaces_an_input():
    with pytest.raises(InputError, match="one of the inputs"):
        run(f"{PREDICT} --out users.csv --overwrite")


@pytest.mark.parametrize("suffix", [".html", ".md", ".tex", ".csv"])
def test_report_replaces_its_own_files_only(suffix):
    file = Path(f"paper{suffix}")
    for _ in range(2):
        run(f"report study --out {file}")
    file.write_text(f"My own words.\n{file.read_text(encoding='utf-8')}", encoding="utf-8")
    assert_kept_unless_told("report study", file)


@pytest.mark.parametrize("suffix", [".md", ".tex"])
def test_report_keeps_a_table_with_text_added_below(suffix):
    file = Path(f"paper{suffix}")
    run(f"report study --out {file}")
    with file.open("a") as opened:
        opened.write("\nMy own words.\n")
    assert_kept_unless_told("report study", file)


def test_report_writes_nothing_into_a_folder_where_it_would_replace_a_users_file():
    for _ in range(2):
        run("report study --out paper/")
    Path("paper/report.html").unlink()
    Path("paper/figures/differences.svg").write_text("<svg/>")
    with pytest.raises(InputError, match=r"differences\.svg exists"):
        run("report study --out paper/")
    assert not Path("paper/report.html").exists()
