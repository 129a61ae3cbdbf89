"""Load balancing for graphs with skewed degrees, with a deterministic order of summation.

A task is a run of one row's entries. A program has many lanes, and each lane sums for one task
and one group of channels: a head, or a slice of a wide row.

- A short row is one lane's task. Rows go longest first, so a program's lanes end together.
- A long row is shared by all the lanes of a program, which then add up their sums.
- A hub is cut into `PARTS` long rows, whose sums a second launch adds up.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
import triton.language as tl
from torch import Tensor

from gcnlab.graph.pattern import Array, Pattern
from gcnlab.ops.cuda.language import Pointer, Scalar, Several, Tile, helper, read
from gcnlab.ops.cuda.launch import ceil_div, floats, launch, optional

PARTS = tl.constexpr(64)
_UNROLL = 2
# A group this wide fills a cache line. Such groups run in turn, so each has the cache to itself.
_IN_TURN = 32


def _limits(entries: int) -> tuple[int, int]:
    """The longest row that one lane, and one program, can take without delaying the rest."""
    return min(max(entries >> 15, 16), 128), min(max(entries >> 12, 2048), 2**16 - 2)


def _tasks(pattern: Pattern) -> tuple[Array, int, int]:
    """Build the table of tasks, each (row, start, stop, slot).

    Also returns how many tasks take a whole program, and how many hubs there are.
    A hub's part has a positive slot, 1 plus its number. Last come the hubs themselves, each with
    its first part's slot, negated.
    """
    lengths, (short, long) = pattern.row_lengths(), _limits(len(pattern.indices))
    # NumPy sorts 16 bits in linear time.
    rows = np.argsort(~np.minimum(lengths, long + 1).astype(np.uint16), kind="stable")
    table = np.zeros((len(rows), 4), np.int32)
    table[:, 0], table[:, 1], table[:, 2] = rows, pattern.indptr[rows], pattern.indptr[rows + 1]
    hubs, count = table[: np.count_nonzero(lengths > long)], PARTS.value
    cuts = hubs[:, 1:2] + (hubs[:, 2:3] - hubs[:, 1:2]) * np.arange(count + 1) // count
    parts = hubs.repeat(count, 0)
    parts[:, 1], parts[:, 2] = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
    parts[:, 3] = 1 + np.arange(len(parts))
    hubs[:, 2], hubs[:, 3] = hubs[:, 1], -parts[::count, 3]
    shared = len(parts) + int(np.count_nonzero(lengths > short)) - len(hubs)
    return np.concatenate([parts, table[len(hubs) :], hubs]), shared, len(hubs)


class Schedule:
    """A pattern's tasks and column indices on a device."""

    def __init__(self, pattern: Pattern, device: torch.device) -> None:
        table, self._shared, hubs = _tasks(pattern)
        self._tasks, self._hubs = torch.as_tensor(table, device=device).split(
            [len(table) - hubs, hubs]
        )
        self.indices = torch.tensor(pattern.indices, device=device)

    def run(self, kernel: Any, groups: int, sums: int, *args: Any, **constants: Any) -> None:
        """Launch a kernel over the tasks. `sums` is how many tiles each lane accumulates."""
        like, hubs, block = self.indices, self._hubs.shape[0], constants["BLOCK"]
        scratch = floats(like, hubs * PARTS.value, groups, sums, block) if hubs else None
        abreast = 1 if block >= _IN_TURN else max(groups, 1)
        constants["UNROLL"] = _UNROLL
        for tasks, shared in ((self._tasks, self._shared), (self._hubs, hubs)):
            total = tasks.shape[0]
            programs = shared * abreast + ceil_div((total - shared) * abreast, constants["LANES"])
            work = tasks, self.indices, optional(scratch, like)
            grid = programs, groups // abreast
            launch(kernel, grid, like, work, shared, total, abreast, *args, **constants)


