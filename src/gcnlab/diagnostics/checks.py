"""Checks that a model is wired up rightly. Each yields the faults that it finds."""

from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor, nn

from gcnlab.diagnostics.probes.layers import plain_name
from gcnlab.diagnostics.probes.preserve import preserve_state
from gcnlab.diagnostics.probes.sample import edgeless
from gcnlab.graph import Graph
from gcnlab.models import Network
from gcnlab.models.user_modules import adapters_in
from gcnlab.training.task import Task

_LARGEST_SCORE = 1e4
_NAMES_SHOWN = 4


def _listed(names: Iterable[str]) -> str:
    plain = list(map(plain_name, names))
    more = len(plain) - _NAMES_SHOWN
    return ", ".join(plain[:_NAMES_SHOWN]) + f" and {more} more" * (more > 0)


def gradients(model: Network, task: Task) -> Iterator[str]:
    """For a model that has taken some steps, as a gate that starts shut passes no gradient."""
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    with preserve_state(model), torch.enable_grad():
        loss = next(task.losses(model.train()))
        given = torch.autograd.grad(loss, list(trained.values()), allow_unused=True)
    # A vector's gradient can rightly be zero, as a bias's is before a norm.
    unreached = [
        name
        for name, gradient in zip(trained, given, strict=True)
        if gradient is None or (gradient.dim() == 2 and not gradient.to_dense().any())
    ]
    if unreached:
        yield f"no gradient reaches {_listed(unreached)}"


def resets(model: Network, another: Network) -> Iterator[str]:
    """`another` was made just as the model was."""
    theirs = set(another.parameters())
    if shared := [name for name, p in model.named_parameters() if p in theirs]:
        yield f"{_listed(shared)} would carry over from run to run; make them inside the factory"
    own = [adapter.module for adapter in adapters_in(model)]
    missed: dict[str, None] = {}
    for module in (model, *own):
        if callable(reset := getattr(module, "reset_parameters", None)):
            inside = {p for p in module.parameters() if p.requires_grad and p.is_floating_point()}
            with preserve_state(model), torch.no_grad():
                for parameter in inside:
                    parameter.data.fill_(torch.nan)
                reset()
                named = model.named_parameters()
                missed |= {name: None for name, p in named if p in inside and p.isnan().any()}
    if missed:
        yield f"reset_parameters leaves {_listed(missed)} as trained"


def ranges(scores: Tensor, has_classes: bool) -> Iterator[str]:
    if (largest := scores.abs().max().item()) > _LARGEST_SCORE:
        yield f"its scores reach {largest:.2g}"
    elif has_classes and scores.min() >= 0 and (scores.sum(1) - 1).abs().max() < 1e-4:
        yield "it returns probabilities, and the loss takes logits; drop the softmax"


@torch.no_grad()
def own_features(model: nn.Module, score: Callable[[Graph], Tensor], graph: Graph) -> Iterator[str]:
    """Without edges, nothing but their own features can set nodes apart."""
    with preserve_state(model):
        model.eval()
        scores = score(edgeless(graph))
    if not scores.isfinite().all():
        yield "a node with no neighbours gets a score that is not finite"
    elif (scores == scores[0]).all():
        yield "a node's own features do not reach its output; add self loops or a skip"
