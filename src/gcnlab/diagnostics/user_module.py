"""Examining a module that was trained elsewhere."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from gcnlab.diagnostics.commands import as_finding
from gcnlab.diagnostics.infer_spec import infer_spec
from gcnlab.diagnostics.probes.measure import (
    Labels,
    laplacian_exponent,
    measure_node_model,
    scores_of,
)
from gcnlab.diagnostics.probes.preserve import preserve_state
from gcnlab.diagnostics.probes.sample import GraphSample, edgeless
from gcnlab.diagnostics.rules.causes import causes
from gcnlab.diagnostics.rules.evidence import Evidence, WithoutEdges
from gcnlab.diagnostics.rules.nonfinite import bad_input, trace
from gcnlab.errors import InputError
from gcnlab.graph import Graph
from gcnlab.models import InputFormat, Model
from gcnlab.models.user_modules import Adapter
from gcnlab.problems.loading import load
from gcnlab.problems.registry import first_split_and_metric, problem_of
from gcnlab.spec import Spec
from gcnlab.spec.plan import Plan
from gcnlab.store.diagnosis import Diagnosis, Finding

Forward = Callable[[nn.Module], object]

_USUAL = ("x", "y", "edge_index", "edge_weight")
_MASKS = ("train_mask", "val_mask")


class _Caller(Adapter):
    """Calls the user's module, and passes on its output without checking the shape."""

    def forward(self, x: Tensor, graph: Graph) -> Any:
        return self._call(x.clone(), graph)


def examine_module(
    model: nn.Module, given: Any, options: dict[str, Any], forward: Forward | None, plan: Plan
) -> Diagnosis:
    """Diagnose a trained module. `forward` runs it, if its signature does not say how."""
    model = getattr(model, "_orig_mod", model)  # unwraps `torch.compile`
    if any(nn.parameter.is_lazy(parameter) for parameter in model.parameters()):
        raise InputError("this model has lazy layers that have never run; train it first")
    if any(isinstance(part, torch.jit.ScriptModule) for part in model.modules()):
        raise InputError("a TorchScript module takes no hooks; give the original nn.Module")
    if hasattr(given, "len") and hasattr(given, "get") and len(given) == 1:
        given = given[0]  # the only graph of a PyG data set
    tensors = _own_tensors(given)
    if tensors and (cause := bad_input(*tensors)):
        return Diagnosis([Finding(cause.name, cause.evidence)])
    data = load(given, **options)
    if tensors:  # the model was trained on these, not on their cleaned form
        data = replace(data, features=tensors[0], edge_index=tensors[1], edge_weight=tensors[2])
    if not all(p.is_cpu and p.dtype is torch.float32 for p in model.parameters()) and not forward:
        model = deepcopy(model).to("cpu", torch.float32)
    elif not all(p.is_cpu for p in model.parameters()):
        raise InputError("a model is examined on the CPU; to use `forward`, move it there first")
    forward = forward or (_with_extras(model, given) if tensors else None)
    if forward is None and not problem_of(data).scores_in_one_pass:
        raise InputError(f"{data.name} has no node labels; say how to run the model with `forward`")

    spec = model.spec if isinstance(model, Model) else Spec()
    form = InputFormat.of(model, spec) if isinstance(model, Model) else InputFormat()
    x = None if forward else form.as_input(data.features)
    caller = model if isinstance(model, Model) else _Caller(model, "the model", 0)

    def run() -> object:
        try:
            return forward(model) if forward else caller(x, data.graph)
        except (TypeError, RuntimeError) as error:
            if forward:
                raise
            raise InputError(
                f"could not run the model on the {data.num_features:,} features and the edges of "
                f"{data.name} ({error}); to call it in another way, give `forward`"
            ) from error

    sample = GraphSample(data.graph, laplacian_exponent(model))
    labels = None
    if data.target is not None and problem_of(data).scores_in_one_pass:
        labels = Labels(data, *first_split_and_metric(data, plan), standardized=False)
    try:
        measured, scores = measure_node_model(model, run, sample, labels)
    except FloatingPointError:
        cause = trace(model, lambda: _both_passes(model, run(), sample, labels), spec, data)
        if not isinstance(model, Model):  # no `Spec` would reproduce a user's fault
            cause = replace(cause, cures=[])
        return Diagnosis([as_finding(cause, spec, data, plan)])
    if not measured.layers:
        raise InputError(
            f"found no layer in {type(model).__name__} that gives a row for each of the "
            f"{data.num_nodes:,} nodes"
        )
    rival = None
    if labels is not None and scores is not None and forward is None:
        with preserve_state(model), torch.no_grad():
            model.eval()
            rival = _without_edges(caller(x, edgeless(data.graph)), scores, sample, labels)
    spec = infer_spec(model, measured.layers, spec)
    notes = []
    if measured.fit is None:
        lack = "its output does not fit the labels" if labels else "the data has no node labels"
        notes.append(f"Its fit and its gradients were not examined, as {lack}.")
    elif tensors and (lacking := [key for key in _MASKS if getattr(given, key, None) is None]):
        notes.append(
            f"The data has no {' or '.join(lacking)}, so a split was drawn. Its validation scores "
            "may include nodes that the model was trained on."
        )
    evidence = Evidence(spec, measured, None, rival)
    findings = [as_finding(cause, spec, data, plan) for cause in causes(evidence)]
    return Diagnosis(findings, measured.layers, measured.degrees, notes=notes)


def _own_tensors(given: Any) -> tuple[Any, Any, Any] | None:
    """Return the features, edges and weights of a PyG `Data`, or None for other input."""
    x, edges, weights = (getattr(given, key, None) for key in ("x", "edge_index", "edge_weight"))
    if not isinstance(x, Tensor) or not isinstance(edges, Tensor) or x.dim() != 2:
        return None
    x = x.to_dense().float() if x.is_floating_point() else x
    return tuple(None if t is None else t.numpy(force=True) for t in (x, edges, weights))  # type: ignore[return-value]


def _with_extras(model: nn.Module, given: Any) -> Forward | None:
    """Build a `forward` for a model that needs more of a PyG `Data`, such as `edge_attr`."""
    names = list(inspect.signature(model.forward).parameters)
    held = {key for key, value in getattr(given, "_store", {}).items() if isinstance(value, Tensor)}
    extras = {key for key in held if not key.endswith("_mask")} - {*_USUAL}
    if not extras & {*names} and not (extras and names[:1] == ["data"]):
        return None

    def forward(module: nn.Module) -> object:
        own = given.clone().cpu().apply(lambda x: x.float() if x.is_floating_point() else x)
        if names[0] == "data":
            return module(own)
        return module(own.x, **{name: own[name] for name in names[1:] if name in held})

    return forward


def _both_passes(model: nn.Module, out: object, sample: GraphSample, labels: Labels | None) -> None:
    with suppress(FloatingPointError):
        scores = scores_of(out, sample, labels)
        if labels is not None and scores is not None and scores.requires_grad:
            trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
            torch.autograd.grad(labels.loss(scores), trained, allow_unused=True)


def _without_edges(
    out: object, scores: Tensor, sample: GraphSample, labels: Labels
) -> WithoutEdges | None:
    try:
        bare = scores_of(out, sample, labels)
    except FloatingPointError:
        return None
    if bare is None or torch.equal(bare, scores):  # its layers have cached the graph
        return None
    own = labels.valid_score(scores)
    how = "when the same weights run without them"
    # These weights were trained with edges, so the edges get the benefit of the doubt.
    allowance = 0.015 * labels.scale.sign * labels.scale.unit
    return WithoutEdges(how, labels.valid_score(bare), own, own + allowance)
