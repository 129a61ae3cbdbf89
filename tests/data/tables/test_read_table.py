import gzip
import zipfile
from datetime import datetime

import duckdb
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from gcnlab.data import limits
from gcnlab.data.tables.sources import read_table
from gcnlab.errors import InputError

CLEAN = "id,city,age\n0001,Köln,31\nNA,New York,\n7,Paris,45\n"
CELLS = [["0001", "Köln", "31"], ["NA", "New York", None], ["7", "Paris", "45"]]


def cells(frame):
    return [[None if pd.isna(cell) else cell for cell in row] for row in frame.to_numpy(object)]


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, what="nodes", **options)

    return save_and_read


SAVED_AS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " , "),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "short row": CLEAN.replace("York,", "York"),
    "title": "Customers of 2024\n\n" + CLEAN,
    "padded title": "Customers,,\n,,\n" + CLEAN,
    "export details": "Exported by,Ann\nDate,2024-01-31\n\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# people\n% and more\n" + CLEAN.replace("7,", "# a remark\n7,"),
    "empty rows": CLEAN.replace("\n7", "\n\n , ,\n  \n7") + ",,\n\n",
    "joined files": CLEAN.replace("\n7", "\nid,city,age\n7"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_every_way_of_saving_gives_the_cells_as_typed(read, how):
    frame = read(SAVED_AS[how])
    assert list(frame.columns) == ["id", "city", "age"]
    assert cells(frame) == CELLS


def test_index_is_the_row_that_a_spreadsheet_shows(read):
    frame = read('# note\nTitle\n\nid,text\n1,"a\n\n\nb"\n\n2,c\n,\n3,d\n')
    assert frame.index.tolist() == [5, 7, 9]
    assert frame["text"].tolist() == ["a\n\n\nb", "c", "d"]


def test_rows_keep_their_numbers_far_into_a_file(read):
    lines = ["" if n % 1000 == 0 else f"{n},k{n % 3}" for n in range(2, 120_001)]
    frame = read("row,kind\n" + "\n".join(lines))
    assert frame.index.tolist() == [int(n) for n in frame["row"]]
    assert frame["kind"].tolist() == [f"k{n % 3}" for n in frame.index]


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n3 4\n5 6\n",
        "  1    2\n  3\t4 \n5 6\n",
        "# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n3\t4\n5\t6\n",
        "% sym unweighted\n% 3 6 6\n1 2\n3 4\n% the last one\n5 6\n",
    ],
)
def test_headerless_edge_lists(read, text):
    frame = read(text, "g.txt")
    assert list(frame.columns) == ["1", "2"]
    assert cells(frame) == [["1", "2"], ["3", "4"], ["5", "6"]]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("#ai,#ml\n#ml,#nn\n", ["1", "2"], 2),
        ("u1,u2\nu3,u4\n", ["1", "2"], 2),
        ("left,right\nu1,u2\nu3,u4\n", ["left", "right"], 2),
        ("source,target\nann,bob\n", ["source", "target"], 1),
        ("source,target\n", ["source", "target"], 0),
        ("Follows, exported today\n\nsource,target\nann,bob\n", ["source", "target"], 1),
        (",label\n0,a\n1,b\n", ["1", "label"], 2),
        ("id,2023,2024\na,1,2\nb,3,4\n", ["id", "2023", "2024"], 2),
        ("name,2023,2024\na,1,2\nb,3,4\n", ["name", "2023", "2024"], 2),
        ("user_a,5\nuser_b,6\n", ["1", "2"], 2),
        ("# a,b\n1,2\n3,4\n", ["# a", "b"], 2),
        ("1,,,\n2,5,6,7\n3,5,6,7\n", ["1", "2", "3", "4"], 3),
        ("name\nAnn Lee\nBob Ray\n", ["name"], 2),
        ("1;2,5\n3;4,5\n", ["1", "2"], 2),
    ],
)
def test_header_is_found(read, text, names, rows):
    frame = read(text)
    assert (list(frame.columns), len(frame)) == (names, rows)


def test_a_header_that_could_be_data_is_not_guessed(read):
    text = "ann,bob\ncat,dan\n"
    with pytest.raises(InputError, match="--header or --no-header"):
        read(text)
    assert len(read(text, header=True)) == 1
    assert len(read(text, header=False)) == 2


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_need_naming(read, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert cells(read(CLEAN.encode(encoding), encoding=encoding)) == CELLS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv is empty"),
        ("# c\nid,x\n1,2\n\n3,4,5\n6,7\n8,9\n", "t.csv, row 5: more cells"),
        ('id,x\n1,"open\n2,3\n', "row 2: a quoted cell"),
        ("id,x,x\n1,2,3\n", "2 columns are named 'x'"),
        ("9,9,u,graph\n" + "1,2\n" * 20, "row 1: 4 cells where the next rows have 2"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged gzip"),
        (b"PAR1 and no more", "not a readable Parquet"),
        (b"PK\x03\x04 and no more", "not a readable xlsx"),
    ],
    ids=range(8),
)
def test_broken_files_get_one_line(read, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content)
    assert "\n" not in str(caught.value)


