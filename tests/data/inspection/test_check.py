import json

import networkx as nx
import numpy as np
import pytest

from gcnlab.data import check
from gcnlab.problems.loading import load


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
