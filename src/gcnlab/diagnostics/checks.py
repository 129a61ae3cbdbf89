"""The smoke test's checks of a model. Each yields the faults that it finds."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from gcnlab.diagnostics.probes.layers import plain_name
from gcnlab.diagnostics.probes.preserve import preserve_state
from gcnlab.diagnostics.probes.sample import edgeless
from gcnlab.errors import listed
from gcnlab.graph import Graph
from gcnlab.models import Network
from gcnlab.models.user_modules import adapters_in
from gcnlab.training.task import Task

_LARGEST_SCORE = 1e4
_NAMES_SHOWN = 4


def gradients(model: Network, task: Task) -> Iterator[str]:
    """Find parameters that get no gradient. Train briefly first: a gate may start closed."""
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    with preserve_state(model), torch.enable_grad():
        loss = next(task.losses(model.train()))
        given = torch.autograd.grad(loss, list(trained.values()), allow_unused=True)
    # A vector's gradient can rightly be zero, as a bias's is before a norm.
    unreached = [
        plain_name(name)
        for name, gradient in zip(trained, given, strict=True)
        if gradient is None or (gradient.dim() == 2 and not gradient.to_dense().any())
    ]
    if unreached:
        yield f"no gradient reaches {listed(unreached, _NAMES_SHOWN)}"


def resets(model: Network, another: Network) -> Iterator[str]:
    """Find parameters that would survive between runs. `another` is from the same factory."""
    theirs = set(another.parameters())
    if shared := [plain_name(name) for name, p in model.named_parameters() if p in theirs]:
        names = listed(shared, _NAMES_SHOWN)
        yield f"{names} would carry over from run to run; make them inside the factory"
    own = [adapter.module for adapter in adapters_in(model)]
    missed: set[Tensor] = set()
    for module in (model, *own):
        if callable(reset := getattr(module, "reset_parameters", None)):
            inside = {p for p in module.parameters() if p.requires_grad and p.is_floating_point()}
            with preserve_state(model), torch.no_grad():
                for parameter in inside:
                    parameter.data.fill_(torch.nan)
                reset()
                missed |= {parameter for parameter in inside if parameter.isnan().any()}
    if kept := [plain_name(name) for name, p in model.named_parameters() if p in missed]:
        yield f"reset_parameters leaves {listed(kept, _NAMES_SHOWN)} as trained"


def ranges(scores: Tensor, has_classes: bool) -> Iterator[str]:
    if (largest := scores.abs().max().item()) > _LARGEST_SCORE:
        yield f"its scores reach {largest:.2g}"
    elif has_classes and scores.min() >= 0 and (scores.sum(1) - 1).abs().max() < 1e-4:
        yield "it returns probabilities, and the loss takes logits; drop the softmax"


@torch.no_grad()
def own_features(model: nn.Module, score: Callable[[Graph], Tensor], graph: Graph) -> Iterator[str]:
    """Check that a node's own features reach its output, by scoring the graph without edges."""
    with preserve_state(model):
        model.eval()
        scores = score(edgeless(graph))
    if not scores.isfinite().all():
        yield "a node with no neighbours gets a score that is not finite"
    elif (scores == scores[0]).all():
        yield "a node's own features do not reach its output; add self loops or a skip"
