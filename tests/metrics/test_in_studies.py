"""Everything that chooses by a metric must follow its direction and its units."""

import json
import re
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLES, TINY, control_outputs, quick_study, scores, user_tables
from sklearn import metrics as oracle
from typer.testing import CliRunner

import gcnlab
from gcnlab.cli.app import app
from gcnlab.diagnostics.probes.measure import Fit, Measurements
from gcnlab.diagnostics.rules import fit as rules
from gcnlab.diagnostics.rules.curves import CurveSummary, training_profile
from gcnlab.diagnostics.rules.evidence import Evidence, WithoutEdges
from gcnlab.metrics import Scale, as_metric_name, choose_metric, metric_named
from gcnlab.metrics.registry import USER_FUNCTIONS
from gcnlab.problems.registry import learner_for
from gcnlab.store import Run, RunInfo
from gcnlab.store.diagnosis import DegreeBucket, LayerReadings
from gcnlab.study.executors import process
from gcnlab.study.tuning.ranking import smoothed_score

BINARY = "generated:nodes=300,features=8,classes=2"
DOLLARS = Scale(sign=-1, unit=9000, in_percent=False)


def incomes():
    nodes, edges = user_tables()
    nodes = nodes[["user", "age", "income"]]
    nodes["income"] += np.random.default_rng(0).exponential(8000, len(nodes))
    return {"nodes": nodes, "edges": edges, "label": "income"}


def calls():
    _, edges = user_tables()
    again = pd.concat([edges, edges]).sample(frac=1, random_state=0)
    return again[["from", "to"]].assign(at=np.arange(len(again)))


@pytest.mark.parametrize("name", ["rmse", "mae"])
def test_an_error_keeps_its_lowest_epoch_and_is_stored_in_the_labels_units(name):
    study = quick_study(data=None, base={"epochs": 40}, metric=name, **incomes())
    run = study.folder.read_run(study["baseline"].runs[0])
    curve = run.curves["valid_score"]
    assert run.info.best_epoch == 1 + np.argmin(curve) > 1
    assert run.info.valid_score == pytest.approx(min(curve))
    function = oracle.root_mean_squared_error if name == "rmse" else oracle.mean_absolute_error
    expected = function(run.items["test_labels"], run.items["test_outputs"])
    assert run.info.test_score == pytest.approx(expected) and expected > 1000


def test_mae_trains_on_absolute_errors_and_is_controlled_by_the_median():
    study = quick_study(data=None, metric="mae", controls=["majority"], **incomes())
    run = study.folder.read_run(study["baseline"].runs[0])
    in_units = run.info.label_scale * np.array(run.curves["valid_loss"])
    assert in_units == pytest.approx(run.curves["valid_score"], rel=1e-4)
    run = study.folder.read_run(study["majority"].runs[0])
    median = np.median(gcnlab.load(**incomes()).labels.values[run.items["train_items"]])
    assert run.items["test_outputs"] == pytest.approx(median)


def test_label_propagation_chooses_the_lowest_loss_and_exports_that_choice():
    data = gcnlab.load("generated:nodes=600,degree=2")
    split, log_loss = data.split(0, 0), metric_named("log_loss")
    by_loss, by_accuracy = (
        control_outputs(learner_for(data), "label-propagation", split, metric)[0]
        for metric in (log_loss, metric_named("accuracy"))
    )
    labels = data.labels.values[split.valid]
    assert log_loss.score(by_loss, labels) < log_loss.score(by_accuracy, labels)

    study = quick_study(data=data, runs=1, metric="log_loss", controls=["label-propagation"])
    predictor = study.best("label-propagation")
    run = study.folder.read_run(study["label-propagation"].runs[0])
    shares = predictor.predict(data).filter(like="probability_").to_numpy(float)
    exported, tested = np.diff(np.log(shares[run.items["test_items"]])), run.items["test_outputs"]
    assert (
        np.corrcoef(exported.ravel(), np.diff(tested).ravel())[0, 1] > 0.9999
    )  # temperature aside


@pytest.mark.parametrize("control", ["adamic-adar", "edgebank"])
def test_a_link_heuristic_is_calibrated_for_log_loss(control):
    timed = control == "edgebank"
    data = gcnlab.load(edges=calls(), time="at") if timed else gcnlab.load(TINY, task="link")
    split = data.split(0, 0)
    metric = choose_metric("log_loss", data.labels.kind, data.labels.values)
    fitted, raw = (
        control_outputs(learner_for(data), control, split, one)[0]
        for one in (metric, metric_named("link_auc"))
    )
    assert metric.score(fitted, split.valid) < min(metric.score(raw, split.valid), np.log(2))


def test_the_worst_period_has_the_highest_loss_and_an_undefined_one_is_blank():
    nodes, _ = user_tables()
    nodes = nodes[["user", "age"]].assign(old=nodes["age"] > 40)
    data = gcnlab.load(nodes=nodes, edges=calls(), time="at", label="old")
    learner, items = learner_for(data), data.split(0, 0).test
    outputs = np.random.default_rng(0).normal(size=(len(items), 2))
    tables = learner.breakdown(items, outputs, metric_named("log_loss"))
    assert tables["over time"]["log_loss"][-1] == max(tables["by period"]["log_loss"])
    assert len(set(tables["by period"]["log_loss"])) > 1
    name = as_metric_name(lambda y_true, y_pred: np.nan)
    assert set(learner.breakdown(items, outputs, metric_named(name))["over time"][name]) == {None}


