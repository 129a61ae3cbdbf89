import json
import time
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from helpers import TINY, quick_study, scores
from hypothesis import given
from hypothesis import strategies as st

import gcnlab
from gcnlab import InputError, Spec
from gcnlab.data.splits.splitters import FixedSplits
from gcnlab.problems.nodes.search_space import SPACE
from gcnlab.spec import PRESETS, preset
from gcnlab.store import Run, RunInfo, StudyFolder
from gcnlab.study.tuning.ranking import smoothed_score, soft_accuracy
from gcnlab.study.tuning.sampler import Sampler, Trial
from gcnlab.training.stepper import Stepper

HOLD_OUT = {"split": "stratified"}
HELD = {"hidden": 8, "epochs": 20, "aggregate": "gcn", "norm": "none"}


def test_every_variant_gets_the_same_trials(tmp_path):
    variants = ["aggregate=cosine", "dropout=0.1"]
    study = quick_study(variants, base={"lr": 1e-5}, tune=4, out=tmp_path / "s", **HOLD_OUT)
    infos = [json.loads(file.read_text()) for file in study.path.glob("runs/*/run.json")]
    trials = [info for info in infos if info["identity"]["purpose"] == "trial"]
    assert len(trials) == 12
    assert all(trial["test_score"] is None for trial in trials)
    assert all(row.spec["lr"] > 1e-5 for row in study.results.variants)
    assert [row.spec["dropout"] for row in study.results.variants] == [0.5, 0.5, 0.1]
    assert scores(quick_study(variants, base={"lr": 1e-5}, tune=4, jobs=2, **HOLD_OUT)) == scores(
        study
    )


def test_tuning_keeps_every_split_unless_one_is_named():
    data = gcnlab.load(TINY)
    splits = tuple(gcnlab.load(TINY, split_seed=seed).split(0, 0) for seed in (0, 1))
    data = replace(data, splits=FixedSplits("two", splits))
    for only, distinct in ((None, 2), (2, 1)):
        study = quick_study([], data, tune=2, only_split=only)
        files = study.path.glob("runs/*/run.json")
        assert (
            len({json.loads(file.read_text())["identity"]["split"] for file in files}) == distinct
        )


@pytest.mark.parametrize("split", [None, "5-fold"])
def test_a_search_keeps_to_one_test_part(split):
    study = gcnlab.tune(TINY, HELD, budget=0.01, split=split, progress=False, jobs=1)
    runs = [study.folder.read_run(path.name) for path in (study.path / "runs").iterdir()]
    tested = {item for run in runs for item in run.items.get("test_items", ())}
    assert len(tested) == 60
    assert not any(tested & {*run.items["train_items"], *run.items["valid_items"]} for run in runs)


def test_the_winner_is_not_tested_on_the_labels_that_chose_it(tmp_path):
    study = gcnlab.tune(TINY, HELD, budget=0.01, out=tmp_path, progress=False, jobs=1)
    assert "5-fold" not in str(study)
    with pytest.raises(gcnlab.InputError, match=r"--split cannot act.*was chosen on"):
        gcnlab.compare(tmp_path / "study.toml", split="5-fold")


def test_a_search_finds_confirms_takes_back_and_resumes(tmp_path):
    options = {"out": tmp_path / "s", "progress": False}
    study = gcnlab.tune(TINY, HELD, budget=2, **options)
    tuned, base = Spec(**study["tuned"].spec), Spec(**HELD)
    assert tuned.hidden == 8
    taken_back = [row for row in study.results.variants if row.baseline == "tuned"]
    keys = {row.name.split(",")[1].partition("=")[0] for row in taken_back}
    assert keys <= tuned.changes_from(base).keys()
    assert len(keys) >= len(tuned.changes_from(base)) - 2
    assert scores(gcnlab.compare(study.path / "study.toml", progress=False)) == scores(study)

    (log,) = study.path.glob("trials-*.json")
    before = json.loads(log.read_text())
    slowest = max(trial["seconds"] for trial in before)
    gcnlab.tune(TINY, HELD, budget=2 * before[-1]["searched"] + 60 * slowest + 2, **options)
    after = json.loads(log.read_text())
    assert after[: len(before)] == before
    assert len({json.dumps(trial["spec"]) for trial in after}) == len(after) > len(before)


@given(st.randoms(use_true_random=False))
def test_every_point_of_the_space_is_a_valid_spec(random):
    family = random.choice(SPACE.suitable_families(Spec(), {}))
    spec = SPACE.draw(family, lambda name, values: random.choice(values), Spec(), {})
    assert Spec(**spec.settings()) == spec


