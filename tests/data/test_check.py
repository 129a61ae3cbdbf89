import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from gcnlab.data import check, load


def test_graph_facts_match_networkx():
    graph = nx.karate_club_graph()
    graph.add_node(99)
    found = check(load(graph, label="club"))
    same = [graph.nodes[a]["club"] == graph.nodes[b]["club"] for a, b in graph.edges]
    assert (found.nodes, found.edges, found.labelled, found.isolated) == (35, 78, 34, 1)
    assert found.homophily == pytest.approx(np.mean(same))
    excess = (found.homophily - found.chance_homophily) / (1 - found.chance_homophily)
    assert excess == pytest.approx(nx.attribute_assortativity_coefficient(graph, "club"))
    assert found.degrees.largest == 17
    assert found.class_sizes == {"Mr. Hi": 17, "Officer": 17}
    assert not found.enough_labels
    assert any("few labels" in line for line in found.lines(short=True))
    assert check(load()).enough_labels


def test_numeric_homophily_is_assortativity():
    graph = nx.karate_club_graph()
    nx.set_node_attributes(graph, {node: node + 0.5 for node in graph}, "size")
    expected = nx.numeric_assortativity_coefficient(graph, "size")
    assert check(load(graph, label="size")).homophily == pytest.approx(expected)


def test_check_needs_no_label_and_no_edge(people):
    found = check(load(nodes=people[0], edges=people[1][:0], id="user"))
    plain = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert (plain["edges"], plain["classes"], plain["labelled"]) == (0, 0, 0)
    roles = {column["name"]: column["role"] for column in plain["columns"]}
    assert roles == {"user": "id", "age": "number", "city": "category", "plan": "category"}
    assert any("--label" in line for line in found.lines())


def test_columns_that_give_the_label_away_are_flagged(people):
    nodes, edges = people
    rng = np.random.default_rng(1)
    code = nodes["plan"].map({"free": 0, "pro": 1, "team": 2})
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(120), "D")
    leaking = {
        "tier": code.map("tier{}".format),
        "fee": 10 * code + rng.random(120),
        "upgraded_on": pd.Series(days).where(code == 1),
        "remark": [f"note {n} says {plan} plan" for n, plan in enumerate(nodes["plan"])],
    }
    honest = {"spend": code + rng.normal(size=120), "noise": rng.random(120)}
    data = load(nodes=nodes.assign(**leaking, **honest), edges=edges, label="plan")
    assert set(check(data).leaks) == set(leaking)
    assert sum("LEAK" in line for line in check(data).lines(short=True)) == 4
    ignored = dict.fromkeys(leaking, "ignore")
    assert not check(
        load(nodes=nodes.assign(**leaking), edges=edges, label="plan", roles=ignored)
    ).leaks


def test_leaks_of_a_numeric_label_and_in_a_matrix(people):
    nodes, edges = people
    months = nodes.assign(months=nodes["age"] * 12)
    assert check(load(nodes=months, edges=edges, label="age")).leaks == ("months",)
    matrix = np.column_stack([nodes["age"], nodes["plan"] == "pro"])
    data = load(nodes=nodes, edges=edges, label="plan", features=matrix)
    assert check(data).leaks == ("feature 2",)
