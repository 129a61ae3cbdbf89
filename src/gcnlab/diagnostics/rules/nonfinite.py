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
from gcnlab.models import Network
from gcnlab.problems.registry import problem_of
from gcnlab.spec import Spec
from gcnlab.store.diagnosis import Cause
from gcnlab.training import Diverged, Progress, train
from gcnlab.training.task import Task

NON_FINITE = "non-finite value"
_IDS_SHOWN = 5
_HUGE_INPUT = 1e6
_RUNAWAY = 100  # how many times their start the weights must have grown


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
    with preserve_state(model), ExitStack() as hooks, torch.enable_grad():
        watch = NonFiniteHooks(model.eval(), data.num_nodes, hooks)
        run()
    broken = [name for name, p in model.named_parameters() if not is_finite(p)]
    steps = f"{broken[0]} is not finite itself" if broken else None
    return _explained(watch.sighting, steps, "", spec, data)


def explain_divergence(
    start: Callable[[], tuple[Network, Task]],
    spec: Spec,
    data: Dataset,
    split: Split,
    epochs: int,
) -> Cause:
    """Trains the sound `epochs` again, and watches the next, whose step has spoiled the weights.

    `start` seeds torch's generator and makes the model and its task, just as the run did.
    """
    if data.inductive and problem_of(data).scores_in_one_pass:
        data = data.restricted(np.setdiff1d(np.arange(data.num_nodes), split.test))
    if found := bad_input(data.features, data.edge_index, data.edge_weight, _ids(data)):
        return found
    model, task = start()
    if any(nn.parameter.is_lazy(parameter) for parameter in model.parameters()):
        task.validation(model.eval())
    task.is_static = False  # a replayed epoch calls no hooks
    watches: list[NonFiniteHooks] = []
    sizes = [_largest_weight(model)]

    def note_size(*_: object) -> None:
        if not watches[0].sighting:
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
    sighting = watches[0].sighting if watches else None
    return _explained(sighting, steps, f" at epoch {epochs + 1}", spec, data)


def _largest_weight(model: nn.Module) -> float:
    return float(np.max([p.detach().abs().max().item() for p in model.parameters() if p.numel()]))


def _explained(
    seen: NonFiniteValue | None, steps: str | None, when: str, spec: Spec, data: Dataset
) -> Cause:
    """`steps` is the evidence, if there is any, that training has ruined the weights."""
    what = f"Every layer stays finite{when}, but the loss or the gradient's norm does not"
    if seen is not None:
        nodes = np.sort(data.model_order[seen.nodes])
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
