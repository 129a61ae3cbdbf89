import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import QUICK, TINY, quick_study, scores, trained_rows
from safetensors.numpy import load_file
from sklearn.metrics import accuracy_score

import gcnlab
from gcnlab import InputError, Spec
from gcnlab.data.splits.splitters import FixedSplits
from gcnlab.methods.network import NetworkMethod
from gcnlab.study import trainer
from gcnlab.study.executors import process
from gcnlab.study.planning import resources


def weights(study, name="baseline"):
    return [
        load_file(study.path / "runs" / key / "weights.safetensors") for key in study[name].runs
    ]


def names(study):
    return [row.name for row in trained_rows(study)]


@pytest.fixture
def trained(monkeypatch):
    """The jobs that are run in this process."""
    jobs, run = [], trainer.Trainer.run
    monkeypatch.setattr(
        trainer.Trainer, "run", lambda self, job: jobs.append(job) or run(self, job)
    )
    return jobs


def test_scores_and_weights_are_the_same_at_any_jobs(monkeypatch):
    variants = ["norm=batch,edge_dropout=0.2", "aggregate=cosine"]
    studies = [quick_study(variants, runs=3, jobs=jobs) for jobs in (1, 2, 3)]
    monkeypatch.setattr(process, "can_fork", lambda threads: False)
    studies.append(quick_study(variants, runs=3, jobs=2))
    for study in studies[1:]:
        assert scores(study) == scores(studies[0])
        np.testing.assert_equal(weights(study, variants[0]), weights(studies[0], variants[0]))
    assert scores(quick_study(variants, runs=3, seed=1)) != scores(studies[0])


def test_a_study_leaves_the_callers_torch_state_alone():
    before = torch.get_rng_state(), torch.get_num_threads()
    expected = scores(quick_study())
    with torch.no_grad(), torch.autocast("cpu"):
        assert scores(quick_study()) == expected
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()


def test_test_labels_change_no_weight_and_no_choice():
    data = gcnlab.load(TINY)
    split = data.split(0, 0)
    data = replace(data, splits=FixedSplits("fixed", (split,)))
    labels = data.target.values.copy()
    labels[split.test] = 0
    other = replace(data, target=replace(data.target, values=labels))
    first, second = (
        quick_study(["norm=graph"], given, tune=2, controls=True) for given in (data, other)
    )
    assert scores(first) != scores(second)
    assert first.table()["valid_mean"].equals(second.table()["valid_mean"])
    for name in ("baseline", "norm=graph"):
        np.testing.assert_equal(weights(first, name), weights(second, name))


def test_inductive_training_never_sees_a_test_node():
    data = gcnlab.load(TINY, inductive=True, split="stratified")
    features = data.features.copy()
    features[data.split(0, 0).test] += 5
    changed = replace(data, features=features)
    first, second = (quick_study([], given, {"norm": "graph"}) for given in (data, changed))
    np.testing.assert_equal(weights(first), weights(second))
    assert scores(first) != scores(second)


def test_only_what_is_new_is_computed(tmp_path, trained):
    first = quick_study(["residual=add"], out=tmp_path / "s")
    assert len(trained) == 4
    second = quick_study(["residual=add", "layers=3"], runs=3, out=tmp_path / "s")
    assert len(trained) == 9
    assert second["residual=add"].scores[:2] == first["residual=add"].scores
    again = gcnlab.compare(tmp_path / "s" / "study.toml", jobs=1, progress=False)
    assert len(trained) == 9
    assert again.to_dict() == second.to_dict() == gcnlab.open_study(tmp_path / "s").to_dict()
    assert len(list((tmp_path / "s" / "earlier").glob("*/study.toml"))) == 1
    quick_study([], TINY + ",seed=1", out=tmp_path / "s")
    assert len(trained) == 11


def test_a_damaged_run_is_done_again(tmp_path, trained):
    study = quick_study(out=tmp_path / "s")
    file = study.path / "runs" / study["baseline"].runs[0] / "weights.safetensors"
    file.write_bytes(file.read_bytes()[:100])
    assert scores(quick_study(out=tmp_path / "s")) == scores(study)
    assert len(trained) == 3


def test_the_log_opens_in_pandas():
    study = quick_study(["residual=add"], base={"epochs": 200, "patience": 2})
    log = pd.read_csv(study.path / "runs.csv")
    assert log.groupby("run")[["seed", "split"]].nunique().to_numpy().max() == 1
    assert log["split"].nunique() == log["seed"].nunique() == 2
    for run in log.itertuples():
        folder = study.path / "runs" / run.key
        test, curves = pd.read_csv(folder / "test.csv"), pd.read_csv(folder / "curves.csv")
        assert len(curves) == run.last_epoch < run.epochs
        assert accuracy_score(test["label"], test["prediction"]) == pytest.approx(run.test_score)
        assert curves["valid_score"][run.best_epoch - 1] == pytest.approx(run.valid_score)
        assert (
            json.loads((folder / "run.json").read_text())["identity"]["spec"]["residual"]
            == run.residual
        )
    row = study.table().loc["residual=add"]
    means = log.groupby("variant")["test_score"].agg(["mean", "std"])
    assert row["difference"] == pytest.approx(means["mean"].diff().iloc[1])
    assert row["std"] == pytest.approx(means["std"].iloc[1])
    assert len(study.curves()) == log["last_epoch"][log["variant"] == "baseline"].sum()


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        quick_study(out=tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("study.toml", "mine")
    ]


