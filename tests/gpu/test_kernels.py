"""The Triton kernels against the reference in float64. tests/ops/test_triton.py interprets them."""

import numpy as np
import pytest
import torch

from gcnlab import InputError, ops
from gcnlab.graph import CSR
from gcnlab.ops import noise
from gcnlab.ops.adam import Adam

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, in masked lanes

SINGLE, HALF, BRAIN = torch.float32, torch.float16, torch.bfloat16
TOLERANCES = {SINGLE: 3e-5, HALF: 2e-3, BRAIN: 1.5e-2}
SCORES = {"dot": ops.Dot, "cosine": ops.Cosine, "additive": ops.Additive, "gatv2": ops.GATv2}


def skewed(device):
    """Rectangular, with empty, short, long and hub rows; and such columns too."""
    random = np.random.default_rng(0)
    if device.type == "cpu":
        lengths, columns = np.array([2, 0, 75, 1, 3, 0, 12, 2, 1]), 41
    else:
        lengths, columns = random.lognormal(1, 1.5, 3001).astype(int), 3500
        lengths[[5, 3000]] = 9000, 2049
    indices = random.integers(columns - 1, size=lengths.sum())
    indices[random.random(len(indices)) < (0.76 if device.type == "cpu" else 0.1)] = 4
    return CSR.from_arrays(np.concatenate([[0], lengths.cumsum()]), indices, columns)


