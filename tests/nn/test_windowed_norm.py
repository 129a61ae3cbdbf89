"""The streaming layer against a naive float64 window and against the plain layer."""

import copy
from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
from helpers import PATH_X, assert_all_close, leaf, with_gradients
from safetensors.torch import load, save

from gcnlab.errors import InputError
from gcnlab.nn import NeighborhoodNorm, WindowedNeighborhoodNorm, feature_window


def layer(kind=WindowedNeighborhoodNorm, channels=3, **options):
    norm = kind(channels, beta=0.3, **options).double()
    if norm.gamma is not None:
        norm.gamma.data = torch.linspace(0.4, 1.3, channels).double()
    return norm


def stream(seed, nodes=12, events=150, moments=30):
    """Has ties, repeats, self loops and a hub."""
    random = np.random.default_rng(seed)
    ends = (random.random((2, events)) ** 2 * nodes).astype(np.int64)
    return torch.from_numpy(ends), torch.from_numpy(np.sort(random.integers(moments, size=events)))


def naive(norm, x, events, before):
    """`events` are (time, source, target, the features of all nodes then)."""
    queues, degree = defaultdict(list), Counter()
    for time, u, v, then in sorted(events, key=lambda event: event[:3]):
        if time < before and u != v:
            for node, other in ((u, v), (v, u)):
                queues[node] = [*queues[node], then[other].detach()][-norm.window :]
                degree[node] += 1
    mean_degree, rows = degree.total() / max(len(degree), 1), []
    for node, own in enumerate(x):
        members = torch.stack([own, *queues[node]])
        sigma = members.var(0, correction=0).clamp(min=1e-5).sqrt()
        z = (own - members.mean(0)) / (sigma + 1e-5)
        alpha = torch.sigmoid(norm.beta * (degree[node] - mean_degree))
        if norm.gamma is None:
            rows.append(alpha * z + (1 - alpha) * own)
        else:
            rows.append(own + norm.gamma * alpha * (own.square().mean().sqrt() * z - own))
    return torch.stack(rows)


@pytest.mark.parametrize("adaptive", [True, False])
@pytest.mark.parametrize("window", [1, 4, 100])
def test_values_and_gradients_match_a_naive_window_as_features_change(backend, window, adaptive):
    torch.manual_seed(0)
    norm, (edges, times), events = layer(window=window, adaptive=adaptive), stream(window), []
    for part in torch.arange(150).split(40):
        x = leaf(14, 3)
        norm.update(x, edges[:, part], times[part])
        events += [(int(times[i]), *edges[:, i].tolist(), x) for i in part]
        inputs = [x, *norm.parameters()]
        for time in (norm.time, norm.time + 0.5, None):
            expected = naive(norm, x, events, np.inf if time is None else time)
            assert_all_close(
                with_gradients(norm(x, time), inputs), with_gradients(expected, inputs)
            )


@pytest.mark.parametrize("adaptive", [True, False])
def test_it_reduces_to_the_plain_layer(adaptive):
    torch.manual_seed(0)
    pairs = torch.combinations(torch.arange(9)).T
    edges = pairs[:, (pairs[1] - pairs[0] == 1) | (torch.rand(36) < 0.4)]
    x, windowed = leaf(9, 3), layer(window=9, adaptive=adaptive)
    plain = layer(NeighborhoodNorm, adaptive=adaptive)
    windowed.update(x, edges, torch.randint(5, (edges.shape[1],)))
    assert_all_close([windowed(x)], [plain(x, edges)])
    assert_all_close(windowed.statistics(x), plain.statistics(x, edges))


def test_the_worked_value_on_the_path():
    norm = WindowedNeighborhoodNorm(1, adaptive=False)
    norm.update(PATH_X, [[], []], [])
    norm.update(PATH_X, [[0, 1], [1, 2]], [0, 1])
    assert norm(PATH_X).flatten().tolist() == pytest.approx([0.132557, 0.447727, 3.83137], 1e-5)


@pytest.mark.parametrize("batch", [1, 7, 64])
def test_neither_batches_nor_queries_nor_the_order_of_ties_change_the_state(batch):
    torch.manual_seed(0)
    x, (edges, times), whole, cut = leaf(12, 3), stream(0), layer(window=5), layer(window=5)
    shuffled = torch.randperm(150)
    whole.update(x, edges[:, shuffled], times[shuffled])
    for part in torch.arange(150).split(batch):
        cut.update(x, edges[:, part], times[part])
        cut(x)
    torch.testing.assert_close(cut.state_dict(), whole.state_dict(), rtol=0, atol=0, equal_nan=True)
    assert torch.equal(cut(x), whole(x))


