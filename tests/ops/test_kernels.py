"""The kernels against the reference, and against finite differences."""

import pytest
import torch
from helpers import assert_all_close, leaf, random_csr, with_gradients
from hypothesis import given
from hypothesis import strategies as st

from gcnlab import ops

SEEDS = st.integers(0, 2**16)
SIZES = st.tuples(st.integers(0, 30), st.integers(0, 30), st.integers(0, 150))
WIDTHS = st.sampled_from([1, 7, 16, 33, 64, 100, 130])
SCORES = ["dot", "cosine", "additive", "gatv2"]


def agree(call, inputs, tolerance=1e-9):
    torch.manual_seed(5)
    ours = with_gradients(call(), inputs)
    torch.manual_seed(5)
    with ops.use_reference():
        assert_all_close(ours, with_gradients(call(), inputs), tolerance)


def make_score(kind, query, key):
    vectors = [leaf(*key.shape[1:], dtype=key.dtype) for _ in range(2)]
    if kind == "additive":
        return ops.Additive(query, key, *vectors, 0.1), vectors
    if kind == "gatv2":
        return ops.GATv2(query, key, vectors[0], 0.3), vectors[:1]
    return {"dot": ops.Dot, "cosine": ops.Cosine}[kind](query, key, 0.7), []


@given(SEEDS, SIZES, WIDTHS, st.booleans())
def test_propagate(seed, sizes, width, weighted):
    torch.manual_seed(seed)
    csr = random_csr(seed, *sizes)
    x, bias, weight = leaf(sizes[1], width), leaf(width), leaf(csr.num_entries)
    matrix = csr.with_values(weight if weighted else None)
    agree(lambda: ops.propagate(matrix, x, bias), [x, bias, weight])
    torch.testing.assert_close(ops.propagate(matrix, x), matrix.to_dense().double() @ x)


@given(SEEDS, SIZES, WIDTHS)
def test_edge_dot(seed, sizes, width):
    torch.manual_seed(seed)
    csr = random_csr(seed, *sizes)
    a, b = leaf(sizes[0], width), leaf(sizes[1], width)
    agree(lambda: ops.edge_dot(csr, a, b), [a, b])
    torch.testing.assert_close(ops.edge_dot(csr, a, b), (a @ b.T)[csr.coordinates()])


@given(SEEDS, SIZES, WIDTHS, st.booleans(), st.sampled_from([0.0, 1e-5, 0.5]))
def test_standardize(seed, sizes, width, match_rms, floor):
    torch.manual_seed(seed)
    rows, columns = sorted(sizes[:2])
    csr = random_csr(seed, rows, columns, sizes[2])
    x, gate, gain = leaf(columns, width), leaf(rows), leaf(width)
    options = {"gate": gate, "gain": gain, "match_rms": match_rms, "var_floor": floor}
    agree(lambda: ops.standardize(csr, x, **options), [x, gate, gain], 1e-7)
    ours = ops.moments(csr, x)
    with ops.use_reference():
        assert_all_close(ours, ops.moments(csr, x))


@pytest.mark.parametrize("kind", SCORES)
@given(
    SEEDS,
    SIZES,
    st.sampled_from([(1, 70), (1, 32), (5, 3), (11, 8)]),
    st.sampled_from(["all", "key", "none"]),
    st.booleans(),
    st.sampled_from([0.0, 0.4]),
)
def test_attend(kind, seed, sizes, shape, shared, weighted, dropout):
    torch.manual_seed(seed)
    rows, columns = sorted(sizes[:2])
    csr = random_csr(seed, rows, columns, sizes[2])
    value, bias = leaf(columns, *shape), leaf(*shape)
    key = leaf(columns, shape[0], shape[1] + 9) if shared == "none" else value
    query = value if shared == "all" else leaf(rows, *key.shape[1:])
    weight = torch.randn(csr.num_entries).double().clamp(min=0).requires_grad_()
    matrix = csr.with_values(weight if weighted else None)
    score, vectors = make_score(kind, query, key)
    inputs = [value, key, query, bias, weight, *vectors]
    agree(lambda: ops.attend_with_weights(matrix, value, score, dropout=dropout, bias=bias), inputs)


@given(SEEDS, st.sampled_from([(0, 3), (1, 1), (37, 5), (64, 64)]), st.floats(0.01, 1))
def test_dropout(seed, shape, probability):
    torch.manual_seed(seed)
    x = leaf(*shape)
    agree(lambda: ops.dropout(x, probability), [x])
    agree(lambda: ops.relu_dropout(x, probability), [x])


