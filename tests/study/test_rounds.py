"""Studies on folds: when rows stop, what validation chooses, and what they are judged by."""

import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import TINY, quick_study, scores, user_tables

import gcnlab
from gcnlab import InputError
from gcnlab.spec.plan import Plan
from gcnlab.store.results import CHOSEN
from gcnlab.study.planning.looks import plan_looks

VARIANTS = ["lr=1e-6", "norm=batch", "dropout=0.4999"]
LARGER = "generated:nodes=1500,features=8,classes=3"


def figures(study):
    return [(row.name, row.scores, row.interval, row.verdict) for row in study.results.variants]


def runs_table(study):
    return pd.read_csv(study.path / "runs.csv")


@pytest.fixture(scope="module")
def decided(tmp_path_factory):
    out = tmp_path_factory.mktemp("decided")
    return quick_study(VARIANTS, LARGER, {"lr": 0.05}, runs=None, controls=["majority"], out=out)


@pytest.mark.parametrize(
    ("settings", "parts", "looks"),
    [
        ({}, 1, [5, 10, 20, 30]),
        ({}, 5, [5, 10, 20, 30]),
        ({}, 3, [6, 12, 24, 30]),
        ({}, 10, [10, 20, 30]),
        ({}, 20, [20]),
        ({}, 50, [50]),
        ({"only_split": 2}, 10, [5, 10, 20, 30]),
        ({"max_runs": 64}, 10, [10, 20, 40, 60]),
        ({"max_runs": 3}, 5, [3]),
        ({"runs": 7}, 5, [7]),
    ],
)
def test_a_round_uses_each_split_equally_often(settings, parts, looks):
    assert plan_looks(Plan(**settings), parts) == looks


def test_rows_stop_once_decided_and_their_baseline_keeps_up(decided):
    runs = {row.name: len(row.runs) for row in decided.results.variants}
    assert (runs["majority"], decided["majority"].verdict) == (5, "worse")
    assert 5 < runs["baseline"] == max(runs.values()) == decided.results.runs <= 30
    for name in VARIANTS:
        row = decided[name]
        paired = np.subtract(row.scores, decided["baseline"].scores[: runs[name]])
        assert row.difference == pytest.approx(paired.mean())
        assert row.verdict != "cannot tell" or row.needs


def test_it_repeats_bit_for_bit_on_other_workers_and_from_its_file(decided, tmp_path):
    again = gcnlab.compare(decided.path / "study.toml", out=tmp_path, jobs=2, progress=False)
    assert figures(again) == figures(decided)


def test_runs_fixes_the_number_and_replaces_a_stored_cap(tmp_path):
    capped = quick_study(VARIANTS[1:2], runs=None, max_runs=10, out=tmp_path)
    assert capped.results.max_runs == 10
    fixed = gcnlab.compare(tmp_path / "study.toml", runs=7, progress=False, jobs=1)
    assert {len(row.runs) for row in fixed.results.variants} == {7}
    assert "max_runs" not in tomllib.loads((tmp_path / "study.toml").read_text())
    with pytest.raises(InputError, match="--max-runs cannot act"):
        quick_study(runs=3, max_runs=10)


def test_the_baseline_alone_gets_one_round():
    assert [len(row.runs) for row in quick_study(runs=None).results.variants] == [5]


def test_the_chosen_row_takes_each_runs_best_on_validation(decided):
    table = runs_table(decided).query("variant != 'majority'")
    common = table[table.run < table.groupby("variant").size().min()]
    best = common.loc[common.groupby("run").valid_score.idxmax()]
    assert decided[CHOSEN].scores == pytest.approx(best.test_score.tolist())
    assert decided[CHOSEN].verdict is None
    assert decided.best(CHOSEN).origin == decided.best().origin
    assert decided.best().origin["variant"] == decided.to_dict()["best"]


def test_a_hold_out_needs_no_chosen_row():
    assert quick_study(VARIANTS[:1], split="stratified").table().index[-1] == "lr=1e-6"


def test_a_row_that_fails_in_a_later_round_has_no_verdict_but_failed(monkeypatch):
    from gcnlab.study.trainer import Trainer

    fit = Trainer._fit_and_test

    def fail_late(self, run, job, *rest):
        if job.split >= 5 and job.method.spec.norm == "batch":
            raise MemoryError
        fit(self, run, job, *rest)

    monkeypatch.setattr(Trainer, "_fit_and_test", fail_late)
    row = quick_study(["norm=batch"], runs=None)["norm=batch"]
    assert (row.verdict, row.interval, row.mean, len(row.runs)) == ("failed", None, None, 10)


def test_against_judges_every_other_row_by_that_row():
    study = quick_study(VARIANTS[:2], against="norm=batch", controls=["majority"], runs=3)
    for row in study.results.variants:
        if row.name != "norm=batch":
            assert row.difference == pytest.approx(row.mean - study["norm=batch"].mean)
    assert study["norm=batch"].verdict is None
    assert "vs norm=batch (95%)" in str(study)
    with pytest.raises(InputError, match="names no row"):
        quick_study(VARIANTS[:1], against="norm=batch")


