"""Heuristics, negatives, controls, metrics and the norms that remember, against naive versions."""

import networkx as nx
import numpy as np
import pytest
import torch
from helpers import assert_all_close, control_outputs, leaf, with_gradients
from sklearn.metrics import roc_auc_score

import gcnlab
from gcnlab.graph import Graph
from gcnlab.graph.overlap import overlap
from gcnlab.metrics import METRICS
from gcnlab.models.stateful_norms import FrozenNorm, WindowNorm
from gcnlab.nn import NeighborhoodNorm, WindowedNeighborhoodNorm
from gcnlab.problems import inputs
from gcnlab.problems.events.history import History
from gcnlab.problems.registry import learner_for
from gcnlab.problems.temporal.snapshots import Snapshots
from gcnlab.study.verdicts import Judge, difference


@pytest.fixture
def stream(tables):
    return gcnlab.load(edges=tables[1], time="at")


def test_overlap_equals_networkx():
    graph = nx.barabasi_albert_graph(60, 3, seed=0)
    pairs = [(u, v) for u in range(0, 60, 7) for v in range(60) if u != v]
    found = overlap(Graph(np.array(graph.edges).T, 60), np.array([*pairs, (3, 70)]).T)
    expected = [
        [
            len(list(nx.common_neighbors(graph, u, v))),
            adamic,
            shared,
            graph.degree[u],
            graph.degree[v],
        ]
        for (u, v, adamic), (_, _, shared) in zip(
            nx.adamic_adar_index(graph, pairs),
            nx.resource_allocation_index(graph, pairs),
            strict=True,
        )
    ]
    np.testing.assert_allclose(found, [*expected, [0, 0, 0, graph.degree[3], 0]], rtol=1e-5)


def test_history_equals_a_scan_of_the_earlier_events(stream):
    (sources, targets), time = stream.timeline.ends, stream.timeline.time
    history, events = History(stream.timeline, directed=False), np.arange(0, 1500, 37)
    described = history.describe(stream.timeline.ends[:, events], history.moments[events])
    for event, row in zip(events, described, strict=True):
        u, v, earlier = sources[event], targets[event], time < time[event]
        ways = [(sources == u) & (targets == v), (sources == v) & (targets == u)]
        expected = []
        for mask in [*ways, sources == u, sources == v, targets == u, targets == v]:
            ages = [((time >= then) & earlier).sum() for then in time[mask & earlier][::-1]]
            expected.append(np.log1p(len(ages)) / 2)
            expected += [4 * (1 + ages[k]) ** -0.25 if k < len(ages) else 0 for k in (0, 2, 9)]
        np.testing.assert_allclose(row, expected, rtol=1e-5)


def test_negatives_come_from_the_past_and_do_not_happen_now(stream):
    timeline, items = stream.timeline, stream.split(0, 0).test
    events = [
        (*pair, time) for pair, time in zip(timeline.ends.T.tolist(), timeline.time, strict=True)
    ]
    true, random, historical = (pairs.T.tolist() for pairs in learner_for(stream).pairs(items))
    for number, moment in enumerate(timeline.time[items]):
        past = {(u, v) for u, v, time in events if time < moment}
        now = {frozenset((u, v)) for u, v, time in events if time == moment}
        assert random[number][0] == true[number][0] != random[number][1]
        assert {random[number][1], true[number][1]} <= {v for _, v in past}
        assert (tuple(historical[number]) in past) == (tuple(true[number]) in past)
        assert not {frozenset(random[number]), frozenset(historical[number])} & now
    assert len({v for _, v in random}) > 80


