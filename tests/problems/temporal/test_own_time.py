"""With times on the nodes, a node is scored from what existed at its own time."""

import numpy as np
import pandas as pd
import pytest
import torch

import gcnlab
from gcnlab.errors import InputError
from gcnlab.nn import GCNConv, NeighborhoodNorm

OPTIONS = {"label": "won", "time": "day", "features": "form,structural"}
MODELS = [
    {},
    {"aggregate": "gat", "edge_dropout": 0.2},
    {"aggregate": "sage", "norm": "batch"},
    {"norm": "neighborhood_fixed", "hops": 2},
    {"norm": "window_fixed", "window": 3},
    {"norm": "frozen_fixed"},
    {"norm": "graph"},
    {"norm": "pair", "batch_size": 32},
]


@pytest.fixture
def races():
    """150 results on 50 days, linked at random, and three teams that have no time."""
    random = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": random.permutation(150), "day": np.arange(150) // 3})
    nodes["form"] = random.normal(size=150)
    nodes["won"] = random.integers(2, size=150)
    teams = pd.DataFrame({"id": [150, 151, 152], "form": [0.5, 1.0, -1.0]})
    edges = pd.DataFrame(random.integers(153, size=(900, 2)), columns=["source", "target"])
    return pd.concat([nodes, teams], ignore_index=True), edges


def until(nodes, edges, day):
    nodes = nodes[~(nodes["day"] > day)]
    return nodes, edges[edges.isin(nodes["id"].tolist()).all(axis=1)]


def with_another_future(nodes, edges, day):
    late = nodes["day"] > day
    hub = nodes["id"][late].iloc[0]
    to_all = pd.DataFrame({"source": hub, "target": nodes["id"]})
    from_all = to_all.set_axis(["target", "source"], axis=1)
    changed = nodes.assign(form=nodes["form"].mask(late, 9.0))
    return changed, pd.concat([until(nodes, edges, day)[1], to_all, from_all])


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("changes", MODELS, ids=str)
def test_nothing_later_changes_a_score_in_a_study_or_in_predict(races, study, changes, directed):
    nodes, edges = races
    result = study(changes, nodes=nodes, edges=edges, directed=directed, **OPTIONS)
    model = result.best()

    def scores(nodes, edges):
        return model.predict(nodes=nodes, edges=edges).set_index("id")["probability_1"]

    whole = scores(nodes, edges)
    for day in (33, 42, 46):  # within the validation and the test periods
        on_the_day = scores(*until(nodes, edges, day))
        otherwise = scores(*with_another_future(nodes, edges, day))
        np.testing.assert_allclose(whole[on_the_day.index], on_the_day, atol=1e-5)
        np.testing.assert_allclose(otherwise[on_the_day.index], on_the_day, atol=1e-5)

    run = result.folder.read_run(result["baseline"].runs[0])
    for part in ("valid", "test"):
        margins = np.diff(run.items[f"{part}_outputs"])[:, 0]
        predicted = whole.iloc[run.items[f"{part}_items"]].to_numpy(np.float64)
        logits = np.log(predicted / (1 - predicted))
        assert np.corrcoef(margins, logits)[0, 1] > 0.9999  # a temperature lies between them


@pytest.mark.parametrize("directed", [False, True])
def test_inputs_are_those_of_a_nodes_own_day(races, directed):
    nodes, edges = races
    data = gcnlab.load(nodes=nodes, edges=edges, directed=directed, **OPTIONS)
    day = nodes.set_index("id")["day"].fillna(-1).sort_index().to_numpy()
    pairs = set(map(tuple, edges.to_numpy().tolist()))
    pairs |= set() if directed else {(b, a) for a, b in pairs}
    wanted = {(a, b) for a, b in pairs if a != b and day[a] <= day[b]}
    assert set(map(tuple, data.edge_index.T.tolist())) == wanted
    assert data.graph.degree.tolist() == np.bincount([b for _, b in wanted], minlength=153).tolist()
    assert ("backward_edges" in {note.kind for note in data.notes}) == directed