def test_bad_arguments(read, tmp_path):
    with pytest.raises(InputError, match="unknown --encoding 'utf-9'"):
        read(CLEAN, encoding="utf-9")
    with pytest.raises(InputError, match="not a regular file"):
        read_table(tmp_path, what="nodes")
    with pytest.raises(InputError, match="not a list"):
        read_table([1], what="nodes")


@pytest.mark.parametrize("name", ["a[1]", "a*", "a?", "it's; --", "x=1/a"])
def test_a_path_is_only_a_path(tmp_path, name):
    (tmp_path / "x=1").mkdir()
    for stem, value in (("a1", 1), (name, 2)):
        (tmp_path / f"{stem}.csv").write_text(f"id\n{value}\n")
        with (tmp_path / f"{stem}.parquet").open("wb") as out:
            pl.DataFrame({"id": [str(value)]}).write_parquet(out)
    for suffix in (".csv", ".parquet"):
        assert cells(read_table(tmp_path / (name + suffix), what="nodes")) == [["2"]]
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "*.csv", what="nodes")


def test_column_names_are_never_sql(read):
    assert list(read("id,x'); DROP TABLE t; --,ID\n1,2,3\n").columns)[1:] == [
        "x'); DROP TABLE t; --",
        "ID",
    ]


def test_typed_sources_keep_their_types(tmp_path):
    long_id = 2**60 + 1
    source = pl.DataFrame({"id": [long_id, None], "x": [0.5, 1.5], "t": [datetime(2024, 1, 2)] * 2})
    source.write_parquet(tmp_path / "t.parquet")
    for given in (source, source.lazy(), tmp_path / "t.parquet"):
        frame = read_table(given, what="nodes")
        assert [dtype.kind for dtype in frame.dtypes] == ["i", "f", "M"]
        assert frame.index.tolist() == [1, 2]
        assert frame["id"].iloc[0] == long_id


def test_long_decimal_ids_keep_their_digits(tmp_path):
    duckdb.sql("SELECT 12345678901234567891::DECIMAL(20, 0) id").write_parquet(f"{tmp_path}/t")
    assert cells(read_table(tmp_path / "t", what="nodes")) == [["12345678901234567891"]]


def test_a_named_index_is_a_column_and_the_frame_is_left_alone():
    source = pd.DataFrame({" x ": [1, 2]}, index=pd.Index(["a", "b"], name="user"))
    before = source.copy()
    assert read_table(source, what="nodes").to_dict("list") == {"user": ["a", "b"], "x": [1, 2]}
    pd.testing.assert_frame_equal(source, before)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for cell, row in rows.items():
                sheet.write_row(cell, row)
    return path


def test_workbook_with_a_title_a_margin_and_notes(tmp_path):
    table = {"B1": ["People"], "B3": ["id", "x"], "B4": ["007", 1.5], "B6": ["NA", 2]}
    frame = read_table(workbook(tmp_path / "t.xlsx", About={"A1": ["Hi"]}, S=table), what="nodes")
    assert frame.to_dict("index") == {4: {"id": "007", "x": 1.5}, 6: {"id": "NA", "x": 2}}


def test_sheet_is_chosen_by_name_or_not_at_all(tmp_path):
    nodes, edges = ({"A1": names, "A2": [1, 2]} for names in (["id", "x"], ["from", "to"]))
    path = workbook(tmp_path / "t.xlsx", Nodes=nodes, Edges=edges)
    assert list(read_table(path, what="edges").columns) == ["from", "to"]
    with pytest.raises(InputError, match="sheets 'Nodes' and 'Edges'"):
        read_table(path, what="split")


def test_a_far_off_cell_is_refused_before_the_sheet_is_built(tmp_path):
    path = workbook(tmp_path / "t.xlsx", S={"A1": ["id"], "XFD1048576": [1]})
    with pytest.raises(InputError, match="cells in a sheet"):
        read_table(path, what="nodes")


def test_files_that_expand_hugely_are_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_TEXT_BYTES", 2**20)
    filler = b"1,2\n" * 2**21
    with pytest.raises(InputError, match="expands past the limit"):
        read(gzip.compress(filler))
    path = workbook(tmp_path / "t.xlsx", S={"A1": ["id"]})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", filler)
    with pytest.raises(InputError, match="expands past the limit"):
        read_table(path, what="nodes")


def test_long_cells_are_read_and_endless_rows_refused(read):
    essay = "some words, " * 20_000 + "end"
    assert read(f'id,text\n1,"{essay}"\n2,b\n')["text"].tolist() == [essay, "b"]
    with pytest.raises(InputError, match="characters in a row"):
        read("x" * (limits.MAX_ROW_BYTES + 1))
