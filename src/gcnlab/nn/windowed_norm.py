from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnlab.errors import InputError
from gcnlab.graph.csr import index_array
from gcnlab.graph.pattern import MAX_ENTRIES, Array
from gcnlab.graph.window import StoredNeighbors
from gcnlab.jit.eager import eager
from gcnlab.nn.feature_window import STATE_KEYS, FeatureWindow
from gcnlab.nn.neighborhood_norm import NeighborhoodNorm, Statistics
from gcnlab.ops.dispatch import require_shape

_MAX_NODES = MAX_ENTRIES // 2


class WindowedNeighborhoodNorm(NeighborhoodNorm):
    """`NeighborhoodNorm` on a stream of events, over each node's last `window` neighbours.

    For each event given to `update`, each end stores the other's current features, detached. N(v)
    is x_v and what v has stored. degree_v counts v's events, and the mean degree is over the nodes
    that have had one. The state dict holds the window. Other arguments are `NeighborhoodNorm`'s.

    x is [nodes, channels], and may have more rows from one call to the next. Where it covers only
    some nodes, `nodes` gives the number of each row's node, as PyG's `n_id` does.

    >>> norm, x = WindowedNeighborhoodNorm(16, window=10), torch.randn(3, 16)
    >>> norm.update(x, torch.tensor([[0, 1], [1, 2]]), time=[1, 2])
    >>> norm(x, time=3).shape
    torch.Size([3, 16])
    """

    def __init__(
        self,
        channels: int,
        window: int = 100,
        beta: float = 0.8,
        eps: float = 1e-5,
        var_floor: float = 1e-5,
        mean_degree: float | None = None,
        adaptive: bool = True,
    ) -> None:
        if not isinstance(window, int) or not 1 <= window <= MAX_ENTRIES:
            raise InputError(f"window must be a whole number from 1, not {window!r}")
        self.window = window
        super().__init__(channels, 1, beta, eps, var_floor, mean_degree, adaptive)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.reset_window()

    def reset_window(self) -> None:
        """Forgets every event, as before another pass over the stream."""
        self._state = FeatureWindow(self.window, self.channels)

    @property
    def time(self) -> float | None:
        """The time of the latest event."""
        return self._state.time

    @eager
    def update(self, x: Tensor, edge_index: Any, time: Any, nodes: Any = None) -> None:
        """Takes the events between the rows `edge_index` [2, events] of x, in any order.

        `time` has a number for each, or one for all, and none may be older than `self.time`.
        Equal times are ordered by source and then target, across calls too. Self loops are skipped.
        """
        numbers = self._numbers(x, nodes)
        if len(shape := np.shape(edge_index)) != 2 or shape[0] != 2:
            raise InputError(f"edge_index must have shape [2, events], not {list(shape)}")
        rows, times = index_array(edge_index, "edge_index", len(x)).T, _times(time)
        if times.shape not in ((), (len(rows),)):
            raise InputError(f"time must have shape [{len(rows)}], not {list(times.shape)}")
        ends = rows if numbers is None else numbers[rows]
        self._state.add(x, rows, ends, np.broadcast_to(times, len(rows)))

    @eager
    def forward(self, x: Tensor, time: Any = None, nodes: Any = None) -> Tensor:
        """Normalise by the events strictly before `time`, or by all. This changes no state."""
        normalize = super().forward
        parts = [normalize(*part) for part in self._around(x, time, nodes)]
        return parts[0] if len(parts) == 1 else torch.cat(parts)

    def statistics(self, x: Tensor, time: Any = None, nodes: Any = None) -> Statistics:
        """The alpha, mu and sigma that `forward` uses on this input."""
        measure = super().statistics
        parts = [measure(*part) for part in self._around(x, time, nodes)]
        return Statistics(*map(torch.cat, zip(*parts, strict=True)))

    def _around(self, x: Tensor, time: Any, nodes: Any) -> Iterator[tuple[Tensor, StoredNeighbors]]:
        numbers = self._numbers(x, nodes)
        if time is not None:
            if (times := _times(time)).size != 1:
                raise InputError("a query takes one time; events are given to update()")
            time = times.item()
            self._state.require_not_before(time, "a query")
        return self._state.around(x, np.arange(len(x)) if numbers is None else numbers, time)

    def _numbers(self, x: Tensor, nodes: Any) -> Array | None:
        require_shape("x", x, None, self.channels)
        if not x.is_floating_point():
            raise InputError(f"features must be floating point, not {x.dtype}")
        if nodes is not None and np.shape(nodes) != (len(x),):
            raise InputError(f"nodes must have a number for each of x's {len(x):,} rows")
        return None if nodes is None else index_array(nodes, "nodes", _MAX_NODES)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.time is not None:  # so that an empty one trades weights with the plain layer
            destination |= {f"{prefix}window_{k}": v for k, v in self._state.state().items()}

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        names = {key: f"{prefix}window_{key}" for key in STATE_KEYS}
        restored = FeatureWindow(self.window, self.channels)
        if all(name in state_dict for name in names.values()):
            restored.restore({key: state_dict.pop(name) for key, name in names.items()})
        self._state = restored
        super()._load_from_state_dict(state_dict, prefix, *args)

    def extra_repr(self) -> str:
        return f"{self.channels}, window={self.window}, adaptive={self.gamma is not None}"


def _times(time: Any) -> Array:
    """Integers stay integers: nanoseconds since 1970 do not fit a float."""
    times = np.asarray(time.detach().cpu() if isinstance(time, Tensor) else time)
    if times.dtype.kind not in "iuf" or not np.isfinite(times).all():
        raise InputError("times must be finite numbers")
    return times.astype(np.float64 if times.dtype.kind == "f" else np.int64)
