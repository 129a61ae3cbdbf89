"""A new method needs one file and one registration."""

import doctest
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import quick_study, scores

import gcnlab
from gcnlab.cli.app import app
from gcnlab.errors import InputError
from gcnlab.methods.method import METHODS
from gcnlab.study.executors import process

TOY = Path(__file__).with_name("toy_method.py")


def test_it_is_compared_tuned_and_exported_and_predicts(tmp_path, monkeypatch, capsys):
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 2))
    is_inside = np.hypot(*x.T) < 1.2
    label = np.where(is_inside ^ (random.random(2000) < 0.2), "in", "out")
    monkeypatch.chdir(tmp_path)
    nodes = pd.DataFrame({"id": range(2000), "a": x[:, 0], "b": x[:, 1], "ring": label})
    nodes.to_csv("n.csv", index=False)
    edges = pd.DataFrame(random.integers(2000, size=(900, 2)), columns=["source", "target"])
    edges.to_csv("e.csv", index=False)

    def run(line):
        METHODS.pop("nearest", None)  # as in a new process
        assert not app(line.split(), standalone_mode=False)
        return capsys.readouterr().out

    tables = "--nodes n.csv --edges e.csv"
    compare = f"compare {tables} --label ring --plugin {TOY} --try layers=1 --set epochs=3"
    plain, tuned = (
        {row["name"]: row for row in json.loads(run(line))["variants"]}["nearest"]
        for line in (f"{compare} --runs 2 --out s --json {more}" for more in ("", "--tune 3"))
    )
    assert (plain["role"], plain["flags"]) == ("control", [])
    assert tuned["flags"] in (["tuned: voters=15"], ["tuned: voters=25"])
    assert tuned["valid_mean"] > plain["valid_mean"]
    assert "takes a vote among similar nodes" in Path("s/report.html").read_text(encoding="utf-8")

    run(f"export s --variant nearest --plugin {TOY} --out m.gcnlab")
    run(f"predict m.gcnlab {tables} --plugin {TOY} --out rings.csv")
    predicted = pd.read_csv("rings.csv").set_index("id")["prediction"]
    assert np.mean((predicted == "in") == is_inside) > 0.85
    key = tuned["runs"][gcnlab.load_model("m.gcnlab").origin["run"]]
    tested = pd.read_csv(f"s/runs/{key}/test.csv")
    assert predicted[tested["id"]].tolist() == tested["prediction"].tolist()
    assert "nearest" not in run("export s --out default.gcnlab")
    with pytest.raises(InputError, match=r"uses the method nearest; .* --plugin"):
        run(f"predict m.gcnlab {tables}")


def test_it_reaches_workers_that_are_not_forked(monkeypatch):
    options = {"plugins": [TOY], "controls": ["nearest"], "base": {"epochs": 1}}
    here = scores(quick_study(**options))
    monkeypatch.setattr(process, "can_fork", lambda threads: False)
    assert None not in here["nearest"]
    assert scores(quick_study(jobs=2, **options)) == here


def test_its_runs_are_reused_until_its_code_changes(tmp_path):
    def keys(code):
        (tmp_path / "mine.py").write_text(code)
        options = {"plugins": [tmp_path / "mine.py"], "controls": ["nearest"], "runs": 1}
        return quick_study(base={"epochs": 1}, **options)["nearest"].runs

    code = TOY.read_text()
    assert keys(code) == keys(code) != keys(code.replace("np.square", "np.abs"))


class Constant(gcnlab.NodeMethod):
    name = "constant"

    def fit_nodes(self, data, split, seed):
        return {}

    def predict_nodes(self, model, data, nodes):
        return np.zeros((len(nodes), 3))


@pytest.mark.parametrize(
    ("base", "members", "message"),
    [
        (Constant, {"name": "two words"}, "name is letters"),
        (Constant, {"name": "majority"}, "'majority' is built in"),
        (Constant, {"name": "baseline"}, "'baseline' is built in"),
        (gcnlab.NodeMethod, {"name": "half"}, "half must implement fit_nodes"),
        (Constant, {"search_space": lambda *_: {"k": (1, 2)}}, "tunes k, so that must be a field"),
    ],
)
def test_a_faulty_class_is_refused(base, members, message):
    with pytest.raises(InputError, match=message):
        gcnlab.register_method(type("Faulty", (base,), members | {"__module__": __name__}))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"predict_nodes": lambda *_: np.zeros(3)}, "must return the shape [60, 3], not [3]"),
        ({"fit_nodes": lambda *_: object()}, "must fit a dict of arrays"),
        ({"fit_nodes": lambda *_: {"names": ["a"]}}, "cannot store 'names'"),
    ],
)
def test_a_faulty_run_fails_its_own_row_with_the_reason(members, message):
    gcnlab.register_method(type("Faulty", (Constant,), members | {"__module__": __name__}))
    study = quick_study(base={"epochs": 1}, controls=["constant"], runs=1)
    assert message in study["constant"].flags[0]
    assert study["baseline"].mean is not None


def test_the_example_in_the_docstring_learns():
    example = doctest.script_from_examples(gcnlab.NodeMethod.__doc__)
    exec(example, {"gcnlab": gcnlab, "np": np, "__name__": __name__})
    study = quick_study(base={"epochs": 1}, controls=["majority", "centroids"], runs=1)
    assert study["centroids"].mean > study["majority"].mean + 0.1


def test_a_model_is_refused_once_its_code_has_changed(tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text(TOY.read_text())
    study = quick_study(plugins=[plugin], controls=["nearest"], base={"epochs": 1}, runs=1)
    study.best("nearest").save(tmp_path / "m.gcnlab")
    plugin.write_text(TOY.read_text().replace("similar nodes", "other nodes"))
    with pytest.raises(InputError, match="code of nearest has changed"):
        gcnlab.load_model(tmp_path / "m.gcnlab", plugins=[plugin])


def test_it_gets_no_held_out_label(monkeypatch):
    seen = []

    class Spy(gcnlab.NodeMethod):
        name = "spy"

        def fit_nodes(self, data, split, seed):
            seen.append(np.count_nonzero(data.labels.values >= 0) - len(split.train))
            seen.append(len(split.valid))
            return {}

        def predict_nodes(self, model, data, nodes):
            assert data.target is None
            return np.zeros((len(nodes), len(data.recipe.target_names)))

    monkeypatch.setitem(METHODS, "spy", Spy)
    study = quick_study(controls=["spy"], base={"epochs": 1}, runs=1)
    assert study["spy"].mean is not None
    assert seen[0] == seen[1] > 0