def test_a_swept_key_applies_where_it_acts():
    study = quick_study(["aggregate=cosine", "residual=add"], sweep={"temperature": [0.5, 1]})
    cosine = ["aggregate=cosine,temperature=0.5", "aggregate=cosine,temperature=1.0"]
    assert sorted(names(study)) == [*cosine, "baseline", "residual=add"]
    deep = quick_study(["norm=batch"], sweep={"layers": np.array([1, 3])})
    assert deep["norm=batch,layers=3"].baseline == "baseline,layers=3"
    assert deep.table()["layers"].drop("chosen-on-validation").tolist() == [1, 3, 3]


@pytest.mark.parametrize(
    ("variants", "options", "message"),
    [
        ([], {"sweep": {"heads": [1, 2]}}, "needs aggregate=gat"),
        (["heads=2"], {}, "needs aggregate=gat"),
        (["layers=3"], {"sweep": {"layers": [1, 2]}}, "layers is swept"),
        ({"baseline": "layers=3"}, {}, "is taken"),
        ({"mine": torch.nn.Linear(1, 1)}, {}, "fresh model"),
        ([], {"runs": 0}, "runs=0"),
        ([], {"jobs": 0}, "jobs must be"),
        ([], {"metric": "acuracy"}, "did you mean 'accuracy'"),
        ([], {"controls": ["mpl"]}, "did you mean 'mlp'"),
        ([], {"only_split": 6}, "no split 6"),
        ([], {"only_split": 2, "split": "stratified"}, "no split 2"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(tmp_path, variants, options, message):
    with pytest.raises(InputError, match=message):
        quick_study(variants, out=tmp_path / "s", **options)
    assert not (tmp_path / "s").exists()


def test_controls_and_flags():
    controls = ["majority", "label-propagation", "mlp", "shuffled-edges", "widened"]
    variants = {"copy": {}, "big": "residual=add,dropout=0.1", "one": "aggregate=gat,heads=2"}
    study = quick_study(
        variants, "generated:homophily=0.9", {"epochs": 40}, controls=controls, runs=3
    )
    table = study.table()
    assert (table.loc[["majority", "mlp", "shuffled-edges"], "verdict"] == "worse").all()
    assert table.loc["majority", "mean"] == pytest.approx(0.2, abs=0.03)
    assert table.loc["label-propagation", "mean"] > 0.9
    assert (study["copy"].verdict, study["copy"].interval) == ("equivalent", [0, 0])
    assert {"changes 2 things", "2.0x the parameters"} <= {*study["big"].flags}
    assert "changes" not in table.loc["one", "flags"]
    assert "hit the epoch cap" in table.loc["baseline", "flags"]
    wide = table[table.index.str.startswith("widened")]["parameters"]
    assert wide.max() >= study["big"].parameters > wide.max() - 38


def test_with_no_variants_the_standard_ones_are_tried():
    study = quick_study(None, base={"residual": "add"}, runs=1)
    assert {"aggregate=cosine", "norm=neighborhood", "layers=4"} <= {*names(study)}
    assert "residual=add" not in names(study)
    assert study["layers=4"].verdict == "cannot tell"


def test_a_variant_that_diverges_or_is_too_large_fails_alone():
    study = quick_study(["lr=1e30", "hidden=65536,layers=30", "layers=3"], jobs=2)
    assert [row.verdict == "failed" for row in trained_rows(study)] == [False, True, True, False]
    assert (study["lr=1e30"].mean, study["lr=1e30"].scores) == (None, [None, None])
    assert "2 of 2 runs failed: diverged" in repr(study)
    assert "out of memory: its weights alone need" in repr(study)
    json.dumps(study.to_dict(), allow_nan=False)


def test_workers_are_limited_by_memory(monkeypatch):
    counts, run = [], process.run_in_workers
    need = resources.memory_for(gcnlab.load(TINY), NetworkMethod(Spec(**QUICK)))
    monkeypatch.setattr(process, "available_memory", lambda: int(2.5 * need))
    monkeypatch.setattr(process, "run_in_workers", lambda *a: counts.append(a[2]) or run(*a))
    quick_study(runs=6, jobs=5)
    assert counts == [2]


def test_a_name_stays_text_in_a_notebook():
    html = quick_study({"<script>": "layers=3"})._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


@pytest.mark.parametrize(
    ("name", "published"), [("cora", 81.5), ("citeseer", 70.3), ("pubmed", 79.0)]
)
def test_kipf2017_is_reproduced(real_data, name, published):
    real_data("planetoid")
    options = {"runs": 20, "controls": ["mlp"], "progress": False}
    study = gcnlab.compare(name, None, {"copy": {}}, preset="kipf2017", **options)
    assert 100 * study["baseline"].mean == pytest.approx(published, abs=0.7)
    assert (study["mlp"].verdict, study["copy"].verdict) == ("worse", "equivalent")


def test_a_folder_of_the_same_name_does_not_hide_built_in_data(real_data, tmp_path, monkeypatch):
    real_data("planetoid/Cora")
    monkeypatch.chdir(tmp_path)
    quick_study(out="cora", runs=1)
    assert quick_study(data="cora", runs=1).results.data["nodes"] == 2708
    assert quick_study(data="./cora", runs=1).results.data["nodes"] == 300
