"""The public layers on a GPU: against the CPU, in a PyG model, and inside CUDA graphs."""

import copy

import pytest
import torch
from helpers import pyg

from gcnlab import Graph, InputError, nn, ops
from gcnlab.graph import CSR
from gcnlab.ops import noise
from gcnlab.ops.adam import Adam

NODES, WIDTH = 3000, 16
WITH_EDGES = {
    "gcn": lambda: nn.GCNConv(WIDTH, WIDTH),
    "sage": lambda: nn.SAGEConv(WIDTH, WIDTH),
    "gat": lambda: nn.GATConv(WIDTH, WIDTH // 2, heads=2),
    "gatv2": lambda: nn.GATv2Conv(WIDTH, WIDTH, heads=2, concat=False, residual=True),
    "cosine": nn.CosineAttention,
    "neighborhood": lambda: nn.NeighborhoodNorm(WIDTH, adaptive=False),
    "pinned": lambda: nn.NeighborhoodNorm(WIDTH, mean_degree=3.0),
}
WITH_BATCH = {
    "graph norm": lambda: nn.GraphNorm(WIDTH),
    "pair norm": nn.PairNorm,
    "layer norm": lambda: nn.LayerNorm(WIDTH),
}
PLAIN = {"batch norm": lambda: nn.BatchNorm(WIDTH, momentum=None), "node norm": nn.NodeNorm}
WITH_BOTH = {"neighborhood by graph": WITH_EDGES["neighborhood"]}
LAYERS = WITH_EDGES | WITH_BATCH | PLAIN | WITH_BOTH


def edges_with_a_hub():
    random = torch.Generator().manual_seed(0)
    edges = torch.randint(NODES - 9, (2, 20_000), generator=random)
    edges[0, :2500], edges[1, :2500] = torch.arange(2500), 7
    return torch.cat([edges, edges.flip(0)], 1)


def step_of(name, layer, x, upstream):
    edges, batch = edges_with_a_hub().to(x.device), torch.arange(NODES, device=x.device) // 700
    given = [edges] * (name in WITH_EDGES | WITH_BOTH) + [batch] * (name in WITH_BATCH | WITH_BOTH)
    x = x.detach().requires_grad_()

    def step():
        out = layer(x, *given)
        return [out.detach(), *torch.autograd.grad(out, [x, *layer.parameters()], upstream)]

    return step


def recorded(step):
    """Warms the step up on a stream of its own, and records it there."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        results = step()
    return stream, graph, results


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_gives_the_cpus_results_and_replays_them_bit_for_bit(cuda, name):
    layer, x, upstream = LAYERS[name](), torch.randn(NODES, WIDTH), torch.randn(NODES, WIDTH)
    for parameter in layer.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    exact = step_of(name, copy.deepcopy(layer).double(), x.double(), upstream.double())()
    step = step_of(name, layer.to(cuda), x.to(cuda), upstream.to(cuda))
    _, graph, replayed = recorded(step)
    graph.replay()
    for again, ours, theirs in zip(replayed, step(), exact, strict=True):
        assert torch.equal(again, ours)
        assert (ours.cpu() - theirs).norm() <= 5e-4 * theirs.norm()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_layers_drop_into_a_pyg_model_under_autocast(cuda, dtype):

    def model(source):
        convs = source.GCNConv(WIDTH, WIDTH), source.GATConv(WIDTH, 8, heads=2)
        convs += source.SAGEConv(WIDTH, WIDTH), source.GATv2Conv(WIDTH, WIDTH)
        steps = [step for conv in convs for step in ((conv, "x, e -> x"), torch.nn.ELU(True))]
        return pyg.Sequential("x, e", steps).to(cuda)

    ours, theirs, edges = model(nn), model(pyg), edges_with_a_hub().to(cuda)
    ours.load_state_dict(theirs.state_dict())
    x = torch.randn(NODES, WIDTH, device=cuda, requires_grad=True)
    with torch.autocast("cuda", dtype, enabled=dtype is not torch.float32):
        outputs = [ours(x, edges).float()]
    outputs.append(theirs(x, edges))
    gradients = [torch.autograd.grad(out.square().sum(), x)[0] for out in outputs]
    for mine, other in (outputs, gradients):
        assert (mine - other).norm() <= (1e-4 if dtype is torch.float32 else 5e-2) * other.norm()


def test_edges_and_weights_on_the_device_are_checked_by_content(cuda):
    ours, theirs = nn.GCNConv(WIDTH, 4).to(cuda), pyg.GCNConv(WIDTH, 4).to(cuda)
    ours.load_state_dict(theirs.state_dict())
    edges, x = edges_with_a_hub().to(cuda), torch.randn(NODES, WIDTH, device=cuda)
    edges = edges[:, edges[0] != edges[1]]
    weight = torch.rand(edges.shape[1], device=cuda)
    for edit in (lambda: None, lambda: edges.data[0, -50:].fill_(NODES - 1), weight.data.sqrt_):
        edit()
        for given in (None, weight):
            torch.testing.assert_close(ours(x, edges, given), theirs(x, edges, given))
    weight.requires_grad_()
    losses = [layer(x, edges, weight).square().sum() for layer in (ours, theirs)]
    gradients = [torch.autograd.grad(loss, weight) for loss in losses]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
    with pytest.raises(InputError, match="negative"):
        nn.CosineAttention()(x, edges, -weight)


def test_attention_weights_come_back_on_the_device(cuda):
    layer, edges, x = nn.GATConv(WIDTH, 8, heads=2), edges_with_a_hub(), torch.randn(NODES, WIDTH)
    expected = layer(x, edges, return_attention_weights=True)[1]
    ours = layer.to(cuda)(x.to(cuda), edges.to(cuda), return_attention_weights=True)[1]
    torch.testing.assert_close(ours, tuple(tensor.to(cuda) for tensor in expected))


def test_epochs_replayed_side_by_side_equal_eager_ones(cuda):
    graph, labels = Graph(edges_with_a_hub(), NODES), torch.randint(7, (NODES,), device=cuda)
    features = CSR.from_arrays(range(0, 5 * NODES + 1, 5), torch.randint(50, (5 * NODES,)), 50)
    features = features.to(cuda)
    first, norm = nn.SAGEConv(50, WIDTH), nn.NeighborhoodNorm(WIDTH)
    start = torch.nn.ModuleList(
        [first, norm, nn.BatchNorm(WIDTH), nn.GATConv(WIDTH, 7, dropout=0.5)]
    )

    def run(seed):
        model, state = copy.deepcopy(start).to(cuda), torch.full((1,), seed, device=cuda)
        parameters = list(model.parameters())
        adam = Adam(parameters, [0.01 * (p.dim() > 1) for p in parameters], 0.01)

        def epoch():
            with noise.stream(state):
                h = model[1](model[0](ops.dropout(features, 0.5), graph), graph)
                scores = model[3](model[2](h, relu=True, dropout=0.5), graph)
                adam.step(torch.autograd.grad(ops.cross_entropy(scores, labels), parameters))

        return epoch, parameters

    captured_runs, eager = [run(seed) for seed in range(4)], [run(seed) for seed in range(4)]
    recordings = [recorded(epoch) for epoch, _ in captured_runs]
    for _ in range(20):
        for stream, recording, _ in recordings:
            with torch.cuda.stream(stream):
                recording.replay()
    torch.cuda.synchronize()
    for (epoch, expected), (_, replayed) in zip(eager, captured_runs, strict=True):
        for _ in range(21):
            epoch()
        assert all(map(torch.equal, expected, replayed))
    assert not torch.equal(eager[0][1][0], eager[1][1][0])


def test_dropout_follows_the_seed_and_changes_with_each_replay(cuda):
    x, masks = torch.ones(999, device=cuda), []
    for _ in range(2):
        torch.manual_seed(3)
        masks.append(ops.dropout(x, 0.5))
    _, graph, out = recorded(lambda: ops.dropout(x, 0.5))
    for _ in range(2):
        graph.replay()
        masks.append(out.clone())
    assert torch.equal(masks[0], masks[1])
    assert not torch.equal(masks[2], masks[3])


def test_offsets_past_two_billion(cuda):
    nodes, width = 2**22 + 5, 512
    if torch.cuda.mem_get_info()[0] < 40e9:
        pytest.skip("needs 40 GB of free GPU memory")
    x = torch.randn(nodes, width, device=cuda, dtype=torch.float16, requires_grad=True)
    csr = CSR.from_arrays(torch.arange(nodes + 1), torch.arange(nodes).flip(0), nodes)
    heads = x.view(nodes, 4, -1)
    for out in (ops.propagate(csr, x), ops.attend(csr, heads, ops.Dot(heads, heads, 0)).flatten(1)):
        assert torch.equal(out, x.flip(0))
        assert torch.equal(torch.autograd.grad(out, x, out)[0], x)
