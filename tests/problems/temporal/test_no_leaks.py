"""Nothing later, and nothing held out, reaches a prediction."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import control_outputs

import gcnlab
from gcnlab.graph import Graph
from gcnlab.metrics import METRICS

NORMS = [
    {"norm": "window", "window": 5, "edge_dropout": 0.2},
    {"norm": "frozen_fixed"},
    {"norm": "neighborhood_fixed"},
    {"norm": "graph"},
]


def with_another_future(nodes, edges, moment):
    """From `moment` on, other pairs with other weights, and a stranger whose id sorts first."""
    nodes, edges, late = nodes.copy(), edges.copy(), edges["at"] >= moment
    edges.loc[late, "to"] = np.where(np.arange(late.sum()) % 2, "a stranger", "a hub")
    edges.loc[late, "minutes"] *= 1000
    strangers = {"user": ["a stranger", "a hub"], "spend": 1e4, "city": "Pune"}
    return pd.concat([nodes, pd.DataFrame(strangers)], ignore_index=True), edges


def assert_same_weights(first, second):
    states = first.model.state_dict(), second.model.state_dict()
    torch.testing.assert_close(*states, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("changes", NORMS, ids=str)
def test_a_future_event_changes_no_earlier_score_of_a_link_or_its_negatives(tables, fit, changes):
    nodes, edges = tables[0].drop(columns="plan"), tables[1]
    options = {"time": "at", "weight": "minutes", "features": "spend,city,structural"}
    moment = edges["at"].iloc[-70]  # inside a test period
    first, second = (
        fit(gcnlab.load(nodes=n, edges=e, **options), **changes)
        for n, e in [(nodes, edges), with_another_future(nodes, edges, moment)]
    )
    assert moment - 1 not in first.data.recipe.clock.cuts
    assert_same_weights(first, second)
    before = [run.log[run.log["time"].astype(float) < moment] for run in (first, second)]
    assert len(before[0]) > 100 and not first.log.equals(second.log)
    pd.testing.assert_frame_equal(*before, rtol=1e-6, atol=1e-6)
    banks = [
        control_outputs(run.problem, "edgebank", run.split, run.chosen)[1]
        for run in (first, second)
    ]
    assert np.array_equal(*(bank[: len(before[0])] for bank in banks))


def test_an_event_is_hidden_from_the_others_of_its_moment(tables, fit):
    edges = tables[1].assign(at=tables[1]["at"] // 5)
    run = fit(gcnlab.load(edges=edges, time="at"), norm="window")
    last = edges.index[edges["at"] == edges["at"].max()]
    echoed = edges.copy()  # half of the last moment now holds the way back of the other half
    half = len(last) // 2
    echoed.loc[last[:half], ["from", "to"]] = edges.loc[last[-half:], ["to", "from"]].to_numpy()
    other = fit(gcnlab.load(edges=echoed, time="at"), norm="window")
    both = run.log.merge(other.log, on=["time", "source", "target"])
    both = both[both["time"].astype(float) == edges["at"].max()]
    assert len(both) > 3
    np.testing.assert_allclose(both["score_x"], both["score_y"], atol=1e-6)


@pytest.mark.parametrize("changes", NORMS, ids=str)
def test_a_future_event_changes_no_earlier_label(tables, fit, changes):
    nodes, edges = tables
    options = {"time": "at", "label": "plan", "weight": "minutes"}
    options["features"] = "spend,city,structural"
    moment = gcnlab.load(nodes=nodes, edges=edges, **options).recipe.clock.cuts[-2] + 1
    others, future = with_another_future(nodes, edges, moment)
    # Who is labelled and present decides the split, so the last to join keep their first calls.
    newest = ~edges["to"].isin(edges.loc[edges["at"] < moment, ["from", "to"]].stack())
    future.loc[newest, "to"] = edges.loc[newest, "to"]
    first = fit(gcnlab.load(nodes=nodes, edges=edges, **options), **changes)
    second = fit(gcnlab.load(nodes=others, edges=future, **options), **changes)
    assert_same_weights(first, second)
    early = [(run.log["time"].astype(float) < moment).to_numpy() for run in (first, second)]
    assert early[0].sum() > 30 and not np.array_equal(first.outputs, second.outputs)
    assert np.array_equal(first.outputs[early[0]], second.outputs[early[1]])
    spread = [
        control_outputs(run.problem, "label-propagation", run.split, METRICS["accuracy"])[1][chosen]
        for run, chosen in zip((first, second), early, strict=True)
    ]
    assert np.array_equal(*spread)


def test_with_node_times_a_later_node_changes_no_earlier_label(tables, fit):
    nodes, edges = tables[0].assign(joined=np.arange(120) // 4), tables[1]
    late = nodes["user"][nodes["joined"] >= 28]
    changed = nodes.assign(spend=nodes["spend"].mask(nodes["joined"] >= 28, 99.0))
    fewer = edges[~edges["from"].isin(late)]
    first, second = (
        fit(gcnlab.load(nodes=n, edges=e, label="plan", time="joined"), norm="window")
        for n, e in [(nodes, edges), (changed, fewer)]
    )
    early = (first.log["time"].astype(float) < 28).to_numpy()
    assert early.sum() > 10 and not np.array_equal(first.outputs, second.outputs)
    assert np.array_equal(first.outputs[early], second.outputs[early])


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("time", [None, "at"])
def test_no_pair_is_a_message_when_it_is_asked_about(tables, fit, monkeypatch, time, directed):
    """Each pair has one moment, and is stored both ways."""
    from gcnlab.problems.links.model import LinkModel

    edges = tables[1][["from", "to", "at"]]
    edges = edges[~pd.Series(map(frozenset, edges[["from", "to"]].to_numpy())).duplicated()]
    edges = pd.concat([edges, edges.rename(columns={"from": "to", "to": "from"})])
    data = gcnlab.load(edges=edges, task="link", time=time, directed=directed)
    graphs, asked, (forward, score) = [], [], (LinkModel.forward, LinkModel.score)

    def watched_forward(self, x, graph):
        assert isinstance(graph, Graph)
        graphs.append(set(map(frozenset, graph.edge_index.T.tolist())))
        return forward(self, x, graph)

    def watched_score(self, embeddings, pairs, heuristics):
        columns = 3 if time and not self.training else 2
        true = set(map(frozenset, pairs[:, : pairs.shape[1] // columns].T.tolist()))
        assert true and graphs[-1] and not true & graphs[-1]
        asked.append((self.training, true))
        return score(self, embeddings, pairs, heuristics)

    monkeypatch.setattr(LinkModel, "forward", watched_forward)
    monkeypatch.setattr(LinkModel, "score", watched_score)
    run = fit(data, epochs=1)
    assert {training for training, _ in asked} == {True, False}
    if time is None:
        held_out = set().union(*(true for training, true in asked if not training))
        assert len(held_out) == len(run.split.valid) + len(run.split.test)
        assert not held_out & set().union(*graphs)


def test_the_test_links_touch_no_weight(tables, fit):
    edges = tables[1].groupby(["from", "to"], as_index=False)["minutes"].sum()
    first = fit(gcnlab.load(edges=edges, task="link", weight="minutes"))
    tested = set(map(frozenset, first.log[["source", "target"]].to_numpy()))
    is_tested = [frozenset(pair) in tested for pair in edges[["from", "to"]].to_numpy()]
    edges.loc[is_tested, "minutes"] *= 1000
    second = fit(gcnlab.load(edges=edges, task="link", weight="minutes"))
    assert_same_weights(first, second)
    assert np.array_equal(first.outputs, second.outputs)
    links = set(map(frozenset, edges[["from", "to"]].to_numpy()))
    negatives = set(map(frozenset, first.log[["random_source", "random_target"]].to_numpy()))
    assert not negatives & links and all(len(pair) == 2 for pair in negatives)
