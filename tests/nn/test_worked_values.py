"""Values worked out by hand on the path 0-1-2, with x = [1, 2, 6]."""

import pytest
import torch
from helpers import PATH_EDGES, PATH_X

from gcnlab import nn
from gcnlab.errors import InputError

pytestmark = pytest.mark.usefixtures("backend")

FIXED = [0.132557, 0.447727, 3.83137]


def assert_values(actual, expected, tolerance=2e-5):
    expected = torch.tensor(expected).view(actual.shape)
    torch.testing.assert_close(actual.float(), expected, rtol=tolerance, atol=0)


def fixed(x, edges=PATH_EDGES, batch=None, **options):
    return nn.NeighborhoodNorm(1, adaptive=False, **options)(x, edges, batch)


def assert_finite_gradients(layer, x, edges):
    x = x.clone().requires_grad_()
    out = layer(x, edges)
    loss = (out * torch.arange(1, len(x) + 1)[:, None]).sum()
    gradients = torch.autograd.grad(loss, [x, *layer.parameters()])
    assert all(gradient.isfinite().all() for gradient in gradients)
    return gradients[0]


@pytest.mark.parametrize(
    ("propagation", "expected"),
    [
        ("symmetric", [1.316, 3.524, 3.816]),
        (0.5, [1.316, 3.524, 3.816]),
        ("random_walk", [1.5, 3, 4]),
        (1.0, [1.5, 3, 4]),
        ("sum", [3.0, 9, 8]),
        (0.0, [1 / 2 + 2 / 3, 1 / 2 + 2 / 3 + 3, 2 / 3 + 3]),
    ],
)
def test_propagation(propagation, expected):
    conv = nn.GCNConv(1, 1, propagation=propagation)
    torch.nn.init.ones_(conv.lin.weight)
    assert_values(conv(PATH_X, PATH_EDGES), expected, 5e-4)
    assert_values(nn.Propagate(propagation)(PATH_X, PATH_EDGES), expected, 5e-4)


def test_messages_flow_from_source_to_target():
    assert_values(nn.Propagate("sum")(PATH_X, torch.tensor([[0], [1]])), [1.0, 3, 6])


def test_cosine_attention():
    x, edges = torch.tensor([[1.0, 0], [0, 1], [2, 2]]), torch.tensor([[0, 1], [1, 0]])
    assert_values(nn.CosineAttention()(x, edges), [[0.731, 0.269], [0.269, 0.731], [2, 2]], 5e-4)
    assert_finite_gradients(nn.CosineAttention(), x, edges)


def test_a_zero_row_has_similarity_zero_and_no_gradient_through_its_score():
    x, edges = torch.tensor([[0.0, 0], [3, 4]]), torch.tensor([[0, 1], [1, 0]])
    own = torch.tensor(1.0).sigmoid().item()
    assert_values(nn.CosineAttention()(x, edges), [[1.5, 2], [3 * own, 4 * own]])
    gradient = assert_finite_gradients(nn.CosineAttention(), x, edges)
    assert_values(gradient[0], [0.5 + 2 * (1 - own)] * 2)


def test_hot_cosine_attention_is_the_random_walk():
    x = torch.randn(3, 4, generator=torch.Generator().manual_seed(0))
    walk = nn.Propagate("random_walk")(x, PATH_EDGES)
    torch.testing.assert_close(nn.CosineAttention(1e6)(x, PATH_EDGES), walk)


def test_cold_cosine_attention_keeps_each_node():
    x = torch.randn(3, 4, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(nn.CosineAttention(1e-6)(x, PATH_EDGES), x)


@pytest.mark.parametrize("temperature", [0, -1, float("nan")])
def test_temperature_must_be_positive(temperature):
    with pytest.raises(InputError, match="temperature"):
        nn.CosineAttention(temperature)


@pytest.mark.parametrize(
    "edges",
    [
        PATH_EDGES.tolist(),
        [[0, 1, 1, 2, 0, 1], [1, 0, 2, 1, 1, 0]],
        [[0, 1, 1, 2, 0], [1, 0, 2, 1, 0]],
        [[0, 2], [1, 1]],
    ],
    ids=["plain", "repeated", "loop", "one-way"],
)
def test_fixed_norm(edges):
    assert_values(fixed(PATH_X, torch.tensor(edges)), FIXED)


def test_fixed_norm_beside_a_clique():
    edges = torch.cat([PATH_EDGES, torch.combinations(torch.arange(3, 8)).T], 1)
    x = torch.cat([PATH_X, torch.arange(5.0)[:, None]])
    assert_values(fixed(x, edges, torch.tensor([0] * 3 + [1] * 5))[:3], FIXED)


def test_fixed_norm_over_two_hops():
    assert_values(fixed(PATH_X, hops=2), [0.164724, 0.447727, 3.99997])


def test_fixed_norm_far_from_zero():
    assert_values(fixed(PATH_X + 10_000), [5662.88, 3697.85, 5666.58], 2e-6)


@pytest.mark.parametrize("var_floor", [1e-5, 0])
def test_fixed_norm_on_a_flat_neighborhood(var_floor):
    x = torch.full((3, 1), 3.0)
    assert_values(fixed(x, var_floor=var_floor), [1.69882, 1.10922, 1.69882])
    layer = nn.NeighborhoodNorm(1, adaptive=False, var_floor=var_floor)
    largest = assert_finite_gradients(layer, x, PATH_EDGES).abs().max()
    assert largest > 1e4 if var_floor == 0 else largest < 1e3


@pytest.mark.parametrize("layer_dtype", [torch.float16, torch.float32])
def test_fixed_norm_in_half_precision(layer_dtype):
    layer = nn.NeighborhoodNorm(1, adaptive=False).to(layer_dtype)
    out = layer(torch.tensor([[300.0], [301], [302]]).half(), PATH_EDGES)
    assert out.dtype == torch.float16
    assert_values(out, [169.4, 111.3, 171.4], 1e-3)


def test_fixed_norm_on_an_isolated_node():
    x, edges = torch.tensor([[5.0], [1], [3]]), torch.tensor([[1, 2], [2, 1]])
    assert_values(fixed(x, edges)[0], [3.1513])
    assert_finite_gradients(nn.NeighborhoodNorm(1, adaptive=False), x, edges)


def test_adaptive_norm():
    layer = nn.NeighborhoodNorm(1)
    assert torch.equal(layer(PATH_X, PATH_EDGES), PATH_X)
    torch.nn.init.ones_(layer.gamma)
    assert_values(layer(PATH_X, PATH_EDGES), [0.132557, 0.155975, 5.99999])
    assert_finite_gradients(layer, torch.tensor([[0.0], [0], [6]]), PATH_EDGES)


def test_statistics():
    alpha, mu, sigma = nn.NeighborhoodNorm(1).statistics(PATH_X, PATH_EDGES)
    assert_values(alpha, (0.8 * (torch.tensor([1, 2, 1]) - 4 / 3)).sigmoid().tolist())
    assert_values(mu, [1.5, 3, 4])
    assert_values(sigma, [0.5, (14 / 3) ** 0.5, 2])


def test_node_norm():
    x = torch.tensor([[1.0, 5], [2, 10]])
    assert_values(nn.NodeNorm()(x), [[0.5, 2.5], [0.5, 2.5]])
    assert_values(nn.NodeNorm(p=2)(x)[1], [1.0, 5])


def test_a_constant_in_half_precision_is_normalised_to_zero():
    assert not nn.LayerNorm(4).half()(torch.ones(2, 4).half()).any()
