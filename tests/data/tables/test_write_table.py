import csv
import zipfile

import numpy as np
import pandas as pd
import pytest

from gcnlab.data.tables.ids import id_text
from gcnlab.data.tables.sources import read_table
from gcnlab.data.tables.write import write_table
from gcnlab.errors import InputError

IDS = ["=1+1", "+A1", "-x", "@ann", "'=1", "''@", "'t", "-5", "'-5", "007", "NA", "{=A1}", "# a"]
IDS += ['say "hi", twice', "two\n\nlines", "mailto:ann", "é😀"]
FRAME = pd.DataFrame({"id": IDS, "=p": -np.arange(len(IDS)) / 4, "label": pd.Categorical(IDS)})


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".XLSX"])
def test_round_trip(tmp_path, suffix):
    path = tmp_path / "new" / f"it's [1]{suffix}"
    before = FRAME.copy()
    write_table(FRAME, path)
    back = read_table(path, what="scores")
    assert list(back.columns) == ["id", "=p", "label"]
    assert back["id"].tolist() == back["label"].tolist() == IDS
    assert back["=p"].astype(float).tolist() == FRAME["=p"].tolist()
    assert list(path.parent.iterdir()) == [path]
    pd.testing.assert_frame_equal(FRAME, before)


def test_csv_has_no_formula_and_leaves_numbers_alone(tmp_path):
    write_table(FRAME, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as stream:
        cells = [cell for row in csv.reader(stream) for cell in row]
    risky = [float(cell) for cell in cells if cell[0] in "=+-@"]
    assert {-5, -0.25} <= set(risky)


def test_workbook_has_no_formula_or_link(tmp_path):
    write_table(FRAME, tmp_path / "t.xlsx")
    with zipfile.ZipFile(tmp_path / "t.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml").decode()
    assert "=1+1" in sheet
    assert "<f" not in sheet
    assert "hyperlink" not in sheet


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_long_integers_and_missing_cells_survive(tmp_path, suffix):
    write_table(pd.DataFrame({"id": [2**60 + 1, 3], "x": [np.nan, 1]}), tmp_path / f"t{suffix}")
    back = read_table(tmp_path / f"t{suffix}", what="scores")
    assert id_text(back["id"]).tolist() == [str(2**60 + 1), "3"]
    assert back["x"].isna().tolist() == [True, False]


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "t.xlsx"
    path.write_text("old")
    with pytest.raises(InputError, match="row 2 has a text longer"):
        write_table(pd.DataFrame({"id": ["x" * 40_000]}), path)
    with pytest.raises(InputError, match="a sheet holds"):
        write_table(pd.DataFrame({"id": np.zeros(2**20)}), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_bad_destinations(tmp_path):
    with pytest.raises(InputError, match=r"end its name in \.csv"):
        write_table(FRAME, tmp_path / "t.json")
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(InputError, match="cannot write"):
        write_table(FRAME, tmp_path / "folder.csv")
