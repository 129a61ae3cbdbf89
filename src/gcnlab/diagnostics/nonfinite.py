"""Finding where a NaN or an infinity first appears."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.diagnostics.anatomy import encoder_of, first_argument, layers_of, plain_name
from gcnlab.diagnostics.attention import is_attention
from gcnlab.diagnostics.commands import Cause, Changes
from gcnlab.diagnostics.snapshot import predicts_nodes
from gcnlab.diagnostics.untouched import untouched
from gcnlab.graph import ReceptiveField
from gcnlab.graph.snapshot import Snapshot
from gcnlab.models import Network
from gcnlab.spec import Spec
from gcnlab.tasks.problem import Task
from gcnlab.training import Diverged, Progress, train

NON_FINITE = "non-finite value"
_IDS_SHOWN = 5
_HUGE_INPUT = 1e6
_RUNAWAY = 100  # how many times their start the weights must have grown


@dataclass(frozen=True)
class Sighting:
    direction: str  # "forward" or "backward"
    where: str
    nodes: Array  # positions; none where the tensor has no row for each node
    in_attention: bool = False


class Watch:
    """Hooks that note the first tensor that is not finite. Make it inside `untouched`."""

    def __init__(self, model: nn.Module, nodes: int, hooks: ExitStack) -> None:
        self.first: Sighting | None = None
        self._nodes, self._layers = nodes, layers_of(model)
        self._encoder, self._rows = encoder_of(model), _Rows()
        self._running: list[nn.Module] = []
        self._paths = {module: plain_name(path) for path, module in model.named_modules()}
        self._blamed: dict[object, tuple[Tensor, str]] = {}  # by the step that made the tensor
        self._weights: Sighting | None = None
        for module in model.modules():
            module.register_forward_pre_hook(self._before, with_kwargs=True)
            module.register_forward_hook(self._after)
        for layer, name in self._layers.items():
            for parameter in (p for p in layer.parameters() if p.requires_grad):
                hooks.enter_context(parameter.register_hook(partial(self._at_weight, name)))

    @property
    def sighting(self) -> Sighting | None:
        """A weight's gradient names no nodes, so it counts only if nothing else names its layer."""
        first, weights = self.first, self._weights
        return first if weights is None or (first and first.where == weights.where) else weights

    def _layer(self) -> str | None:
        return next((self._layers[m] for m in self._running if m in self._layers), None)

    def _place(self) -> str:
        """The running layer, and the part of it."""
        layer, part = self._layer(), self._running[-1]
        if layer is None and not self._paths[part]:
            return "the model's own code"
        return (
            layer
            if part in self._layers and layer
            else f"{layer or self._paths[part]} ({type(part).__name__})"
        )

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
        """A gradient that turns non-finite at x was made by whatever read x last."""
        if isinstance(x, Tensor) and x.grad_fn is not None:
            if (key := _made_by(x)) not in self._blamed:
                rows = self._rows
                x.register_hook(lambda g: self._see("backward", self._blamed[key][1], rows, g))
            self._blamed[key] = x, reader

    def _at_weight(self, layer: str, gradient: Tensor) -> None:
        if self.first is None and self._weights is None and not _is_finite(gradient):
            self._weights = Sighting("backward", layer, np.empty(0, np.int64))

    def _see(self, direction: str, where: str, rows: "_Rows", x: Any) -> None:
        if self.first is None and isinstance(x, Tensor) and not _is_finite(x):
            in_attention = direction == "forward" and is_attention(self._running[-1])
            self.first = Sighting(direction, where, rows.not_finite(x), in_attention)


@dataclass(frozen=True)
class _Rows:
    """Which nodes the rows of a pass stand for."""

    count: int = -1  # all of the first so many nodes
    field: Array | None = None  # or a prefix of these

    @staticmethod
    def of(edges: Any, nodes: int) -> "_Rows":
        if isinstance(edges, Snapshot):
            return _Rows(edges.num_nodes)
        return _Rows(field=edges.nodes) if isinstance(edges, ReceptiveField) else _Rows(nodes)

    def not_finite(self, x: Tensor) -> Array:
        rows = np.flatnonzero(~x.isfinite().reshape(*x.shape[:1], -1).all(-1).numpy(force=True))
        if x.dim() and self.field is not None and len(x) <= len(self.field):
            return np.sort(self.field[rows])
        return rows if x.shape[:1] == (self.count,) else rows[:0]


def _made_by(x: Any) -> object:
    """Unlike its id, this changes when a tensor is edited in place."""
    return (x.grad_fn, x.output_nr) if isinstance(x, Tensor) else None


def _is_finite(x: Tensor | None) -> bool:
    return x is None or x.layout is not torch.strided or bool(x.isfinite().all())


def _on_nodes(nodes: Array, ids: Callable[[Array], Array]) -> str:
    return f", on {_listed(nodes, ids)}" if len(nodes) else ""


def _listed(nodes: Array, ids: Callable[[Array], Array]) -> str:
    shown = ", ".join(map(str, ids(nodes[:_IDS_SHOWN])))
    more = f" and {len(nodes) - _IDS_SHOWN:,} more" * (len(nodes) > _IDS_SHOWN)
    return f"node{'s' * (len(nodes) > 1)} {shown}{more}"


def _ids(data: Dataset) -> Callable[[Array], Array]:
    return lambda nodes: nodes if data.stored_ids is None else data.stored_ids[nodes]


