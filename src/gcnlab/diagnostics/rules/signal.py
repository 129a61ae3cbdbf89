"""Rules about the layers: what happens to activations and gradients with depth."""

from statistics import median

from gcnlab.diagnostics.commands import Changes
from gcnlab.diagnostics.rules.evidence import Evidence
from gcnlab.store.diagnosis import Cause

_SKIPS: list[Changes] = [
    {"residual": "initial", "input_linear": True, "output_linear": True},
    {"residual": "add", "norm": "batch"},
]


def exploding_gradients(case: Evidence) -> Cause | None:
    norms = {f"at {one.name}": one.gradient_norm or 0.0 for one in case.measured.layers}
    if case.curves is not None:
        norms["in training (95th percentile)"] = case.curves.largest_gradient
    where = max(norms, key=norms.__getitem__, default="")
    if norms.get(where, 0.0) < 1e3:
        return None
    stds = [one.std or 0.0 for one in case.measured.layers]
    scale = f", and activations reach a standard deviation of {max(stds):.2g}" if stds else ""
    cures: list[Changes] = [{"propagation": "symmetric"}] * (case.spec.propagation == "sum")
    cures += [{"lr": 0.01}] * (case.spec.lr > 0.05)
    cures += [{"norm": "layer"}, {"row_normalize": True}, {"clip": 1.0}]
    evidence = f"The gradient norm reaches {norms[where]:.2g} {where}{scale}."
    return Cause("exploding gradients", evidence, cures)


def dead_units(case: Evidence, share: float = 2 / 3) -> Cause | None:
    worst = next((one for one in case.hidden if (one.dead_units or 0.0) >= share), None)
    if worst is None:
        return None
    dead = round((worst.dead_units or 0.0) * worst.channels)
    evidence = f"{dead} of the {worst.channels} units of {worst.name} are the same on every node."
    cures: list[Changes] = [{"lr": 0.01}] * (case.spec.lr > 0.02) + _SKIPS[:1] * case.is_deep
    return Cause("dead units", evidence, [*cures, {"activation": "elu"}, {"weight_decay": 0.0}])


def dead_layer(case: Evidence) -> Cause | None:
    """Detect dead units right after a healthy layer. A fading signal also ends up constant."""
    found = dead_units(case, 0.85)
    alive = next((n for n, one in enumerate(case.hidden) if (one.dead_units or 0.0) >= 0.85), 0)
    stds = [one.std or 0.0 for one in case.hidden[:alive]]
    faded = stds and (stds[-1] < 1e-3 * max(stds) or (case.hidden[alive - 1].cosine or 0) > 0.98)
    return None if faded else found


def scale_collapse(case: Evidence) -> Cause | None:
    if not case.hidden:
        return None
    largest, last = max(case.hidden, key=lambda one: one.std or 0.0), case.hidden[-1]
    if (last.std or 0.0) >= 1e-3 * (largest.std or 0.0):
        return None
    evidence = (
        f"The activations' standard deviation shrinks from {largest.std:.2g} at {largest.name} "
        f"to {last.std:.2g} at {last.name}."
    )
    return Cause("scale collapse", evidence, [{"norm": "layer"}, *_SKIPS])


def drowning_skip(case: Evidence) -> Cause | None:
    shares = [one.own_share for one in case.graph_layers if one.own_share is not None]
    if not shares or median(shares) >= 0.05:
        return None
    evidence = (
        f"The median graph layer supplies only {median(shares):.1%} of its output, and its skip "
        "connection supplies the rest, so the model hardly uses its graph layers."
    )
    cures: list[Changes] = [{"alpha": 0.1}, {"residual": "scaled"}, {"weight_decay": 0.0}]
    return Cause("a skip drowns its layer", evidence, [*cures, {"residual": "none"}])


