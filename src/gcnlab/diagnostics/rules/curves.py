"""What the curves of a variant's runs say about its training."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gcnlab.data.raw import Array
from gcnlab.metrics import Scale
from gcnlab.metrics.registry import metric_of_identity
from gcnlab.store import Run
from gcnlab.store.diagnosis import Profile

_CONVERGED_WITHIN = 0.01


@dataclass(frozen=True)
class CurveSummary:
    """Medians over runs. A `late_` figure is a mean over the last fifth of the epochs."""

    epochs: float
    best_epoch: float
    first_loss: float  # the training loss, as is late_loss
    late_loss: float
    late_fall: float  # the training loss's relative fall since the previous fifth
    late_rise: float  # the validation score's rise, in its own units, since the previous fifth
    lowest_valid_loss: float
    late_valid_loss: float
    largest_gradient: float  # the 95th percentile, as one spike does no harm
    scale: Scale = field(default_factory=Scale)

    @staticmethod
    def of(runs: Sequence[Run]) -> "CurveSummary":
        medians = np.median([_figures(run) for run in runs], axis=0).tolist()
        return replace(CurveSummary(*medians), scale=scale_of(runs[0]))


def scale_of(run: Run) -> Scale:
    return metric_of_identity(run.info.identity["metric"]).scale(run.items["valid_labels"])


def _last_fifths(curve: Sequence[float]) -> tuple[float, float]:
    size = max(len(curve) // 5, 1)
    before, last = curve[-2 * size : -size], curve[-size:]
    return float(np.mean(before or last)), float(np.mean(last))


def _figures(run: Run) -> tuple[float, ...]:
    """Return one run's figures, in the order of `CurveSummary`'s fields."""
    curves = run.curves
    before, late = _last_fifths(curves["train_loss"])
    score_before, late_score = _last_fifths(curves["valid_score"])
    return (
        run.info.epochs,
        run.info.best_epoch,
        curves["train_loss"][0],
        late,
        1 - late / before if before > 0 else 0.0,
        late_score - score_before,
        min(curves["valid_loss"]),
        _last_fifths(curves["valid_loss"])[1],
        float(np.percentile(curves["gradient_norm"], 95)),
    )


def jitter(losses: Array) -> float:
    """Estimate the loss's noise over the second half of a run, from its second differences."""
    return float(np.sqrt(np.mean(np.diff(losses[len(losses) // 2 :], 2) ** 2) / 6))


def training_profile(runs: Sequence[Run], converged: Sequence[Run]) -> Profile:
    curves = [{name: np.array(curve) for name, curve in run.curves.items()} for run in runs]
    jitters = [jitter(own["train_loss"]) for own in curves if len(own["train_loss"]) >= 6]
    scores = [np.array([*map(scale_of(run).merit, run.curves["valid_score"])]) for run in converged]
    epochs = [1 + np.argmax(own >= own.max() - _CONVERGED_WITHIN) for own in scores]
    norms = np.concatenate([own["gradient_norm"] for own in curves])
    return Profile(
        loss_stability=float(np.mean(jitters)) if jitters else None,
        gradient_norms=np.percentile(norms, (5, 25, 50, 75, 95)).tolist(),
        epochs_to_converge=float(np.mean(epochs)) if epochs else None,
        unconverged_runs=len(runs) - len(converged),
    )
