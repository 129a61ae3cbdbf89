"""Softmax attention over the entries of each row."""

from typing import Any

import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph import CSR
from gcnlab.jit.eager import eager
from gcnlab.ops import reference
from gcnlab.ops.dispatch import as_weight, choose_kernels, matched, placed, require_shape
from gcnlab.ops.noise import draw_noise
from gcnlab.ops.scores import Score


def attend(
    csr: CSR, value: Tensor, score: Score, *, dropout: float = 0.0, bias: Tensor | None = None
) -> Tensor:
    """Sum each node's incoming messages, weighted by softmax attention.

        out_v = bias + sum over the entries u of row v of softmax_u(score(v, u)) * value_u

    `value` is [columns, heads, channels], `bias` [heads, channels], and the result
    [rows, heads, channels]. The matrix's values multiply the exponentials. `dropout` acts on the
    weights after the softmax. A row with no entries, or only zero values, gets the bias.

    >>> from gcnlab.ops import Dot
    >>> pair = CSR.from_arrays(indptr=[0, 1, 2], indices=[1, 0], columns=2)
    >>> h = torch.randn(2, 4, 8)
    >>> attend(pair, h, Dot(h, h)).shape
    torch.Size([2, 4, 8])
    """
    return _attend(csr, value, score, dropout, bias, keep_weights=False)[0]


def attend_with_weights(
    csr: CSR, value: Tensor, score: Score, *, dropout: float = 0.0, bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Like `attend`, but also return the weights [entries, heads], in the matrix's order."""
    return _attend(csr, value, score, dropout, bias, keep_weights=True)


@eager
def _attend(
    csr: CSR, value: Tensor, score: Score, dropout: float, bias: Tensor | None, keep_weights: bool
) -> tuple[Tensor, Tensor]:
    _check(csr, value, score, bias)
    kernels, features = choose_kernels("attention", value)
    csr = csr.with_values(as_weight(placed(csr, value).values, features))
    score = _converted(score, value, features)
    operands = csr, features, score, as_weight(bias, features), draw_noise(dropout, value)
    out, used = kernels.attend(*operands, keep_weights) if kernels else reference.attend(*operands)
    return matched(out, value), matched(used, value)


def _converted(score: Score, value: Tensor, new: Tensor) -> Score:
    """Convert the score's tensors in the way that `value` was converted to `new`."""
    # One tensor in several roles stays one tensor, so that it gets one gradient buffer.
    features = {id(value): new}
    for x in (score.query, score.key):
        if id(x) not in features:
            features[id(x)] = matched(x, new).contiguous()
    parts: list[Any] = [*score]
    parts[:2] = features[id(score.query)], features[id(score.key)]
    parts[2:-1] = [as_weight(vector, new) for vector in parts[2:-1]]
    return type(score)(*parts)


def _check(csr: CSR, value: Tensor, score: Score, bias: Tensor | None) -> None:
    rows, columns = csr.shape
    require_shape("value", value, columns, None, None)
    require_shape("bias", bias, *value.shape[1:])
    require_shape("key", score.key, columns, value.shape[1], None)
    require_shape("query", score.query, None, *score.key.shape[1:])
    if len(score.query) < rows:
        raise InputError(f"query has {len(score.query):,} rows, and the matrix {rows:,}")
    if 0 in value.shape[1:] or 0 in score.key.shape[1:]:
        raise InputError("attention needs at least one head and one channel")
    for name, vector in zip(score._fields[2:-1], score[2:-1], strict=True):
        require_shape(name, torch.as_tensor(vector), *score.key.shape[1:])
    if csr.has_negative_values():
        raise InputError("edge weights in attention must not be negative")
