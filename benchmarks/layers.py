"""Single layers, forward and backward, against the best ways to write them in torch and PyG.

python benchmarks/layers.py [propagate] [norm] [attention] [--graphs 169k 1M ...]
"""

import argparse
import warnings

import pyg_compat  # noqa: F401
import torch
import torch_geometric.nn as pyg
from harness import load_graph, peak_memory, print_machine, race, report, require_same, warmed
from torch_geometric.utils import scatter

from gcnlab import Graph, nn, ops

warnings.filterwarnings("ignore", "Sparse")


class CachedProduct(torch.autograd.Function):
    """torch's CSR product, with the transpose made beforehand and not in each backward pass."""

    @staticmethod
    def forward(ctx, matrix, transposed, x):
        ctx.transposed = transposed
        return matrix @ x

    @staticmethod
    def backward(ctx, gradient):
        return None, None, ctx.transposed @ gradient


def torch_product(csr, device):
    """With 32-bit indices, which MKL would otherwise convert to on each call."""

    def convert(matrix):
        matrix = matrix.coalesce().to_sparse_csr()
        parts = matrix.crow_indices().int(), matrix.col_indices().int(), matrix.values()
        return torch.sparse_csr_tensor(*parts, matrix.shape)

    coo = torch.sparse_coo_tensor(torch.stack(csr.coordinates()), csr.values, csr.shape).to(device)
    matrix, transposed = convert(coo), convert(coo.t())
    return lambda x: CachedProduct.apply(matrix, transposed, x)


def features(edge_index, nodes, width):
    return torch.randn(nodes, width, device=edge_index.device, requires_grad=True)


def timed(calls, x):
    return race(calls, 3, 0.3 if x.is_cuda else 3)


def steps(forwards, inputs):
    """Each forward function as a call that returns its output and gradients, checked alike."""
    upstream = torch.randn_like(inputs[0])

    def step(forward):
        out = forward()
        return out, *torch.autograd.grad(out, inputs, upstream)

    calls = {name: lambda forward=forward: step(forward) for name, forward in forwards.items()}
    ours, *peers = calls.values()
    for peer in peers:
        require_same(ours(), peer())
    return calls


def propagate(edge_index, nodes, width):
    csr = Graph(edge_index, nodes).adjacency("symmetric", 1)
    x, product = features(edge_index, nodes, width), torch_product(csr, edge_index.device)
    forwards = {"gcnlab": lambda: ops.propagate(csr, x), "torch CSR": lambda: product(x)}
    report(f"propagate, width {width}", timed(steps(forwards, [x]), x))


def norm(edge_index, nodes, width):
    layer, graph = nn.NeighborhoodNorm(width).to(edge_index.device), Graph(edge_index, nodes)
    torch.nn.init.uniform_(layer.gamma, 0.5, 1.5)
    x = features(edge_index, nodes, width)
    mean, (source, target) = torch_product(graph.adjacency("random_walk", 1), x.device), edge_index
    degree = target.bincount(minlength=nodes).float()[:, None]
    centred_degree = degree - degree.mean()

    def finish(centred, variance):
        z = centred / (variance.clamp(min=1e-5).sqrt() + 1e-5)
        rms = torch.linalg.vector_norm(x, dim=1, keepdim=True) / width**0.5
        return torch.lerp(x, rms * z, layer.gamma * (layer.beta * centred_degree).sigmoid())

    def by_scatter():
        sent = x.index_select(0, source)
        mu = (x + scatter(sent, target, dim_size=nodes)) / (degree + 1)
        squares = scatter((sent - mu.index_select(0, target)).square(), target, dim_size=nodes)
        centred = x - mu
        return finish(centred, (squares + centred.square()) / (degree + 1))

    def by_products():
        mu = mean(x)
        return finish(x - mu, mean(x.square()) - mu.square())

    forwards = {
        "gcnlab, on a Graph": lambda: layer(x, graph),
        "gcnlab, on an edge_index": lambda: layer(x, edge_index),
        "two CSR products": by_products,
        "scatter": by_scatter,
    }
    if x.is_cuda:
        torch.compiler.reset()
        forwards["scatter, compiled"] = torch.compile(by_scatter)
    report(f"NeighborhoodNorm, width {width}", timed(steps(forwards, [x, layer.gamma]), x))
    csr = graph.adjacency("symmetric", 1)
    forwards = {
        "propagate": lambda: ops.propagate(csr, x),
        "NeighborhoodNorm, no gradients": torch.no_grad()(lambda: layer(x, graph)),
        "NeighborhoodNorm, for training": lambda: layer(x, graph),
    }
    report("forward only", timed(warmed(forwards), x))


def attention(edge_index, nodes, width):
    heads = max(width // 32, 1)
    shape = width, width // heads, heads
    pairs = {
        f"GATConv, {heads} x {shape[1]}": (nn.GATConv(*shape), pyg.GATConv(*shape)),
        f"GATv2Conv, {heads} x {shape[1]}": (nn.GATv2Conv(*shape), pyg.GATv2Conv(*shape)),
        f"CosineAttention and AGNNConv, width {width}": (
            nn.CosineAttention(),
            pyg.AGNNConv(requires_grad=False),
        ),
    }
    for title, (ours, theirs) in pairs.items():
        ours.load_state_dict({k: v for k, v in theirs.state_dict().items() if k != "beta"})
        x = features(edge_index, nodes, width)
        attention_pair(title, ours.to(x.device), theirs.to(x.device), x, edge_index)


def attention_pair(title, ours, theirs, x, edge_index):
    # The peer is spared adding the self loops on each call.
    theirs.add_self_loops = False
    looped = torch.cat([edge_index, torch.arange(len(x), device=x.device).expand(2, -1)], 1)
    upstream = torch.randn_like(x)
    torch.compiler.reset()

    def step(layer, edges):
        out = layer(x, edges)
        parameters = [parameter for _, parameter in sorted(layer.named_parameters())]
        return out, *torch.autograd.grad(out, [x, *parameters], upstream)

    compiled = torch.compile(theirs)
    calls = {
        "gcnlab": lambda: step(ours, edge_index),
        "PyG": lambda: step(theirs, looped),
        "PyG, compiled": lambda: step(compiled, looped),
    }
    for peer in list(calls.values())[1:]:
        require_same(calls["gcnlab"](), peer(), tolerance=5e-3)
    memory = {name: peak_memory(call, x.device) for name, call in calls.items()}
    report(title, timed(calls, x), memory)


if __name__ == "__main__":
    benchmarks = {"propagate": propagate, "norm": norm, "attention": attention}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", nargs="*", default=list(benchmarks))
    parser.add_argument("--graphs", nargs="+", default=["169k", "1M", "tolokers", "ego_twitter"])
    arguments = parser.parse_args()
    print_machine()
    for name in arguments.graphs:
        loaded = load_graph(name)
        for layer in arguments.layers:
            torch.manual_seed(0)
            benchmarks[layer](*loaded)