def error_run(curve, factor=1.0):
    curve = [factor * error for error in curve]
    info = RunInfo("key", {"metric": "rmse"}, epochs=len(curve), best_epoch=1 + np.argmin(curve))
    items = {"valid_outputs": np.zeros((100, 1)), "valid_labels": factor * np.tile([-1.0, 1], 50)}
    losses = dict.fromkeys(("train_loss", "valid_loss", "gradient_norm"), [1.0] + [0.1] * 99)
    return Run(info, losses | {"valid_score": curve}, items)


def test_tuning_prefers_a_steadily_low_error_in_any_units():
    steady, lucky, high = [0.5] * 100, [0.6] * 50 + [0.49] + [0.6] * 49, [0.6] * 100
    merits = [smoothed_score(error_run(curve)) for curve in (steady, lucky, high)]
    assert merits == sorted(merits, reverse=True)
    assert smoothed_score(error_run(lucky, factor=1e12)) == pytest.approx(merits[1])


def test_an_error_that_still_falls_is_under_trained():
    run = error_run(np.linspace(0.9, 0.4, 100), factor=9000)
    case = Evidence(gcnlab.Spec(epochs=100), Measurements(), CurveSummary.of([run]))
    assert "error was still falling, by 909 in" in rules.under_training(case).evidence
    assert training_profile([run], [run]).epochs_to_converge == 99
    settled = error_run(np.linspace(0.41, 0.4, 100), factor=9000)
    assert rules.under_training(replace(case, curves=CurveSummary.of([settled]))) is None


def test_rules_compare_errors_in_the_labels_units():
    layer = LayerReadings("layer 1", 8, *[None] * 9, [], [])
    buckets = [DegreeBucket("<3", 999, 9000, 900), DegreeBucket("3-9", 999, 3000, 900)]
    measured = Measurements([layer], buckets, Fit(300, 8500, 0.001, 0.9, 1.0, "rmse", DOLLARS))

    def edges_help(own):
        rival = WithoutEdges("for mlp", 5000, own, own)
        return not rules.useless_edges(Evidence(gcnlab.Spec(), measured, None, rival))

    assert [edges_help(own) for own in (4000, 4990, 6000)] == [True, False, False]
    case = Evidence(gcnlab.Spec(), measured)
    assert "an error of 300 on training nodes and 8500" in rules.over_fitting(case).evidence
    assert "neighbours have an error of 9000" in rules.weak_low_degree(case).evidence
    buckets[0].score = 3500
    assert rules.weak_low_degree(case) is None


def test_a_function_gives_the_study_that_its_built_in_twin_does():
    ours, theirs = (
        quick_study(["layers=1"], data=BINARY, metric=metric, controls=["majority"])
        for metric in ("average_precision", oracle.average_precision_score)
    )
    for name, own in scores(ours).items():
        assert scores(theirs)[name] == pytest.approx(own)
    assert theirs["layers=1"].interval == pytest.approx(ours["layers=1"].interval, abs=0.02)


def test_a_closure_reaches_a_worker_that_is_not_forked(monkeypatch, tmp_path):
    price = 3

    def cost(y_true, y_pred):
        return price * np.mean(y_true != y_pred)

    monkeypatch.setattr(process, "can_fork", lambda threads: False)
    alone, shared = (quick_study(metric=cost, jobs=n, out=tmp_path / str(n)) for n in (1, 2))
    assert scores(shared) == scores(alone)
    assert None not in shared["baseline"].scores


def test_a_function_that_cannot_be_pickled_says_so(monkeypatch):
    lock = threading.Lock()
    monkeypatch.setattr(process, "can_fork", lambda threads: False)
    with pytest.raises(gcnlab.InputError, match="cannot be sent to another process"):
        quick_study(metric=lambda y, y_pred: np.mean(y == y_pred) + lock.locked(), jobs=2)


def test_runs_are_reused_until_the_function_changes(tmp_path):
    def keys(price):
        study = quick_study(
            metric=lambda y, y_pred: price * np.mean(y != y_pred), out=tmp_path / "s"
        )
        return study["baseline"].runs

    assert keys(1) == keys(1) != keys(2)


def test_a_study_with_a_plugins_metric_is_usable_without_the_plugin(tmp_path):
    def run(*words):
        done = CliRunner().invoke(app, [*map(str, words)])
        assert done.exit_code == 0, done.output
        USER_FUNCTIONS.clear()
        return done.stdout

    out, model = tmp_path / "study", tmp_path / "model.gcnlab"
    asked = ["--plugin", EXAMPLES / "my_metric.py", "--metric", "cost", "--try", "lr=1e-6"]
    quick = ["--set", "hidden=8,epochs=30", "--runs", 2, "--no-controls", "--jobs", 1, "--json"]
    results = json.loads(run("compare", BINARY, *asked, *quick, "--out", out))
    assert results["lower_is_better"] and not results["in_percent"]
    assert results["variants"][1]["difference"] > 0

    run("report", out)
    exported = run("export", out, "--out", model)
    assert "baseline" in exported
    shown = float(re.search(r"cost (\S+) on validation", exported)[1])
    assert shown == pytest.approx(gcnlab.load_model(model).origin["valid_score"], abs=0.06)
    assert len(run("predict", model, BINARY).splitlines()) == 301


def test_a_function_reaches_ray():
    pytest.importorskip("ray")
    script = """
import json
from helpers import quick_study, scores

def cost(y_true, y_pred):
    return 3 * (y_true != y_pred).mean()

print(json.dumps(scores(quick_study(metric=cost, ray="local", jobs=None))))
"""
    tests = EXAMPLES.parent / "tests"
    done = subprocess.run([sys.executable, "-c", script], cwd=tests, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    here = quick_study(metric=lambda y_true, y_pred: 3 * (y_true != y_pred).mean())
    assert json.loads(done.stdout.splitlines()[-1]) == scores(here)
