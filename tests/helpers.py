"""Inputs and comparisons shared by the tests."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import gcnlab
from gcnlab.data.options import LoadOptions
from gcnlab.data.tables.graph import read_graph_tables
from gcnlab.graph import CSR
from gcnlab.methods.method import METHODS, RunContext
from gcnlab.store import RunInfo

PATH_EDGES = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
PATH_X = torch.tensor([[1.0], [2.0], [6.0]])


def read_tables(nodes, edges, **options):
    return read_graph_tables(LoadOptions(nodes=nodes, edges=edges, **options))


def require_pyg():
    if sys.version_info >= (3, 15):
        pytest.skip("PyG 2.8's layers cannot be built on Python 3.15", allow_module_level=True)


class _PyGLayers:
    """`torch_geometric.nn`. A test skips at its first use, where those layers do not work."""

    def __getattr__(self, name):
        if name.startswith("_"):  # pytest inspects every name in a test module
            raise AttributeError(name)
        require_pyg()
        return getattr(import_module("torch_geometric.nn"), name)


pyg = _PyGLayers()


def random_csr(seed, rows, columns, entries):
    """Has empty rows, repeated entries and one long row."""
    random = np.random.default_rng(seed)
    entries = entries if rows and columns else 0
    owners = (random.random(entries) ** 3 * rows).astype(int)
    indptr = np.concatenate([[0], np.bincount(owners, minlength=rows).cumsum()])
    return CSR.from_arrays(indptr, random.integers(max(columns, 1), size=entries), columns)


def awkward_graphs():
    """Edge lists on 12 nodes, by name."""
    random = torch.Generator().manual_seed(0)
    directed = torch.randint(12, (2, 40), generator=random).unique(dim=1)
    directed = directed[:, directed[0] != directed[1]]
    loops = torch.tensor([[0, 3, 3, 7], [0, 3, 3, 7]])
    return {
        "directed": directed,
        "undirected": torch.cat([directed, directed.flip(0)], 1).unique(dim=1),
        "repeated": torch.cat([directed, directed[:, :9]], 1),
        "loops": torch.cat([loops[:, :2], directed, loops[:, 2:]], 1),
        "isolated": directed[:, (directed < 7).all(0)],
        "empty": torch.empty(2, 0, dtype=torch.long),
    }


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype).requires_grad_()


def with_gradients(outputs, inputs):
    """The outputs, then the gradient of a fixed random projection of them to each input."""
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    random = torch.Generator().manual_seed(1)
    loss = sum((out * torch.randn(out.shape, generator=random)).sum() for out in outputs)
    return [*outputs, *torch.autograd.grad(loss, inputs, materialize_grads=True)]


def assert_all_close(ours, theirs, tolerance=1e-9):
    assert len(ours) == len(theirs)
    for mine, other in zip(ours, theirs, strict=True):
        torch.testing.assert_close(mine, other, rtol=tolerance, atol=tolerance)


EXAMPLES = Path(__file__).parents[1] / "examples"
TINY = "generated:nodes=300,features=8,classes=3"
QUICK = {"hidden": 8, "epochs": 15}


def quick_study(variants=(), data=TINY, base=None, **options):
    options = {"runs": 2, "controls": False, "progress": False, "jobs": 1} | options
    return gcnlab.compare(data, QUICK | (base or {}), variants, **options)


def trained_rows(study):
    return [row for row in study.results.variants if row.role != "chosen"]


def scores(study):
    return {row.name: row.scores for row in trained_rows(study)}


def user_tables():
    """A node table and an edge table such as a user would bring."""
    data, random = gcnlab.load(TINY), np.random.default_rng(0)
    x, classes = data.features, data.target.values
    ids = np.array([f"u{number}" for number in range(300)], object)
    nodes = {
        "user": ids,
        "age": (40 + 8 * x[:, 0]).round(),
        "city": np.array(["Oslo", "Lima", "Pune"])[x[:, 1:4].argmax(1)],
        "spend": x[:, 4].round(2),
        "plan": np.array(["basic", "=pro", "NA"])[classes],
        "income": 50_000 + 9_000 * x[:, 0] + random.normal(0, 500, 300),
        "tags": [f"all;{'old' if row[0] > 0 else 'young'}" for row in x],
    }
    source, target = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    edges = {"from": ids[source], "to": ids[target], "calls": random.integers(1, 9, len(source))}
    return pd.DataFrame(nodes), pd.DataFrame(edges)


def control_outputs(learner, name, split, metric):
    """The validation and test outputs of a control that is not a network."""
    method = METHODS[name]()
    context = RunContext(learner, split, metric, 0, RunInfo("", {}), None, None)
    model, valid = method.fit(context)
    return valid, method.test(model, context)
