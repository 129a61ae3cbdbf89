"""On data with no signal, in each ordinary shape, no row of a study scores beyond chance."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import gcnlab


def edge_table(sources, targets, names=("source", "target")):
    return pd.DataFrame(dict(zip(names, (sources, targets), strict=True)))


def random_edges(random, nodes, count):
    return edge_table(*random.integers(nodes, size=(2, count)))


def noise(random, count):
    table = pd.DataFrame(random.normal(size=(count, 24))).add_prefix("x")
    return table.assign(y=random.integers(2, size=count))


def plain_nodes(random):
    nodes = noise(random, 2000).assign(id=range(2000))
    return {"nodes": nodes, "edges": random_edges(random, 2000, 4000), "label": "y"}


def duplicate_nodes(random):
    nodes = pd.concat([noise(random, 1500)] * 3).assign(id=range(4500))
    return {"nodes": nodes, "edges": random_edges(random, 4500, 500), "label": "y"}


def typed_edges(random):
    options = plain_nodes(random)
    options["edges"]["kind"] = random.choice(["calls", "pays"], 4000)
    return options | {"relation": "kind"}


def rows_that_quote_the_last_outcome(random, directed=False):
    """Each week's row knows last week's coin toss, and links to that row."""
    late = random.integers(2, size=(101, 20))
    nodes = {"id": range(2000), "week": np.arange(2000) // 20, "late": late[1:].ravel()}
    nodes["late_last_week"] = late[:-1].ravel()
    edges = edge_table(np.arange(20, 2000), np.arange(1980))
    options = {"label": "late", "time": "week", "directed": directed}
    return {"nodes": pd.DataFrame(nodes), "edges": edges} | options


def rows_that_point_back(random):
    return rows_that_quote_the_last_outcome(random, directed=True)


def rows_dated_by_their_edges(random):
    options = rows_that_quote_the_last_outcome(random)
    options["edges"]["week"] = options["nodes"].pop("week")[20:].to_numpy()
    return options


def duplicates_saved_on_other_days(random):
    options = duplicate_nodes(random)
    options["nodes"]["saved"] = np.arange(4500) // 1500
    return options


def labels_in_a_stream(random):
    options = plain_nodes(random)
    options["edges"]["at"] = range(4000)
    return options | {"time": "at"}


def links(random):
    return {"edges": random_edges(random, 1500, 6000), "task": "link"}


def links_with_a_table_of_the_linked(random):
    edges = random_edges(random, 6000, 6000)
    return {"nodes": pd.DataFrame({"id": np.unique(edges)}), "edges": edges, "task": "link"}


def links_numbered_apart(random):
    ends = random.integers(1000, size=5000), random.integers(300, size=5000)
    return {"edges": edge_table(*ends, ("student", "course")), "task": "link", "bipartite": True}


def two_sides_stored_both_ways(random):
    graph = nx.bipartite.gnmk_random_graph(250, 250, 5000, seed=int(random.integers(100)))
    return {
        "edges": pd.DataFrame(graph.to_directed().edges, columns=["from", "to"]),
        "task": "link",
    }


def events(random):
    return {"edges": random_edges(random, 100, 4000).assign(at=range(4000)), "time": "at"}


def events_against_history(random):
    return events(random) | {"metric": "historical_auc"}


def events_either_way_between_two_sides(random):
    ends = random.integers(100, size=(2, 4000)) + np.array([[0], [100]])
    ends = np.where(random.random(4000) < 0.5, ends, ends[::-1])
    return {"edges": edge_table(*ends).assign(at=range(4000)), "time": "at"}


SHAPES = [
    plain_nodes,
    duplicate_nodes,
    typed_edges,
    rows_that_quote_the_last_outcome,
    rows_that_point_back,
    rows_dated_by_their_edges,
    duplicates_saved_on_other_days,
    labels_in_a_stream,
    links,
    links_with_a_table_of_the_linked,
    links_numbered_apart,
    two_sides_stored_both_ways,
    events,
    events_against_history,
    events_either_way_between_two_sides,
]


def compare(options, epochs):
    base = {"epochs": epochs, "patience": 0, "hidden": 32, "lr": 0.02}
    return gcnlab.compare(None, base, ["residual=add"], runs=1, jobs=1, progress=False, **options)


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.__name__)
def test_no_auc_is_beyond_chance(shape):
    options = shape(np.random.default_rng(0))
    labels_nodes = "label" in options
    if labels_nodes:
        options["metric"] = "roc_auc"
    study = compare(options, epochs=80 if labels_nodes else 5)
    # Each shape tests about 400 items or more, so that an AUC's standard error is below 0.03.
    assert study.table()["mean"].between(0.41, 0.59).all(), study


def test_no_rank_of_random_triples_with_mirrors_is_beyond_chance():
    pairs = random_edges(np.random.default_rng(0), 150, 1200).to_numpy()
    rows = [(a, "parent_of", b) for a, b in pairs] + [(b, "child_of", a) for a, b in pairs]
    facts = pd.DataFrame(rows, columns=["head", "relation", "tail"])
    study = gcnlab.compare(
        None, {"epochs": 15}, ["decoder=complex"], edges=facts, runs=1, jobs=1, progress=False
    )
    chance = np.mean(1 / np.arange(1, 143))  # some of the 150 entities are filtered
    assert (study.table()["mean"] < 2 * chance).all(), study
