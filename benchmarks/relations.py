"""R-GCN against PyG's layers on FB15k-237, and filtered evaluation against its matrix product.

python benchmarks/relations.py [DATA]
"""

import sys

import pyg_compat  # noqa: F401
import torch
import torch_geometric.nn as pyg
from harness import peak_memory, print_machine, race, report, require_same, warmed

import gcnlab
from gcnlab.nn import RGCNConv
from gcnlab.problems.registry import learner_for
from gcnlab.problems.triples.facts import HeldOut
from gcnlab.problems.triples.ranking import chunks

WIDTH = 64  # PyG's RGCNConv keeps nodes x relations x width activations: 1.8 GB at this one


def step(layer, x, *graph):
    """Forward and backward, giving the output and every gradient."""
    out = layer(x, *graph)
    inputs = [x, *(parameter for _, parameter in sorted(layer.named_parameters()))]
    return [out, *torch.autograd.grad(out.square().mean(), inputs)]


def compare_layers(graph, **form):
    edge_index, edge_type = graph.typed_tensors(torch.device("cpu"))
    shape = WIDTH, WIDTH, graph.relations.num_types
    ours, x = RGCNConv(*shape, **form), torch.randn(graph.num_nodes, WIDTH, requires_grad=True)
    peers = {"PyG RGCNConv": pyg.RGCNConv(*shape, **form)}
    if "num_blocks" in form:  # with bases it needs a whole matrix for each edge: 9 GB
        peers["PyG FastRGCNConv"] = pyg.FastRGCNConv(*shape, **form)
    calls = {
        # Training changes the edges at each step, so this sorts them again each time.
        "gcnlab, new edges each step": lambda: step(ours, x, edge_index.clone(), edge_type),
        "gcnlab, the same edges": lambda: step(ours, x, edge_index, edge_type),
    }
    expected = calls["gcnlab, the same edges"]()
    for name, peer in peers.items():
        peer.load_state_dict(ours.state_dict())
        calls[name] = lambda peer=peer: step(peer, x, edge_index, edge_type)
        require_same(expected, calls[name]())
    memory = {name: peak_memory(call, torch.device("cpu")) for name, call in calls.items()}
    shown = ", ".join(f"{key}={value}" for key, value in form.items())
    report(f"one layer, forward and backward, width {WIDTH}, {shown}", race(calls, 3), memory)


@torch.no_grad()
def compare_evaluation(data, problem, split):
    spec = gcnlab.preset("rgcn").but(layers=0)
    model, held = problem.build(spec, 0).eval(), HeldOut(data.typed.taking(split.test), data.typed)
    z = model(problem.facts(split).graph)
    given, relations, _ = held.queries.tensors(z.device)
    queries, table = model.queries(z[given], relations), z.T.contiguous()
    parts = list(chunks(len(queries), len(z)))
    scores = torch.empty(parts[0].stop, len(z))

    def product():
        for part in parts:
            torch.mm(queries[part], table, out=scores[: part.stop - part.start])

    calls = {"the matrix product alone": product, "filtered ranks": lambda: held.ranks(model, z)}
    report(f"{len(queries):,} test queries, width {spec.hidden}", race(warmed(calls), 3))


def main(name="fb15k237"):
    print_machine()
    data = gcnlab.load(name)
    problem, split = learner_for(data), data.split(0, 0)
    print(f"\n{data}")
    compare_layers(problem.facts(split).graph, num_blocks=16)
    compare_layers(problem.facts(split).graph, num_bases=30)
    compare_evaluation(data, problem, split)


if __name__ == "__main__":
    main(*sys.argv[1:])
