import gc
import pickle

import networkx as nx
import numpy as np
import pytest
import torch
from helpers import PATH_EDGES, PATH_X, awkward_graphs
from hypothesis import given
from hypothesis import strategies as st

from gcnlab import nn, ops
from gcnlab.errors import InputError
from gcnlab.graph import CSR, ForwardGraph, Graph, ReceptiveField, as_graph, convert
from gcnlab.graph.snapshot import Snapshot

EDGES = st.lists(st.tuples(st.integers(0, 14), st.integers(0, 14)), max_size=40)


@given(EDGES, st.integers(1, 4))
def test_neighborhoods_are_networkx_balls(pairs, hops):
    theirs = nx.Graph(pairs)
    theirs.add_nodes_from(range(15))
    expected = torch.zeros(15, 15)
    for node, distances in nx.all_pairs_shortest_path_length(theirs, cutoff=hops):
        expected[node, [other for other in distances if other != node]] = 1
    graph = Graph(np.array(pairs, int).reshape(-1, 2).T, 15)
    assert torch.equal(graph.neighborhoods(hops).to_dense(), expected)
    assert torch.equal(graph.degree, graph.neighborhoods().to_dense().sum(1))


def test_neighborhoods_cut_into_parts_match_scipy():
    from scipy import sparse

    edges = np.random.default_rng(0).integers(5000, size=(2, 20_000))
    matrix = sparse.csr_array((np.ones(20_000), tuple(edges)), shape=(5000, 5000))
    matrix = matrix + matrix.T + sparse.eye_array(5000)
    ours = Graph(edges, 5000).neighborhoods(2).pattern
    theirs = (matrix @ matrix).astype(bool).astype(int) - sparse.eye_array(5000)
    ones = np.ones(len(ours.indices))
    assert (sparse.csr_array((ones, ours.indices.copy(), ours.indptr)) != theirs).nnz == 0


def test_a_two_hop_neighborhood_too_large_is_refused_with_its_size():
    leaves = torch.arange(1, 300_000)
    star = torch.stack([torch.zeros_like(leaves), leaves])
    with pytest.raises(InputError, match=r"2-hop .* about 89,999,700,000 members \(360.0 GB\)"):
        nn.NeighborhoodNorm(1, hops=2)(torch.zeros(300_000, 1), star)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([[0], [3]], "holds 3, outside the range 0 to 2"),
        ([[-1], [0]], "holds -1"),
        ([[0], [2**32]], "outside the range"),
        ([[0.0], [1.0]], "must hold integers"),
        ([[0, 1], [1, 2], [2, 0]], r"shape \[2, edges\]"),
    ],
)
@pytest.mark.parametrize("layer", [nn.GCNConv(1, 1), nn.NeighborhoodNorm(1), nn.GATConv(1, 1)])
def test_bad_edges_are_an_error(layer, edges, message):
    with pytest.raises(InputError, match=message):
        layer(PATH_X, torch.tensor(edges))


@pytest.mark.parametrize(
    "arrays",
    [([0, 2], [0], 1), ([1, 1], [0], 1), ([0, 2, 1, 2], [0, 0], 1), ([0, 1], [1], 1), ([], [], 1)],
)
def test_a_malformed_csr_is_refused(arrays):
    with pytest.raises(InputError):
        CSR.from_arrays(*arrays)


def test_mismatched_shapes_never_reach_a_kernel():
    csr, x = Graph(PATH_EDGES).adjacency(), torch.zeros(3, 2, 4)
    calls = [
        lambda: ops.propagate(csr, torch.zeros(2, 4)),
        lambda: ops.propagate(csr, torch.zeros(3, 4), torch.zeros(3)),
        lambda: ops.propagate(csr, torch.zeros(3, 4, dtype=torch.long)),
        lambda: csr.with_values(torch.zeros(3)),
        lambda: ops.edge_dot(csr, torch.zeros(3, 4), torch.zeros(3, 5)),
        lambda: ops.standardize(csr, torch.zeros(3, 4), gate=torch.zeros(2)),
        lambda: ops.attend(csr, x, ops.Dot(x[:2], x)),
        lambda: ops.attend(csr, x, ops.Dot(x, x[:, :1])),
        lambda: ops.attend(csr, x, ops.GATv2(x, x, torch.zeros(4))),
        lambda: ops.attend(csr.with_values(-torch.ones(4)), x, ops.Dot(x, x)),
        lambda: nn.GCNConv(1, 1)(torch.zeros(4, 1), Graph(PATH_EDGES)),
        lambda: nn.GCNConv(1, 1)(PATH_X, PATH_EDGES, torch.ones(3)),
        lambda: nn.NeighborhoodNorm(1)(PATH_X, PATH_EDGES, torch.zeros(2, dtype=torch.long)),
    ]
    for call in calls:
        with pytest.raises(InputError):
            call()


