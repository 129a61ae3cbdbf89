"""Hooks that note where a NaN or an infinity first appears."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnlab.data.raw import Array
from gcnlab.diagnostics.probes.attention import is_attention
from gcnlab.diagnostics.probes.layers import encoder_of, first_argument, layers_of, plain_name
from gcnlab.graph import ReceptiveField
from gcnlab.graph.snapshot import Snapshot


@dataclass(frozen=True)
class NonFiniteValue:
    direction: str  # "forward" or "backward"
    where: str
    nodes: Array  # positions; none where the tensor has no row for each node
    in_attention: bool = False


class NonFiniteHooks:
    """Finds the first NaN or infinity of a forward and backward pass.

    The hooks stay on the modules, so create it inside `preserve_state` or on a throwaway model.
    """

    def __init__(self, model: nn.Module, nodes: int, hooks: ExitStack) -> None:
        self.first: NonFiniteValue | None = None
        self._nodes, self._layers = nodes, layers_of(model)
        self._encoder, self._rows = encoder_of(model), _Rows()
        self._running: list[nn.Module] = []
        self._paths = {module: plain_name(path) for path, module in model.named_modules()}
        self._blamed: dict[object, tuple[Tensor, str]] = {}  # by the step that made the tensor
        self._weights: NonFiniteValue | None = None
        for module in model.modules():
            module.register_forward_pre_hook(self._before, with_kwargs=True)
            module.register_forward_hook(self._after)
        for layer, name in self._layers.items():
            for parameter in (p for p in layer.parameters() if p.requires_grad):
                hooks.enter_context(parameter.register_hook(partial(self._at_weight, name)))

    @property
    def origin(self) -> NonFiniteValue | None:
        """The first non-finite value. An activation is preferred to a weight, as it names nodes."""
        first, weights = self.first, self._weights
        return first if weights is None or (first and first.where == weights.where) else weights

    def _layer(self) -> str | None:
        return next((self._layers[m] for m in self._running if m in self._layers), None)

    def _place(self) -> str:
        """Name the running layer, and the submodule within it."""
        layer, part = self._layer(), self._running[-1]
        if layer is None and not self._paths[part]:
            return "the model's own code"
        if layer and part in self._layers:
            return layer
        return f"{layer or self._paths[part]} ({type(part).__name__})"

    def _before(self, module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if module is self._encoder:
            self._rows = _Rows.of(args[1] if len(args) > 1 else None, self._nodes)
        self._running.append(module)
        x = first_argument(args, kwargs)
        if len(self._running) > 1:
            self._see("forward", f"the input of {self._place()}", self._rows, x)
            self._blame(x, self._layer() or self._place())

    def _after(self, module: nn.Module, args: Any, out: Any) -> None:
        out = out[0] if isinstance(out, tuple) and out else out
        self._see("forward", self._place(), self._rows, out)
        if _made_by(out) not in self._blamed:
            self._blame(out, f"the step after {self._place()}")
        self._running.pop()
        if module is self._encoder:
            self._blame(out, "the loss")
            self._rows = _Rows()  # a decoder's rows are pairs

    def _blame(self, x: Any, reader: str) -> None:
        """Record the last `reader` of x, which is to blame if the gradient at x is not finite."""
        if isinstance(x, Tensor) and x.grad_fn is not None:
            if (key := _made_by(x)) not in self._blamed:
                rows = self._rows
                x.register_hook(lambda g: self._see("backward", self._blamed[key][1], rows, g))
            self._blamed[key] = x, reader

    def _at_weight(self, layer: str, gradient: Tensor) -> None:
        if self.first is None and self._weights is None and not is_finite(gradient):
            self._weights = NonFiniteValue("backward", layer, np.empty(0, np.int64))

    def _see(self, direction: str, where: str, rows: "_Rows", x: Any) -> None:
        if self.first is None and isinstance(x, Tensor) and not is_finite(x):
            in_attention = direction == "forward" and is_attention(self._running[-1])
            self.first = NonFiniteValue(direction, where, rows.not_finite(x), in_attention)


@dataclass(frozen=True)
class _Rows:
    """Maps the rows of a tensor to nodes, for a whole graph or a sampled batch."""

    count: int = -1  # the rows are nodes 0 to count - 1,
    sampled: Array | None = None  # or else a prefix of these nodes

    @staticmethod
    def of(edges: Any, nodes: int) -> "_Rows":
        if isinstance(edges, Snapshot):
            return _Rows(edges.num_nodes)
        return _Rows(sampled=edges.nodes) if isinstance(edges, ReceptiveField) else _Rows(nodes)

    def not_finite(self, x: Tensor) -> Array:
        rows = np.flatnonzero(~x.isfinite().reshape(*x.shape[:1], -1).all(-1).numpy(force=True))
        if x.dim() and self.sampled is not None and len(x) <= len(self.sampled):
            return np.sort(self.sampled[rows])
        return rows if x.shape[:1] == (self.count,) else rows[:0]


def _made_by(x: Any) -> object:
    """Identify the autograd step that made x. Unlike id(x), it changes with an in-place edit."""
    return (x.grad_fn, x.output_nr) if isinstance(x, Tensor) else None


def is_finite(x: Tensor) -> bool:
    return x.layout is not torch.strided or bool(x.isfinite().all())
