"""Softmax attention over the entries of each row."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph import CSR
from gcnlab.jit.eager import eager
from gcnlab.ops import reference
from gcnlab.ops.cpu import attention as cpu
from gcnlab.ops.dispatch import (
    matched,
    on_kernels,
    on_triton,
    placed,
    require_shape,
    single,
    widened,
)
from gcnlab.ops.noise import draw_noise
from gcnlab.ops.scores import Score


def attend(
    csr: CSR, value: Tensor, score: Score, *, dropout: float = 0.0, bias: Tensor | None = None
) -> Tensor:
    """out_v = bias + the sum over v's entries u of softmax_u(score(v, u)) * value_u.

    `value` is [columns, heads, channels], `bias` [heads, channels], and the result
    [rows, heads, channels]. The matrix's values multiply the exponentials. `dropout` acts on the
    weights after the softmax. A row with no entries, or only zero values, gets the bias.
    """
    return _attend(csr, value, score, dropout, bias, keep_weights=False)[0]


def attend_with_weights(
    csr: CSR, value: Tensor, score: Score, *, dropout: float = 0.0, bias: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`attend`, and the [entries, heads] weights that it used, in the matrix's order."""
    return _attend(csr, value, score, dropout, bias, keep_weights=True)


@eager
def _attend(
    csr: CSR, value: Tensor, score: Score, dropout: float, bias: Tensor | None, keep_weights: bool
) -> tuple[Tensor, Tensor]:
    _check(csr, value, score, bias)
    csr, noise = placed(csr, value), draw_noise(dropout, value)
    if on_triton(value):
        from gcnlab.ops.cuda import attention as cuda

        features = value.contiguous()
        score = _converted(value, score, features, single)
        weight, bias = single(csr.values, value), single(bias, value)
        out, weights = cuda.attend(csr, features, score, weight, bias, noise, keep_weights)
    else:
        wide = widened(value)
        score = _converted(value, score, wide, matched)
        operands = csr, wide, score, matched(csr.values, wide), matched(bias, wide), noise
        out, weights = (
            cpu.attend(*operands, keep_weights) if on_kernels(wide) else reference.attend(*operands)
        )
    return matched(out, value), matched(weights, value)


def _converted(
    value: Tensor, score: Score, new: Tensor, for_vectors: Callable[[Tensor, Tensor], Tensor]
) -> Score:
    """The score with its query and key made like the `new` value."""
    # One tensor in several roles stays one tensor, so that it gets one gradient buffer.
    features = {id(value): new}
    for x in (score.query, score.key):
        if id(x) not in features:
            features[id(x)] = matched(x, new).contiguous()
    parts: list[Any] = [*score]
    parts[:2] = features[id(score.query)], features[id(score.key)]
    parts[2:-1] = [for_vectors(vector, new) for vector in parts[2:-1]]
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
