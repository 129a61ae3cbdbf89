"""Readings against their definitions, written densely in float64."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import pyg
from scipy import stats
from torch import nn
from torch_geometric.data import Data

import gcnlab
from gcnlab.diagnostics.probes import costs, readings, sample
from gcnlab.diagnostics.rules.curves import training_profile

NODES = 60


@pytest.fixture
def data():
    torch.manual_seed(0)
    pairs = (torch.rand(2, 170) ** 2 * (NODES - 3)).long()
    pairs = pairs[:, pairs[0] < pairs[1]].unique(dim=1)
    weight = torch.rand(pairs.shape[1]) + 0.5
    x, part = torch.randn(NODES, 5), (torch.arange(NODES) + 1) % 4
    x[-1] = 0  # an isolated node, so a zero row in every layer
    masks = {"train_mask": part == 0, "val_mask": (part == 1) | (part == 2), "test_mask": part == 3}
    edges = torch.cat([pairs, pairs.flip(0)], 1)
    return Data(x, edges, y=torch.arange(NODES) % 3, edge_weight=weight.repeat(2), **masks)


def dense(data):
    adjacency = torch.eye(NODES, dtype=torch.float64)
    adjacency[data.edge_index[1], data.edge_index[0]] = data.edge_weight.double()
    return adjacency


def pairwise_cosine(h):
    unit = nn.functional.normalize(h, dim=1)
    return (unit @ unit.T)[~torch.eye(len(h), dtype=bool)].mean().item()


def outputs_of(model, data):
    seen = []
    hooks = [b.register_forward_hook(lambda *call: seen.append(call[2])) for b in model.blocks]
    model.eval()(data.x, data.edge_index, data.edge_weight)
    for hook in hooks:
        hook.remove()
    return seen


@pytest.mark.parametrize(("propagation", "r"), [("symmetric", 0.5), ("random_walk", 1), (0.2, 0.2)])
def test_each_layers_readings(data, propagation, r):
    model = gcnlab.Model(gcnlab.Spec(layers=3, hidden=8, propagation=propagation), 5, 3)
    model.blocks[0].conv.bias.data[:2] = -100
    found, outputs = gcnlab.diagnose(model, data), outputs_of(model, data)
    nn.functional.cross_entropy(outputs[-1][data.train_mask], data.y[data.train_mask]).backward()
    adjacency = dense(data)
    degree = adjacency.sum(1)
    laplacian = torch.eye(NODES) - degree[:, None] ** -r * adjacency * degree ** (r - 1)
    product = degree[:, None] ** (2 * r - 1)  # in which the Laplacian is symmetric
    neighbors = (adjacency > 0).sum(1) - 1
    buckets = [neighbors < 3, (neighbors >= 3) & (neighbors < 10), neighbors >= 10]

    assert found.layers[0].dead_units == 0.25
    for layer, block, out in zip(found.layers, model.blocks, outputs, strict=True):
        h = out.detach().double()
        singular, valid, classes = torch.linalg.svdvals(h), h[data.val_mask], data.y[data.val_mask]
        means = torch.stack([valid[classes == c].mean(0) for c in classes])
        expected = {
            "cosine": pairwise_cosine(h),
            "centred_cosine": pairwise_cosine(h - h.mean(0)),
            "zero_rows": (h == 0).all(1).double().mean(),
            "energy": (product * h * (laplacian @ h)).sum() / (product * h * h).sum(),
            "numerical_rank": singular.square().sum() / singular[0] ** 2,
            "effective_rank": np.exp(stats.entropy(singular)),
            "separation": 1
            - (valid - means).square().sum() / (valid - valid.mean(0)).square().sum(),
            "std": h.std(correction=0),
            "dead_units": (h == 0).all(0).double().mean(),
            "gradient_norm": torch.cat([p.grad.flatten() for p in block.parameters()]).norm(),
        }
        for name, value in expected.items():
            assert getattr(layer, name) == pytest.approx(float(value), rel=1e-4), name
        counts, edges = np.histogram(h, readings.BINS)
        assert layer.histogram == counts.tolist()
        assert layer.histogram_edges == pytest.approx(edges.tolist())
        for own, inside in zip(layer.by_degree, buckets, strict=True):
            part = h[inside].numpy()
            assert (own.mean, own.std) == pytest.approx((part.mean(), part.std()))
    right = outputs[-1].argmax(1) == data.y
    for bucket, inside in zip(found.degrees, buckets, strict=True):
        assert (bucket.nodes, bucket.scored) == (inside.sum(), (inside & data.val_mask).sum())
        assert bucket.score == pytest.approx(right[inside & data.val_mask].numpy().mean())


def normalized_entropy(weights):
    """`weights` is [targets, sources]."""
    choices = (weights > 0).sum(1)
    return (stats.entropy(weights.T) / choices.log().clamp(min=1e-9).numpy())[choices > 1].mean()


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv", "TransformerConv"])
def test_attention_entropy_is_that_of_pygs_weights(data, name):
    data.edge_weight = None
    theirs = getattr(pyg, name)(5, 3, heads=2, concat=False)
    _, (edges, alpha) = theirs(data.x, data.edge_index, return_attention_weights=True)
    by_head = torch.zeros(2, NODES, NODES)
    by_head[:, edges[1], edges[0]] = alpha.detach().T
    expected = np.mean([normalized_entropy(weights) for weights in by_head])
    layers = [theirs]
    if hasattr(gcnlab.nn, name):
        layers.append(getattr(gcnlab.nn, name)(5, 3, heads=2, concat=False))
        layers[1].load_state_dict(theirs.state_dict())
    for layer in layers:
        (found,) = gcnlab.diagnose(Wrapped(layer), data).layers
        assert found.attention_entropy == pytest.approx(expected, rel=1e-4)


class Wrapped(nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


def test_cosine_attention_the_gate_and_the_skips_share(data):
    changes = {"aggregate": "cosine", "temperature": 0.3, "residual": "add", "norm": "neighborhood"}
    model = gcnlab.Model(gcnlab.Spec(hidden=5, **changes), 5, 3)
    first = gcnlab.diagnose(model, data).layers[0]
    h, adjacency = model.blocks[0].conv.lin(data.x).detach().double(), dense(data)
    unit = nn.functional.normalize(h, dim=1)
    weights = nn.functional.normalize(adjacency * (unit @ unit.T / 0.3).exp(), p=1, dim=1)
    assert first.attention_entropy == pytest.approx(normalized_entropy(weights), rel=1e-4)

    own, joined = weights @ h, weights @ h + data.x
    share = (own - own.mean(0)).norm() / (joined - joined.mean(0)).norm()
    assert first.own_share == pytest.approx(share.item(), rel=1e-4)

    neighbors = (adjacency > 0).sum(1) - 1.0
    alpha = torch.sigmoid(0.8 * (neighbors - neighbors.mean()))
    sigma = torch.stack([h[row > 0].var(0, False).clamp(min=1e-5).sqrt() for row in adjacency])
    low = first.by_degree[0]
    expected = alpha[neighbors < 3].mean().item(), sigma[neighbors < 3].mean().item()
    assert (low.alpha, low.sigma) == pytest.approx(expected, rel=1e-4)
    assert first.saturated_gates == pytest.approx(((alpha - 0.5).abs() > 0.48).numpy().mean())


def test_a_large_graph_is_read_on_a_sample_that_agrees_with_the_whole(monkeypatch):
    data = gcnlab.generate(nodes=40_000, features=8)
    model, rows = gcnlab.Model(gcnlab.Spec(hidden=8), 8, 5), []
    cosine = readings.mean_cosine
    monkeypatch.setattr(readings, "mean_cosine", lambda x: rows.append(len(x)) or cosine(x))
    sampled = gcnlab.diagnose(model, data).layers
    assert set(rows) == {sample.MOST_NODES}
    monkeypatch.setattr(sample, "MOST_ENTRIES", 10**9)
    monkeypatch.setattr(sample.subsample, "__defaults__", (10**9,))
    for part, whole in zip(sampled, gcnlab.diagnose(model, data).layers, strict=True):
        for name in ("cosine", "energy", "effective_rank", "std"):
            assert getattr(part, name) == pytest.approx(getattr(whole, name), rel=0.05, abs=0.01)
    assert rows[-1] == 40_000


def test_the_profile_of_known_curves():
    random, epochs = np.random.default_rng(0), np.arange(4000)
    curves = {
        "train_loss": 2 - epochs / 4000 + 0.03 * random.standard_normal(4000),
        "valid_score": np.minimum(epochs / 100, 0.805),
        "gradient_norm": np.linspace(0, 100, 4000),
    }
    info = SimpleNamespace(identity={"metric": "accuracy"})
    runs = [SimpleNamespace(curves=curves, info=info, items={"valid_labels": np.zeros(9, int)})]
    profile = training_profile(runs, converged=runs)
    assert profile.loss_stability == pytest.approx(0.03, rel=0.05)
    assert profile.epochs_to_converge == 81
    assert profile.gradient_norms == pytest.approx([5, 25, 50, 75, 95])


def test_peak_memory_counts_what_is_alive_at_once():
    model, x = nn.Linear(4, 250, bias=False), torch.ones(1000, 4)

    def loss():
        for _ in range(10):
            torch.zeros(1000, 250)
        return model(x).exp().sum()

    # The product and its exponential; later the exponential and its gradient.
    assert costs.peak_memory(model, loss) == pytest.approx(2e6 + 3 * 4000, rel=0.01)
