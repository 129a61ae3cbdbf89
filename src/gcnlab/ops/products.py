"""Products with a sparse matrix. Each of the two is the other's gradient."""

from typing import Any

import torch
from torch import Tensor

from gcnlab.graph import CSR
from gcnlab.jit.eager import eager
from gcnlab.ops import dispatch, reference
from gcnlab.ops.buffers import incoming
from gcnlab.ops.cpu.sums import column_sums
from gcnlab.ops.dispatch import as_weight, choose_kernels, matched, require_shape


@eager
def propagate(csr: CSR, x: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `csr @ x + bias`, the weighted sum of each node's incoming messages.

    `csr` is [rows, columns], x [columns, channels], `bias` [channels] and the result
    [rows, channels]. Gradients reach x, `bias` and the matrix's values.

    >>> swap = CSR.from_arrays(indptr=[0, 1, 2], indices=[1, 0], columns=2)
    >>> propagate(swap, torch.tensor([[1.0], [2.0]])).tolist()
    [[2.0], [1.0]]
    """
    require_shape("x", x, csr.shape[1], None)
    require_shape("bias", bias, x.shape[1])
    csr = dispatch.placed(csr, x)
    kernels, features = choose_kernels("products", x)
    operands = features, as_weight(csr.values, features), as_weight(bias, features)
    if kernels is None:
        out = reference.propagate(csr, *operands)
    elif dispatch.needs_gradient(*operands):
        out = _Propagate.apply(kernels, csr, *operands)
    else:
        out = kernels.multiply(csr.pattern, *operands)
    return matched(out, x)


@eager
def edge_dot(csr: CSR, at_rows: Tensor, at_columns: Tensor) -> Tensor:
    """Compute the dot product `<at_rows[v], at_columns[u]>` for each entry (v, u) of `csr`.

    `at_rows` is [rows, channels] and `at_columns` [columns, channels]. The result is [entries],
    in the matrix's order. The matrix's values are ignored.

    >>> swap = CSR.from_arrays(indptr=[0, 1, 2], indices=[1, 0], columns=2)
    >>> edge_dot(swap, torch.ones(2, 3), torch.ones(2, 3)).tolist()
    [3.0, 3.0]
    """
    require_shape("at_rows", at_rows, csr.shape[0], None)
    require_shape("at_columns", at_columns, csr.shape[1], at_rows.shape[1])
    kernels, features = choose_kernels("products", at_rows)
    operands = csr, features, matched(at_columns, features).contiguous()
    out = _EdgeDot.apply(kernels, *operands) if kernels else reference.edge_dot(*operands)
    return matched(out, at_rows)


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: Any, csr: CSR, x: Tensor, weight: Any, bias: Any) -> Any:
        ctx.kernels, ctx.csr = kernels, csr
        ctx.save_for_backward(x if ctx.needs_input_grad[3] else None, weight)
        return kernels.multiply(csr.pattern, x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradient = incoming(gradients[0])
        x, weight = ctx.saved_tensors
        *_, for_x, for_weight, for_bias = ctx.needs_input_grad
        d_x = ctx.kernels.multiply_transposed(ctx.csr, gradient, weight) if for_x else None
        d_weight = ctx.kernels.dots(ctx.csr.pattern, gradient, x) if for_weight else None
        if for_bias and dispatch.on_gpu(gradient):
            return None, None, d_x, d_weight, gradient.sum(0, dtype=torch.float32)
        return None, None, d_x, d_weight, column_sums(gradients[0]) if for_bias else None


class _EdgeDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernels: Any, csr: CSR, at_rows: Tensor, at_columns: Tensor) -> Any:
        ctx.kernels, ctx.csr = kernels, csr.with_values(None)
        ctx.save_for_backward(at_rows, at_columns)
        return kernels.dots(csr.pattern, at_rows, at_columns)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        kernels, csr = ctx.kernels, ctx.csr
        weight = incoming(gradients[0])
        at_rows, at_columns = ctx.saved_tensors
        *_, for_rows, for_columns = ctx.needs_input_grad
        d_rows = kernels.multiply(csr.pattern, at_columns, weight) if for_rows else None
        d_columns = kernels.multiply_transposed(csr, at_rows, weight) if for_columns else None
        return None, None, d_rows, d_columns
