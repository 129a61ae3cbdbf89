import numpy as np
import pandas as pd
import pytest

import gcnlab
from gcnlab.errors import InputError
from gcnlab.problems.registry import learner_for


def test_events_are_split_by_time_whatever_their_order_and_spelling(tables, tmp_path):
    edges = tables[1].drop(columns="minutes")
    data = gcnlab.load(edges=edges, time="at")
    split, time = data.split(0, 0), data.timeline.time
    assert data.kind == "events" and len(time) == 1500
    assert time[split.train].max() < time[split.valid].min()
    assert time[split.valid].max() < time[split.test].min()
    assert split.test[0] == pytest.approx(0.85 * 1500, abs=10)
    shuffled = edges.sample(frac=1, random_state=0)
    assert gcnlab.load(edges=shuffled, time=-1).fingerprint == data.fingerprint

    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(shuffled["at"], "D")
    shuffled.assign(at=days.dt.strftime("%d/%m/%Y")).to_csv(tmp_path / "calls.csv", index=False)
    dated = gcnlab.load(edges=tmp_path / "calls.csv", time="at")
    assert np.array_equal(dated.timeline.ends, data.timeline.ends)
    assert np.array_equal(dated.split(0, 0).test, split.test)
    assert gcnlab.load(**dated.options).fingerprint == dated.fingerprint
    checked = gcnlab.check(dated)
    assert checked.events == 1500 and checked.span == ("2024-01-21", str(days.max().date()))
    assert not {"repeated_edges", "unused_weight"} & {note.kind for note in dated.notes}


def test_the_times_are_part_of_a_runs_identity(tables):
    edges = tables[1]
    moved = edges.assign(at=edges["at"].mask(edges.index == 700, 30))
    fingerprints = {gcnlab.load(edges=e, time="at").fingerprint for e in (edges, moved)}
    assert len(fingerprints) == 2


def test_nodes_are_split_by_their_first_event_and_scored_when_active(tables):
    nodes, edges = tables
    data = gcnlab.load(nodes=nodes, edges=edges, label="plan", time="at")
    split, (node, snapshot) = data.split(0, 0), data.asked
    calls = edges.melt("at", ["from", "to"], value_name="user")
    first = calls.groupby("user")["at"].min()[data.ids].to_numpy()
    assert first[split.train].max() < first[split.valid].min()
    assert first[split.valid].max() < first[node[split.test]].min()
    calls["period"] = np.searchsorted(data.recipe.clock.cuts, calls["at"]).clip(2)
    active = calls[calls["user"].isin(data.ids[node[split.test]])]
    asked = sorted(zip(data.ids[node[split.test]], snapshot[split.test], strict=True))
    assert asked == sorted(set(zip(active["user"], active["period"], strict=True)))
    assert gcnlab.check(data).labelled == 120


def test_a_column_in_both_tables_must_be_told_apart(tables):
    nodes, edges = tables[0].assign(at=np.arange(120)), tables[1]
    with pytest.raises(InputError, match="fits both tables; say --time edges:at"):
        gcnlab.load(nodes=nodes, edges=edges, label="plan", time="at")
    for side in ("nodes", "edges"):
        data = gcnlab.load(nodes=nodes, edges=edges, label="plan", time=f"{side}:at")
        assert data.recipe.clock.of_nodes == (side == "nodes")


def test_in_a_bipartite_graph_negatives_join_the_two_sides():
    random = np.random.default_rng(0)
    pairs = {"from": random.integers(40, size=300), "to": random.integers(40, 70, 300)}
    data = gcnlab.load(edges=pd.DataFrame(pairs), task="link")
    for pairs in learner_for(data).pairs(data.split(0, 0).test):
        sources, targets = data.ids[pairs].astype(int)
        assert sources.max() < 40 <= targets.min()


def test_each_run_redraws_the_validation_links_and_keeps_the_test_links(tables):
    data = gcnlab.load(edges=tables[1], task="link")
    first, second = data.split(0, 0), data.split(1, 0)
    assert np.array_equal(first.test, second.test) and set(first.valid) != set(second.valid)
    assert sum(map(len, vars(first).values())) == gcnlab.check(data).edges


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda e: e.assign(at=e["at"].mask(e.index == 7)), {}, "'at' holds no time"),
        (lambda e: e.assign(at=e["at"].astype(str).mask(e.index == 7, "soon")), {}, "soon"),
        (lambda e: e.assign(at=e["at"] % 2), {}, "events at three or more times; 'at' has 2"),
        (lambda e: e, {"time": "when"}, "when"),
        (lambda e: e, {"time": "from"}, "holds ids"),
        (lambda e: e, {"split": "stratified"}, "can only give shares"),
        (lambda e: e, {"split_seed": 3}, "--split-seed cannot act"),
        (lambda e: e, {"inductive": True}, "--inductive cannot act"),
        (lambda e: e, {"relation": "minutes"}, "--relation cannot act"),
        (lambda e: e, {"task": "link", "label": "to"}, "--label cannot act"),
        (lambda e: e, {"task": "events", "time": None}, "needs times"),
        (lambda e: e.assign(to="hub"), {"task": "link", "time": None}, "a tenth that are not"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tables, change, options, message):
    with pytest.raises(InputError, match=message):
        gcnlab.load(edges=change(tables[1]), **{"time": "at"} | options)


@pytest.mark.parametrize(
    ("name", "folder", "facts"),
    [
        ("collegemsg", "collegemsg", (1899, 13838, 59835, 0)),
        ("bitcoin_otc", "bitcoin_otc", (5881, 21492, 35592, 0)),
        ("highschool2013", "highschool2013", (327, 5818, 188508, 9)),
        ("pubmed_temporal", "pubmed_temporal", (19717, 44324, 0, 3)),
    ],
)
def test_the_built_in_data_has_its_published_counts(real_data, name, folder, facts):
    real_data(folder)
    checked = gcnlab.check(name)
    assert (checked.nodes, checked.edges, checked.events, checked.classes) == facts
