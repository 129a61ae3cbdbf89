"""The Triton kernels of `propagate` and `edge_dot`."""

import torch
import triton.language as tl
from torch import Tensor

from gcnlab.graph import CSR
from gcnlab.graph.pattern import Pattern
from gcnlab.ops.cuda.language import Pointer, Several, across, aligned, given, kernel, read
from gcnlab.ops.cuda.launch import ceil_div, floats, launch, optional, tiling
from gcnlab.ops.cuda.schedule import assigned, origins, schedule, summed, visit


@kernel
def _sum_rows(
    work: Several,
    shared: int,
    total: int,
    abreast: int,
    weights: Pointer,
    order: Pointer,
    x: Pointer,
    bias: Pointer,
    out: Pointer,
    width: int,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    VECTOR: tl.constexpr,
    UNROLL: tl.constexpr,
) -> None:
    """`order`, if given, says where each entry's weight lies."""
    lanes, width = assigned(work, shared, total, abreast, LANES), aligned(width, VECTOR)
    channel = lanes.group * BLOCK + tl.arange(0, BLOCK)[None, :]
    inside, result = channel < width, tl.zeros((LANES, BLOCK), tl.float32)
    for step in tl.range(lanes.steps, loop_unroll_factor=UNROLL):
        entry, live, node = visit(lanes, step)
        entry = tl.load(order + entry, mask=live & given(order), other=entry)
        weight = tl.load(weights + entry, mask=live & given(weights), other=1)
        result += weight * read(x + node * width + channel, live & inside)
    result = summed(lanes, result, 0, 1, BLOCK) + read(bias + channel, inside & given(bias))
    tl.store(out + lanes.row * width + channel, result, mask=lanes.writes & inside)


@kernel
def _dot_entries(
    rows: Pointer,
    columns: Pointer,
    at_rows: Pointer,
    at_columns: Pointer,
    out: Pointer,
    entries: int,
    width: int,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
    VECTOR: tl.constexpr,
) -> None:
    entry = tl.program_id(0).to(tl.int64) * LANES + tl.arange(0, LANES)[:, None]
    live, width = entry < entries, aligned(width, VECTOR)
    row = tl.load(rows + entry, mask=live, other=0).to(tl.int64)
    node = tl.load(columns + entry, mask=live, other=0).to(tl.int64)
    products = tl.zeros((LANES, BLOCK), tl.float32)
    for first in range(0, width, BLOCK):
        channel = first + tl.arange(0, BLOCK)[None, :]
        mask = live & (channel < width)
        own = read(at_rows + row * width + channel, mask)
        products += own * read(at_columns + node * width + channel, mask)
    tl.store(out + entry, across(products), mask=live)


def multiply(
    pattern: Pattern,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None = None,
    order: Tensor | None = None,
) -> Tensor:
    width = x.shape[1]
    out, tile = x.new_empty(pattern.shape[0], width), tiling(x, width)
    operands = optional(weight, x), optional(order, x, torch.int32), x, optional(bias, x), out
    groups = ceil_div(width, tile["BLOCK"])
    schedule(pattern, x).run(_sum_rows, groups, 1, *operands, width, **tile)
    return out


def multiply_transposed(csr: CSR, x: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None or (csr.fixed and not weight.requires_grad):
        transposed = csr.transposed()
        return multiply(transposed.pattern, x, transposed.values)
    return multiply(csr.pattern.transposed[0], x, weight, order=origins(csr.pattern, x))


def dots(pattern: Pattern, at_rows: Tensor, at_columns: Tensor) -> Tensor:
    device, width, entries = at_rows.device, at_rows.shape[1], len(pattern.indices)
    rows = pattern.cached(
        ("rows", device), lambda: torch.as_tensor(pattern.entry_rows(), device=device)
    )
    out, tile = floats(at_rows, entries), tiling(at_rows, width)
    operands = rows, schedule(pattern, out).indices, at_rows, at_columns, out, entries, width
    launch(_dot_entries, (ceil_div(entries, tile["LANES"]),), out, *operands, **tile)
    return out
