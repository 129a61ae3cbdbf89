import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import read_tables

from gcnlab.data.tables.ids import id_text
from gcnlab.data.tables.write import write_table
from gcnlab.errors import InputError

NODES = "id,x,label\n10,0.5,yes\n9,1.5,no\n2,2.5,yes\n"
EDGES = "source,target\n10,9\n9,2\n"


@pytest.fixture
def read(tmp_path):
    def save_and_read(nodes, edges, **options):
        (tmp_path / "n.csv").write_text(nodes or "")
        (tmp_path / "e.csv").write_text(edges)
        return read_tables(nodes and tmp_path / "n.csv", tmp_path / "e.csv", **options)

    return save_and_read


def pairs(raw):
    return list(zip(raw.ids[raw.source], raw.ids[raw.target], strict=True))


def test_nodes_are_ordered_by_id_and_edges_stay_as_stored(read):
    raw = read(NODES, "w,to,from\n1.5,9,10\n\n2,9,10\n3,2,2\n")
    assert raw.ids.tolist() == ["2", "9", "10"]
    assert pairs(raw) == [("10", "9"), ("10", "9"), ("2", "2")]
    assert raw.node_columns.index.tolist() == [4, 3, 2]
    assert raw.node_columns.iloc[0].tolist() == ["2", "2.5", "yes"]
    assert raw.edge_columns["w"].to_dict() == {2: 1.5, 4: 2, 5: 3}
    assert raw.edge_columns.attrs["all_columns"] == ["w", "to", "from"]
    assert raw.decisions == {"id": "id", "source": "from", "target": "to"}
    assert (raw.notes, raw.node_origin, raw.edge_origin) == ([], "n.csv", "e.csv")


def test_a_long_tables_fractions_arrive_as_floats_only_if_no_spelling_is_lost(read):
    random, rows = np.random.default_rng(0), 3000
    measured = random.normal(size=rows) * 10.0 ** random.integers(-12, 12, rows)
    plain = [*map(repr, measured[4:].tolist()), "", "-0.0", "7", "7.0"]
    cells = {"id": [f"{1000 + n / 10_000:.4f}" for n in range(rows)], "plain": plain}
    for odd in ("1.10", "n/a", "nan", "1e+16", "+1.5", "1E-05", "-0"):
        cells[f"with {odd}"] = [*plain[:-1], odd]
    raw = read(pd.DataFrame(cells).to_csv(index=False), "source,target\n1000.0010,1000.0011\n")
    assert pairs(raw) == [("1000.0010", "1000.0011")]
    assert raw.node_columns.select_dtypes(float).columns.tolist() == ["plain"]
    for name, texts in cells.items():
        assert id_text(raw.node_columns[name]).tolist() == id_text(texts).tolist()


@pytest.mark.parametrize("kind", ["pandas", "polars", ".csv", ".tsv", ".parquet", ".xlsx"])
@pytest.mark.parametrize("spell", [int, float, "=u{}".format], ids=["int", "float", "text"])
def test_every_source_gives_the_same_graph(tmp_path, kind, spell):
    rng = np.random.default_rng(0)
    ends = rng.integers(0, 55, (200, 2)).tolist()
    tables = {
        "nodes": {"id": [spell(n) for n in rng.permutation(50).tolist()]},
        "edges": {"a": [spell(a) for a, _ in ends], "b": [spell(b) for _, b in ends]},
    }
    for name, columns in tables.items():
        tables[name] = pl.DataFrame(columns) if kind == "polars" else pd.DataFrame(columns)
        if kind.startswith("."):
            write_table(tables[name], tmp_path / (name + kind))
            tables[name] = tmp_path / (name + kind)
    raw = read_tables(**tables)
    text = str if spell in (int, float) else spell
    assert pairs(raw) == [(text(a), text(b)) for a, b in ends]
    assert raw.ids.tolist() == sorted(map(text, range(55)), key=int if text is str else str)
    assert (raw.node_columns.index == -1).sum() == raw.notes[0].count == 5


def test_spellings_of_one_id_meet_and_others_do_not(read):
    raw = read("id\n12\n0012\nNA\n", "source,target\n12.0, NA\n0012,12\n")
    assert pairs(raw) == [("12", "NA"), ("0012", "12")]
    assert raw.num_nodes == 3


