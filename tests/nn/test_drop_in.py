"""The layers inside other people's models."""

import copy

import networkx as nx
import pytest
import torch
from helpers import assert_all_close, awkward_graphs, leaf, pyg, with_gradients
from torch.autograd import forward_ad
from torch_geometric import EdgeIndex
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from gcnlab import nn, ops

EDGES = awkward_graphs()["loops"]


def active_norm(channels, **options):
    norm = nn.NeighborhoodNorm(channels, **options)
    if norm.gamma is not None:
        torch.nn.init.uniform_(norm.gamma, 0.5, 1.5)
    return norm


class EveryLayer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = torch.nn.ModuleList(
            [
                nn.GCNConv(8, 8),
                active_norm(8),
                nn.GATConv(8, 4, heads=2),
                nn.GATv2Conv(8, 8),
                nn.SAGEConv(8, 8),
                nn.CosineAttention(),
            ]
        )

    def forward(self, x, edge_index):
        for layer in self.layers:
            x = x + layer(x, edge_index).tanh()
        return x


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("hops", [1, 2])
def test_neighborhood_norm_is_its_naive_definition(backend, adaptive, hops):
    torch.manual_seed(0)
    edges = EDGES[:, ::3]
    norm, x = active_norm(5, hops=hops, adaptive=adaptive).double(), leaf(12, 5)
    graph = nx.empty_graph(12)
    graph.add_edges_from((a, b) for a, b in edges.T.tolist() if a != b)
    rows = []
    for node in graph:
        members = x[list(nx.ego_graph(graph, node, hops))]
        sigma = members.var(0, correction=0).clamp(min=1e-5).sqrt()
        z = (x[node] - members.mean(0)) / (sigma + 1e-5)
        alpha = (norm.beta * (graph.degree[node] - 2 * graph.size() / 12)).sigmoid()
        if adaptive:
            rows.append(
                x[node] + norm.gamma * alpha * (x[node].square().mean().sqrt() * z - x[node])
            )
        else:
            rows.append(alpha * z + (1 - alpha) * x[node])
    inputs = [x, *norm.parameters()]
    assert_all_close(
        with_gradients(norm(x, edges), inputs), with_gradients(torch.stack(rows), inputs)
    )


def test_in_a_pyg_sequential_a_graph_ignores_its_batch_mates():
    torch.manual_seed(0)
    layers = [
        (pyg.GCNConv(3, 64), "x, edge_index -> x"),
        (active_norm(64), "x, edge_index, batch -> x"),
        torch.nn.ReLU(),
        (nn.GCNConv(64, 2), "x, edge_index -> x"),
    ]
    model = pyg.Sequential("x, edge_index, batch", layers)
    graphs = [Data(torch.randn(12, 3), edges) for edges in awkward_graphs().values()]
    alone = torch.cat([model(graph.x, graph.edge_index, None) for graph in graphs])
    together = [model(b.x, b.edge_index, b.batch) for b in DataLoader(graphs, batch_size=4)]
    torch.testing.assert_close(torch.cat(together), alone)


def test_on_an_edge_index_object():
    model, x = EveryLayer(), torch.randn(12, 8)
    wrapped = EdgeIndex(EDGES.clone(), sparse_size=(12, 12))
    assert torch.equal(model(x, wrapped), model(x, EDGES))
    assert torch.equal(model(x, EDGES.int()), model(x, EDGES))


def test_with_a_pinned_degree_new_nodes_move_no_distant_score():
    norm, x = active_norm(4), torch.randn(15, 4)
    grown = torch.cat([EDGES, torch.tensor([[12, 13], [13, 14]])], 1)
    assert not torch.allclose(norm(x, grown)[:12], norm(x[:12], EDGES))
    norm.mean_degree = 4.0
    reloaded = nn.NeighborhoodNorm(4)
    reloaded.load_state_dict(norm.state_dict())
    assert torch.equal(reloaded(x, grown)[:12], norm(x[:12], EDGES))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_under_autocast_and_in_half_precision(backend, dtype):
    model, x = EveryLayer(), leaf(12, 8, dtype=torch.float32)
    exact = with_gradients(model(x, EDGES), [x])
    with torch.autocast("cpu", dtype):
        mixed = model(x, EDGES)
    halved = copy.deepcopy(model).to(dtype)(x.to(dtype), EDGES)
    assert halved.dtype == dtype
    for out in (mixed, halved):
        for ours, theirs in zip(with_gradients(out.float(), [x]), exact, strict=True):
            assert (ours - theirs).norm() < 0.1 * theirs.norm()


