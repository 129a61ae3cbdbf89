import numpy as np
import pytest
import torch
from helpers import PATH_EDGES, PATH_X, assert_all_close, awkward_graphs, leaf, pyg, with_gradients
from scipy import sparse

from gcnlab import Graph, InputError, Model, Spec
from gcnlab.graph import CSR
from gcnlab.nn import NeighborhoodNorm, RelationalNeighborhoodNorm, RGCNConv

GRAPHS = awkward_graphs()
FORMS = [
    {},
    {"num_bases": 2},
    {"num_blocks": 2, "aggr": "add"},
    {"num_blocks": 4, "root_weight": False, "bias": False},
]


def types_of(edges, count):
    return torch.randint(count, (edges.shape[1],), generator=torch.Generator().manual_seed(2))


def twins(*shape, **options):
    torch.manual_seed(0)
    theirs = pyg.RGCNConv(*shape, **options).double()
    ours = RGCNConv(*shape, **options).double()
    if theirs.bias is not None:
        torch.nn.init.normal_(theirs.bias)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def results(layer, x, *graph):
    inputs = [parameter for _, parameter in sorted(layer.named_parameters())]
    return with_gradients(layer(x, *graph), inputs + [x] * getattr(x, "requires_grad", False))


@pytest.mark.parametrize("options", FORMS)
@pytest.mark.parametrize("shape", [(4, 4, 6), (8, 4, 1), (4, 72, 6)])
def test_rgcn_is_pygs(shape, options, backend):
    ours, theirs = twins(*shape, **options)
    for edges in GRAPHS.values():
        inputs = leaf(12, shape[0]), edges, types_of(edges, max(shape[2] - 1, 1))
        assert_all_close(results(ours, *inputs), results(theirs, *inputs))


@pytest.mark.parametrize(("inputs", "outputs", "blocks"), [(1, 1, 16), (3, 5, 19), (8, 2, 40)])
@pytest.mark.parametrize("nodes", [12, 3000])
def test_many_small_blocks_are_pygs(inputs, outputs, blocks, nodes):
    ours, theirs = twins(inputs * blocks, outputs * blocks, 6, num_blocks=blocks)
    for edges in (torch.randint(nodes, (2, 3 * nodes)), GRAPHS["empty"]):
        given = leaf(nodes, inputs * blocks), edges, types_of(edges, 3) * 2
        assert_all_close(results(ours, *given), results(theirs, *given))


@pytest.mark.parametrize("relations", [1, 6])
def test_a_node_mean_is_pygs_sum_over_the_degree(relations):
    summed = twins(4, 4, relations, aggr="add", root_weight=False, bias=False)[1]
    ours = RGCNConv(4, 4, relations, aggr="node_mean", root_weight=False, bias=False).double()
    ours.load_state_dict(summed.state_dict())
    for edges in GRAPHS.values():
        given = leaf(12, 4), edges, types_of(edges, relations)
        degrees = edges[1].bincount(minlength=12).clamp(min=1)[:, None]
        torch.testing.assert_close(ours(*given), summed(*given) / degrees)


@pytest.mark.parametrize("x", [None, torch.tensor([3, 3, 0, 11, 5, 7, 1, 2, 9, 8, 4, 6])])
def test_rgcn_without_features_is_pygs(x):
    ours, theirs = twins(12, 3, 4, num_bases=2)
    graph = GRAPHS["repeated"], types_of(GRAPHS["repeated"], 4)
    assert_all_close(results(ours, x, *graph), results(theirs, x, *graph))


@pytest.mark.parametrize("relations", [2, 50])
def test_sparse_features_give_what_dense_ones_do(relations):
    layer, x = twins(9, 3, relations)[0], leaf(12, 9).detach().relu()
    graph = GRAPHS["loops"], types_of(GRAPHS["loops"], relations)
    given = CSR.from_scipy(sparse.csr_array(x.numpy()))
    assert_all_close(results(layer, given, *graph), results(layer, x, *graph))


@pytest.mark.parametrize("relations", [1, 5])
def test_a_weight_of_two_is_a_repeated_edge(relations):
    layer, x, edges = twins(4, 4, relations)[0], leaf(12, 4), GRAPHS["directed"]
    types, weight = types_of(edges, relations), torch.ones(edges.shape[1])
    weight[:9] = 2
    repeated = layer(x, GRAPHS["repeated"], torch.cat([types, types[:9]]))
    torch.testing.assert_close(layer(x, Graph(edges, 12, weight), types), repeated)


