"""Each norm in float32 against itself in float64, on features that lie far from zero."""

import copy

import pytest
import torch
from helpers import with_gradients

from gcnlab import nn, ops

NODES, WIDTH = 300, 40
RANDOM = torch.Generator().manual_seed(0)
EDGES = torch.randint(NODES, (2, 900), generator=RANDOM)
TYPES = torch.randint(3, (900,), generator=RANDOM)
BATCH = torch.arange(NODES) // 100
NOISE = torch.randn(NODES, WIDTH, generator=RANDOM)

NORMS = {
    "adaptive": (nn.NeighborhoodNorm(WIDTH), EDGES),
    "fixed": (nn.NeighborhoodNorm(WIDTH, adaptive=False), EDGES),
    "two hops": (nn.NeighborhoodNorm(WIDTH, hops=2), EDGES),
    "relational": (nn.RelationalNeighborhoodNorm(WIDTH), EDGES, TYPES),
    "batch": (nn.BatchNorm(WIDTH),),
    "layer, by node": (nn.LayerNorm(WIDTH, mode="node"),),
    "layer": (nn.LayerNorm(WIDTH),),
    "layer, batched": (nn.LayerNorm(WIDTH), BATCH),
    "graph": (nn.GraphNorm(WIDTH),),
    "graph, batched": (nn.GraphNorm(WIDTH), BATCH),
    "pair": (nn.PairNorm(),),
    "pair, batched": (nn.PairNorm(), BATCH),
    "node": (nn.NodeNorm(),),
}


def results(norm, x, arguments):
    norm, x = copy.deepcopy(norm).to(x.dtype), x.clone().requires_grad_()
    if getattr(norm, "gamma", None) is not None:
        torch.nn.init.ones_(norm.gamma)
    return with_gradients(norm(x, *arguments), [x, *norm.parameters()])


def assert_precise(norm, x, *arguments):
    with ops.use_reference():
        exact = results(norm, x.double(), arguments)
    for ours, theirs in zip(results(norm, x, arguments), exact, strict=True):
        assert (ours - theirs).norm() < 3e-5 * theirs.norm()


@pytest.mark.parametrize("name", NORMS)
def test_outputs_and_gradients_near_30_000(backend, name):
    norm, *arguments = NORMS[name]
    assert_precise(norm, NOISE + 30_000, *arguments)


@pytest.mark.parametrize("name", ["adaptive", "fixed", "relational"])
def test_when_only_one_component_and_one_channel_lie_far_out(name):
    norm, _, *types = NORMS[name]
    x = NOISE.clone()
    x[NODES // 2 :, -1] += 30_000
    within = (EDGES[0] < NODES // 2) == (EDGES[1] < NODES // 2)
    assert_precise(norm, x, EDGES[:, within], *(kinds[within] for kinds in types))


def test_a_window_near_30_000():
    norm, x = nn.WindowedNeighborhoodNorm(WIDTH), NOISE + 30_000
    norm.update(x, EDGES, torch.arange(EDGES.shape[1]))
    assert_precise(norm, x)