def test_scored_later_sees_later_nodes_and_predicts_without_times(races, study):
    nodes, edges = races
    result = study({}, nodes=nodes, edges=edges, scored_later=True, **OPTIONS)
    frames = [
        result.best().predict(nodes=n.drop(columns="day"), edges=e).set_index("id")
        for n, e in (races, until(nodes, edges, 42))
    ]
    assert not np.allclose(
        frames[0].loc[frames[1].index, "probability_1"], frames[1]["probability_1"]
    )
    with pytest.raises(InputError, match="--scored-later cannot act"):
        gcnlab.load(nodes=nodes, edges=edges, label="won", scored_later=True)


def test_predict_needs_the_times(races, study):
    nodes, edges = races
    model = study({}, nodes=nodes, edges=edges, **OPTIONS).best()
    with pytest.raises(InputError, match=r"times of the nodes \(column 'day'\)"):
        model.predict(nodes=nodes.drop(columns="day"), edges=edges)


def test_a_labelled_node_without_a_time_sends_no_message(races):
    nodes, edges = races
    nodes.loc[149, "day"] = np.nan
    data = gcnlab.load(nodes=nodes, edges=edges, **OPTIONS)
    assert nodes.loc[149, "id"] not in data.edge_index
    assert 150 in data.edge_index[0]


def test_dated_edges_that_came_later_get_a_question():
    days = pd.date_range("2024-01-01", periods=10)
    nodes = pd.DataFrame({"id": range(10), "joined": days, "x": range(10), "y": [0, 1] * 5})
    edges = pd.DataFrame({"source": [0, 1, 2], "target": [1, 2, 3], "at": days[[1, 9, 3]]})
    tables = {"nodes": nodes, "edges": edges, "label": "y", "features": "x"}
    with pytest.raises(InputError, match=r"1 edges came after.*'nodes:joined,edges:at'"):
        gcnlab.load(time="joined", **tables)
    both = gcnlab.load(time="nodes:joined,edges:at", **tables)
    assert both.edge_index.T.tolist() == [[0, 1], [2, 3]]
    again = gcnlab.data.load_with(both.recipe, nodes=nodes, edges=edges)
    assert np.array_equal(again.edge_index, both.edge_index)
    assert gcnlab.load(time="nodes:joined", **tables).num_pairs == 3
    assert gcnlab.load(time="joined", scored_later=True, **tables).num_pairs == 3


class Own(torch.nn.Module):
    def __init__(self, widths, looks_ahead):
        super().__init__()
        self.conv = GCNConv(*widths)
        self.norm = NeighborhoodNorm(widths[1], adaptive=False) if looks_ahead else None

    def forward(self, x, edge_index):
        h = self.conv(x, edge_index)
        return h if self.norm is None else self.norm(h, edge_index)


def test_a_users_model_that_looks_ahead_fails(races, study):
    own = {"causal": lambda *w: Own(w, False), "ahead": lambda *w: Own(w, True)}
    result = study({}, own, nodes=races[0], edges=races[1], **OPTIONS)
    assert result["causal"].mean is not None
    assert result["ahead"].mean is None
    assert "later nodes change earlier" in " ".join(result["ahead"].flags)


def test_new_rows_without_a_time_change_no_earlier_score(races, study):
    nodes, edges = races
    nodes = nodes.dropna()
    edges = edges[(edges < 150).all(axis=1)]
    model = study({}, nodes=nodes, edges=edges, **OPTIONS).best()
    blank = nodes.assign(day=nodes["day"].mask(nodes["day"] == 49))
    pd.testing.assert_frame_equal(*(model.predict(nodes=n, edges=edges) for n in (nodes, blank)))


def test_edges_that_come_with_new_nodes_date_them(study):
    random, new = np.random.default_rng(0), np.arange(3, 150).repeat(3)
    edges = pd.DataFrame({"source": new, "target": random.integers(new), "day": new // 2})
    nodes = pd.DataFrame({"id": range(150), "form": random.normal(size=150), "won": [0, 1] * 75})
    model = study({}, nodes=nodes, edges=edges, **OPTIONS).best()
    early = model.predict(nodes=nodes[:130], edges=edges[edges["source"] < 130])
    pd.testing.assert_frame_equal(model.predict(nodes=nodes, edges=edges)[:130], early, atol=1e-5)
