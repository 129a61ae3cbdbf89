"""Weights that would give NaN are refused."""

import pytest
import torch
from helpers import PATH_EDGES, PATH_X, pyg

from gcnlab import Graph, InputError, nn
from gcnlab.graph import graph as graph_module

NORMALIZING = [
    nn.GCNConv(1, 1),
    nn.GCNConv(1, 1, propagation="random_walk"),
    nn.Propagate(0.3),
    nn.SAGEConv(1, 1),
    nn.GATConv(1, 1),
    nn.GATv2Conv(1, 1),
    nn.CosineAttention(),
    nn.RGCNConv(1, 1, 1),
]
SUMMING = [
    nn.GCNConv(1, 1, normalize=False),
    nn.Propagate("sum"),
    nn.SAGEConv(1, 1, aggr="sum"),
    nn.RGCNConv(1, 1, 1, aggr="sum"),
]
SIGNED = torch.tensor([1.0, -2, -2, 1])


def call(layer, weight):
    if isinstance(layer, nn.RGCNConv):
        return layer(PATH_X, Graph(PATH_EDGES, 3, weight), torch.zeros(4, dtype=torch.long))
    return layer(PATH_X, PATH_EDGES, weight)


@pytest.mark.parametrize("layer", NORMALIZING)
def test_a_negative_weight_is_refused_on_every_call(layer):
    for _ in range(2):
        with pytest.raises(InputError, match=r"negative.*edge 1 weighs -2"):
            call(layer, SIGNED)


@pytest.mark.parametrize("layer", NORMALIZING + SUMMING)
@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_a_weight_that_is_not_finite_is_refused(layer, value):
    with pytest.raises(InputError, match="finite, but edge 2"):
        call(layer, torch.tensor([1, 1, value, 1]))


def test_a_sum_takes_signed_weights():
    assert all(call(layer, SIGNED).isfinite().all() for layer in SUMMING)
    theirs = pyg.GCNConv(1, 1, normalize=False)
    theirs.load_state_dict(SUMMING[0].state_dict())
    torch.testing.assert_close(call(SUMMING[0], SIGNED), call(theirs, SIGNED))


def test_learned_weights_are_refused_once_they_turn_negative():
    weight = torch.ones(4, requires_grad=True)
    graph, layer = Graph(PATH_EDGES, 3, weight), nn.GCNConv(1, 1)
    with torch.no_grad():
        layer(PATH_X, graph)
        weight[0] = -1
        with pytest.raises(InputError, match="negative"):
            layer(PATH_X, graph)


def test_a_graphs_weights_are_read_once(monkeypatch):
    reads, original = [], graph_module._range
    monkeypatch.setattr(graph_module, "_range", lambda w: reads.append(w) or original(w))
    edges = PATH_EDGES.clone()
    for layer in NORMALIZING[:-1] * 2:
        layer(PATH_X, edges, SIGNED.abs())
    assert len(reads) == 1
