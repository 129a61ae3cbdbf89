"""The state of a sliding window: the features that each node's last neighbours had."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph import CSR
from gcnlab.graph.pattern import Array, Pattern
from gcnlab.graph.window import Queues, StoredNeighbors

STATE_KEYS = ("degree", "features", "time", "last_events", "last_features")

# Each page is twice the one before, so that the store grows without ever being copied.
_PAGE_STARTS = 1024 * (2 ** np.arange(23) - 1)
# A query gathers about this many numbers at a time.
_GATHERED = 1 << 23


def _rows(x: Tensor, rows: Array) -> Tensor:
    return x.index_select(0, torch.from_numpy(rows.astype(np.int64)).to(x.device))


def _pair_order(ends: Array) -> Array:
    keys: Array = ends[:, 0].astype(np.int64) << 31 | ends[:, 1]
    return keys


def _in_order(ends: Array, time: Array) -> Array:
    """Sort events by time, then by ends. Streams are nearly sorted, which one key exploits."""
    order = np.argsort(time, kind="stable")
    moments = np.append(0, np.cumsum(np.diff(time[order]) != 0))
    bits = int(ends.max(initial=0)).bit_length()
    if int(moments[-1]).bit_length() + 2 * bits > 63:
        return np.lexsort((_pair_order(ends), time))
    keys = (moments << bits | ends[:, 0][order]) << bits | ends[:, 1][order]
    return np.take(order, np.argsort(keys, kind="stable"))


class _Pages:
    """Rows of features, by slot."""

    def __init__(self) -> None:
        self._pages: list[Tensor] = []

    def write(self, slots: Array, x: Tensor, rows: Array) -> None:
        parts, rank = self._by_page(slots)
        ordered = np.empty_like(rows)
        ordered[rank] = rows
        for number, start, offsets in parts:
            while len(self._pages) <= number:
                self._pages.append(x.new_empty(1024 << len(self._pages), x.shape[1]))
            page = self._pages[number]
            page = self._pages[number] = page.to(x.device, torch.promote_types(page.dtype, x.dtype))
            values = _rows(x, ordered[start : start + len(offsets)]).to(page.dtype)
            page.index_copy_(0, torch.from_numpy(offsets.astype(np.int64)).to(x.device), values)

    def read(self, slots: Array) -> tuple[list[Tensor], Array]:
        """Blocks of rows, and where each slot is once they are joined."""
        parts, rank = self._by_page(slots)
        return [_rows(self._pages[number], offsets) for number, _, offsets in parts], rank

    @staticmethod
    def _by_page(slots: Array) -> tuple[list[tuple[int, int, Array]], Array]:
        page = np.frexp((slots >> 10) + 1)[1] - 1
        shape = len(_PAGE_STARTS), 0
        pages, rank = Pattern.from_pairs(page, slots - _PAGE_STARTS[page], shape)
        spans = enumerate(pairwise(pages.indptr.tolist()))
        return [(n, low, pages.indices[low:high]) for n, (low, high) in spans if low < high], rank


class _Held(NamedTuple):
    ends: Array  # [events, 2]
    features: Tensor  # [events, 2, channels]: what each end takes from the other


class FeatureWindow:
    """Each node's stored features. The latest time's events wait outside the queues, because more
    may arrive that sort before them, and a query at that same time must not see them."""

    def __init__(self, size: int, channels: int) -> None:
        self.time: float | None = None
        self._queues, self._pages, self._channels = Queues(size), _Pages(), channels
        self._held: list[_Held] = []

    @torch.inference_mode(False)
    def add(self, x: Tensor, rows: Array, ends: Array, time: Array) -> None:
        """Store events. `ends` [events, 2] has their nodes, and `rows` those nodes' rows of x."""
        order = _in_order(ends, time) if len(time) else np.arange(0)
        if not len(order := order[(ends[:, 0] != ends[:, 1])[order]]):
            return
        rows, ends, time = rows.take(order, 0), ends.take(order, 0), time[order]
        self.require_not_before(time[0].item(), "an event")
        x, senders = x.detach(), rows[:, ::-1]

        def hold(part: slice) -> None:
            if len(ends[part]):
                features = _rows(x, senders[part].reshape(-1)).view(-1, 2, self._channels)
                self._held.append(_Held(ends[part].copy(), features))

        tied = 0 if self.time is None else time.searchsorted(self.time, "right")
        hold(slice(tied))
        if tied < len(time):
            held, last = self._ordered_held(), time.searchsorted(time[-1])
            self._push(held.ends, held.features.flatten(0, 1), np.arange(held.ends.size))
            self._push(ends[tied:last], x, senders[tied:last])
            self._held, self.time = [], time[-1].item()
            hold(slice(last, None))

    def require_not_before(self, time: float, what: str) -> None:
        if self.time is not None and time < self.time:
            raise InputError(
                f"{what} at time {time} is older than the window, which has reached {self.time}; "
                "keep to the order of time, or call reset_window()"
            )

    def _push(self, ends: Array, x: Tensor, rows: Array) -> None:
        slots = self._queues.push(ends.reshape(-1))
        kept = slots >= 0
        self._pages.write(slots[kept], x, rows.reshape(-1)[kept])

    def _ordered_held(self) -> _Held:
        if not self._held:
            return self._nothing()
        ends = np.concatenate([held.ends for held in self._held])
        order = np.argsort(_pair_order(ends), kind="stable")
        device = self._held[-1].features.device
        features = torch.cat([held.features.to(device) for held in self._held])
        return _Held(ends[order], _rows(features, order))

    def _nothing(self) -> _Held:
        return _Held(np.empty((0, 2), np.int32), torch.empty(0, 2, self._channels))

    def around(
        self, x: Tensor, nodes: Array, time: float | None
    ) -> Iterator[tuple[Tensor, StoredNeighbors]]:
        """Yield each chunk of x joined with its stored features, and its neighbourhoods.

        Only events before `time` count, or all if it is None.
        """
        queues = self._queues
        held = self._nothing() if time is not None and time == self.time else self._ordered_held()
        pushes = np.argsort(held.ends.reshape(-1), kind="stable")
        receivers = held.ends.reshape(-1)[pushes]
        seen = queues.seen + np.count_nonzero(queues.degree(np.unique(receivers)) == 0)
        mean_degree = (queues.pushes + len(pushes)) / max(int(seen), 1)
        stops = receivers.searchsorted(nodes, "right")
        waiting = stops - receivers.searchsorted(nodes)
        degree, fresh = queues.degree(nodes) + waiting, np.minimum(waiting, queues.size)

        cost = np.cumsum(np.minimum(degree, queues.size) + 1) * self._channels
        cuts = np.flatnonzero(np.diff(cost // _GATHERED)) + 1
        for part in map(slice, [0, *cuts], [*cuts, len(nodes)]):
            own, new = x[part], fresh[part]
            old, slots = queues.slots(nodes[part], queues.size - new)
            blocks, rank = self._pages.read(slots)
            latest = pushes[(stops[part] - new.cumsum()).repeat(new) + np.arange(new.sum())]
            blocks.append(_rows(held.features.flatten(0, 1), latest))
            joined = torch.cat([own, *(block.to(own) for block in blocks)])
            owners = np.tile(np.arange(len(own)), 2).repeat(np.concatenate([old, new]))
            columns = len(own) + np.concatenate([rank, len(rank) + np.arange(len(latest))])
            members = CSR(Pattern.from_pairs(owners, columns, (len(own), len(joined)))[0])
            yield joined, StoredNeighbors(members, degree[part], mean_degree)

    def state(self) -> dict[str, Tensor]:
        """Return the state dict, which does not depend on how the events were batched."""
        degree, held = self._queues.degree(), self._ordered_held()
        blocks, rank = self._pages.read(self._queues.slots(np.arange(len(degree)), 2**31)[1])
        return {
            "degree": torch.from_numpy(degree),
            "features": _rows(
                torch.cat([held.features[:0, 0].cpu(), *map(Tensor.cpu, blocks)]), rank
            ),
            "time": torch.from_numpy(np.array([] if self.time is None else [self.time])),
            "last_events": torch.from_numpy(held.ends),
            "last_features": held.features.cpu(),
        }

    @torch.inference_mode(False)
    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Load what `state` returned into an empty window."""
        degree, ends = (state[key].numpy(force=True) for key in ("degree", "last_events"))
        size, channels = self._queues.size, self._channels
        shapes = [state[key].shape for key in ("features", "last_events", "last_features")]
        stored = int(np.minimum(degree, size).sum())
        fitting = [(stored, channels), (len(ends), 2), (len(ends), 2, channels)]
        if shapes != fitting or (degree < 0).any() or (ends < 0).any():
            raise InputError(f"the stored window is not one of size {size} and {channels} channels")
        self._pages.write(self._queues.restore(degree), state["features"], np.arange(stored))
        if len(ends):
            self._held = [_Held(ends.astype(np.int32), state["last_features"].clone())]
            self.time = state["time"].item()