def test_edgebank_is_one_for_the_pairs_that_have_met(tables):
    data = gcnlab.load(edges=tables[1], time="at", directed=True)
    problem, split, timeline = learner_for(data), data.split(0, 0), data.timeline
    outputs = control_outputs(problem, "edgebank", split, METRICS["link_auc"])[1]
    first = {}
    for pair, time in zip(timeline.ends.T.tolist(), timeline.time, strict=True):
        first.setdefault(tuple(pair), time)
    for column, pairs in zip(outputs.T, problem.pairs(split.test), strict=True):
        asked = zip(pairs.T.tolist(), timeline.time[split.test], strict=True)
        assert column.tolist() == [first.get(tuple(pair), np.inf) < time for pair, time in asked]
    forgetful = control_outputs(problem, "edgebank", split, METRICS["historical_auc"])[1]
    assert np.array_equal(outputs[:, 0], outputs[:, 2])
    assert forgetful[:, 2].mean() < min(forgetful[:, 0].mean(), outputs[:, 2].mean())


@pytest.mark.parametrize(("name", "column"), [("link_auc", 1), ("historical_auc", 2)])
def test_the_aucs_equal_scikit_learns(name, column):
    outputs = np.random.default_rng(0).normal([1, 0, 0.5], size=(200, 3)).round(1)
    expected = roc_auc_score(np.repeat([1, 0], 200), outputs[:, [0, column]].T.ravel())
    assert METRICS[name].score(outputs, np.zeros(200)) == pytest.approx(expected)


def test_asking_about_a_node_again_is_no_new_evidence():
    random = np.random.default_rng(0)
    labels, sides = random.integers(2, size=80), random.normal(size=(2, 80, 2))

    def width(times, subjects):
        outputs = [[np.tile(side, (times, 1))] * 4 for side in sides]
        items, every = [np.arange(80 * times)] * 4, np.tile(labels, times)
        judge = Judge(METRICS["accuracy"], every, [4], subjects=subjects)
        (found,) = judge.look(items, {"variant": difference(*outputs)}).values()
        return found.interval[1] - found.interval[0]

    assert width(5, np.tile(np.arange(80), 5)) == pytest.approx(width(1, None), rel=0.01)
    assert width(5, None) < 0.5 * width(1, None)


def strong(norm):
    norm.gamma.data.fill_(0.7)
    return norm.double()


def test_a_models_window_is_the_streaming_layer_fed_each_snapshot(stream):
    torch.manual_seed(0)
    inside, public = WindowNorm(3, 6, 0.2, True), strong(WindowedNeighborhoodNorm(3, 6, 0.2))
    strong(inside.norm)
    snapshots = Snapshots(stream)
    for _ in range(2):
        public.reset_window()
        done = 0
        for number in range(8):
            graph = snapshots.at(number).data.graph
            x, new = leaf(graph.num_nodes, 3), graph.past.events[:, done:]
            public.update(x, new, done + np.arange(new.shape[1]))
            done += new.shape[1]
            assert_all_close(with_gradients(inside(x, graph), [x]), with_gradients(public(x), [x]))


def test_frozen_statistics_are_those_of_the_end_of_training(stream):
    torch.manual_seed(0)
    frozen, plain = FrozenNorm(3, 1, 0.2, True), strong(NeighborhoodNorm(3, beta=0.2))
    strong(frozen.norm)
    snapshots = Snapshots(stream)
    then, now = (snapshots.at(n).data.graph for n in (stream.recipe.clock.trained, 29))
    old, x = leaf(then.num_nodes, 3), leaf(now.num_nodes, 3)
    assert now.num_nodes > then.num_nodes
    assert_all_close([frozen(old, then)], [plain(old, then)])
    plain.mean_degree, later = then.mean_degree, frozen(x, now)
    for node in (0, 17, now.num_nodes - 1):  # the last is new, and has no neighbours
        mixed = torch.cat([old, x[len(old) :]])
        mixed[node] = x[node]
        assert_all_close([later[node]], [plain(mixed, then.edge_index)[node]], 1e-6)


@pytest.mark.parametrize("time", [None, "at"])
def test_keeping_few_snapshots_changes_no_score(tables, fit, monkeypatch, time):
    data = gcnlab.load(edges=tables[1], task="link", time=time)
    changes = {"norm": "window"} if time else {}
    kept = fit(data, epochs=1, **changes).outputs
    monkeypatch.setattr(inputs, "_MOST_KEPT", 1)
    assert np.array_equal(fit(data, epochs=1, **changes).outputs, kept)
