"""Each cause is planted and found alone, and healthy models get none."""

import json
import shlex

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from typer.testing import CliRunner

import gcnlab
from gcnlab.cli.app import app
from gcnlab.diagnostics.probes.measure import Fit, Measurements
from gcnlab.diagnostics.rules.evidence import Evidence
from gcnlab.diagnostics.rules.fit import weak_low_degree
from gcnlab.store.diagnosis import DegreeBucket

SMALL = "generated:nodes=600,features=16,classes=3,homophily=0.85,skew=0.5"
BASE = {"hidden": 16, "epochs": 200, "patience": 40}
TO_THE_END = {"stop": "window", "patience": 0, "epochs": 80}
DENSE_ENDS = {"input_linear": True, "output_linear": True}


def misleading_leaves():
    """A block model, and leaves whose one neighbour says nothing of their class."""
    core = gcnlab.load("generated:nodes=600,features=16,classes=3,degree=20,skew=0")
    random, classes = np.random.default_rng(0), core.target.values
    anchors = random.integers(600, size=300)
    leaves = np.stack([anchors, np.arange(600, 900)])
    edges = np.hstack([core.edge_index, leaves, leaves[::-1]])
    x = np.vstack([core.features, random.standard_normal((300, 16), np.float32)])
    y = np.concatenate([classes, random.integers(3, size=300)])
    return Data(torch.tensor(x), torch.tensor(edges), y=torch.tensor(y))


PLANTED = {
    "over-smoothing": (SMALL, {"layers": 40, "transform": False, "input_linear": True}),
    "scale collapse": (SMALL, {"layers": 12, "bias": False, "weight_decay": 0.05, **TO_THE_END}),
    "under-training": (SMALL, {"epochs": 10, "lr": 0.002}),
    "over-fitting": (
        "generated:nodes=300,features=300,classes=3,homophily=0.6,skew=0.5",
        {"layers": 3, "dropout": 0.0, "weight_decay": 0.0},
    ),
    "vanishing gradients": (SMALL, {"layers": 24, "weight_decay": 0.02, "stop": "window"}),
    "exploding gradients": (SMALL, {"layers": 6, "propagation": "sum"}),
    "dead units": (SMALL, {"layers": 4, "lr": 1.0, "output_linear": True, **TO_THE_END}),
    "a skip drowns its layer": (SMALL, {"residual": "initial", "alpha": 0.99, **DENSE_ENDS}),
    "one-hot attention": (SMALL, {"aggregate": "cosine", "temperature": 0.002}),
    "uniform attention": (SMALL, {"aggregate": "cosine", "temperature": 200.0}),
    "gate saturated by degree": (
        "generated:nodes=600,features=16,classes=3,homophily=0.85,degree=60",
        {"norm": "neighborhood", "beta": 3.0},
    ),
    "weak low-degree nodes": (misleading_leaves, {}),
    "edges do not help": ("generated:nodes=600,features=16,classes=3,homophily=0.33", {}),
}


def findings(data, base, **options):
    options = {"controls": ["mlp"], "progress": False, "jobs": 1} | options
    study = gcnlab.compare(data, base, [], runs=1, **options)
    return study.folder.read_diagnoses()["baseline"].findings


@pytest.mark.parametrize("cause", PLANTED)
def test_a_planted_cause_is_found_and_no_other(cause):
    data, changes = PLANTED[cause]
    (finding,) = findings(data() if callable(data) else data, BASE | changes, split="random")
    assert finding.cause == cause
    assert any(character.isdigit() for character in finding.evidence)
    spec = gcnlab.Spec(**BASE | changes)
    assert spec.but(**finding.cure) != spec
    assert "compare" in finding.command


@pytest.mark.parametrize(
    "changes",
    [{}, {"aggregate": "gat"}, {"norm": "neighborhood"}, {"residual": "add", "layers": 3}],
)
def test_the_model_that_they_were_planted_in_is_healthy(changes):
    assert findings(SMALL, BASE | changes) == []


@pytest.mark.parametrize("name", ["cora", "citeseer"])
@pytest.mark.parametrize("preset", ["kipf2017", "modifications", "appnp", "sgc", None])
def test_presets_are_healthy(real_data, name, preset):
    real_data("planetoid")
    assert findings(name, None, preset=preset, controls=False) == []


def test_the_published_gat_is_healthy(real_data):
    real_data("planetoid")
    assert findings("citeseer", None, preset="velickovic2018", controls=False) == []


def test_a_good_model_of_minesweeper_is_healthy(real_data):
    real_data("heterophilous")
    good = {"layers": 3, "hidden": 16, "residual": "add", "dropout": 0.1, "weight_decay": 0.0}
    assert findings("minesweeper", good | DENSE_ENDS | {"epochs": 300}, controls=False) == []


def test_the_suggested_command_helps_a_plain_deep_gcn(real_data):
    real_data("planetoid")
    (finding,) = findings("cora", {"layers": 6, "hidden": 16}, controls=False)
    assert finding.cause == "over-fitting"
    words = shlex.split(finding.command)
    first_cure = words[1 : words.index("--try") + 2]
    quick = ["--runs", "4", "--no-controls", "--jobs", "1", "--json"]
    _, cured = json.loads(CliRunner().invoke(app, first_cure + quick).stdout)["variants"]
    assert cured["verdict"] == "better"


@pytest.mark.parametrize(("nodes", "reported"), [(8, False), (800, True)])
def test_r2_on_a_few_low_degree_nodes_is_too_noisy_to_report(nodes, reported):
    degrees = [DegreeBucket("<3", 999, -0.5, nodes), DegreeBucket("3-9", 999, 0.6, 500)]
    fit = Fit(0.6, 0.6, 0.4, 0.4, 1.0, "r2")
    assert (
        bool(weak_low_degree(Evidence(gcnlab.Spec(), Measurements([], degrees, fit)))) == reported
    )