def vanishing_gradients(case: Evidence) -> Cause | None:
    trained = [one for one in case.measured.layers if one.gradient_norm is not None]
    if not trained:
        return None
    first, largest = trained[0], max(trained, key=lambda one: one.gradient_norm or 0.0)
    if (first.gradient_norm or 0.0) >= 1e-4 * (largest.gradient_norm or 0.0):
        return None
    evidence = (
        f"The gradient norm is {largest.gradient_norm:.2g} at {largest.name} and "
        f"{first.gradient_norm:.2g} at {first.name}, so the early layers do not learn."
    )
    if case.hidden and (cosine := case.hidden[-1].cosine or 0.0) > 0.98:
        evidence += f" The nodes look alike (cosine {cosine:.2f}) because the signal fades."
    return Cause("vanishing gradients", evidence, [*_SKIPS, {"layers": 2}])


def over_smoothing(case: Evidence) -> Cause | None:
    """Detect nodes that become alike with depth, provided that this also hurts the model."""
    layers = case.graph_layers
    if len(layers) < 3:
        return None
    first, last = layers[0], layers[-1] if layers[-1] in case.hidden else layers[-2]
    if first.energy and last.energy is not None and last.energy < min(2e-3, first.energy / 20):
        alike = f"Dirichlet energy falls from {first.energy:.2g} to {last.energy:.2g}"
    elif (last.cosine or 0.0) > max(0.98, (first.cosine or 0.0) + 0.01):
        alike = f"The mean cosine between nodes rises from {first.cosine:.2f} to {last.cosine:.2f}"
    else:
        return None
    evidence, fit = f"{alike} between {first.name} and {last.name}", case.measured.fit
    best, separation = max(one.separation or 0.0 for one in layers), last.separation or 0.0
    if separation < 0.8 * best:
        evidence += f", and class separation falls from {best:.2f} to {separation:.2f}"
    elif fit is not None:
        if fit.train_loss < 0.95 * fit.guess_loss:
            return None
        evidence += f", and the training loss, {fit.train_loss:.3g}, is no better than guessing"
    cures: list[Changes] = [{"residual": "initial"}] * (not case.spec.transform) + _SKIPS
    return Cause("over-smoothing", f"{evidence}.", [*cures, {"layers": 2}])


def degenerate_attention(case: Evidence) -> Cause | None:
    layers = case.measured.layers
    entropies = [one.attention_entropy for one in layers if one.attention_entropy is not None]
    if not entropies:
        return None
    if median(entropies) < 0.15:
        evidence = (
            f"The attention entropy is {median(entropies):.2g} (1 is uniform), so each "
            "node attends to a single neighbour, or to itself."
        )
        cures: list[Changes] = [{"temperature": 1.0}, {"attention_dropout": 0.5}]
        return Cause("one-hot attention", evidence, [*cures, {"aggregate": "gcn"}])
    # Dropout on nearly equal weights is a regulariser, and is how the published GAT works.
    if 1 - min(entropies) > (1e-7 if case.spec.attention_dropout else 1e-4):
        return None
    evidence = (
        f"The attention entropy is at least {min(entropies):.6f} (1 is uniform) in every layer, "
        "so attention only averages the neighbours."
    )
    mean = {"aggregate": "gcn", "propagation": "random_walk"}
    cures = [{"temperature": min(case.spec.temperature / 4, 0.5)}, mean, {"weight_decay": 0.0}]
    return Cause("uniform attention", evidence, cures)


def saturated_gate(case: Evidence) -> Cause | None:
    worst = max(case.measured.layers, key=lambda one: one.saturated_gates or 0.0, default=None)
    if worst is None or (worst.saturated_gates or 0.0) < 0.75:
        return None
    spread = case.measured.degree_spread or 1.0
    evidence = (
        f"The neighbourhood norm's gate at {worst.name} is stuck at 0 or 1 on "
        f"{worst.saturated_gates:.0%} of the nodes, as degrees vary widely (std {spread:.3g})."
    )
    cures: list[Changes] = [{"beta": float(f"{min(1 / spread, 0.8):.1g}")}, {"norm": "none"}]
    return Cause("gate saturated by degree", evidence, cures)