def test_the_search_starts_from_no_data_sets_own_preset():
    points = SPACE.starting_points(Spec())
    starts = {
        SPACE.draw(family, lambda name, _, at=at: at[name], Spec(), {}) for family, at in points
    }
    published = {preset(name, data) for name in PRESETS for data in PRESETS[name].get("data", [])}
    assert len(starts) == len(points)
    assert not starts & published


def test_a_family_gets_less_time_the_further_behind_it_is(tmp_path):
    sampler = Sampler(StudyFolder(tmp_path), "test", SPACE, Spec(), {}, seed=0)
    reaches = {"spread": 0.8, "mapped": 0.79, "stack": 0.7}
    for _ in range(40):
        one = sampler.propose()
        score = reaches[one.family]
        sampler.record(Trial(one.spec.settings(), one.family, one.picks, score, False, 1, 0, []))
    tried = Counter(trial.family for trial in sampler.trials)
    starts = Counter(family for family, _ in SPACE.starting_points(Spec()))
    assert tried["stack"] == starts["stack"]
    assert tried["mapped"] / tried["spread"] == pytest.approx(np.exp(-1 / 1.5), abs=0.1)


def test_close_calls_count_for_about_a_half():
    labels = np.zeros(100, int)
    clear = np.array([[5.0, 0]] * 70 + [[0, 5.0]] * 10)
    barely_right, barely_wrong = (np.vstack([clear, [[gap, 0]] * 20]) for gap in (0.01, -0.01))
    assert soft_accuracy(barely_right, labels) == pytest.approx(0.8, abs=0.01)
    assert soft_accuracy(barely_wrong, labels) == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(("items", "wanted"), [(4, 0.8 + 0.055 / 11), (12_500, 0.855 - 0.004)])
def test_a_peak_is_discounted_only_as_far_as_luck_explains_it(items, wanted):
    info = RunInfo("key", {"metric": "roc_auc"}, epochs=101, best_epoch=51)
    arrays = {"valid_outputs": np.zeros((items, 2)), "valid_labels": np.zeros(items, int)}
    run = Run(info, {"valid_score": [0.8] * 50 + [0.855] + [0.8] * 50}, arrays)
    assert smoothed_score(run) == pytest.approx(wanted)


@pytest.mark.parametrize("budget", ["ten", "10", "0m", -1])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises(InputError, match="budget"):
        gcnlab.tune(TINY, budget=budget)


def test_trials_that_were_lost_do_not_end_the_search(tmp_path):
    sampler = Sampler(StudyFolder(tmp_path), "test", SPACE, Spec(), {}, seed=0)
    for _ in range(15):
        one = sampler.propose()
        sampler.record(Trial(one.spec.settings(), one.family, one.picks, None, False, 0, 0, []))
    assert sampler.propose() is not None


def test_a_family_that_the_held_keys_rule_out_is_drawn_no_more(tmp_path, monkeypatch):
    sampler = Sampler(
        StudyFolder(tmp_path), "test", SPACE, Spec(norm="batch"), {"norm": "batch"}, seed=0
    )
    drawn, draw_from = Counter(), sampler._draw
    monkeypatch.setattr(sampler, "_draw", lambda f, start: drawn.update([f]) or draw_from(f, start))
    for _ in range(15):
        one = sampler.propose()
        sampler.record(Trial(one.spec.settings(), one.family, one.picks, 0.5, False, 1, 0, []))
    assert 0 < drawn["spread"] < 100


def test_a_trial_of_one_epoch_is_not_taken_for_free(tmp_path):
    gcnlab.tune(TINY, {"epochs": 1}, budget=0.1, jobs=1, out=tmp_path / "s", progress=False)
    trials = json.loads(next((tmp_path / "s").glob("trials-*.json")).read_text())
    assert min(trial["seconds"] for trial in trials) > 1e-3


def test_a_slow_first_epoch_is_not_reserved_again(tmp_path, monkeypatch):
    compiling, epoch = [1.0], Stepper.epoch

    def slow_at_first(self):
        time.sleep(compiling.pop() if compiling else 0)
        return epoch(self)

    monkeypatch.setattr(Stepper, "epoch", slow_at_first)
    gcnlab.tune(TINY, HELD, budget=0.1, jobs=1, out=tmp_path / "s", progress=False)
    (first,) = json.loads(next((tmp_path / "s").glob("trials-*.json")).read_text())
    assert first["seconds"] < first["searched"] - 0.9


def test_a_trial_cut_short_keeps_its_length_without_patience(tmp_path):
    held = HELD | {"epochs": 300, "patience": 0}
    study = gcnlab.tune(TINY, held, budget=1e-3, jobs=1, out=tmp_path / "s", progress=False)
    assert study["tuned"].spec["epochs"] < 300