def test_half_precision_sums_are_wide():
    star = torch.stack([torch.arange(5000), torch.zeros(5000, dtype=torch.long)])
    assert nn.Propagate("sum")(torch.ones(5000, 1).half(), star)[0].item() == 5000


@pytest.mark.filterwarnings("ignore:The .grad attribute")
def test_inside_a_compiled_model():
    model, x, edges = EveryLayer(), leaf(12, 8, dtype=torch.float32), EDGES.clone()
    compiled, inputs = torch.compile(model, backend="aot_eager"), [x, *model.parameters()]
    for _ in range(2):
        results = [with_gradients(run(x, edges), inputs) for run in (compiled, model)]
        assert_all_close(*results, tolerance=1e-5)
        edges.numpy()[0, 5] += 1


@pytest.mark.parametrize("number", range(6))
def test_a_second_derivative_is_refused_by_kernels_and_right_on_the_reference(number):
    layer, x = EveryLayer().double().layers[number], leaf(12, 8)
    with pytest.raises(RuntimeError, match="use_reference"):
        torch.autograd.grad(layer(x, EDGES).sum(), x, create_graph=True)
    with ops.use_reference():
        assert torch.autograd.gradgradcheck(lambda x: layer(x, EDGES), x, fast_mode=True)


def test_a_graph_with_no_nodes(backend):
    x = leaf(0, 8, dtype=torch.float32)
    out = EveryLayer()(x, torch.empty(2, 0, dtype=torch.long))
    assert out.shape == torch.autograd.grad(out.sum(), x)[0].shape == (0, 8)


def test_nan_is_passed_on(backend):
    x = torch.randn(12, 8)
    x[EDGES[0, 5]] = torch.nan
    for layer in EveryLayer().layers:
        assert layer(x, EDGES)[EDGES[1, 5]].isnan().all()


def test_dropout_drops_its_share_independently():
    torch.manual_seed(0)
    first, second = (nn.Dropout(0.3)(torch.ones(2000, 64)) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert first.mean() == pytest.approx(1, abs=0.01)
    columns = torch.cat([first, second, first.roll(1, 0)], 1).T
    assert (columns.corrcoef() - torch.eye(192)).abs().max() < 0.11
    assert nn.Dropout(0.3).eval()(first) is first


def test_reset_parameters_resets_everything():
    model = EveryLayer()
    for parameter in model.parameters():
        torch.nn.init.constant_(parameter, 7)
    for layer in model.layers[:-1]:
        layer.reset_parameters()
    assert all(parameter.abs().max() < 2 for parameter in model.parameters())


@pytest.mark.filterwarnings("ignore")
def test_tracing_is_refused_and_forward_mode_is_right():
    layer, x, tangent = nn.GCNConv(8, 8, bias=False), torch.randn(12, 8), torch.randn(12, 8)
    with torch.no_grad():
        with pytest.raises(RuntimeError, match="cannot be traced"):
            # torch.jit.trace is gone from torch 2.16, and the older ONNX exporter traces by this.
            torch.jit._get_trace_graph(lambda x: nn.Propagate()(x, EDGES), (x,))
        with forward_ad.dual_level():
            pushed = forward_ad.unpack_dual(layer(forward_ad.make_dual(x, tangent), EDGES)).tangent
        torch.testing.assert_close(pushed, layer(tangent, EDGES))


@pytest.mark.parametrize("norm", [nn.NodeNorm(), nn.PairNorm(), nn.GraphNorm(8)])
def test_norms_square_in_wide_precision(norm):
    x = 300 * torch.randn(12, 8, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(norm(x.half()).float(), norm(x), atol=0.01, rtol=0.01)
