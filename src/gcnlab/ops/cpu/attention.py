"""The autograd function that calls the Numba kernels of attention."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gcnlab.graph import CSR
from gcnlab.graph.pattern import Array, Pattern
from gcnlab.jit.kernel import Kernel, lanes_for
from gcnlab.jit.tape import do
from gcnlab.jit.threads import even_bounds, run_parts, sum_parts
from gcnlab.ops.buffers import array, empty, incoming, optional
from gcnlab.ops.cpu import attention_loops as loops
from gcnlab.ops.cpu.attention_scores import ADDITIVE, COSINE, GATV2, node_terms
from gcnlab.ops.noise import Noise
from gcnlab.ops.scores import SCORE_TYPES, Score, vectors_of


def _flat(x: Array) -> Array:
    return x.reshape(len(x), x.shape[1] * x.shape[2])


def _arrays(tensors: Any) -> list[Array]:
    """Value, key, query and the two vectors, with their heads side by side."""
    features = [_flat(array(x)) for x in tensors[:3]]
    return features + [optional(vector, features[0]).reshape(1, -1) for vector in tensors[3:5]]


class _Plan(NamedTuple):
    """Everything about a call that is not a tensor."""

    pattern: Pattern
    kind: int
    constant: float
    noise: Noise
    keep_weights: bool
    heads: int
    lanes: int
    owners: tuple[int, ...]  # for value, key and query, the first of the three that is that tensor

    def compiled(self, kernel: Kernel, like: Array) -> Any:
        heads = lanes_for(self.heads, most=8, least=1)
        return kernel.compiled(like.dtype, SCORE=self.kind, LANES=self.lanes, HEADS=heads)

    def terms(self, x: Array, vector: Array) -> Tensor:
        terms = empty(x, len(x) if self.kind in (COSINE, ADDITIVE) else 0, self.heads)
        if len(terms):
            loop = node_terms.compiled(x.dtype, SCORE=self.kind, LANES=self.lanes)
            run_parts(loop, even_bounds(*x.shape), x, vector, terms)
        return torch.from_numpy(terms)

    def inputs(self, query: Any, key: Any, value: Array, weight: Tensor | None) -> Any:
        csr = self.pattern.indptr, self.pattern.indices, optional(weight, value)
        return *csr, query, key, self.constant, value, self.noise

    def by_rows(self, kernel: Kernel, like: Array, *args: Any) -> Any:
        """Wrap a kernel so that each range of rows gets its own scratch array."""
        loop, longest = self.compiled(kernel, like), self.pattern.longest_row

        def run(start: int, stop: int, *last: Array) -> None:
            loop(start, stop, *args, empty(like, longest, self.heads), *last)

        return run


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: _Plan, *tensors: Any) -> tuple[Tensor, Tensor]:
        """Takes value, key, query, the key's vector, the query's vector, weight and bias."""
        value, keys, queries, key_vector, query_vector = _arrays(tensors)
        pattern, entries = plan.pattern, len(plan.pattern.indices)
        key_terms = plan.terms(keys, key_vector)
        alike = plan.kind == COSINE and plan.owners[1] == plan.owners[2]
        query_terms = key_terms if alike else plan.terms(queries, query_vector)
        out = empty(value, pattern.shape[0], *tensors[0].shape[1:])
        softmax = empty(value, entries, plan.heads)
        used = empty(value, entries * plan.keep_weights, plan.heads)
        query = queries, array(query_terms), query_vector
        key = keys, array(key_terms), key_vector
        inputs = plan.inputs(query, key, value, weight=tensors[5])
        bias = np.zeros(value.shape[1], value.dtype) if tensors[6] is None else array(tensors[6])
        run = plan.by_rows(loops.forward, value, inputs, bias.ravel(), (softmax, used, _flat(out)))
        run_parts(run, pattern.bounds(2 * value.shape[1]))
        ctx.plan = plan
        ctx.save_for_backward(*tensors[:6], key_terms, query_terms, torch.from_numpy(softmax))
        return torch.from_numpy(out), torch.from_numpy(used)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient, d_used = _flat(array(incoming(gradients[0]))), array(gradients[1])
        plan, saved = ctx.plan, ctx.saved_tensors
        value, keys, queries, key_vector, query_vector = _arrays(saved)
        key_terms, query_terms, softmax = map(array, saved[6:])
        key, query = (keys, key_terms, key_vector), (queries, query_terms, query_vector)
        pattern, (transposed, rank) = plan.pattern, plan.pattern.transposed
        *_, for_weight, for_bias = ctx.needs_input_grad

        owned = {owner: empty(value, *saved[owner].shape) for owner in {*plan.owners}}
        d_value, d_key, d_query = (_flat(owned[owner]) for owner in plan.owners)
        do(d_query[pattern.shape[0] :].fill, 0)
        by_column = empty(value, 2 * len(rank), plan.heads)
        d_weight = empty(value, len(rank) * for_weight)
        do(d_weight.fill, 0)
        inputs = plan.inputs(query, key, value, weight=saved[5]), (softmax, gradient, d_used, rank)
        run = plan.by_rows(loops.backward_rows, value, *inputs, (by_column, d_weight, d_query))
        d_query_vector = sum_parts(run, pattern.bounds(2 * value.shape[1]), query_vector)

        written = tuple(pattern.shape[0] * (plan.owners[role] == plan.owners[2]) for role in (1, 0))
        read = transposed.indptr, transposed.indices, queries, key, plan.constant, gradient
        operands = read, by_column, (d_key, d_value), written
        run = plan.compiled(loops.backward_columns, value)
        d_key_vector = sum_parts(run, transposed.bounds(2 * value.shape[1]), key_vector, *operands)
        if plan.kind == GATV2:  # one vector, whose whole gradient each pass computes
            do(d_query_vector.fill, 0)
        return (
            None,
            *(torch.from_numpy(owned[role]) if role in owned else None for role in range(3)),
            None if saved[3] is None else torch.from_numpy(d_key_vector).view_as(saved[3]),
            None if saved[4] is None else torch.from_numpy(d_query_vector).view_as(saved[4]),
            torch.from_numpy(d_weight) if for_weight else None,
            gradients[0].sum(0) if for_bias else None,
        )


def attend(
    csr: CSR, value: Tensor, score: Score, bias: Tensor | None, noise: Noise, keep_weights: bool
) -> Any:
    features = value, score.key, score.query
    owners = tuple([id(x) for x in features].index(id(x)) for x in features)
    heads, lanes = value.shape[1], lanes_for(value.shape[2], most=32)
    kind, constant = SCORE_TYPES.index(type(score)), float(score[-1])
    plan = _Plan(csr.pattern, kind, constant, noise, keep_weights, heads, lanes, owners)
    return _Attend.apply(plan, *features, *vectors_of(score), csr.values, bias)