@given(SEEDS, st.sampled_from([(2, 20), (65, 33), (200, 64)]), st.booleans(), st.floats(0, 0.9))
def test_batch_norm(seed, shape, relu, dropout):
    torch.manual_seed(seed)
    inputs = [leaf(*shape), leaf(shape[1]), leaf(shape[1])]
    agree(lambda: ops.batch_norm(*inputs, relu=relu, dropout=dropout), inputs, 1e-7)


@given(SEEDS, st.sampled_from([(1, 1), (5, 2), (3000, 7), (9000, 40)]), st.sampled_from([1, 300]))
def test_cross_entropy(seed, shape, scale):
    torch.manual_seed(seed)
    scores, labels = leaf(*shape), torch.randint(shape[1], shape[:1])
    agree(lambda: ops.cross_entropy(scale * scores, labels), [scores])
    assert ops.cross_entropy(scores, labels + shape[1]).isnan()
    assert ops.cross_entropy(scores * torch.nan, labels).isnan()


@pytest.mark.parametrize("widths", [(40, 1), (90, 15), (3, 90), (40, 63), (90, 40)])
def test_a_tall_linear_map(widths):
    torch.manual_seed(0)
    inputs = [leaf(9001, widths[0]), leaf(*widths[::-1]), leaf(widths[1]), leaf(9001, widths[1])]
    agree(lambda: ops.linear(*inputs), inputs)
    agree(lambda: ops.linear(*inputs[:2]), inputs)


def test_a_buffer_is_reused_only_once_nothing_refers_to_it():
    ops.release_memory()
    x = torch.ones(4000, 64)
    first = ops.dropout(x, 0.5)
    address, view, copy = first.data_ptr(), first[5:].numpy(), first[5:].clone()
    del first
    second = ops.dropout(x, 0.5)
    assert second.data_ptr() != address
    assert torch.equal(torch.from_numpy(view), copy)
    del view
    assert ops.dropout(x, 0.5).data_ptr() == address


def large_calls():
    """Each op in float32, on input large enough to be cut into parts."""
    torch.manual_seed(0)
    csr, single = random_csr(0, 9000, 9000, 90_000), torch.float32
    x, weight = leaf(9000, 128, dtype=single), torch.rand(90_000).requires_grad_()
    gate, gain, dense = (
        leaf(9000, dtype=single),
        leaf(128, dtype=single),
        leaf(5, 128, dtype=single),
    )
    yield lambda: ops.propagate(csr.with_values(weight), x), [x, weight]
    yield lambda: ops.edge_dot(csr, x, x), [x]
    yield lambda: ops.standardize(csr, x, gate=gate, gain=gain, var_floor=0.1), [x, gate, gain]
    yield lambda: ops.dropout(x, 0.3), [x]
    yield lambda: ops.linear(x, dense, gain[:5]), [x, dense, gain]
    heads = leaf(9000, 8, 8, dtype=single)
    for kind in SCORES:
        score, vectors = make_score(kind, heads, heads)
        yield lambda score=score: ops.attend(csr, heads, score, dropout=0.2), [heads, *vectors]


def test_float32_in_parts_agrees_and_ignores_the_thread_count():
    before = torch.get_num_threads()
    try:
        for number, (call, inputs) in enumerate(large_calls()):
            results = []
            for threads in (1, 3):
                torch.set_num_threads(threads)
                torch.manual_seed(5)
                results.append(with_gradients(call(), inputs))
            if number != 4:  # the dense product is torch's own
                assert_all_close(*results, tolerance=0)
            torch.manual_seed(5)
            with ops.use_reference():
                for ours, theirs in zip(results[0], with_gradients(call(), inputs), strict=True):
                    assert (ours - theirs).norm() <= 2e-5 * theirs.norm()
    finally:
        torch.set_num_threads(before)


def test_gradcheck_products_and_standardize():
    torch.manual_seed(0)
    csr = random_csr(0, 5, 7, 20)
    check = torch.autograd.gradcheck
    assert check(
        lambda x, w, b: ops.propagate(csr.with_values(w), x, b), (leaf(7, 3), leaf(20), leaf(3))
    )
    assert check(lambda a, b: ops.edge_dot(csr, a, b), (leaf(5, 3), leaf(7, 3)))
    assert check(
        lambda x, gate, gain: ops.standardize(csr, x, gate=gate, gain=gain, match_rms=True),
        (leaf(7, 3), leaf(5), leaf(3)),
    )


@pytest.mark.parametrize("kind", SCORES)
def test_gradcheck_attend(kind):
    torch.manual_seed(0)
    csr = random_csr(0, 4, 5, 12)
    score, _ = make_score(kind, leaf(4, 5, 2), leaf(5, 5, 2))

    def call(value, weight, *parts):
        return ops.attend(csr.with_values(weight.exp()), value, type(score)(*parts, score[-1]))

    assert torch.autograd.gradcheck(call, (leaf(5, 5, 3), leaf(12), *score[:-1]))