def test_unknown_ids_become_empty_rows(read):
    raw = read(NODES, EDGES + "5,2\n9,5.0\n")
    assert raw.ids.tolist() == ["2", "5", "9", "10"]
    assert raw.node_columns.index.tolist() == [4, -1, 3, 2]
    assert raw.node_columns.iloc[1].isna().all()
    assert [(n.kind, n.count, n.examples) for n in raw.notes] == [("unknown_ids", 1, ("5",))]


def test_added_rows_do_not_round_long_integers():
    nodes = pd.DataFrame({"id": [1, 2], "code": [2**60 + 1, 5], "flag": [True, False]})
    raw = read_tables(nodes, pd.DataFrame({"from": [1, 2], "to": [2, 3]}), id="id")
    assert raw.node_columns["code"].iloc[0] == 2**60 + 1
    assert raw.node_columns["flag"].dtype.kind == "b"


def test_dropped_rows_add_no_nodes(read):
    raw = read(None, "source,target\na,b\n\n# remark\nsource,target\n,\nb,c\n")
    assert (raw.ids.tolist(), raw.node_columns) == (["a", "b", "c"], None)
    assert raw.edge_columns.index.tolist() == [2, 7]


def test_edges_may_have_no_rows(read):
    raw = read(NODES, "source,target\n")
    assert (raw.num_nodes, len(raw.source), raw.id_column) == (3, 0, "id")
    frames = pd.DataFrame({"x": [0.5, 1.5], "id": ["a", "b"]}), pd.DataFrame({"a": [], "b": []})
    assert read_tables(*frames).ids.tolist() == ["a", "b"]


def test_the_id_column_is_the_one_that_the_edges_use(read):
    edges = "from,to\n0,1\n1,2\n"
    assert read("id,new_id\n700,2\n800,0\n900,1\n", edges).id_column == "new_id"
    assert read(",id\n0,2\n1,0\n2,1\n", edges).id_column == "id"
    assert read("name,id\n2,2\n0,0\n1,1\n", edges).id_column == "id"
    with pytest.raises(InputError, match=r"'id' or 'rank'.*--id"):
        read("id,rank\n0,2\n1,0\n2,1\n", edges)
    chosen = read("id,rank\n0,2\n1,0\n2,1\n", edges, id=-1)
    assert (chosen.id_column, "id" in chosen.decisions) == ("rank", False)


@pytest.mark.parametrize(
    ("edges", "options"),
    [
        ("~id,~from,~to,~label\n1,10,9,a\n2,9,2,a\n", {}),
        ("end_time,ToNodeId,start_time,FromNodeId\n5,9,4,10\n5,2,4,9\n", {}),
        ("id_2,id_1\n9,10\n2,9\n", {}),
        (",payer,weight,payee\n0,10,2,9\n1,9,9,2\n", {}),
        ("km,here,there\n70,10,9\n80,9,2\n", {}),
        ("1700000000 10 9\n1700000001 9 2\n", {}),
        ("10 9 2\n9 2 2\n", {}),
        ("9 10\n2 9\n", {"source": -1}),
        ("p,q,r\n9,2,10\n2,2,9\n", {"source": "R", "target": 1}),
    ],
)
def test_ends_are_found(read, edges, options):
    assert pairs(read(NODES, edges, **options)) == [("10", "9"), ("9", "2")]


def test_each_table_settles_the_others_header(read):
    both = [("ann", "bob"), ("cat", "dan")]
    people = "ann,tall\nbob,short\ncat,slim\ndan,wide\n"
    for nodes in (people, "who,build\n" + people):
        for edges in ("ann,bob\ncat,dan\n", "fan,idol\nann,bob\ncat,dan\n"):
            raw = read(nodes, edges)
            assert (pairs(raw), raw.num_nodes, raw.notes) == (both, 4, [])


def test_exact_repeats_of_a_node_are_dropped_and_counted(read):
    raw = read(NODES + "9.0,1.5,no\n", EDGES)
    assert raw.num_nodes == 3
    assert [(n.kind, n.examples) for n in raw.notes] == [("duplicate_nodes", ("row 5",))]