def results(call, inputs):
    inputs = [tensor.detach().requires_grad_() for tensor in inputs]
    torch.manual_seed(5)
    outputs = call(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    random, loss = torch.Generator().manual_seed(1), 0
    for out in outputs:
        loss += (out * torch.randn(out.shape, generator=random).bfloat16().to(out)).sum()
    return [*outputs, *torch.autograd.grad(loss, inputs, materialize_grads=True)]


def agree(call, *inputs, slack=1):
    """On a GPU, also that a second call repeats the first bit for bit."""
    dtype = inputs[0].dtype
    if dtype is BRAIN and inputs[0].is_cpu:
        pytest.skip("the interpreter does not round to bfloat16 as a GPU does")
    ours = results(call, inputs)
    with ops.use_reference():
        exact = results(call, [tensor.double() for tensor in inputs])
    for number, (mine, other) in enumerate(zip(ours, exact, strict=True)):
        assert mine.shape == other.shape
        assert (mine - other).norm() <= slack * TOLERANCES[dtype] * other.norm(), number
    if inputs[0].is_cuda:
        assert all(map(torch.equal, ours, results(call, inputs)))
    return ours


@pytest.fixture
def randn(device):
    return lambda *shape, dtype=SINGLE: torch.randn(shape, device=device).to(dtype)


WIDTHS = [(1, SINGLE), (20, SINGLE), (67, SINGLE), (64, HALF), (40, BRAIN)]


@pytest.mark.parametrize(("width", "dtype"), WIDTHS)
def test_products(device, randn, width, dtype):
    csr = skewed(device)
    at_rows, x = (randn(size, width, dtype=dtype) for size in csr.shape)
    weight, bias = randn(csr.num_entries), randn(width)
    out = agree(lambda x, w, b: ops.propagate(csr.with_values(w), x, b), x, weight, bias)[0]
    assert out.dtype is dtype
    if width == 20 or device.type == "cuda":
        fixed = CSR(csr.pattern, weight.cpu())
        agree(lambda x: (ops.propagate(csr, x), ops.propagate(fixed, x)), x)
        agree(lambda a, b: ops.edge_dot(csr, a, b), at_rows, x)


@pytest.mark.parametrize(("width", "dtype"), WIDTHS[1:])
def test_standardize(device, randn, width, dtype):
    csr = skewed(device)
    x, gate, gain = randn(csr.shape[1], width, dtype=dtype), randn(csr.shape[0]), randn(width)
    x[1] = 0

    def gated(x, gate, gain):
        return ops.standardize(csr, x, gate=gate, gain=gain, match_rms=True, var_floor=0.1)

    agree(gated, x, gate, gain)
    if width == 20 or device.type == "cuda":
        agree(lambda x: ops.standardize(csr, x, var_floor=0.01), x, slack=3)
        ours = ops.moments(csr, x)
        with ops.use_reference():
            exact = ops.moments(csr, x.double())
        torch.testing.assert_close(ours, exact, check_dtype=False, atol=1e-4, rtol=1e-4)


def test_standardize_far_from_zero(device, randn):
    csr = skewed(device)
    x = randn(csr.shape[1], 40)
    x[:, 35] += 30_000
    agree(lambda x: ops.standardize(csr, x), x)
    agree(lambda x: ops.batch_norm(x, None, None)[0], x)


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("roles", ["one tensor", "three tensors"])
def test_attend_with_weights_and_dropout(device, randn, kind, roles):
    csr = skewed(device)
    (rows, columns), shared = csr.shape, roles == "one tensor"
    heads, channels, key_channels = (1, 20, 20) if shared else (2, 5, 11)
    weight = randn(csr.num_entries).clamp(min=0)
    weight[: csr.pattern.indptr[1]] = 0
    vectors = [randn(heads, key_channels) for _ in SCORES[kind]._fields[2:-1]]
    features = [randn(columns, heads, channels)]
    if not shared:
        features += [randn(rows + 2, heads, key_channels), randn(columns, heads, key_channels)]
    features[-1][3] = 0

    def call(*inputs):
        value, query, key = inputs[:1] * 3 if shared else inputs[:3]
        weight, bias, *vectors = inputs[len(features) :]
        score = SCORES[kind](query, key, *vectors, 0.3)
        return ops.attend_with_weights(
            csr.with_values(weight), value, score, dropout=0.3, bias=bias
        )

    agree(call, *features, weight, randn(heads, channels), *vectors)


@pytest.mark.parametrize(
    ("kind", "heads", "channels", "dtype"),
    [
        ("additive", 3, 8, SINGLE),
        ("gatv2", 1, 32, HALF),
        ("dot", 4, 32, BRAIN),
        ("cosine", 1, 1433, SINGLE),
    ],
)
def test_attend(device, randn, kind, heads, channels, dtype):
    csr = skewed(device)
    if channels > 99 and device.type == "cpu":
        csr = CSR.from_arrays([0, 2, 7], [0, 1, 2, 2, 1, 0, 2], 3)
    vectors = [randn(heads, channels) for _ in SCORES[kind]._fields[2:-1]]
    query, value = (randn(size, heads, channels, dtype=dtype) for size in csr.shape)

    def call(value, query, *vectors):
        return ops.attend(csr, value, SCORES[kind](query, value, *vectors, 0.2))

    assert agree(call, value, query, *vectors)[0].dtype is dtype


def test_huge_scores_stay_finite_and_a_nan_reaches_only_its_neighbours(device):
    csr = CSR.from_arrays([0, 2, 4, 4], [0, 1, 1, 2], 3)
    x = torch.tensor([300.0, -300, torch.nan], device=device).view(3, 1, 1)
    out = ops.attend(csr, x, ops.Dot(x, x)).flatten().cpu()
    torch.testing.assert_close(out, torch.tensor([300, torch.nan, 0]), equal_nan=True)


@pytest.mark.parametrize(("rows", "columns", "width"), [(0, 0, 4), (0, 3, 4), (3, 3, 4), (3, 3, 0)])
def test_nothing_to_sum(device, randn, rows, columns, width):
    csr, x = CSR.from_arrays([0] * (rows + 1), [], columns), randn(columns, width)
    agree(lambda x, bias: ops.propagate(csr, x, bias), x, randn(width))
    agree(lambda x: ops.edge_dot(csr, x[:rows], x), x)
    if width:
        agree(lambda x, gain: ops.standardize(csr, x, gain=gain, eps=1), x, randn(width), slack=9)
        agree(lambda x: ops.attend(csr, x, ops.Cosine(x, x)), x[:, None])


@pytest.mark.parametrize("dtype", [SINGLE, HALF])
def test_dropout_and_batch_norm(randn, dtype):
    x = randn(37, 61, dtype=dtype).t()
    out = agree(lambda x: ops.dropout(x, 0.3), x)[0]
    assert 0.25 < (out == 0).float().mean() < 0.35
    agree(lambda x: ops.relu_dropout(x, 0.9), x)
    agree(lambda *given: ops.batch_norm(*given, relu=True, dropout=0.2), x, randn(37), randn(37))


@pytest.mark.parametrize("shape", [(1, 2), (140, 7), (700, 5), (9, 600)])
def test_cross_entropy(device, randn, shape):
    scores, labels = 5 * randn(*shape), torch.randint(shape[1], shape[:1], device=device)
    agree(lambda scores: ops.cross_entropy(scores, labels), scores, slack=9)
    assert ops.cross_entropy(scores, labels + shape[1]).isnan()
    assert ops.cross_entropy(scores * torch.nan, labels).isnan()


def test_sparse_features_are_dropped_on_the_device(device, randn):
    features = CSR(skewed(device).pattern, torch.rand(skewed(device).num_entries)).to(device)
    assert ops.dropout(features, 0.5).values.device == device
    agree(lambda w: ops.linear(ops.dropout(features, 0.5), w), randn(4, features.shape[1]))


def test_masks_in_a_stream_depend_on_its_state_alone(device):
    x = torch.ones(4000, device=device)

    def epochs(seed):
        state, masks = torch.full((1,), seed, device=device), []
        for _ in range(2):
            with noise.stream(state):
                masks += [ops.dropout(x, 0.5), ops.dropout(x, 0.5)]
        return torch.stack(masks)

    masks = torch.cat([epochs(0), epochs(1)])
    with ops.use_reference():
        assert torch.equal(masks[:4], epochs(0))
    assert (masks.corrcoef() - torch.eye(8, device=device)).abs().max() < 0.07
    with pytest.raises(InputError, match="one int64"), noise.stream(x):
        pass


def test_what_inference_cached_serves_training(device, randn):
    csr, x = CSR.from_arrays([0, 1, 3], [1, 0, 1], 2, [1.0, 2, 3]), randn(2, 1, 8)

    def call(x):
        return ops.attend(csr, x, ops.Dot(x, x)), ops.propagate(csr, x[:, 0])

    from gcnlab.ops.cuda import launch

    launch._nothing.cache_clear()
    with torch.inference_mode():
        call(x)
    agree(call, x)


def test_a_stream_that_moved_on_before_backward_is_noticed(device):
    x, state = torch.ones(9, device=device, requires_grad=True), torch.tensor([0], device=device)
    with noise.stream(state):
        out = ops.dropout(x, 0.5)
    with noise.stream(state), pytest.raises(RuntimeError, match="modified by an inplace"):
        out.sum().backward()


def test_adam_is_torchs_and_zeroing_its_state_resets_it(randn):
    start, decays = [randn(5, 3).t(), randn(), randn(4), randn(1, 2, 3)], [0.1, 0, 0.1, 0]
    steps = [[randn(*p.shape) for p in start] for _ in range(4)]
    steps[1][2] = None
    ours, theirs = ([p.clone().requires_grad_() for p in start] for _ in range(2))
    groups = [{"params": [p], "weight_decay": d} for p, d in zip(theirs, decays, strict=True)]
    adam, peer = Adam(ours, decays, 0.05), torch.optim.Adam(groups, lr=0.05, foreach=False)
    adam.step(steps[3])
    with torch.no_grad():
        torch._foreach_zero_(adam.state())
        torch._foreach_copy_(ours, start)
    for gradients in steps:
        adam.step(gradients)
        for parameter, gradient in zip(theirs, gradients, strict=True):
            parameter.grad = gradient
        peer.step()
    torch.testing.assert_close(ours, theirs)