def schedule(pattern: Pattern, like: Tensor) -> Schedule:
    return pattern.cached(("schedule", like.device), lambda: Schedule(pattern, like.device))


def origins(pattern: Pattern, like: Tensor) -> Tensor:
    """For each entry of the transpose, its position in the pattern."""

    def build() -> Tensor:
        rank = pattern.transposed[1]
        inverse = np.empty_like(rank)
        inverse[rank] = np.arange(len(rank), dtype=rank.dtype)
        return torch.as_tensor(inverse, device=like.device)

    return pattern.cached(("origins", like.device), build)


class Lanes(NamedTuple):
    """What a program's lanes work on."""

    row: Tile
    group: Tile
    start: Tile
    length: Tile
    valid: Tile
    writes: Tile  # whether the lane stores its row's result
    lane: Tile
    groups: Scalar
    steps: Scalar
    stride: Scalar
    together: Scalar  # whether all the lanes share one task
    slot: Scalar
    indices: Pointer
    scratch: Pointer


@helper
def assigned(work: Several, shared: int, total: int, abreast: int, LANES: tl.constexpr) -> Lanes:
    tasks, indices, scratch = work
    program, lane = tl.program_id(0), tl.arange(0, LANES)[:, None]
    together = program < shared * abreast
    first = tl.where(together, program, shared * abreast + (program - shared * abreast) * LANES)
    item = first + tl.where(together, 0, lane)
    valid = item // abreast < total
    task = tasks + 4 * (item // abreast).to(tl.int64)
    row = tl.load(task, mask=valid, other=0).to(tl.int64)
    start = tl.load(task + 1, mask=valid, other=0) + tl.where(together, lane, 0)
    length = tl.load(task + 2, mask=valid, other=0) - start
    longest = tasks + 4 * (first // abreast).to(tl.int64)
    stride, slot = tl.where(together, LANES, 1), tl.load(longest + 3)
    steps = (tl.load(longest + 2) - tl.load(longest + 1) + stride - 1) // stride
    writes = valid & (tl.where(together, lane, 0) == 0) & (slot <= 0)
    group, groups = tl.program_id(1) * abreast + item % abreast, tl.num_programs(1) * abreast
    return Lanes(
        row, group, start, length, valid, writes, lane,
        groups, steps, stride, together, slot, indices, scratch,
    )  # fmt: skip


@helper
def visit(lanes: Lanes, step: int) -> tuple[Tile, Tile, Tile]:
    """Each lane's entry at this step, whether it has one, and the entry's column."""
    entry, live = lanes.start + step * lanes.stride, step * lanes.stride < lanes.length
    return entry, live, tl.load(lanes.indices + entry, mask=live, other=0).to(tl.int64)


@helper
def kept_at(lanes: Lanes, part: Tile, which: int, SUMS: tl.constexpr, BLOCK: tl.constexpr) -> Any:
    """Where one of a hub's tiles lies in the scratch buffer, for a part counted from the slot."""
    place = (tl.abs(lanes.slot) - 1 + part).to(tl.int64) * lanes.groups + lanes.group
    return lanes.scratch + (place * SUMS + which) * BLOCK


@helper
def summed(lanes: Lanes, x: Tile, which: int, SUMS: tl.constexpr, BLOCK: tl.constexpr) -> Tile:
    """The whole row's sum, given each lane's. `which` numbers the kernel's `SUMS` sums."""
    if lanes.together:
        channel = tl.arange(0, x.shape[1])[None, :]
        if lanes.slot < 0:
            for first in range(0, PARTS, x.shape[0]):
                part = first + lanes.lane
                x += read(kept_at(lanes, part, which, SUMS, BLOCK) + channel, part < PARTS)
        x = tl.broadcast_to(tl.sum(x, 0, keep_dims=True), x.shape)
        if lanes.slot > 0:
            tl.store(kept_at(lanes, 0, which, SUMS, BLOCK) + channel, x, mask=lanes.lane == 0)
    return x
