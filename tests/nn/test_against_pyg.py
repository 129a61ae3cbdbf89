"""Layers that PyG has give its outputs and gradients from its state dict."""

import pytest
import torch
from helpers import assert_all_close, awkward_graphs, leaf, pyg, with_gradients

from gcnlab import nn

GRAPHS = awkward_graphs()
CONVS = [
    ("GCNConv", (5, 7), {}),
    ("GCNConv", (7, 3), {"bias": False}),
    ("GCNConv", (5, 7), {"improved": True}),
    ("GCNConv", (5, 7), {"add_self_loops": False}),
    ("GCNConv", (5, 7), {"normalize": False}),
    ("SAGEConv", (5, 7), {}),
    ("SAGEConv", (7, 3), {"aggr": "sum", "normalize": True, "project": True}),
    ("SAGEConv", (7, 3), {"root_weight": False, "bias": False}),
    ("GATConv", (5, 32), {}),
    ("GATConv", (5, 3), {"heads": 5, "residual": True, "negative_slope": 0.4}),
    ("GATConv", (5, 3), {"heads": 5, "concat": False, "add_self_loops": False}),
    ("GATv2Conv", (5, 32), {"bias": False}),
    ("GATv2Conv", (5, 3), {"heads": 5, "share_weights": True, "residual": True}),
    ("GATv2Conv", (5, 3), {"heads": 5, "concat": False, "add_self_loops": False}),
]


def twins(name, args, options):
    torch.manual_seed(0)
    theirs = getattr(pyg, name)(*args, **options).double()
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours = getattr(nn, name)(*args, **options).double()
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def results(layer, inputs, *args):
    parameters = [parameter for _, parameter in sorted(layer.named_parameters())]
    return with_gradients(layer(*args), [*inputs, *parameters])


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize(("name", "args", "options"), CONVS)
def test_convolution(backend, graph, name, args, options):
    ours, theirs = twins(name, args, options)
    x = leaf(12, args[0])
    assert_all_close(*(results(layer, [x], x, GRAPHS[graph]) for layer in (ours, theirs)))


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize(("name", "args", "options"), CONVS[:5])
def test_weighted_gcn(backend, graph, learned, name, args, options):
    ours, theirs = twins(name, args, options)
    x, edges = leaf(12, args[0]), GRAPHS[graph]
    weight = (torch.rand(edges.shape[1]).double() + 0.1).requires_grad_(learned)
    inputs = [x, weight] if learned else [x]
    assert_all_close(*(results(layer, inputs, x, edges, weight) for layer in (ours, theirs)))


@pytest.mark.parametrize(("name", "args", "options"), CONVS[5:])
def test_a_weight_of_two_is_the_edge_twice(backend, name, args, options):
    ours, theirs = twins(name, args, options)
    x, edges = leaf(12, args[0]), GRAPHS["directed"]
    copies = torch.arange(edges.shape[1]) % 3
    repeated = edges.repeat_interleave(copies, dim=1)
    assert_all_close(
        results(ours, [x], x, edges, copies.double()), results(theirs, [x], x, repeated)
    )


@pytest.mark.parametrize("graph", GRAPHS)
def test_cosine_attention_is_agnn(backend, graph):
    theirs = pyg.AGNNConv(requires_grad=False).double()
    theirs.beta.fill_(4)
    x = leaf(12, 32)
    layers = nn.CosineAttention(temperature=0.25), theirs
    assert_all_close(*(results(layer, [x], x, GRAPHS[graph]) for layer in layers))


@pytest.mark.parametrize("name", ["GATConv", "GATv2Conv"])
def test_attention_weights_come_in_pygs_order(backend, name):
    x = leaf(12, 5)
    (our_edges, ours), (their_edges, theirs) = (
        layer(x, GRAPHS["loops"], return_attention_weights=True)[1]
        for layer in twins(name, (5, 3), {"heads": 5})
    )
    assert torch.equal(our_edges, their_edges)
    assert_all_close(with_gradients(ours, [x]), with_gradients(theirs, [x]))


@pytest.mark.parametrize("batch", [None, torch.tensor([0] * 5 + [2] * 7)])
@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("LayerNorm", (5,), {}),
        ("LayerNorm", (5,), {"mode": "node"}),
        ("LayerNorm", (5,), {"affine": False}),
        ("GraphNorm", (5,), {}),
        ("PairNorm", (), {"scale": 2.0}),
        ("PairNorm", (), {"scale_individually": True}),
    ],
)
def test_norm(batch, name, args, options):
    x = leaf(12, 5)
    assert_all_close(*(results(layer, [x], x, batch) for layer in twins(name, args, options)))


@pytest.mark.parametrize("rows", [12, 9000])
@pytest.mark.parametrize("options", [{}, {"momentum": None}, {"affine": False}])
def test_batch_norm_trains_and_evaluates_alike(backend, rows, options):
    layers = twins("BatchNorm", (37,), options)
    for training in (True, True, False):
        x = (leaf(rows, 37) * 3 + 100).detach().requires_grad_()
        assert_all_close(*(results(layer.train(training), [x], x) for layer in layers))
    assert_all_close(*(list(layer.state_dict().values()) for layer in layers))


@pytest.mark.parametrize("name", ["GCNConv", "SAGEConv", "GATConv", "GATv2Conv"])
def test_input_width_can_be_left_open(name):
    _, theirs = twins(name, (5, 32), {})
    loaded, fresh = (getattr(nn, name)(-1, 32).double() for _ in range(2))
    fresh.load_state_dict(loaded.state_dict())
    unset = getattr(pyg, name)(-1, 32).state_dict()
    unset.get("lin_l.bias", torch.empty(0)).fill_(torch.nan)  # as uninitialised memory may be
    fresh.load_state_dict(unset)
    loaded.load_state_dict(theirs.state_dict())
    x, edges = leaf(12, 5), GRAPHS["directed"]
    torch.testing.assert_close(loaded(x, edges), theirs(x, edges))
    assert fresh(x, edges).std() > 0


def test_layer_norm_stays_precise_over_millions_of_values():
    torch.manual_seed(0)
    x = torch.randn(100_000, 64)
    wanted = pyg.LayerNorm(64).double()(x.double()).float()
    torch.testing.assert_close(nn.LayerNorm(64)(x), wanted, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("batch", [None, torch.zeros(0, dtype=torch.long)])
@pytest.mark.parametrize("kind", [nn.LayerNorm, nn.GraphNorm])
def test_no_nodes_give_a_norm_zero_gradients(kind, batch):
    norm = kind(3)
    norm(torch.zeros(0, 3), batch).sum().backward()
    assert not any(parameter.grad.any() for parameter in norm.parameters())