def test_a_graph_keeps_its_own_copy():
    edges, weight = PATH_EDGES.clone(), torch.ones(4)
    graph = Graph(edges, edge_weight=weight)
    edges[0, 0], weight[0] = 2, 9
    graph.edge_index[0, 0], graph.edge_weight[0] = 2, 9
    for same in (graph, pickle.loads(pickle.dumps(graph))):
        assert same.adjacency().to_dense().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    with pytest.raises(AttributeError):
        graph.num_nodes = 5


def test_a_snapshot_stays_immutable_and_forward_only():
    graph = Snapshot(ForwardGraph([[0, 1], [1, 2]])).reweighted(torch.ones(2))
    for same in (graph, pickle.loads(pickle.dumps(graph))):
        assert same.degree.tolist() == [0, 1, 1]
        for name in ("degree", "past", "new"):
            with pytest.raises(AttributeError, match="immutable"):
                setattr(same, name, None)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("through_numpy", [False, True])
def test_an_edit_in_place_is_never_missed(mode, through_numpy):
    layer = nn.Propagate()
    with mode():
        edges, weight = PATH_EDGES.clone(), torch.ones(4)
        for tensor, place in ((edges, (0, 0)), (weight, 1), (edges, (1, 3))):
            before = layer(PATH_X, edges, weight)
            (tensor.numpy() if through_numpy else tensor)[place] = 2
            after = layer(PATH_X, edges, weight)
            assert torch.equal(after, layer(PATH_X, edges.clone(), weight.clone()))
            assert not torch.equal(after, before)


def test_an_edge_index_is_converted_once_and_forgotten_with_its_tensor():
    edges = PATH_EDGES.clone()
    assert as_graph(edges, 3) is as_graph(edges, 3)
    assert as_graph(edges, 4).num_nodes == 4
    key = id(edges)
    del edges
    gc.collect()
    assert key not in convert._converted


def test_what_was_cached_in_inference_mode_can_be_trained_on():
    edges, weight = PATH_EDGES.clone(), torch.rand(4)
    conv, norm = nn.GCNConv(1, 1), nn.NeighborhoodNorm(1, adaptive=False)
    with torch.inference_mode():
        norm(conv(PATH_X, edges, weight), edges)
    norm(conv(PATH_X, edges, weight), edges).sum().backward()
    assert norm.beta.grad != 0


def test_learned_weights_are_never_cached():
    weight = torch.ones(4, requires_grad=True)
    graph, layer = Graph(PATH_EDGES, edge_weight=weight), nn.Propagate("sum")
    for step in (1, 2):
        out = layer(PATH_X, graph)
        assert out[0].item() == 1 + 2 * step
        out.sum().backward()
        with torch.no_grad():
            weight += 1
    assert weight.grad.tolist() == [2, 4, 4, 12]
    weight.requires_grad_(False)
    layer(PATH_X, graph)
    weight += 1
    assert layer(PATH_X, graph)[0].item() == 9


def test_a_receptive_field_gives_the_whole_graphs_result():
    edges = awkward_graphs()["loops"][:, ::3]
    graph = Graph(edges, 12, torch.rand(edges.shape[1]))
    x, layer = torch.randn(12, 3), nn.Propagate()
    field = ReceptiveField(graph, np.array([7, 2]), reach=2)
    near = layer(layer(x[field.nodes], field.stage(2, 1)), field.stage(1, 1))
    assert torch.equal(near, layer(layer(x, graph), graph)[[7, 2]])