def test_against_in_a_sweep_keeps_to_each_swept_value():
    study = quick_study(["norm=batch"], against="norm=batch", sweep={"layers": [2, 3]})
    assert study["baseline,layers=3"].baseline == "norm=batch,layers=3"


def test_a_grids_effects_are_those_of_a_linear_model(tmp_path):
    grid = {"norm": ["none", "batch", "layer"], "residual": ["none", "add"]}
    study = quick_study(None, grid=grid, runs=3, out=tmp_path)
    means = runs_table(study).groupby(["norm", "residual"]).test_score.mean().unstack()
    gains = means - means.loc["none"]
    expected = {
        "norm=batch": gains.loc["batch"].mean(),
        "norm=layer": gains.loc["layer"].mean(),
        "residual=add": (means["add"] - means["none"]).mean(),
        "norm=batch x residual=add": gains.loc["batch", "add"] - gains.loc["batch", "none"],
        "norm=layer x residual=add": gains.loc["layer", "add"] - gains.loc["layer", "none"],
    }
    effects = study.results.effects
    assert {effect.name: effect.difference for effect in effects} == pytest.approx(expected)
    assert all(e.interval[0] < e.difference < e.interval[1] for e in effects)
    again = gcnlab.compare(tmp_path / "study.toml", progress=False, jobs=1)
    assert again.results.effects == effects


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"norm": ["batch"]}}, "two or more values"),
        ({"grid": {"norm": ["batch", "batch"]}}, "each once"),
        ({"grid": {"heads": [1, 4]}}, "would change nothing"),
        ({"grid": {"hidden": [4, 16]}}, "the baseline cannot also set it"),
        ({"grid": {"norm": ["none", "batch"]}, "sweep": {"layers": [2, 3]}}, "another --grid"),
        ({"grid": {"layers": range(1, 30), "lr": range(1, 30)}}, "the limit is 256"),
    ],
)
def test_a_grid_that_cannot_be_crossed_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        quick_study(**options)


def test_tuning_is_done_within_each_fold_and_its_trials_are_stored():
    study = quick_study(tune=4, runs=7)
    trials, runs = pd.read_csv(study.path / "trials.csv"), runs_table(study)
    assert len(trials) == 4 * 5
    best = trials.loc[trials.groupby("split").valid_score.idxmax()]
    assert best.chosen.all()
    assert runs.lr.tolist() == [*best.lr, *best.lr[:2]]
    assert runs.split.nunique() == 5


def test_no_test_label_of_a_fold_reaches_its_tuning_or_its_weights():
    data = gcnlab.load(TINY)
    labels = data.target.values.copy()
    labels[data.split(1, 0).test] = 0
    other = replace(data, target=replace(data.target, values=labels))
    studies = [quick_study(data=given, tune=3) for given in (data, other)]
    ours, theirs = (s.folder.read_run(s["baseline"].runs[1], weights=True) for s in studies)
    np.testing.assert_equal(ours.weights, theirs.weights)


def test_an_inductive_fold_exports_its_own_encoders(tmp_path):
    nodes, edges = user_tables()
    nodes = nodes[["user", "age", "spend", "plan"]]
    options = {"nodes": nodes, "edges": edges, "label": "plan", "inductive": True}
    study, in_workers = (quick_study(data=None, runs=5, jobs=n, **options) for n in (1, 2))
    assert scores(study) == scores(in_workers)
    model = study.best()
    assert model.origin["run"] > 0
    tested = pd.read_csv(
        study.path / "runs" / study["baseline"].runs[model.origin["run"]] / "test.csv",
        keep_default_na=False,
    )
    predicted = model.predict(nodes=nodes, edges=edges, only=tested.id.tolist())
    assert predicted.prediction.tolist() == tested.prediction.str.lstrip("'").tolist()


def test_features_that_a_caller_puts_into_inductive_data_are_used():
    data = gcnlab.load(TINY, inductive=True)
    zeros = np.zeros_like(data.features)
    assert replace(data, features=zeros).encoded_for(1).features is zeros


def test_a_study_file_of_the_first_release_keeps_its_hold_out_and_its_runs(tmp_path):
    (tmp_path / "old.toml").write_text(
        f'runs = 3\nmargin = 0.01\ncontrols = []\n[data]\ndata = "{TINY}"\nsplit = "60/20/20"\n'
        "[baseline]\nepochs = 5\n[variants.wide]\nhidden = 80\n"
    )
    study = gcnlab.compare(tmp_path / "old.toml", progress=False, jobs=1)
    assert {name: len(own) for name, own in scores(study).items()} == {"baseline": 3, "wide": 3}
    tested = [study.folder.read_run(key).items["test_items"] for key in study["wide"].runs]
    assert all(np.array_equal(items, tested[0]) for items in tested)
