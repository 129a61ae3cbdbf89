"""Rules about scores and learning curves, for a model whose layers are healthy."""

import math

from gcnlab.diagnostics.commands import Changes
from gcnlab.diagnostics.probes.measure import Fit
from gcnlab.diagnostics.rules.curves import CurveSummary
from gcnlab.diagnostics.rules.evidence import Evidence
from gcnlab.metrics import metric_named
from gcnlab.spec import Spec
from gcnlab.store import Run
from gcnlab.store.diagnosis import Cause

_MEMORIZED = 5e-4  # a training loss below this share of the loss of guessing
# The same receptive field, with no weights between the hops (APPNP).
_SPREAD_ONLY: Changes = {"transform": False, "input_linear": True, "residual": "initial"}


def under_training(case: Evidence) -> Cause | None:
    evidence = _unlearned(case) if case.curves is None else _cut_short(case.curves, case.spec)
    if evidence is None:
        return None
    spec, curves = case.spec, case.curves
    capped = curves is not None and curves.epochs >= spec.epochs
    longer: Changes = {"epochs": max(5 * spec.epochs, 200) if capped else max(spec.epochs, 1000)}
    if spec.patience:
        longer |= {"patience": max(spec.patience * (1 if capped else 2), 100), "stop": "metric"}
    cures: list[Changes] = [{"lr": 0.01}] * (not 1e-3 <= spec.lr <= 0.05)
    cures += [longer] + [longer | _SPREAD_ONLY] * case.is_deep
    cures += [{"weight_decay": 5e-4}] * (spec.weight_decay > 0.01)
    return Cause("under-training", evidence, cures)


def has_converged(run: Run, case: Evidence) -> bool:
    """Whether the run ended with nothing left to learn, as far as its curves show."""
    cut_short = _cut_short(CurveSummary.of([run]), case.spec)
    return not run.info.hit_the_cap(case.spec.epochs) and cut_short is None


def _unlearned(case: Evidence) -> str | None:
    """Detect under-training without curves: the loss is high, and its gradient is steep."""
    fit = case.measured.fit
    slope = math.hypot(*(one.gradient_norm or 0.0 for one in case.measured.layers))
    if fit is None or fit.train_loss < (0.7 if slope > 0.1 else 0.95) * fit.guess_loss:
        return None
    return (
        f"The training loss is {fit.train_loss:.3g}, where guessing gives {fit.guess_loss:.3g}, "
        f"and the gradient norm is {slope:.2g}. Train it longer: the baseline of the command "
        "below shows what such a model can reach."
    )


