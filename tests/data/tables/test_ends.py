"""Which columns are taken for the ends, where their names do not say."""

import numpy as np
import pandas as pd
import pytest
from helpers import read_tables

from gcnlab.errors import InputError
from gcnlab.problems.loading import load

ROWS = 600


def columns(names, rows=ROWS):
    rng = np.random.default_rng(0)
    draw = {
        "node": lambda: rng.integers(1, 100, rows),
        "name": lambda: np.char.add("u", rng.integers(1, 100, rows).astype(str)),
        "item": lambda: rng.integers(1, 21, rows),
        "rating": lambda: rng.integers(1, 6, rows),
        "step": lambda: np.sort(rng.integers(0, 30, rows)),
        "year": lambda: rng.integers(1990, 2020, rows),
        "unix": lambda: rng.integers(1_600_000_000, 1_700_000_000, rows),
        "amount": lambda: rng.random(rows).round(3),
        "row": lambda: np.arange(rows),
        "kind": lambda: rng.choice(["pp", "pd"], rows),
    }
    return pd.DataFrame({place: draw[name]() for place, name in enumerate(names.split())})


def ends_of(edges, nodes=None):
    decisions = read_tables(nodes, edges).decisions
    return f"{decisions['source']} {decisions['target']}"


@pytest.mark.parametrize(
    ("layout", "ends"),
    [
        ("node node rating", "1 2"),
        ("node node step", "1 2"),
        ("node node amount unix", "1 2"),
        ("node item rating unix", "1 2"),
        ("name item rating", "1 2"),
        ("node item kind kind", "1 2"),
        ("node row rating", "1 2"),
        ("unix node node", "2 3"),
        ("year node node", "2 3"),
        ("row node node", "2 3"),
        ("amount name name", "2 3"),
        ("name kind name", "1 3"),
        ("node amount node", "1 3"),
        ("unix unix node node", "3 4"),
    ],
)
def test_the_ends_of_a_table_without_a_header(layout, ends):
    assert ends_of(columns(layout)) == ends


@pytest.mark.parametrize(
    "layout", ["step node node", "node rating node", "unix name item", "name amount item"]
)
def test_values_that_speak_against_the_first_two_columns_get_a_question(layout):
    with pytest.raises(InputError, match="--source and --target"):
        ends_of(columns(layout))


def test_a_saved_pandas_index_is_no_end(tmp_path):
    columns("node node", rows=5).to_csv(tmp_path / "e.csv")
    assert ends_of(tmp_path / "e.csv") == "0 1"


def test_a_sorted_file_is_judged_by_all_of_its_rows():
    rng = np.random.default_rng(0)
    ends = rng.integers(0, 1000, (2, 60_000))
    edges = pd.DataFrame({0: np.sort(ends[0]), 1: ends[1], 2: rng.integers(0, 80, 60_000)})
    assert ends_of(edges) == "1 2"


@pytest.mark.parametrize("header", [None, ["customer", "product", "stars"]])
def test_ratings_are_no_ids(header):
    edges = columns("node name rating")
    edges.columns = header or edges.columns
    with pytest.raises(InputError, match="--source and --target"):
        ends_of(edges, pd.DataFrame({"id": range(60)}))
    edges = columns("name item rating").set_axis(["customer", "product", "stars"], axis=1)
    with pytest.raises(InputError, match="--source and --target"):
        ends_of(edges)


def triples(heads, relations, tails, order):
    rng = np.random.default_rng(0)
    drawn = {"h": heads, "r": relations, "t": tails}
    return pd.DataFrame({n: rng.choice(drawn[part], ROWS) for n, part in enumerate(order)})


@pytest.mark.parametrize(
    ("heads", "relations", "tails", "order"),
    [
        (range(1, 21), range(12), range(21, 33), "hrt"),
        (range(1, 21), range(12), range(21, 25), "hrt"),
        (range(14), range(55), range(14), "hrt"),
        (range(90), range(12), range(90), "hrt"),
        (range(90), range(12), range(90), "htr"),
        (range(90), range(12), range(90), "rht"),
        (range(90), range(90, 99), range(90), "htr"),
        (range(9), list("abcdefghijkl"), range(9), "htr"),
    ],
)
def test_the_relation_of_numbered_triples(heads, relations, tails, order):
    data = load(edges=triples(heads, relations, tails, order), task="triples")
    assert set(data.typed.names) == set(map(str, relations))
    assert data.num_nodes == len({*heads, *tails})


@pytest.mark.parametrize(
    ("heads", "relations", "tails"),
    [(range(6), range(5), range(6, 100)), (range(14), range(55), range(14))],
)
def test_numbered_triples_that_fit_two_readings_get_a_question(heads, relations, tails):
    edges = triples(heads, relations, tails, "htr")
    with pytest.raises(InputError, match="name it with --relation"):
        load(edges=edges, task="triples")
    assert load(edges=edges, task="triples", relation=3).typed.num_relations == len(relations)