def bad_input(features: Any, edges: Array, weights: Array | None, ids: Any = None) -> Cause | None:
    """`ids` turns positions into the user's ids."""
    ids = ids or (lambda nodes: nodes)
    if isinstance(features, np.ndarray):
        nodes = np.flatnonzero(~np.isfinite(features).all(1))
    else:
        entries = np.flatnonzero(~np.isfinite(features.data))
        nodes = np.unique(features.indptr.searchsorted(entries, "right") - 1)
    if len(nodes):
        return Cause(NON_FINITE, f"The input features are not finite{_on_nodes(nodes, ids)}.")
    if weights is None or not len(nodes := np.unique(edges[1][~np.isfinite(weights)])):
        return None
    return Cause(NON_FINITE, f"A weight on the edges into {_listed(nodes, ids)} is not finite.")


def trace(model: nn.Module, run: Callable[[], object], spec: Spec, data: Dataset) -> Cause:
    """For weights as they stand. `run` makes the passes that went wrong."""
    if found := bad_input(data.features, data.edge_index, data.edge_weight, _ids(data)):
        return found
    with untouched(model), ExitStack() as hooks, torch.enable_grad():
        watch = Watch(model.eval(), data.num_nodes, hooks)
        run()
    broken = [name for name, p in model.named_parameters() if not _is_finite(p)]
    steps = f"{broken[0]} is not finite itself" if broken else None
    return _explained(watch.sighting, steps, "", spec, data)


def explain_divergence(
    start: Callable[[], tuple[Network, Task]],
    spec: Spec,
    data: Dataset,
    split: Split,
    progress: Progress,
) -> Cause:
    """Trains again, and watches the epoch that failed: its own step has spoiled the weights.

    `start` seeds torch's generator and makes the model and its task, just as the run did.
    """
    if data.inductive and predicts_nodes(data):
        data = data.restricted(np.setdiff1d(np.arange(data.num_nodes), split.test))
    if found := bad_input(data.features, data.edge_index, data.edge_weight, _ids(data)):
        return found
    model, task = start()
    if any(nn.parameter.is_lazy(parameter) for parameter in model.parameters()):
        task.validation(model.eval())
    task.is_static = False  # a replayed epoch calls no hooks
    watches: list[Watch] = []
    sizes = [_largest_weight(model)]

    def note_size(*_: object) -> None:
        if not watches[0].sighting:
            sizes.append(_largest_weight(model))

    def watch_next(so_far: Progress) -> bool:
        if so_far.epochs == progress.epochs:
            watches.append(Watch(model, data.num_nodes, hooks))
            note_size()
            model.register_forward_pre_hook(note_size)
        return so_far.epochs > progress.epochs

    with ExitStack() as hooks, suppress(Diverged):
        watch_next(Progress())
        train(model, task, spec, give_up=watch_next)
    steps = None
    if not sizes[-1] < _RUNAWAY * sizes[0]:
        steps = f"steps of lr={spec.lr:g} took the largest weight from {sizes[0]:.2g} to "
        steps += f"{sizes[-1]:.2g}"
    sighting = watches[0].sighting if watches else None
    return _explained(sighting, steps, f" at epoch {progress.epochs + 1}", spec, data)


def _largest_weight(model: nn.Module) -> float:
    return float(np.max([p.detach().abs().max().item() for p in model.parameters() if p.numel()]))


def _explained(
    seen: Sighting | None, steps: str | None, when: str, spec: Spec, data: Dataset
) -> Cause:
    """`steps` is the evidence, if there is any, that training has ruined the weights."""
    what = f"Every layer stays finite{when}, but the loss or the gradient's norm does not"
    if seen is not None:
        nodes = seen.nodes
        if data.timeline is not None:  # whose snapshots number the nodes as they arrive
            nodes = np.sort(np.argsort(data.timeline.arrival, kind="stable")[nodes])
        what = (
            f"The first non-finite value{when} is in the {seen.direction} pass, at {seen.where}"
            f"{_on_nodes(nodes, _ids(data))}"
        )
    features = data.features
    largest = float(abs(features).max()) if min(features.shape) else 0.0
    tamer: list[Changes] = [{"norm": "layer"}, {"lr": spec.lr / 10, "clip": 1.0}]
    if largest > _HUGE_INPUT:
        why, cures = f"The input holds values up to {largest:.2g}", [{"row_normalize": True}]
        return Cause(NON_FINITE, f"{what}. {why}.", [*cures, *tamer])
    if steps is not None:
        why = f"The input and the edges are finite, so suspect the step size: {steps}"
        return Cause(NON_FINITE, f"{what}. {why}.", [{"lr": min(spec.lr / 10, 0.01)}])
    if spec.propagation == "sum" and not spec.why_idle("propagation"):
        why = "Sums over neighbours grow with every layer, as nothing scales the adjacency"
        return Cause(NON_FINITE, f"{what}. {why}.", [{"propagation": "symmetric"}, *tamer])
    if data.edge_weight is not None and (negative := int((data.edge_weight < 0).sum())):
        why = f"The edges have negative weights ({negative:,}), and a negative degree has no root"
        return Cause(NON_FINITE, f"{what}. {why}.")
    part = "attention" if seen is not None and seen.in_attention else "arithmetic"
    why = f"The input, the edges and the weights are sound, so suspect the {part} there"
    plain: list[Changes] = [{"temperature": 1.0}]
    plain += [{"norm": "none"}] * (spec.component("norm").build is not None)
    plain += [{"aggregate": "gcn"}]
    return Cause(NON_FINITE, f"{what}. {why}.", [*plain, *tamer])
