"""What a study says of its rows, splits and times is what it did."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import TINY, quick_study, trained_rows
from numba.core.compiler_lock import global_compiler_lock

import gcnlab
from gcnlab.data.splits.splitters import FixedSplits
from gcnlab.jit import clock
from gcnlab.report.findings import diagnosis_as_text
from gcnlab.spec import Spec
from gcnlab.spec.own_models import own_model_settings
from gcnlab.study import stopwatch

OWN = {"mine": torch.nn.Linear}


def rows(study):
    return {row.name: row for row in trained_rows(study)}


@pytest.mark.parametrize("sweep", [{"layers": [8, 2]}, {"edge_dropout": [0.0, 0.5]}])
def test_a_swept_value_that_misses_a_users_model_is_not_in_its_name(sweep):
    study = quick_study(OWN, sweep=sweep)
    *baselines, mine = sorted(trained_rows(study), key=lambda row: row.name)
    assert (mine.name, mine.sweep, len(baselines)) == ("mine", {}, 2)
    assert mine.baseline == max(baselines, key=lambda row: row.valid_mean).name
    assert f"against {mine.baseline}" in str(study)
    log = pd.read_csv(study.path / "runs.csv").query("variant == 'mine'")
    for key in (*sweep, "hidden", "aggregate"):
        assert key not in mine.spec
        assert log[key].isna().all()


def test_a_swept_value_that_reaches_a_users_model_acts():
    found = rows(quick_study(OWN, sweep={"layers": [1, 2], "lr": [0.001, 0.1]}))
    slow, fast = found["mine,lr=0.001"], found["mine,lr=0.1"]
    assert len(found) == 6
    assert slow.scores != fast.scores
    assert fast.baseline.endswith("lr=0.1")


def test_built_in_rows_are_named_for_what_acts_on_them():
    sweep = {"propagation": ["symmetric", "sum"]}
    found = rows(quick_study(["aggregate=sage"], sweep=sweep, controls=["mlp"]))
    assert [name for name in found if not name.startswith("baseline")] == ["mlp", "aggregate=sage"]


def test_edge_dropout_reaches_an_encoder_of_triples_only():
    assert "edge_dropout" in own_model_settings(Spec(decoder="distmult", edge_dropout=0.2))
    assert "edge_dropout" not in own_model_settings(Spec(decoder="pair", edge_dropout=0.2))


@pytest.mark.parametrize(
    ("description", "options", "caption"),
    [
        ("4 own splits", {"runs": 3}, "3 runs, the first 3 of 4 own splits."),
        ("4 own splits", {"runs": 1}, "1 run, split 1 of 4 own splits."),
        ("4 own splits", {"runs": 2, "only_split": 3}, "2 runs, split 3 of 4 own splits."),
        ("4 own splits", {"runs": 5}, "5 runs, 4 own splits."),
        ("from s.npz", {"runs": 2}, "2 runs, the first 2 of 4 splits from s.npz."),
    ],
)
def test_the_caption_counts_the_splits_that_were_used(description, options, caption):
    data = gcnlab.load(TINY)
    splits = FixedSplits(description, tuple(data.split(run, 0) for run in range(4)))
    assert caption in str(quick_study(data=replace(data, splits=splits), **options))


def test_the_clock_stands_still_while_numba_compiles():
    started = clock.working_time()
    with global_compiler_lock:
        time.sleep(0.5)
    assert 0 <= clock.working_time() - started < 0.25


@pytest.mark.parametrize(("first", "expected"), [(1, 3 + 4), (11, 13 + 4)])
def test_the_first_epoch_and_resumed_ones_count_at_the_mean(monkeypatch, first, expected):
    times = iter(np.cumsum([0, 100, 0.5, 1.5, 4]))
    monkeypatch.setattr(stopwatch, "working_time", lambda: next(times))
    watch = stopwatch.Stopwatch()
    for epoch in range(first, first + 3):
        watch.end_epoch(epoch)
    assert watch.seconds() == expected


def test_a_slow_first_call_is_not_in_a_rows_seconds():
    class Compiling(torch.nn.Linear):
        compiled = False

        def forward(self, x):
            time.sleep(0 if self.compiled else 2)
            self.compiled = True
            return super().forward(x)

    assert quick_study({"mine": Compiling}, runs=1)["mine"].seconds < 1


@pytest.mark.parametrize(
    "base", [{"epochs": 4}, {"lr": 1e-7, "epochs": 40}, {"lr": 1e-7, "patience": 3, "epochs": 99}]
)
def test_a_run_that_did_not_converge_has_no_epochs_to_converge(base):
    diagnosis = quick_study(base=base).folder.read_diagnoses()["baseline"]
    assert (diagnosis.profile.epochs_to_converge, diagnosis.profile.unconverged_runs) == (None, 2)
    assert "2 runs did not converge" in diagnosis_as_text(diagnosis)


def test_epochs_to_converge_are_read_from_the_curves():
    study = quick_study(base={"epochs": 1000, "patience": 60}, split="stratified")
    reached = [
        curve.epoch[curve.valid_score >= curve.valid_score.max() - 0.01].min()
        for _, curve in study.curves().groupby("run")
    ]
    profile = study.folder.read_diagnoses()["baseline"].profile
    assert (profile.epochs_to_converge, profile.unconverged_runs) == (np.mean(reached), 0)
