"""Feeding the attention loops from autograd."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gcnlab.graph import CSR
from gcnlab.graph.pattern import Array, Pattern
from gcnlab.jit.kernel import Kernel, lanes_for
from gcnlab.jit.tape import do
from gcnlab.jit.threads import even_bounds, run_parts, sum_parts
from gcnlab.ops.cpu import attention_loops as loops
from gcnlab.ops.cpu.attention_scores import ADDITIVE, COSINE, DOT, GATV2, node_terms
from gcnlab.ops.cpu.buffers import array, empty, incoming, optional
from gcnlab.ops.noise import Noise
from gcnlab.ops.scores import Additive, Cosine, Dot, GATv2, Score, vectors_of

_KINDS = {Dot: DOT, Cosine: COSINE, Additive: ADDITIVE, GATv2: GATV2}


def _flat(x: Array) -> Array:
    return x.reshape(len(x), x.shape[1] * x.shape[2])


class _Plan(NamedTuple):
    """Everything about a call that is not a tensor."""

    pattern: Pattern
    kind: int
    constant: float
    noise: Noise
    keep_weights: bool
    heads: int
    lanes: int
    owners: tuple[int, ...]  # of value, key and query: the first of them that is the same tensor

    def compiled(self, kernel: Kernel, like: Array) -> Any:
        heads = lanes_for(self.heads, most=8, least=1)
        return kernel.compiled(like.dtype, SCORE=self.kind, LANES=self.lanes, HEADS=heads)

    def terms(self, x: Array, vector: Array) -> Tensor:
        terms = empty(x, len(x) if self.kind in (COSINE, ADDITIVE) else 0, self.heads)
        if len(terms):
            loop = node_terms.compiled(x.dtype, SCORE=self.kind, LANES=self.lanes)
            run_parts(loop, even_bounds(*x.shape), x, vector, terms)
        return torch.from_numpy(terms)

    def by_rows(self, kernel: Kernel, like: Array, *args: Any) -> Any:
        """The kernel as a function of a span of rows, with a scratch array of its own."""
        loop, longest = self.compiled(kernel, like), self.pattern.longest_row

        def run(start: int, stop: int, *last: Array) -> None:
            loop(start, stop, *args, empty(like, longest, self.heads), *last)

        return run


def _arrays(features: Any, vectors: Any) -> tuple[list[Array], list[Array]]:
    flat = [_flat(array(x)) for x in features]
    return flat, [optional(vector, flat[0]).reshape(1, -1) for vector in vectors]


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: _Plan, *inputs: Any) -> tuple[Tensor, Tensor]:
        """Takes value, key, query, the key's vector, the query's vector, weight and bias."""
        (value, keys, queries), vectors = _arrays(inputs[:3], inputs[3:5])
        weight, bias = inputs[5:]
        pattern, entries = plan.pattern, len(plan.pattern.indices)
        key_terms = plan.terms(keys, vectors[0])
        alike = plan.kind == COSINE and plan.owners[1] == plan.owners[2]
        query_terms = key_terms if alike else plan.terms(queries, vectors[1])
        out = empty(value, pattern.shape[0], *inputs[0].shape[1:])
        softmax = empty(value, entries, plan.heads)
        used = empty(value, entries * plan.keep_weights, plan.heads)
        run = plan.by_rows(
            loops.forward,
            value,
            (pattern.indptr, pattern.indices, optional(weight, value)),
            (queries, array(query_terms), vectors[1]),
            (keys, array(key_terms), vectors[0]),
            plan.constant,
            value,
            plan.noise,
            np.zeros(value.shape[1], value.dtype) if bias is None else array(bias).ravel(),
            softmax,
            used,
            _flat(out),
        )
        run_parts(run, pattern.bounds(2 * value.shape[1]))
        ctx.plan = plan
        ctx.save_for_backward(*inputs[:6], key_terms, query_terms, torch.from_numpy(softmax))
        return torch.from_numpy(out), torch.from_numpy(used)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient, d_used = _flat(incoming(gradients[0])), array(gradients[1])
        plan, saved = ctx.plan, ctx.saved_tensors
        (value, keys, queries), vectors = _arrays(saved[:3], saved[3:5])
        key_terms, query_terms, softmax = map(array, saved[6:])
        key, query = (keys, key_terms, vectors[0]), (queries, query_terms, vectors[1])
        pattern, (transposed, rank) = plan.pattern, plan.pattern.transposed
        *_, for_weight, for_bias = ctx.needs_input_grad

        owned = {owner: empty(value, *saved[owner].shape) for owner in {*plan.owners}}
        d_value, d_key, d_query = (_flat(owned[owner]) for owner in plan.owners)
        do(d_query[pattern.shape[0] :].fill, 0)
        written = tuple(pattern.shape[0] * (plan.owners[role] == plan.owners[2]) for role in (1, 0))
        by_column = empty(value, 2 * len(rank), plan.heads)
        d_weight = empty(value, len(rank) * for_weight)
        do(d_weight.fill, 0)
        structure = pattern.indptr, pattern.indices, optional(saved[5], value)
        inputs = structure, query, key, plan.constant, value, plan.noise, softmax
        outputs = rank, by_column, d_weight, d_query
        run = plan.by_rows(loops.backward_rows, value, *inputs, gradient, d_used, *outputs)
        d_query_vector = sum_parts(run, pattern.bounds(2 * value.shape[1]), vectors[1])
        d_key_vector = sum_parts(
            plan.compiled(loops.backward_columns, value),
            transposed.bounds(2 * value.shape[1]),
            vectors[0],
            *(transposed.indptr, transposed.indices, queries, key, plan.constant),
            *(gradient, by_column, d_key, d_value, written),
        )
        if plan.kind == GATV2:  # one vector, whose whole gradient each pass computes
            do(d_query_vector.fill, 0)
        return (
            None,
            *(torch.from_numpy(owned[role]) if role in owned else None for role in range(3)),
            *(
                None if vector is None else torch.from_numpy(d_vector).view(vector.shape)
                for vector, d_vector in zip(saved[3:5], (d_key_vector, d_query_vector), strict=True)
            ),
            torch.from_numpy(d_weight) if for_weight else None,
            gradients[0].sum(0) if for_bias else None,
        )


def attend(
    csr: CSR,
    value: Tensor,
    score: Score,
    weight: Tensor | None,
    bias: Tensor | None,
    noise: Noise,
    keep_weights: bool,
) -> tuple[Tensor, Tensor]:
    features = value, score.key, score.query
    owners = tuple([id(x) for x in features].index(id(x)) for x in features)
    heads, lanes = value.shape[1], lanes_for(value.shape[2], most=32)
    kind, constant = _KINDS[type(score)], float(score[-1])
    plan = _Plan(csr.pattern, kind, constant, noise, keep_weights, heads, lanes, owners)
    result: tuple[Tensor, Tensor] = _Attend.apply(plan, *features, *vectors_of(score), weight, bias)
    return result
