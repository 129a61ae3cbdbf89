"""A drawn split parts nothing that would give a test item away."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gcnlab
from gcnlab.problems.registry import learner_for


def random_edges(nodes, count, seed=0):
    return pd.DataFrame(nx.gnm_random_graph(nodes, count, seed).edges, columns=["source", "target"])


def parts_of(data, run=0):
    part = np.full(data.num_nodes, -1)
    for number, items in enumerate(vars(data.split(run, 0)).values()):
        part[items] = number
    return part


def notes(data):
    return {note.kind: note.count for note in data.notes}


@pytest.fixture
def twice():
    """Node n + 100 is node n again, under another name."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(100, 4)), columns=list("abcd"))
    table["y"] = random.integers(2, size=100)
    return pd.concat([table, table]).assign(id=range(200), name=[f"n{n}x" for n in range(200)])


@pytest.mark.parametrize("options", [{}, {"inductive": True}, {"split": "per-class:10"}], ids=str)
def test_rows_that_are_there_twice_stay_together(twice, options):
    data = gcnlab.load(nodes=twice, edges=random_edges(200, 500), label="y", **options)
    for run in range(3):
        part = parts_of(data, run)
        assert np.array_equal(part[:100], part[100:])
        assert part.min() == 0
    assert notes(data)["duplicates"] == 100
    if not options:
        assert np.bincount(part).tolist() == [120, 40, 40]


def test_an_inductive_encoder_learns_from_the_final_training_nodes(twice):
    data = gcnlab.load(nodes=twice, edges=random_edges(200, 500), label="y", inductive=True)
    np.testing.assert_allclose(data.features[data.split(0, 0).train].mean(0), 0, atol=1e-5)


def test_sparse_rows_that_are_there_twice_stay_together():
    words = sparse.random_array((100, 500), density=0.04, rng=0).tocsr() > 0
    graph = nx.to_scipy_sparse_array(nx.gnm_random_graph(200, 500, 0))
    features = sparse.vstack([words, words]).astype(np.float32)
    part = parts_of(gcnlab.load(graph, features=features, label=np.arange(200) % 2))
    assert np.array_equal(part[:100], part[100:])


def test_nodes_with_the_same_neighbours_stay_together():
    random = np.random.default_rng(0)
    targets = 200 + np.stack([random.permutation(100)[:6] for _ in range(100)])
    edges = {"source": np.arange(200).repeat(6), "target": np.tile(targets.ravel(), 2)}
    nodes = pd.DataFrame({"id": range(300), "x": random.normal(size=300), "y": np.arange(300) % 2})
    part = parts_of(gcnlab.load(nodes=nodes, edges=pd.DataFrame(edges), label="y"))
    assert np.array_equal(part[:100], part[100:200])


def test_nodes_that_share_a_few_categories_are_no_duplicates():
    random = np.random.default_rng(0)
    town = random.integers(30, size=900)
    nodes = pd.DataFrame({"id": range(900), "plan": random.choice(list("abc"), 900)})
    nodes["y"] = random.integers(2, size=900)
    tables = {"edges": random_edges(900, 3000), "label": "y"}
    assert "duplicates" not in notes(gcnlab.load(nodes=nodes, **tables))
    nodes[["lat", "lon", "size"]] = random.normal(size=(30, 3))[town]
    assert "duplicates" not in notes(gcnlab.load(nodes=nodes.drop(columns="plan"), **tables))


def test_a_given_split_stays_and_its_duplicates_are_counted(twice):
    twice["split"] = ["train"] * 130 + ["valid"] * 30 + ["test"] * 40
    data = gcnlab.load(nodes=twice, edges=random_edges(200, 500), label="y")
    assert data.split(0, 0).test.tolist() == list(range(160, 200))
    assert notes(data)["parted_duplicates"] == 40


@pytest.mark.parametrize("mirrored", [300, 120])
def test_a_triple_stays_with_its_mirror_and_with_no_other(mirrored):
    pairs = random_edges(100, 300).to_numpy()
    rows = [(a, "parent_of", b) for a, b in pairs]
    rows += [(b, "child_of", a) for a, b in pairs[:mirrored]]
    rows += [(a, "owes", b) for a, b in 100 + random_edges(50, 300, seed=1).to_numpy()]
    rows += [(b, "knows", a) for a, b in 100 + random_edges(50, 150, seed=2).to_numpy()[::3]]
    rows += [(a, "knows", a + 1) for a in range(200, 400)]
    data = gcnlab.load(edges=pd.DataFrame(rows, columns=["head", "relation", "tail"]))
    names = np.array(data.typed.names)[data.typed.types]
    facts = pd.DataFrame({"pair": map(frozenset, data.typed.index.T.tolist()), "name": names})
    for number, items in enumerate(vars(data.split(0, 0)).values()):
        facts.loc[items, "part"] = number
    assert facts[facts["name"].str.endswith("_of")].groupby("pair")["part"].nunique().max() == 1
    assert facts.groupby("pair")["part"].nunique().max() == 2


def test_a_node_table_of_linked_nodes_gives_no_link_away():
    edges = random_edges(1000, 700)
    linked = pd.DataFrame({"id": np.unique(edges)})
    data = gcnlab.load(nodes=linked, edges=edges, task="link")
    split = data.split(0, 0)
    for pairs in learner_for(data).pairs(split.test):
        assert np.isin(pairs, data.links.pairs[:, data.splits.pool]).all()
    everyone = gcnlab.load(nodes=pd.DataFrame({"id": range(1000)}), edges=edges, task="link")
    assert len(everyone.split(0, 0).test) == 70


@pytest.mark.parametrize("seed", range(5))
def test_validation_and_test_share_no_negative(seed):
    data = gcnlab.load(nx.gnp_random_graph(30, 0.6, seed=seed), task="link", split="50/25/25")
    problem, split = learner_for(data), data.split(0, 0)
    valid, test = (
        set(map(frozenset, problem.eval_pairs(split, part)[1].T.tolist()))
        for part in ("valid", "test")
    )
    assert not valid & test


def test_mirrors_spread_over_many_relations_stay_together():
    random, pairs = np.random.default_rng(0), random_edges(200, 600).to_numpy()
    rows = [(a, f"r{random.integers(6)}", b) for a, b in pairs]
    rows += [(b, f"s{random.integers(6)}", a) for a, b in pairs]
    data = gcnlab.load(edges=pd.DataFrame(rows, columns=["head", "relation", "tail"]))
    split = data.split(0, 0)
    train, test = (
        set(map(frozenset, data.typed.index[:, part].T.tolist()))
        for part in (split.train, split.test)
    )
    assert test and not train & test