@pytest.mark.parametrize(
    ("nodes", "edges", "options", "message"),
    [
        (NODES + "9,1.5,yes\n", EDGES, {}, "rows 3 and 5 both have the id '9'.*'label'"),
        (NODES + ",1,no\n", EDGES, {}, "n.csv, row 5: column 'id' is empty"),
        (NODES + "Total,4.5,\n", EDGES, {}, "row 5: 'Total' looks like a row of totals"),
        (NODES, EDGES + "\n9, \n", {}, "e.csv, row 5: column 'target' is empty"),
        (NODES, "source,target\n-,-\n9,2\n", {}, "row 2: a rule or a row of units"),
        (NODES, "source\n9\n", {}, "needs a source and a target"),
        (NODES, "p,q,r\n9,2,10\n2,10,9\n10,9,2\n", {}, "--source and --target"),
        (NODES, EDGES, {"source": 1, "target": "source"}, "both the column 'source'"),
        ("id,x\n", EDGES, {}, "n.csv has no rows"),
        (None, EDGES, {"id": "id"}, "no --nodes"),
        (None, "source,target\n", {}, "e.csv has no rows"),
        ("id\nAnn\nBob\n", "from,to\nann,bob\n", {}, "upper and lower case"),
        ("id\n001\n002\n", "from,to\n1,2\n", {}, "leading zeros"),
        ("id\nu1\nu2\n", "from,to\n1,2\n", {}, "prefix"),
        ("id\n1.2E+15\n1.3E+15\n", "from,to\n1,2\n", {}, "rounded long ids"),
        ("id,key\n5,1\n6,2\n", "from,to\n1,2\n", {"id": "id"}, "pass --id 'key'"),
        (NODES, "from,to\na,b\n", {}, "2 of the 2 ids in e.csv.*belong together"),
    ],
)
def test_refusals_name_the_cause(read, nodes, edges, options, message):
    with pytest.raises(InputError, match=message):
        read(nodes, edges, **options)


def test_ids_rounded_by_a_float_column_are_refused():
    with pytest.raises(InputError, match=r"row 1, column 'a'.*lost digits"):
        read_tables(None, pd.DataFrame({"a": [2.0**60], "b": [1.0]}))


def test_edge_columns_become_numbers_only_where_that_is_safe(read):
    edges = "from;to;n;code;w\n1;2;-5;007;1.250\n2;3;;1;2.500\n"
    columns = read(None, edges).edge_columns
    assert columns["n"].dtype.kind == "i"
    assert columns[["code", "w"]].to_dict("list") == {"code": ["007", "1"], "w": ["1.250", "2.500"]}


@pytest.mark.parametrize(
    ("nodes", "edges", "id_column", "num_nodes", "distinct_pairs"),
    [
        ("facebook_pages/facebook_target.csv", "facebook_edges.csv", "id", 22470, 170823),
        ("twitch_engb/ENGB_target.csv", "ENGB_edges.csv", "new_id", 7126, 35324),
        ("deezer_europe/target.csv", "edges.csv", "id", 28281, 92752),
        ("cora_linqs/cora.content", "cora.cites", "1", 2708, 5278),
        ("asoiaf/asoiaf-all-nodes.csv", "asoiaf-all-edges.csv", "Id", 796, 2823),
    ],
)
def test_published_counts(real_data, nodes, edges, id_column, num_nodes, distinct_pairs):
    raw = read_tables(real_data(nodes), real_data(nodes).with_name(edges))
    assert (raw.id_column, raw.num_nodes, raw.notes) == (id_column, num_nodes, [])
    assert len({frozenset(pair) for pair in pairs(raw) if pair[0] != pair[1]}) == distinct_pairs


@pytest.mark.parametrize(
    ("edges", "num_nodes", "rows"),
    [
        ("collegemsg/CollegeMsg.txt", 1899, 59835),
        ("bitcoin_otc/soc-sign-bitcoinotc.csv.gz", 5881, 35592),
        ("air_routes/air-routes-latest-edges.csv", 3742, 57645),
    ],
)
def test_published_edge_lists(real_data, edges, num_nodes, rows):
    raw = read_tables(None, real_data(edges))
    assert (raw.num_nodes, len(raw.source)) == (num_nodes, rows)


@pytest.mark.parametrize(
    ("first_line", "apart"),
    [
        ("% bip unweighted", True),
        ("% sym positive", False),
        ("% asym", False),
        ("% bipartite, or so we think", None),
    ],
)
def test_konect_declares_whether_the_ends_are_numbered_apart(read, first_line, apart):
    raw = read(None, f"{first_line}\n% 2 2 2\n1 1\n2 1\n")
    assert (raw.numbered_apart, pairs(raw)) == (apart, [("1", "1"), ("2", "1")])
