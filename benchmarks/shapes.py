"""Every layer that PyG also has, forward and backward, at sizes that nothing was tuned on.

python benchmarks/shapes.py [GRAPH ...]

A cell is the time of PyG's fastest set-up over ours, so below 1 PyG is faster.
"""

import copy
import sys
from functools import partial

import numpy as np
import pyg_compat  # noqa: F401
import torch
import torch_geometric.nn as pyg
from harness import print_machine, race, require_same, warmed
from peers import CachedConv, cached_edges
from torch_geometric import EdgeIndex
from torch_geometric.utils import to_torch_csr_tensor

from gcnlab import nn
from gcnlab.data import block_model_edges
from gcnlab.graph import CSR

WIDTHS, RELATIONS, WORDS = (7, 100, 300), 6, 3000


class Case:
    """With `fresh`, each call gets a new edge_index, as from a loader."""

    def __init__(self, edges, nodes, batch=None, fresh=False):
        self.edges, self.nodes = torch.as_tensor(edges).long().contiguous(), nodes
        self.batch, self.fresh = batch, fresh
        self.types = torch.randint(RELATIONS, self.edges.shape[1:])

    def edge_index(self):
        return self.edges.clone() if self.fresh else self.edges


def molecules(count=64, size=25):
    ring = np.stack([np.arange(size), (np.arange(size) + 1) % size])
    edges = np.hstack([both + size * n for n in range(count) for both in (ring, ring[::-1])])
    return Case(edges, count * size, torch.arange(count).repeat_interleave(size), fresh=True)


def hubs(nodes=20_000):
    """Three nodes are linked to a third of the graph each."""
    spokes = np.stack([np.arange(3, nodes) % 3, np.arange(3, nodes)])
    edges = np.hstack([block_model_edges(nodes, 6, seed=1), spokes, spokes[::-1]])
    return Case(np.unique(edges, axis=1), nodes)


CASES = {
    "tiny": lambda: Case(block_model_edges(60, 4, seed=1), 60),
    "molecules": molecules,
    "small": lambda: Case(block_model_edges(3000, 8, seed=1), 3000),
    "hubs": hubs,
}


def loading(make, ours):
    theirs = make()
    theirs.load_state_dict(ours.state_dict())
    return theirs


def on_edges(case, layer, *rest):
    return lambda x: layer(x, case.edge_index(), *rest)


def gcn(case, width, inputs=None):
    ours = nn.GCNConv(inputs or width, width)
    plain = loading(partial(pyg.GCNConv, inputs or width, width, cached=not case.fresh), ours)
    peers = [on_edges(case, plain)]
    for form in () if case.fresh else ("CSR tensor", "EdgeIndex"):
        conv = loading(partial(CachedConv, inputs or width, width, normalize=False), ours)
        edges = cached_edges(case.edges, case.nodes, form)
        peers.append(lambda x, conv=conv, edges=edges: conv(x, *edges))
    return on_edges(case, ours), peers


def sparse_gcn(case, width):
    """On fixed features, of which one in a hundred is not zero."""
    x = (torch.rand(case.nodes, WORDS) < 0.01).float().to_sparse_csr()
    own = CSR.from_arrays(x.crow_indices(), x.col_indices(), WORDS, x.values())
    entries = EdgeIndex(x.to_sparse_coo().indices(), sparse_size=x.shape, sort_order="row")
    ours, peers = gcn(case, width, WORDS)
    given = [x, x, (entries.fill_cache_(), x.values())]
    return lambda _: ours(own), [
        lambda _, p=p, x=x: p(x) for p, x in zip(peers, given, strict=False)
    ]


def sage(case, width):
    ours = nn.SAGEConv(width, width)
    theirs = loading(partial(pyg.SAGEConv, width, width), ours)
    peers = [on_edges(case, theirs)]
    if not case.fresh:
        index = EdgeIndex(case.edges, sparse_size=(case.nodes,) * 2).sort_by("col")[0].fill_cache_()
        forms = index, to_torch_csr_tensor(case.edges.flip(0), size=case.nodes)
        peers += [lambda x, form=form: theirs(x, form) for form in forms]
    return on_edges(case, ours), peers


def attention(name, case, width):
    heads = 4 if width % 4 == 0 else 1
    ours = getattr(nn, name)(width, width // heads, heads)
    theirs = loading(partial(getattr(pyg, name), width, width // heads, heads), ours)
    return on_edges(case, ours), [on_edges(case, theirs)]


def cosine(case, width):
    return on_edges(case, nn.CosineAttention()), [on_edges(case, pyg.AGNNConv(False))]


def rgcn(case, width):
    ours = nn.RGCNConv(width, width, RELATIONS)
    theirs = loading(partial(pyg.RGCNConv, width, width, RELATIONS), ours)
    return on_edges(case, ours, case.types), [on_edges(case, theirs, case.types)]


def norm(name, case, width, **options):
    widths = () if name == "PairNorm" else (width,)
    batch = () if name == "BatchNorm" else (case.batch,)
    ours, theirs = (getattr(side, name)(*widths, **options) for side in (nn, pyg))
    return lambda x: ours(x, *batch), [lambda x: theirs(x, *batch)]


def linear(case, width):
    ours = nn.Linear(width, width)
    return ours, [loading(partial(pyg.Linear, width, width), copy.deepcopy(ours))]


LAYERS = {
    "GCNConv": gcn,
    "GCNConv, sparse x": sparse_gcn,
    "SAGEConv": sage,
    "GATConv": partial(attention, "GATConv"),
    "GATv2Conv": partial(attention, "GATv2Conv"),
    "CosineAttention": cosine,
    "RGCNConv": rgcn,
    "BatchNorm": partial(norm, "BatchNorm"),
    "LayerNorm, graph": partial(norm, "LayerNorm"),
    "LayerNorm, node": partial(norm, "LayerNorm", mode="node"),
    "GraphNorm": partial(norm, "GraphNorm"),
    "PairNorm": partial(norm, "PairNorm"),
    "Linear": linear,
}


def ratio(make, case, width):
    ours, peers = make(case, width)
    x, gradient = torch.randn(case.nodes, width, requires_grad=True), torch.randn(case.nodes, width)
    require_same([ours(x)] * len(peers), [peer(x) for peer in peers])

    def step(layer):
        x.grad = None
        layer(x).backward(gradient)

    calls = {number: partial(step, layer) for number, layer in enumerate([ours, *peers])}
    own, *others = race(warmed(calls), rounds=3, seconds=0.09).values()
    return min(others) / own


if __name__ == "__main__":
    print_machine()
    cases = {name: CASES[name]() for name in sys.argv[1:] or CASES}
    print(f"\nWidths {WIDTHS}\n\n| | {' | '.join(cases)} |\n|---{'|--:' * len(cases)}|")
    for title, make in LAYERS.items():
        cells = [
            ", ".join(f"{ratio(make, case, width):.1f}" for width in WIDTHS)
            for case in cases.values()
        ]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)
