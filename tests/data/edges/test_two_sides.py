"""User 1 and item 1 are never merged on a guess, and negatives join a graph's two sides."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import quick_study
from scipy import sparse
from scipy.io import mmwrite

import gcnlab
from gcnlab.errors import InputError
from gcnlab.problems.registry import learner_for

QUESTION = "Say --bipartite if .* or --no-bipartite"


def ratings(users=60, items=25, rows=400, names=("user", "item")):
    random = np.random.default_rng(0)
    ends = [random.integers(1, count + 1, rows) for count in (users, items)]
    return pd.DataFrame(dict(zip(names, ends, strict=True))).drop_duplicates()


def headerless(frame, folder):
    frame.to_csv(folder / "edges.txt", sep="\t", header=False, index=False)
    return folder / "edges.txt"


def named_pairs(data):
    pairs = data.pair_ids(data.links.pairs)
    return {(int(source), int(target)) for source, target in zip(*pairs, strict=True)}


@pytest.mark.parametrize(
    "names",
    [
        ("userId", "movieId"),
        ("author_id", "paper_id"),
        ("drug", "protein"),
        ("reviewer", "reviewed_product"),
        ("from_user", "to_shop"),
    ],
)
def test_different_nouns_get_a_question_that_both_options_settle(names):
    table = ratings(25, 25, names=names)
    with pytest.raises(InputError, match=QUESTION):
        gcnlab.load(edges=table, task="link")
    assert gcnlab.load(edges=table, task="link", bipartite=False).num_nodes == 25
    apart = gcnlab.load(edges=table, task="link", bipartite=True)
    assert apart.num_nodes == 50
    assert named_pairs(apart) == set(map(tuple, table.to_numpy()))


def test_different_ranges_get_a_question_without_a_header(tmp_path):
    path = headerless(ratings(), tmp_path)
    with pytest.raises(InputError, match="runs from 1 to 60 and the other from 1 to 25"):
        gcnlab.load(edges=path, task="link")
    data = gcnlab.load(edges=path, task="link", bipartite=True)
    assert gcnlab.load(**data.options).fingerprint == data.fingerprint


def test_a_file_that_declares_its_sides_needs_no_option(tmp_path):
    path = headerless(ratings(), tmp_path)
    path.write_text("% bip unweighted\n" + path.read_text())
    assert gcnlab.load(edges=path, task="link").num_nodes == 85


@pytest.mark.parametrize(
    "names",
    [
        ("source", "target"),
        ("user_1", "user_2"),
        ("id1", "id2"),
        ("payer", "payee"),
        ("citing_paper", "cited_paper"),
        ("parent", "child"),
    ],
)
def test_names_of_one_kind_load_unasked(names):
    assert gcnlab.load(edges=ratings(names=names), task="link").num_nodes == 60


@pytest.mark.parametrize(
    "graph",
    [
        nx.barabasi_albert_graph(300, 3, seed=0),
        nx.gnm_random_graph(200, 900, seed=0, directed=True),
        nx.balanced_tree(3, 4),
        nx.karate_club_graph(),
    ],
    ids=["preferential", "directed", "tree", "karate"],
)
def test_an_ordinary_graph_without_a_header_loads_unasked(graph, tmp_path):
    assert gcnlab.load(edges=headerless(pd.DataFrame(graph.edges), tmp_path)).num_nodes == len(
        graph
    )


def test_people_by_name_in_columns_with_different_nouns_load_unasked():
    table = pd.DataFrame(nx.gnm_random_graph(40, 200, seed=0).edges, columns=["mentor", "pupil"])
    assert gcnlab.load(edges="person " + table.astype(str)).num_nodes == 40


def test_a_node_table_describes_one_side():
    users = pd.DataFrame(
        {"user": range(1, 62), "age": np.arange(61) / 3, "churned": [0, 1] * 30 + [1]}
    )
    tables = {"nodes": users, "edges": ratings(), "label": "churned", "features": "age"}
    with pytest.raises(InputError, match=QUESTION):
        gcnlab.load(**tables)
    data = gcnlab.load(bipartite=True, **tables)
    assert data.ids.tolist() == [*map(str, range(1, 62)), *(f"item:{n}" for n in range(1, 26))]
    assert data.target.labelled.tolist() == [True] * 61 + [False] * 25
    assert data.num_pairs == len(ratings())


def test_a_node_table_of_the_smaller_side():
    items = pd.DataFrame({"item": range(1, 26), "price": np.arange(25) / 3})
    with pytest.raises(InputError, match="say --bipartite"):
        gcnlab.load(nodes=items, edges=ratings(), task="link")
    data = gcnlab.load(nodes=items, edges=ratings(), task="link", bipartite=True)
    assert named_pairs(data) == set(map(tuple, ratings().to_numpy()))


def test_a_rectangular_matrix_has_two_sides(tmp_path):
    matrix = sparse.random_array((30, 12), density=0.4, rng=0)
    mmwrite(tmp_path / "m.mtx", matrix)
    data = gcnlab.load(tmp_path / "m.mtx", task="link")
    assert named_pairs(data) == set(zip(matrix.row + 1, matrix.col + 1, strict=True))


def both_ways(table):
    return pd.concat([table, table.set_axis(table.columns[::-1], axis=1)])


def with_sides():
    graph = nx.bipartite.gnmk_random_graph(40, 30, 300, seed=0)
    return nx.relabel_nodes(
        graph, dict(enumerate(np.random.default_rng(0).permutation(70).tolist()))
    )


@pytest.mark.parametrize("form", ["both ways", "networkx", "events"])
def test_negatives_join_the_sides_however_the_edges_are_stored(form):
    graph = with_sides()
    table = both_ways(pd.DataFrame(graph.edges, columns=["source", "target"]))
    data = gcnlab.load(
        task="link",
        **{
            "both ways": {"edges": table},
            "networkx": {"data": graph},
            "events": {"edges": table.sample(frac=1, random_state=0).assign(at=range(600))}
            | {"time": "at"},
        }[form],
    )
    side = np.array([graph.nodes[int(node)]["bipartite"] for node in data.ids])
    for pairs in learner_for(data).pairs(data.split(0, 0).test):
        assert (side[pairs[0]] != side[pairs[1]]).all()


def test_a_tree_is_not_taken_as_bipartite_and_a_triangle_cannot_be():
    tree = nx.random_labeled_tree(200, seed=0)
    assert gcnlab.load(tree, task="link").sides is None
    with pytest.raises(InputError, match="cycle of odd length"):
        gcnlab.load(nx.karate_club_graph(), task="link", bipartite=True)


def test_predict_takes_and_gives_ids_as_the_columns_spell_them():
    table = ratings()
    model = quick_study(data=None, edges=table, task="link", bipartite=True, runs=1).best()
    answers = model.predict(edges=table, queries=[(1, 1), (2, None)], top=3)
    assert answers["source"].tolist() == ["1", "2", "2", "2"]
    assert answers["target"][0] == "1"
    unrated = set(range(1, 26)) - set(table["item"][table["user"] == 2])
    assert set(answers["target"][1:].astype(int)) <= unrated


def test_either_side_of_a_graph_stored_both_ways_can_ask():
    graph = with_sides()
    table = both_ways(pd.DataFrame(graph.edges, columns=["source", "target"]))
    model = quick_study(data=None, edges=table, task="link", runs=1).best()
    answers = model.predict(edges=table, top=2)
    assert answers["source"].nunique() == 70
    side = nx.get_node_attributes(graph, "bipartite")
    assert all(side[int(s)] != side[int(t)] for s, t in answers[["source", "target"]].to_numpy())


def test_triples_of_users_and_items():
    table = ratings()
    table["relation"] = np.resize(["likes", "buys"], len(table))
    ends = {"edges": table, "source": "user", "target": "item"}
    with pytest.raises(InputError, match=QUESTION):
        gcnlab.load(**ends)
    data = gcnlab.load(bipartite=True, **ends)
    assert (data.kind, data.num_nodes) == ("triples", 85)
    assert gcnlab.data.load_with(data.recipe, edges=table).ids.tolist() == data.ids.tolist()


def test_a_node_table_that_fits_both_sides_gets_a_question():
    nodes = pd.DataFrame({"id": range(1, 26), "age": np.arange(25) / 3})
    with pytest.raises(InputError, match="could list the nodes of 'user' or those of 'item'"):
        gcnlab.load(nodes=nodes, edges=ratings(), task="link", bipartite=True)


def test_labels_are_predicted_for_the_node_tables_side_alone():
    users = pd.DataFrame({"user": range(1, 61), "age": np.arange(60) / 3, "gone": [0, 1] * 30})
    tables = {"nodes": users, "edges": ratings()}
    model = quick_study(data=None, label="gone", bipartite=True, runs=1, **tables).best()
    assert model.predict(**tables)["user"].tolist() == [*map(str, range(1, 61))]
