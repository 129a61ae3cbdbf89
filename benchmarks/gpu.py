"""The layers of layers.py on a GPU, and GCNConv against PyG's on cached sparse matrices.

python benchmarks/gpu.py [propagate] [gcn] [norm] [attention] [--graphs 169k 1M]
"""

import argparse

import layers
import pyg_compat  # noqa: F401
import torch
import torch_geometric.nn as pyg
from harness import load_graph, print_machine, report
from peers import CachedConv, cached_edges

from gcnlab import Graph, nn


def gcn(edge_index, nodes, width):
    x, graph = layers.features(edge_index, nodes, width), Graph(edge_index, nodes)
    ours = nn.GCNConv(width, width).to(x.device)
    plain, cached = (kind(width, width, normalize=False) for kind in (pyg.GCNConv, CachedConv))
    for peer in (plain, cached):
        peer.lin.weight, peer.bias = ours.lin.weight, ours.bias
    matrix, index = (cached_edges(edge_index, nodes, form) for form in ("CSR tensor", "EdgeIndex"))
    product = layers.torch_product(graph.adjacency("symmetric", 1), x.device)
    forwards = {
        "gcnlab, on a Graph": lambda: ours(x, graph),
        "gcnlab, on an edge_index": lambda: ours(x, edge_index),
        "PyG, on a CSR tensor": lambda: plain(x, *matrix),
        "PyG, on a cached EdgeIndex": lambda: cached(x, *index),
        "cuSPARSE, cached both ways": lambda: product(plain.lin(x)) + plain.bias,
    }
    calls = layers.steps(forwards, [x, *ours.parameters()])
    report(f"GCNConv, width {width}", layers.timed(calls, x))


if __name__ == "__main__":
    benchmarks = {"propagate": layers.propagate, "gcn": gcn}
    benchmarks |= {"norm": layers.norm, "attention": layers.attention}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", nargs="*", default=list(benchmarks))
    parser.add_argument("--graphs", nargs="+", default=["169k", "1M"])
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("this benchmark needs a CUDA device")
    print(torch.cuda.get_device_name(), end="; ")
    print_machine()
    for name in arguments.graphs:
        edges, *sizes = load_graph(name)
        for layer in arguments.layers:
            torch.manual_seed(0)
            benchmarks[layer](edges.cuda(), *sizes)
