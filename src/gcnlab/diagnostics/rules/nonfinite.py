"""Explaining a NaN or an infinity: where it came from, and what may cure it."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import torch
from torch import nn

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.diagnostics.commands import Changes
from gcnlab.diagnostics.probes.nonfinite_hooks import NonFiniteHooks, NonFiniteValue, is_finite
from gcnlab.diagnostics.probes.preserve import preserve_state
from gcnlab.errors import listed
from gcnlab.models import Network
from gcnlab.problems.registry import problem_of
from gcnlab.spec import Spec
from gcnlab.store.diagnosis import Cause
from gcnlab.training import Diverged, Progress, train
from gcnlab.training.task import Task

NON_FINITE = "non-finite value"
_IDS_SHOWN = 5
_HUGE_INPUT = 1e6
_RUNAWAY = 100  # growth of the largest weight by this factor points to the learning rate


def _named(nodes: Array, ids: Array | None) -> str:
    names = (nodes if ids is None else ids[nodes]).astype(str).tolist()
    return f"node{'s' * (len(nodes) > 1)} {listed(names, _IDS_SHOWN)}"


def bad_input(
    features: Any, edges: Array, weights: Array | None, ids: Array | None = None
) -> Cause | None:
    """Find non-finite features or edge weights. `ids` holds the user's id of each node."""
    if isinstance(features, np.ndarray):
        nodes = np.flatnonzero(~np.isfinite(features).all(1))
    else:
        entries = np.flatnonzero(~np.isfinite(features.data))
        nodes = np.unique(features.indptr.searchsorted(entries, "right") - 1)
    if len(nodes):
        return Cause(NON_FINITE, f"The input features are not finite, on {_named(nodes, ids)}.")
    if weights is None or not len(nodes := np.unique(edges[1][~np.isfinite(weights)])):
        return None
    return Cause(NON_FINITE, f"A weight on the edges into {_named(nodes, ids)} is not finite.")


def trace(model: nn.Module, run: Callable[[], object], spec: Spec, data: Dataset) -> Cause:
    """Explain a non-finite value in a model with its present weights. `run` repeats the pass."""
    if found := bad_input(data.features, data.edge_index, data.edge_weight, data.stored_ids):
        return found
    with preserve_state(model), ExitStack() as hooks, torch.enable_grad():
        watch = NonFiniteHooks(model.eval(), data.num_nodes, hooks)
        run()
    broken = [name for name, p in model.named_parameters() if not is_finite(p)]
    steps = f"{broken[0]} is not finite itself" if broken else None
    return _explained(watch.origin, steps, "", spec, data)


def explain_divergence(
    start: Callable[[], tuple[Network, Task]],
    spec: Spec,
    data: Dataset,
    split: Split,
    epochs: int,
) -> Cause:
    """Explain a diverged run: repeat its `epochs` good epochs, and watch the next one.

    `start` seeds torch's generator and builds the model and its task, exactly as the run did.
    """
    if data.inductive and problem_of(data).scores_in_one_pass:
        data = data.restricted(np.setdiff1d(np.arange(data.num_nodes), split.test))
    if found := bad_input(data.features, data.edge_index, data.edge_weight, data.stored_ids):
        return found
    model, task = start()
    if any(nn.parameter.is_lazy(parameter) for parameter in model.parameters()):
        task.validation(model.eval())
    task.is_static = False  # a replayed epoch calls no hooks
    watches: list[NonFiniteHooks] = []
    sizes = [_largest_weight(model)]

    def note_size(*_: object) -> None:
        if not watches[0].origin:
            sizes.append(_largest_weight(model))

    def watch_next(so_far: Progress) -> bool:
        if so_far.epochs == epochs:
            watches.append(NonFiniteHooks(model, data.num_nodes, hooks))
            note_size()
            model.register_forward_pre_hook(note_size)
        return so_far.epochs > epochs

    with ExitStack() as hooks, suppress(Diverged):
        watch_next(Progress())
        train(model, task, spec, give_up=watch_next)
    steps = None
    if not sizes[-1] < _RUNAWAY * sizes[0]:
        steps = f"steps of lr={spec.lr:g} took the largest weight from {sizes[0]:.2g} to "
        steps += f"{sizes[-1]:.2g}"
    origin = watches[0].origin if watches else None
    return _explained(origin, steps, f" at epoch {epochs + 1}", spec, data)


def _largest_weight(model: nn.Module) -> float:
    return float(np.max([p.detach().abs().max().item() for p in model.parameters() if p.numel()]))


def _explained(
    seen: NonFiniteValue | None, steps: str | None, when: str, spec: Spec, data: Dataset
) -> Cause:
    """Name the likeliest cause. `steps` is any evidence that training has ruined the weights."""
    what = f"Every layer stays finite{when}, but the loss or the gradient's norm does not"
    if seen is not None:
        what = f"The first non-finite value{when} is in the {seen.direction} pass, at {seen.where}"
        if len(seen.nodes):
            what += f", on {_named(np.sort(data.model_order[seen.nodes]), data.stored_ids)}"
    features = data.features
    largest = float(abs(features).max()) if min(features.shape) else 0.0
    tamer: list[Changes] = [{"norm": "layer"}, {"lr": spec.lr / 10, "clip": 1.0}]
    cures: list[Changes] = []
    if largest > _HUGE_INPUT:
        why = f"The input holds values up to {largest:.2g}"
        cures = [{"row_normalize": True}, *tamer]
    elif steps is not None:
        why = f"The input and the edges are finite, so suspect the step size: {steps}"
        cures = [{"lr": min(spec.lr / 10, 0.01)}]
    elif spec.propagation == "sum" and not spec.why_idle("propagation"):
        why = "Sums over neighbours grow with every layer, as the adjacency is not normalised"
        cures = [{"propagation": "symmetric"}, *tamer]
    elif data.edge_weight is not None and (negative := int((data.edge_weight < 0).sum())):
        why = f"The edges have negative weights ({negative:,}), and a negative degree has no root"
    else:
        part = "attention" if seen is not None and seen.in_attention else "arithmetic"
        why = f"The input, the edges and the weights are sound, so suspect the {part} there"
        no_norm = [{"norm": "none"}] * (spec.component("norm").build is not None)
        cures = [{"temperature": 1.0}, *no_norm, {"aggregate": "gcn"}, *tamer]
    return Cause(NON_FINITE, f"{what}. {why}.", cures)
