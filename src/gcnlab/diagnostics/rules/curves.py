"""What the curves of a variant's runs say about its training."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from gcnlab.data.raw import Array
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
    late_rise: float  # the validation score's rise since the previous fifth
    lowest_valid_loss: float
    late_valid_loss: float
    largest_gradient: float  # the 95th percentile, as one spike does no harm

    @staticmethod
    def of(runs: Sequence[Run]) -> "CurveSummary":
        return CurveSummary(*np.median([astuple(_summary(run)) for run in runs], axis=0).tolist())


def _last_fifths(curve: Sequence[float]) -> tuple[float, float]:
    size = max(len(curve) // 5, 1)
    before, last = curve[-2 * size : -size], curve[-size:]
    return float(np.mean(before or last)), float(np.mean(last))


def _summary(run: Run) -> CurveSummary:
    curves = run.curves
    before, late = _last_fifths(curves["train_loss"])
    score_before, late_score = _last_fifths(curves["valid_score"])
    return CurveSummary(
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
    scores = [np.array(run.curves["valid_score"]) for run in converged]
    epochs = [1 + np.argmax(own >= own.max() - _CONVERGED_WITHIN) for own in scores]
    norms = np.concatenate([own["gradient_norm"] for own in curves])
    return Profile(
        loss_stability=float(np.mean(jitters)) if jitters else None,
        gradient_norms=np.percentile(norms, (5, 25, 50, 75, 95)).tolist(),
        epochs_to_converge=float(np.mean(epochs)) if epochs else None,
        unconverged_runs=len(runs) - len(converged),
    )