def test_types_edited_in_place_are_seen():
    (ours, theirs), x, edges = twins(4, 4, 3), leaf(12, 4), GRAPHS["directed"]
    types = types_of(edges, 3)
    ours(x, edges, types)
    types.numpy()[:20] = 0
    torch.testing.assert_close(ours(x, edges, types), theirs(x, edges, types))


@pytest.mark.parametrize(
    ("types", "message"),
    [
        (None, "needs edge_type"),
        ([0, 1, 2, 3], "holds 3"),
        ([0], r"shape \[4\]"),
        ([0.0] * 4, "integers"),
    ],
)
def test_bad_types_are_refused(types, message):
    with pytest.raises(InputError, match=message):
        RGCNConv(1, 1, 3)(PATH_X, PATH_EDGES, types and torch.tensor(types))


def naive_norm(layer, x, edges, types):
    groups, neighbors = [{} for _ in x], [set() for _ in x]
    for (u, v), r in zip(edges.T.tolist(), types.tolist(), strict=True):
        for node, other, direction in ((v, u, "in"), (u, v, "out")) * (u != v):
            groups[node].setdefault((r, direction), {node}).add(other)
            neighbors[node].add(other)
    z = []
    for v, own in enumerate(groups):
        members = [x[sorted(group)] for group in own.values()]
        spreads = [m.var(0, correction=0).clamp(min=1e-5).sqrt() + 1e-5 for m in members]
        each = [(x[v] - m.mean(0)) / spread for m, spread in zip(members, spreads, strict=True)]
        z.append(torch.stack(each).mean(0) if each else 0 * x[v])
    z, degree = torch.stack(z), torch.tensor([*map(len, neighbors)], dtype=torch.float64)
    alpha = torch.sigmoid(layer.beta * (degree - degree.mean()))[:, None]
    if layer.gamma is None:
        return alpha * z + (1 - alpha) * x
    return x + layer.gamma * alpha * (x.square().mean(1, keepdim=True).sqrt() * z - x)


def woken(kind, adaptive):
    layer = kind(5, adaptive=adaptive).double()
    if adaptive:
        layer.gamma.data = torch.linspace(-1, 2, 5).double()
    return layer


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("name", GRAPHS)
def test_the_norm_is_its_definition(name, adaptive, backend):
    torch.manual_seed(0)
    layer, x, edges = woken(RelationalNeighborhoodNorm, adaptive), leaf(12, 5), GRAPHS[name]
    types, inputs = types_of(edges, 3), [x, *layer.parameters()]
    ours, naive = layer(x, edges, types), naive_norm(layer, x, edges, types)
    assert_all_close(with_gradients(ours, inputs), with_gradients(naive, inputs), 1e-8)


@pytest.mark.parametrize("adaptive", [False, True])
def test_with_one_symmetric_relation_it_is_the_plain_norm(adaptive):
    x, edges = leaf(14, 5), GRAPHS["undirected"]
    ours, plain = (woken(kind, adaptive) for kind in (RelationalNeighborhoodNorm, NeighborhoodNorm))
    types, batch = torch.zeros(edges.shape[1], dtype=torch.long), torch.arange(14) // 12
    assert_all_close(results(ours, x, edges, types, batch), results(plain, x, edges, batch))
    assert_all_close(ours.statistics(x, edges, types), plain.statistics(x, edges))


def test_the_norms_memory_does_not_follow_nodes_times_relations():
    edges = torch.arange(200_000).view(2, -1)
    out = RelationalNeighborhoodNorm(1, adaptive=False)(edges.view(-1, 1).float(), edges, edges[0])
    np.testing.assert_allclose(out.detach()[[0, -1], 0], [-0.5, 100_000], rtol=1e-5)


@pytest.mark.parametrize(
    "changes",
    [{"bases": 2}, {"block_size": 2}, {"pooled": True}, {"norm": "none"}, {"edge_dropout": 0.5}],
)
def test_each_relational_key_changes_a_model(changes):
    base = Spec(aggregate="rgcn", layers=3, hidden=4, dropout=0, norm="neighborhood_fixed")
    x, edges = leaf(12, 3).float(), GRAPHS["directed"]
    first, second = (
        Model(spec, 3, 2, relations=3)(x, edges, edge_type=types_of(edges, 3))
        for spec in (base, base.but(**changes))
    )
    assert not torch.allclose(first, second)
