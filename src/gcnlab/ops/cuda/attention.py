"""The autograd function that calls the Triton kernels of attention."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from gcnlab.graph import CSR
from gcnlab.graph.pattern import Pattern
from gcnlab.ops.buffers import incoming
from gcnlab.ops.cuda import attention_loops as loops
from gcnlab.ops.cuda.dropout import unpacked
from gcnlab.ops.cuda.launch import floats, optional, tiling
from gcnlab.ops.cuda.schedule import origins, schedule
from gcnlab.ops.noise import Noise
from gcnlab.ops.scores import SCORE_TYPES, Score, vectors_of


class _Plan(NamedTuple):
    """Everything about a call that is not a tensor."""

    pattern: Pattern
    kind: int
    constant: float
    noise: tuple[int, int, float]
    keep_weights: bool
    keyed: bool  # the keys are not the values
    queried: bool  # the queries are the keys
    plain: bool  # no edge weights and no dropout

    def run(self, which: Any, inputs: tuple[Tensor, ...], *operands: Any) -> None:
        value, key = inputs[:2]
        by_column = which is loops.BACKWARD_COLUMNS
        widths = value.shape[2], key.shape[2]
        scalars = self.pattern.shape[0] * self.queried, *widths, self.constant, *self.noise
        constants = {"PASS": which.value, "SCORE": self.kind, "KEYED": self.keyed}
        constants["PLAIN"] = self.plain
        constants |= tiling(value, *widths, whole=True)
        work = schedule(self.pattern.transposed[0] if by_column else self.pattern, value)
        groups = value.shape[1], loops.SUMS.value
        work.run(loops.attention, *groups, inputs, operands, *scalars, **constants)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: _Plan, state: Tensor, *given: Any) -> tuple[Tensor, Tensor]:
        """Takes value, key, query, the key's vector, the query's vector, weight and bias."""
        value, (rows, _), entries = given[0], plan.pattern.shape, len(plan.pattern.indices)
        *tensors, bias = (optional(tensor, value) for tensor in given)
        inputs = *tensors, floats(value, rows, value.shape[1], 4), state
        out = value.new_empty(rows, *value.shape[1:])
        used = floats(value, entries * plan.keep_weights, value.shape[1])
        plan.run(loops.FORWARD, inputs, bias, out)
        if plan.keep_weights:
            plan.run(loops.WEIGHTS, inputs, used)
        ctx.plan = plan
        ctx.save_for_backward(*inputs)
        ctx.set_materialize_grads(plan.keep_weights)
        return out, used

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        plan, inputs = ctx.plan, ctx.saved_tensors
        if gradients[0] is None:
            return (None,) * len(ctx.needs_input_grad)
        (value, key, query), pattern = inputs[:3], plan.pattern
        gradient, rows = incoming(gradients[0]), pattern.shape[0]
        d_used = incoming(gradients[1]) if plan.keep_weights else None
        *_, for_key_vector, for_query_vector, for_weight, for_bias = ctx.needs_input_grad

        d_key = torch.empty_like(key)
        d_query = d_key if plan.queried else torch.empty_like(query)
        if not plan.queried and len(query) > rows:
            d_query[rows:] = 0
        to_vector = floats(key, rows, *key.shape[1:]) if for_query_vector else None
        plan.run(loops.BACKWARD_ROWS, inputs, gradient, d_used, d_query, optional(to_vector, key))
        d_query_vector = None if to_vector is None else to_vector.sum(0)
        del to_vector

        d_value = torch.empty_like(value) if plan.keyed else d_key
        to_vector = floats(key, *key.shape) if for_key_vector else None
        d_weights = floats(value, len(pattern.indices), value.shape[1]) if for_weight else None
        by_entry = plan.keep_weights or not plan.plain
        order = optional(origins(pattern, key) if by_entry else None, key, torch.int32)
        outputs = d_value, d_key, optional(to_vector, key), d_weights
        plan.run(loops.BACKWARD_COLUMNS, inputs, gradient, d_used, order, *outputs)
        return (
            *(None, None, d_value, d_key if plan.keyed else None),
            None if plan.queried else d_query,
            None if to_vector is None else to_vector.sum(0),
            d_query_vector,
            None if d_weights is None else d_weights.sum(1),
            gradient.sum(0, dtype=torch.float32) if for_bias else None,
        )


def attend(
    csr: CSR, value: Tensor, score: Score, bias: Tensor | None, noise: Noise, keep_weights: bool
) -> Any:
    state, scalars = unpacked(noise, value)
    kind = SCORE_TYPES.index(type(score))
    roles = score.key is not value, score.query is score.key, csr.values is None and not noise[1]
    plan = _Plan(csr.pattern, kind, float(score[-1]), scalars, keep_weights, *roles)
    operands = value, score.key, score.query, *vectors_of(score), csr.values, bias
    return _Attend.apply(plan, state, *operands)
