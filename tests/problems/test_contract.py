"""What every registered kind of problem must do, from `load` to `predict`."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gcnlab
from gcnlab.problems.loading import load_with, read_recipe
from gcnlab.problems.registry import PROBLEMS
from gcnlab.spec.text import parse_changes

# By kind: the edge columns beside the ends, the options that pose it, and what `predict` is asked.
EXAMPLES = {
    "nodes": ([], {"label": "team"}, {}),
    "typed-nodes": (["how"], {"label": "team", "relation": "how"}, {}),
    "growing-nodes": (["at"], {"label": "team", "time": "at"}, {}),
    "links": ([], {"task": "link"}, {}),
    "events": (["at"], {"time": "at"}, {}),
    "triples": (["how"], {"relation": "how"}, {"queries": [("u1", "calls", None)]}),
}
QUICK = {"epochs": 2, "hidden": 8}


@pytest.fixture(params=list(PROBLEMS))
def problem(request):
    return PROBLEMS[request.param]


@pytest.fixture
def tables(problem, tmp_path):
    random, ids = np.random.default_rng(0), np.array([f"u{n}" for n in range(80)])
    columns, options, _ = EXAMPLES[problem.name]
    edges = pd.DataFrame(random.choice(ids, (600, 2)), columns=["source", "target"])
    edges = edges.assign(at=range(600), how=random.choice(["calls", "pays"], 600))
    edges[["source", "target", *columns]].to_csv(tmp_path / "e.csv", index=False)
    if "label" not in options:
        return {"edges": tmp_path / "e.csv"}
    nodes = {"id": ids, "age": random.normal(size=80), "team": random.choice(["a", "b"], 80)}
    pd.DataFrame(nodes).to_csv(tmp_path / "n.csv", index=False)
    return {"nodes": tmp_path / "n.csv", "edges": tmp_path / "e.csv"}


@pytest.fixture
def data(problem, tables):
    return gcnlab.load(**tables, **EXAMPLES[problem.name][1])


def test_its_options_load_the_same_data_again(problem, data):
    assert data.kind == problem.name
    assert gcnlab.load(**data.options).fingerprint == data.fingerprint
    assert pickle.loads(pickle.dumps(data)).fingerprint == data.fingerprint


def test_its_splits_share_no_item(data):
    for run in range(2):
        items = np.concatenate(list(vars(data.split(run, 0)).values()))
        assert len(np.unique(items)) == len(items)
        assert items.max() < len(data.labels.values)


def test_its_recipe_survives_json_and_encodes_as_training_did(problem, data, tables):
    recipe = read_recipe(json.loads(json.dumps(data.recipe.to_dict())))
    assert type(recipe) is problem.recipe_type
    assert recipe.to_dict() == data.recipe.to_dict()
    again = load_with(recipe, **tables)
    assert again.target is None
    assert np.array_equal(again.edge_index, data.edge_index)
    assert np.array_equal(again.features, data.features)


def test_check_describes_it(problem, data):
    described = gcnlab.check(data)
    assert described.to_dict()["kind"] == problem.name
    assert any(data.describe_split() in line for line in described.lines())


def test_it_can_train_its_own_modifications_and_starting_points(problem):
    base = problem.completed(problem.baseline())
    space = problem.search_space(base)
    for text in problem.modifications:
        problem.require_usable(base.but(**parse_changes(text)))
    for family, start in space.starting_points(base):
        problem.require_usable(space.draw(family, lambda key, _, at=start: at[key], base, {}))


def test_a_default_study_gives_a_model_that_predicts_from_its_file(problem, data, tables, tmp_path):
    study = gcnlab.compare(data, QUICK, runs=1, jobs=1, progress=False)
    assert study.table()["mean"].notna().all(), study
    assert gcnlab.diagnose(study).notes == []
    model, asked = study.best(), EXAMPLES[problem.name][2]
    model.save(tmp_path / "m.gcnlab")
    predicted = gcnlab.load_model(tmp_path / "m.gcnlab").predict(**tables, **asked)
    assert len(predicted)
    pd.testing.assert_frame_equal(predicted, model.predict(data, **asked))


def test_no_kind_imports_torch_before_it_trains():
    code = "import sys, gcnlab.problems.registry; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
