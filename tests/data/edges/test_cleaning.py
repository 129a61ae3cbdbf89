from collections import defaultdict

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcnlab.data.edges.cleaning import clean_edges
from gcnlab.data.features.structural import degree_profile
from gcnlab.errors import InputError
from gcnlab.problems.loading import load

node = st.integers(0, 6)
edge_rows = st.lists(st.tuples(node, node, st.sampled_from([0, 0.1, 0.7, 3, 1e9])), max_size=60)


def cleaned(rows, weighted, directed):
    source, target, weight = np.array(rows, float).reshape(-1, 3).T
    weight = weight if weighted else None
    return clean_edges(source.astype(int), target.astype(int), weight, directed=directed)


@pytest.mark.parametrize("directed", [False, True])
@given(rows=edge_rows)
def test_cleaning_follows_the_rules_written_out(rows, directed):
    sums = defaultdict(float)
    for source, target, weight in rows:
        if source != target:
            sums[source, target] += weight
    expected = dict(sums)
    for (source, target), weight in [] if directed else sums.items():
        mean = (weight + sums.get((target, source), weight)) / 2
        expected[source, target] = expected[target, source] = mean
    pairs = sorted(expected, key=lambda pair: pair[::-1])

    edges = cleaned(rows, True, directed)
    assert edges.index.dtype == np.int32
    assert list(map(tuple, edges.index.T)) == pairs
    np.testing.assert_allclose(edges.weight, [expected[pair] for pair in pairs])
    np.testing.assert_array_equal(cleaned(rows, False, directed).index, edges.index)
    np.testing.assert_array_equal(cleaned(rows[::-1], True, directed).weight, edges.weight)


def weighted_table(weights=(1, 2, 9, 5, 4)):
    return pd.DataFrame({"source": list("aabcb"), "target": list("bbacc"), "weight": weights})


def test_weights_are_merged_and_scaled_to_mean_one():
    data = load(edges=weighted_table(), weight="weight")
    assert data.edge_index.tolist() == [[1, 0, 2, 1], [0, 1, 1, 2]]
    np.testing.assert_allclose(data.edge_weight, np.array([6, 6, 4, 4]) / 5)
    assert data.recipe.weight_scale == 5
    notes = {note.kind: note for note in data.notes}
    assert notes["self_loops"].count == notes["repeated_edges"].count == 1
    assert "(c to c)" in notes["self_loops"].examples[0]


def test_an_unused_weight_column_is_mentioned():
    data = load(edges=weighted_table())
    assert data.edge_weight is None
    assert any("--weight weight" in note.message for note in data.notes)


@pytest.mark.parametrize(("bad", "shown"), [("-2", "-2"), ("inf", "inf"), ("", "missing")])
def test_a_bad_weight_is_refused_with_its_row(tmp_path, bad, shown):
    weighted_table(["1", "2", bad, "5", "4"]).to_csv(tmp_path / "e.csv", index=False)
    with pytest.raises(InputError, match=rf"e.csv.*row 4.*{shown}"):
        load(edges=tmp_path / "e.csv", weight="weight")


def test_the_degree_profile_matches_networkx():
    graph = nx.gnm_random_graph(40, 50, seed=1)
    profile = degree_profile(load(graph).edge_index, 40, directed=False)
    for node in graph:
        around = [graph.degree[other] for other in graph[node]] or [0]
        expected = [graph.degree[node], min(around), max(around), np.mean(around), np.std(around)]
        np.testing.assert_allclose(profile[node], np.log1p(expected), atol=1e-7)