def test_a_saved_window_goes_on_as_the_first_would_even_within_a_tie():
    torch.manual_seed(0)
    x, (edges, times), first = leaf(12, 3), stream(1, moments=6), layer(window=5)
    assert times[79] == times[80]
    with torch.inference_mode():
        first.update(x, edges[:, :80], times[:80])
    restored, copied = layer(window=5), copy.deepcopy(first)
    restored.load_state_dict(load(save(first.state_dict())))
    for norm in (first, restored, copied):
        norm.update(2 * x, edges[:, 80:], times[80:])
    assert torch.equal(restored(x), first(x)) and torch.equal(copied(x), first(x))
    with pytest.raises(InputError, match="not one of size 2"):
        layer(window=2).load_state_dict(first.state_dict())
    first.load_state_dict(layer(NeighborhoodNorm).state_dict())
    assert first.time is None


def test_new_nodes_some_rows_many_pages_and_a_query_in_parts(monkeypatch):
    torch.manual_seed(0)
    x, (edges, times) = torch.randn(600, 3).double(), stream(2, 600, 4000, 2000)
    edges[:, :1000] %= 50
    whole, local = layer(window=8), layer(window=8)
    whole.update(x[:50], edges[:, :1000], times[:1000])
    whole.update(x, edges[:, 1000:], times[1000:])
    for part in torch.arange(4000).split(900):
        nodes, rows = edges[:, part].unique(return_inverse=True)
        local.update(x[nodes], rows, times[part], nodes)
    events = [(t, u, v, x) for t, u, v in zip(times.tolist(), *edges.tolist(), strict=True)]
    expected, some = naive(whole, x, events, np.inf), torch.tensor([599, 3, 3, 0])
    monkeypatch.setattr(feature_window, "_GATHERED", 500)
    assert_all_close([whole(x), local(x[some], nodes=some)], [expected, expected[some]])
    assert local(x[:1], nodes=[10**8]).isfinite().all() and local(x[:0]).shape == (0, 3)


@pytest.mark.parametrize("largest", [12, 2**30 - 1])
def test_events_are_ordered_alike_however_large_the_node_numbers(largest):
    edges, times = stream(3)
    ends, times = (largest - edges.T.numpy()).astype(np.int32), times.flip(0).numpy()
    expected = sorted(range(150), key=lambda event: (times[event], *ends[event]))
    assert feature_window._in_order(ends, times).tolist() == expected


def test_memory_follows_what_is_stored():
    norm = WindowedNeighborhoodNorm(2, window=10**9)
    norm.update(torch.ones(100_000, 2), [[0, 5, 99_999], [1, 6, 0]], [1, 2, 3])
    assert norm.state_dict()["window_features"].shape == (4, 2)


def test_nanoseconds_are_told_apart():
    norm, now = layer(), 1_700_000_000_000_000_000
    norm.update(leaf(3, 3), [[0], [1]], now + 1)
    with pytest.raises(InputError, match="older than the window"):
        norm.update(leaf(3, 3), [[0], [2]], now)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda norm, x: norm.update(x, [[0, 1], [1, 2]], [9, 4]), "event at time 4 is older"),
        (lambda norm, x: norm(x, 4), "query at time 4 is older"),
        (lambda norm, x: norm(x, torch.tensor([[0], [1]])), "takes one time"),
        (lambda norm, x: norm.update(x, [[0], [3]], 6), "outside the range"),
        (lambda norm, x: norm.update(x, [0, 1], 6), r"shape \[2, events\]"),
        (lambda norm, x: norm.update(x, [[0], [1]], [6, 7]), "time must have shape"),
        (lambda norm, x: norm.update(x, [[0], [1]], np.nan), "finite"),
        (lambda norm, x: norm.update(x.long(), [[0], [1]], 6), "floating point"),
        (lambda norm, x: norm(x, nodes=[0]), "a number for each"),
        (lambda norm, x: WindowedNeighborhoodNorm(3, window=0), "whole number"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_window_alone(call, message):
    norm, x = layer(), leaf(3, 3)
    norm.update(x, [[0, 1], [1, 2]], [3, 5])
    before = norm(x)
    with pytest.raises(InputError, match=message):
        call(norm, x)
    assert torch.equal(norm(x), before)