def _cut_short(curves: CurveSummary, spec: Spec) -> str | None:
    left = curves.late_loss / curves.first_loss if curves.first_loss > 0 else 0.0
    fifth, capped = max(curves.epochs // 5, 1), curves.epochs >= spec.epochs
    rule = "the epoch cap" if capped else f"patience={spec.patience}"
    stopped = f"Training stopped at epoch {curves.epochs:.0f} ({rule}), with the loss"
    if left > (0.85 if curves.epochs < 30 else 0.97):
        return (
            f"{stopped} at {curves.late_loss:.3g}. It began at {curves.first_loss:.3g}, so steps "
            f"of lr={spec.lr:g} have achieved little."
        )
    falling = (left > 0.2 and curves.late_fall > max(0.008 * fifth, 0.02)) or (
        left > 0.45 and curves.late_fall > 0.05
    )
    peaked = curves.late_valid_loss > 1.25 * curves.lowest_valid_loss
    if falling and not peaked:
        return (
            f"{stopped} at {left:.0%} of its first value and still falling, by "
            f"{curves.late_fall:.0%} in the last fifth of the epochs."
        )
    scale = curves.scale
    if capped and curves.best_epoch > 0.9 * curves.epochs and scale.merit(curves.late_rise) > 0.01:
        moving = "score was still rising" if scale.sign > 0 else "error was still falling"
        return (
            f"{stopped} at {left:.0%} of its first value. The validation {moving}, "
            f"by {scale.amount(curves.late_rise)} in the last fifth of the epochs."
        )
    return None


def useless_edges(case: Evidence) -> Cause | None:
    rival, scale = case.without_edges, case.scale
    if rival is None or not case.graph_layers:
        return None
    if scale.merit(rival.best_with_edges) > scale.merit(rival.score) + 0.005:
        return None
    evidence = (
        f"The validation {'score' if scale.sign > 0 else 'error'} is {scale.text(rival.own)} "
        f"with the edges, and {scale.text(rival.score)} {rival.how}."
    )
    cures: list[Changes] = [{"aggregate": "sage"}, {"residual": "linear"}, {"aggregate": "none"}]
    return Cause("edges do not help", evidence, [{"layers": 0}, *cures])


def over_fitting(case: Evidence) -> Cause | None:
    """Detect a validation loss that is far too high. A gap between the scores alone is normal."""
    fit, curves, scale = case.measured.fit, case.curves, case.scale
    scored = fit if fit is not None and _compares_groups(fit) else None
    if scored is not None and scale.merit(scored.train_score - scored.valid_score) < 0.1:
        return None
    # A share of the loss of guessing. It is stricter for deep models without skips.
    too_high = 0.6 if case.is_plain_stack else 0.78
    if curves is not None:
        late, lowest = curves.late_valid_loss, curves.lowest_valid_loss
        guess = curves.first_loss if fit is None else fit.guess_loss
        climbed = late > max(1.3 * lowest, too_high * guess) or late > max(1.15 * lowest, guess)
        memorized = curves.late_loss < _MEMORIZED * guess and late > max(1.4 * lowest, guess / 2)
        if not (memorized or (climbed and curves.late_loss < late / 2)):
            return None
        evidence = (
            f"The validation loss climbs from {lowest:.3g} to {late:.3g} while the training loss "
            f"falls to {curves.late_loss:.2g}."
        )
    elif fit is not None and _is_overconfident(fit, too_high):
        evidence = (
            f"The loss is {fit.train_loss:.2g} in training and {fit.valid_loss:.3g} on validation, "
            f"where guessing gives {fit.guess_loss:.3g}."
        )
    else:
        return None
    if scored is not None:
        evidence += (
            f" The model {'scores' if scale.sign > 0 else 'has an error of'} "
            f"{scale.text(scored.train_score)} on training nodes and "
            f"{scale.text(scored.valid_score)} on validation."
        )
    spec = case.spec
    cures: list[Changes] = [_SPREAD_ONLY, {"layers": 2}] * case.is_deep
    cures += [{"weight_decay": float(f"{max(10 * spec.weight_decay, 5e-3):.1g}")}]
    cures += [{key: 0.5} for key in ("dropout", "input_dropout") if getattr(spec, key) < 0.5]
    return Cause("over-fitting", evidence, cures)


def _compares_groups(fit: Fit) -> bool:
    return metric_named(fit.metric).compares_groups


def _is_overconfident(fit: Fit, too_high: float) -> bool:
    share = 0.55 if fit.train_loss < _MEMORIZED * fit.guess_loss else too_high
    return fit.valid_loss > max(share * fit.guess_loss, 4 * fit.train_loss)


def weak_low_degree(case: Evidence) -> Cause | None:
    """Detect a wide, significant gap for low-degree nodes, which always do somewhat worse."""
    scored = [one for one in case.measured.degrees if one.score is not None]
    if len(scored) < 2 or (low := scored[0]) is not case.measured.degrees[0]:
        return None
    fit, scale, own = case.measured.fit, case.scale, low.score or 0.0
    if fit is not None and not _compares_groups(fit):
        return None
    others = sum(one.scored for one in scored[1:])
    rest = sum((one.score or 0.0) * one.scored for one in scored[1:]) / others
    spread = 0.5  # the largest standard deviation of a proportion
    if fit is not None and fit.metric == "r2":  # a ratio of two variances, with no lower bound
        spread = max(spread, 2 * (1 - own))
    elif scale.sign < 0:  # single errors vary in proportion to their mean
        spread = max(spread, 2 * own / scale.unit)
    error = math.sqrt(spread**2 / low.scored + 0.25 / others)
    if scale.merit(rest - own) - 2 * error < 0.25:
        return None
    verb = "score" if scale.sign > 0 else "have an error of"
    evidence = (
        f"The {low.scored:,} validation nodes with fewer than 3 neighbours {verb} "
        f"{scale.text(own)}, and the other {others:,} {verb} {scale.text(rest)}."
    )
    cures: list[Changes] = [{"residual": "linear"}, {"edge_dropout": 0.5}]
    return Cause("weak low-degree nodes", evidence, [*cures, {"layers": case.spec.layers + 2}])
