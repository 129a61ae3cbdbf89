"""What every method must do, in each kind of problem that it suits, from `fit` to `predict`."""

import json
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import gcnlab
from gcnlab.methods.method import METHODS
from gcnlab.methods.network import NetworkMethod
from gcnlab.problems.registry import PROBLEMS
from gcnlab.study.jobs import Job
from gcnlab.study.trainer import Trainer

QUICK = {"epochs": 2, "hidden": 8}
# By example: its kind of problem, the edge columns beside the ends, and the options that pose it.
EXAMPLES = {
    "classes": ("nodes", [], {"label": "team"}),
    "inductive-numbers": ("nodes", [], {"label": "age", "inductive": True}),
    "typed": ("typed-nodes", ["how"], {"label": "team", "relation": "how"}),
    "growing": ("growing-nodes", ["at"], {"label": "team", "time": "at"}),
    "dated-nodes": ("growing-nodes", [], {"label": "team", "time": "day"}),
    "links": ("links", [], {"task": "link"}),
    "events": ("events", ["at"], {"time": "at"}),
    "triples": ("triples", ["how"], {"relation": "how"}),
}
CASES = [
    (example, name)
    for example, (kind, _, _) in EXAMPLES.items()
    for name in ["baseline", *(name for name in METHODS if METHODS[name].suits(PROBLEMS[kind]))]
]
every_case = pytest.mark.parametrize(("example", "name"), CASES)


def tables(example):
    random, ids = np.random.default_rng(0), np.array([f"u{n}" for n in range(80)])
    _, columns, options = EXAMPLES[example]
    edges = pd.DataFrame(random.choice(ids, (600, 2)), columns=["source", "target"])
    edges = edges.assign(at=range(600), how=random.choice(["calls", "pays"], 600))
    given = {"edges": edges[["source", "target", *columns]]}
    if "label" not in options:
        return given
    nodes = {"id": ids, "age": random.normal(size=80), "team": random.choice(["a", "b"], 80)}
    dated = {"day": random.permutation(80)} if options.get("time") == "day" else {}
    return given | {"nodes": pd.DataFrame(nodes | dated)}


@cache
def data_of(example):
    return gcnlab.load(**tables(example), **EXAMPLES[example][2])


@cache
def study_of(example):
    controls = [name for own, name in CASES if own == example and name != "baseline"]
    options = {"runs": 1, "jobs": 1, "progress": False, "device": "cpu"}
    return gcnlab.compare(data_of(example), QUICK, ["hidden=16"], controls=controls, **options)


def row_of(example, name):
    return next(r for r in study_of(example).results.variants if r.name.split(",")[0] == name)


def method_of(example, name):
    settings = row_of(example, name).spec or {}
    return METHODS.get(name, NetworkMethod).from_settings(settings)


def stored_run(example, name):
    return study_of(example).folder.read_run(row_of(example, name).runs[0], weights=True)


def run_again(example, name, data):
    identity = stored_run(example, name).info.identity
    job = Job(method_of(example, name), 0, identity["seed"], 1, identity)
    run = Trainer(data, identity["metric"], 0, {}, None).run(job)
    assert run.info.failure is None
    return run


def test_every_registered_method_has_a_case_and_a_description():
    assert {name for _, name in CASES} == {"baseline", *METHODS}
    assert all(method.description for method in METHODS.values())


@every_case
def test_it_fits_to_the_same_result_twice(example, name):
    first, second = stored_run(example, name), run_again(example, name, data_of(example))
    assert np.isfinite([first.info.valid_score, first.info.test_score]).all()
    np.testing.assert_equal(second.items, first.items)
    np.testing.assert_equal(second.weights, first.weights)


@pytest.mark.parametrize(("example", "name"), [c for c in CASES if "label" in EXAMPLES[c[0]][2]])
def test_it_reads_no_test_label(example, name):
    data, first = data_of(example), stored_run(example, name)
    values, tested = data.labels.values.copy(), first.items["test_items"]
    values[tested] = 1 - values[tested]
    second = run_again(example, name, replace(data, target=replace(data.labels, values=values)))
    np.testing.assert_equal(second.weights, first.weights)
    for outputs in ("valid_outputs", "test_outputs"):
        np.testing.assert_equal(second.items[outputs], first.items[outputs])


@every_case
def test_its_identity_is_plain_stable_and_its_own(example, name):
    method = method_of(example, name)
    identity = method.identity("one study")
    assert json.loads(json.dumps(identity)) == identity
    assert pickle.loads(pickle.dumps(method)).identity("another study") == identity
    assert identity.items() <= stored_run(example, name).info.identity.items()
    others = [other for own, other in CASES if own == example and other != name]
    if name != "widened":  # which is the variant itself here
        assert identity not in [method_of(example, other).identity("") for other in others]


@every_case
def test_its_search_space_changes_its_identity(example, name):
    method = method_of(example, name)
    for key, values in method.search_space({"lr": (0.1, 0.2)}).items():
        identities = {json.dumps(method.but(**{key: value}).identity("")) for value in values}
        assert len(identities) == len(values)


@every_case
def test_it_predicts_the_same_from_its_file(example, name, tmp_path):
    study, row = study_of(example), row_of(example, name)
    if not method_of(example, name).is_exportable:
        with pytest.raises(gcnlab.InputError, match="is a control that left no model"):
            study.best(row.name)
        return
    asked = {"queries": [("u1", "calls", None)]} if example == "triples" else {}
    model = study.best(row.name)
    model.save(tmp_path / "m.gcnlab")
    predicted = gcnlab.load_model(tmp_path / "m.gcnlab").predict(**tables(example), **asked)
    assert len(predicted)
    pd.testing.assert_frame_equal(predicted, model.predict(data_of(example), **asked))


@pytest.mark.parametrize(
    ("example", "names"),
    [
        ("classes", ["majority", "label-propagation", "mlp", "shuffled-edges", "baseline"]),
        ("links", ["adamic-adar", "mlp", "heuristics", "baseline"]),
    ],
)
def test_controls_keep_their_order_since_intervals_depend_on_it(example, names):
    assert [row.name for row in study_of(example).results.variants][: len(names)] == names
