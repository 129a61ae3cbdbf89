"""Products with a sparse matrix."""

from torch import Tensor

from gcnlab.graph import CSR
from gcnlab.jit.eager import eager
from gcnlab.ops import reference
from gcnlab.ops.cpu import products as cpu
from gcnlab.ops.dispatch import (
    matched,
    on_kernels,
    on_triton,
    placed,
    require_shape,
    single,
    widened,
)


@eager
def propagate(csr: CSR, x: Tensor, bias: Tensor | None = None) -> Tensor:
    """`csr @ x + bias`: for each row, the weighted sum of its entries' rows of x.

    x is [columns, channels] and the result [rows, channels]. Gradients reach x, `bias` and the
    matrix's values.
    """
    require_shape("x", x, csr.shape[1], None)
    require_shape("bias", bias, x.shape[1])
    csr = placed(csr, x)
    if on_triton(x):
        from gcnlab.ops.cuda import products as cuda

        return cuda.propagate(csr, x, single(csr.values, x), single(bias, x))
    wide = widened(x)
    compute = cpu.propagate if on_kernels(x) else reference.propagate
    return matched(compute(csr, wide, matched(csr.values, wide), matched(bias, wide)), x)


@eager
def edge_dot(csr: CSR, at_rows: Tensor, at_columns: Tensor) -> Tensor:
    """For each entry (v, u), in the matrix's order, `<at_rows[v], at_columns[u]>`.

    The matrix's values play no part.
    """
    require_shape("at_rows", at_rows, csr.shape[0], None)
    require_shape("at_columns", at_columns, csr.shape[1], at_rows.shape[1])
    if on_triton(at_rows):
        from gcnlab.ops.cuda import products as cuda

        return matched(cuda.edge_dot(csr, at_rows, matched(at_columns, at_rows)), at_rows)
    wide = widened(at_rows)
    compute = cpu.edge_dot if on_kernels(wide) else reference.edge_dot
    return matched(compute(csr, wide, matched(at_columns, wide)), at_rows)
