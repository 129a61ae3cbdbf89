"""From tables to a verdict, a model file and its predictions."""

import io
import json
import sys
from statistics import pstdev

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import control_outputs

import gcnlab
from gcnlab.cli import main
from gcnlab.errors import InputError
from gcnlab.nn import GCNConv
from gcnlab.problems.links import predict as links
from gcnlab.problems.registry import PROBLEMS
from gcnlab.store import StudyFolder


def stored(done, variant="baseline"):
    return StudyFolder(done.path).read_run(done[variant].runs[0]).items


def test_future_links_from_the_command_line(tables, tmp_path, monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["gcnlab", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert not stopped.value.code, printed.err
        return printed.out

    monkeypatch.chdir(tmp_path)
    tables[1].to_csv("calls.csv", index=False)
    quick = "--set hidden=8 --set epochs=3 --runs 2 --jobs 1 --try norm=window"
    table = json.loads(run(f"compare --edges calls.csv --time at {quick} --out study --json"))
    rows = {row["name"]: row for row in table["variants"]}
    assert list(rows) == ["edgebank", "mlp", "heuristics", "baseline", "norm=window"]
    assert table["metric"] == "link_auc" and rows["baseline"]["mean"] > rows["mlp"]["mean"] + 0.1
    assert rows["edgebank"]["interval"] and rows["norm=window"]["interval"]
    tables_of = rows["edgebank"]["breakdown"]
    by_period = tables_of["by period"]["historical_auc"]
    assert tables_of["over time"]["historical_auc"][1] == pytest.approx(pstdev(by_period))
    assert len(by_period) == 5 and tables_of["by pair"]["items"][0] == sum(
        tables_of["by period"]["items"]
    )
    diagnoses = StudyFolder(tmp_path / "study").read_diagnoses()
    assert all(found.layers and not found.notes for found in diagnoses.values())

    run("export study --variant norm=window --out calls.gcnlab")
    top = pd.read_csv(
        io.StringIO(run("predict calls.gcnlab --edges calls.csv --query u5,? --top 3"))
    )
    assert top["rank"].tolist() == [1, 2, 3] and top["score"].is_monotonic_decreasing
    top[["target", "source"]].to_csv("pairs.csv", index=False)
    again = pd.read_csv(
        io.StringIO(run("predict calls.gcnlab study/study.toml --queries pairs.csv"))
    )
    pd.testing.assert_frame_equal(
        again.iloc[:, 1:], top.drop(columns="rank").iloc[:, 1:], atol=1e-5
    )


@pytest.mark.parametrize("norm", ["none", "window_fixed", "frozen_fixed"])
def test_an_exported_model_gives_the_studys_score_for_the_next_event(tables, study, tmp_path, norm):
    edges = tables[1]
    data = gcnlab.load(edges=edges, time="at", weight="minutes")
    done = study({"norm": norm, "epochs": 1}, edges=edges, time="at", weight="minutes")
    done.best().save(tmp_path / "model.gcnlab")
    items, cut = stored(done), data.recipe.clock.cuts[-3]
    time = data.timeline.time[items["test_items"]]
    chosen = time == time[time > cut].min()
    pairs = data.ids[data.timeline.ends[:, items["test_items"][chosen]]].T.tolist()
    model = gcnlab.load_model(tmp_path / "model.gcnlab")
    frame = model.predict(edges=edges[edges["at"] <= cut], queries=pairs)
    np.testing.assert_allclose(frame["score"], items["test_outputs"][chosen, 0], atol=1e-5)
    with pytest.raises(InputError, match=r"times of the edges \(column 'at'\)"):
        model.predict(edges=edges.drop(columns="at"))
    renamed = edges[edges["at"] <= cut].rename(columns={"at": "when"})
    assert model.predict(edges=renamed, time="when", queries=pairs).equals(frame)


@pytest.mark.parametrize("norm", ["batch", "window_fixed", "frozen_fixed"])
def test_an_exported_model_labels_the_grown_graph_as_the_study_did(tables, study, norm):
    nodes, edges = tables
    options = {"nodes": nodes, "edges": edges, "label": "plan", "time": "at"}
    done, data = study({"norm": norm}, **options), gcnlab.load(**options)
    items, (node, snapshot) = stored(done), data.asked
    last = snapshot[items["test_items"]] == snapshot.max()
    ids, outputs = data.ids[node[items["test_items"]][last]], items["test_outputs"][last]
    model = done.best()
    frame = model.predict(nodes=nodes, edges=edges, only=ids)
    odds = np.log(frame["probability_pro"] / frame["probability_basic"])
    expected = (outputs[:, 1] - outputs[:, 0]) / model._description.temperature
    np.testing.assert_allclose(odds, expected, rtol=1e-3, atol=1e-4)
    whole = model.predict(data, embeddings=True).set_index("user").loc[ids]
    np.testing.assert_allclose(whole["probability_pro"], frame["probability_pro"], atol=1e-5)
    assert sum(done["baseline"].breakdown["by period"]["items"]) == len(last)
    if norm == "batch":
        assert len(model.predict(nodes=nodes, edges=edges.drop(columns="at"))) == 120
        with pytest.raises(InputError, match="--time cannot act"):
            model.predict(nodes=nodes, edges=edges, time="at")
    if norm == "frozen_fixed":
        with pytest.raises(InputError, match="give the earlier part too"):
            model.predict(nodes=nodes, edges=edges[edges["at"] > 480])


def test_a_growing_graph_trains_in_sampled_batches_and_on_numbers(tables, fit):
    data = gcnlab.load(nodes=tables[0], edges=tables[1], label="plan", time="at")
    run = fit(data, batch_size=16, epochs=15)
    assert run.chosen.score(run.outputs, run.labels) > 0.7
    numeric = fit(gcnlab.load(nodes=tables[0], edges=tables[1], label="spend", time="at"))
    found = numeric.problem.breakdown(numeric.split.test, numeric.outputs, numeric.chosen)
    assert list(found["by period"]) == ["period", "items", "r2"]


def test_static_links_are_learned_ranked_and_scored_both_ways_alike(tables, study, monkeypatch):
    edges = tables[1][["from", "to"]]
    mine = {"mine": lambda channels, width: GCNConv(channels, width)}
    done = study({"epochs": 8}, mine, edges=edges, task="link", controls=["adamic-adar"])
    assert min(row.mean for row in done.results.variants) > 0.7
    model, known = done.best("baseline"), set(map(frozenset, edges.to_numpy()))
    top = model.predict(edges=edges, top=4)
    assert len(top) == 480 and not known & set(map(frozenset, top[["source", "target"]].to_numpy()))
    others = [user for user in tables[0]["user"] if user != "u5"]
    every = model.predict(edges=edges, queries=[(user, "u5") for user in others])
    assert every["known"].tolist() == [frozenset((user, "u5")) in known for user in others]
    best = every[~every["known"]].nlargest(4, "score")
    assert best["source"].tolist() == top[top["source"] == "u5"]["target"].tolist()
    assert model.predict(edges=edges, only=["u5"], top=500, keep_known=True).shape[0] == 119
    mixed = model.predict(edges=edges, queries=["u5,?", "u5,u6"], top=2)
    assert mixed["query"].tolist() == [1, 1, 2] and mixed["rank"].isna().tolist() == [0, 0, 1]
    assert model.predict(edges=edges, embeddings=True).shape == (120, 9)
    monkeypatch.setattr(links, "MOST_PAIRS", 1000)
    for options, message in [
        ({}, "choose sources with --only"),
        ({"queries": ["u5,nobody"]}, "query 1: the id 'nobody'"),
        ({"queries": ["?,u5"]}, "the id '\\?'"),
        ({"queries": ["u5,u5"]}, "with itself"),
        ({"queries": ["u5,a,b"]}, "expected SOURCE,TARGET"),
        ({"queries": torch.zeros(2, 2)}, "edge_index"),
        ({"queries": ("u5", "u6"), "top": 3}, "--top cannot act"),
        ({"top": 0}, "whole number"),
        ({"time": "at"}, "--time cannot act"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(edges=edges, **options)


def test_a_model_trained_for_historical_negatives_ranks_them_better(real_data, fit):
    real_data("collegemsg")
    data = gcnlab.load("collegemsg")
    runs = [fit(data, name, layers=0, epochs=3) for name in ("link_auc", "historical_auc")]
    for run, other in (runs, runs[::-1]):
        bank = control_outputs(run.problem, "edgebank", run.split, run.chosen)[1]
        rivals = [run.chosen.score(outputs, run.labels) for outputs in (bank, other.outputs)]
        assert run.chosen.score(run.outputs, run.labels) > max(rivals)


@pytest.mark.parametrize("kind", ["links", "events"])
def test_tuning_stays_within_what_links_take(kind):
    base, random = PROBLEMS[kind].baseline(), np.random.default_rng(0)
    space = PROBLEMS[kind].search_space(base)
    points = space.starting_points(base)
    specs = [space.draw(family, lambda name, _, at=at: at[name], base, {}) for family, at in points]
    for family in space.suitable_families(base, {}) * 10:
        specs.append(space.draw(family, lambda _, some: some[random.integers(len(some))], base, {}))
    assert specs[0] == base and {spec.layers for spec in specs} == {0, 1, 2, 3}
    for spec in specs:
        PROBLEMS[kind].require_usable(spec)


@pytest.mark.parametrize(
    ("base", "options", "message"),
    [
        ({"norm": "window"}, {"task": "link"}, "it needs times"),
        ({"batch_size": 64}, {"time": "at"}, "batch_size cannot act in link prediction"),
        ({"fanout": 3}, {"time": "at"}, "would change nothing"),
        ({"window": 3}, {"time": "at"}, "it needs norm=window"),
        ({"layers": 0, "heuristics": False}, {"time": "at"}, "leaves nothing"),
        ({}, {"task": "link", "metric": "historical_auc"}, "does not suit"),
        ({}, {"task": "link", "controls": ["edgebank"]}, "edgebank control cannot act"),
        ({"heuristics": False}, {"time": "at", "label": "plan"}, "link prediction"),
        ({"norm": "window", "batch_size": 8}, {"time": "at", "label": "plan"}, "remembers"),
        ({"edge_dropout": 0.5, "batch_size": 8}, {"time": "at", "label": "plan"}, "lower fanout"),
    ],
)
def test_what_cannot_act_is_refused(tables, study, base, options, message):
    with pytest.raises(InputError, match=message):
        study(base, nodes=tables[0], edges=tables[1], **options)
