"""A smoothed validation score, so that the best of hundreds of trials is not just the luckiest."""

import math
from statistics import fmean

import numpy as np

from gcnlab.data.raw import Array
from gcnlab.metrics.registry import metric_of_identity
from gcnlab.store import Run
from gcnlab.study.verdicts.sensitivity import sensitivity_of
from gcnlab.training.calibration import fit_temperature, probabilities

_MOST_EPOCHS_AROUND = 5
_SHARPENING = 3  # so that only close calls count in part


def smoothed_score(run: Run) -> float | None:
    """Return a trial's merit: higher is better, and 0.01 is like a point, whatever the metric."""
    if run.info.failure:
        return None
    outputs, labels = run.items["valid_outputs"], run.items["valid_labels"]
    metric = metric_of_identity(run.info.identity["metric"])
    scale = metric.scale(labels)
    kept = scale.merit(run.curves["valid_score"][run.info.best_epoch - 1])
    by_class = metric.name == "accuracy" and outputs.ndim > labels.ndim
    score = soft_accuracy(outputs, labels) if by_class else kept
    # Subtract the kept epoch's lead over its neighbours, up to what luck could explain. They differ
    # on at least that share of the items, so that is two standard errors of the lead.
    lead = kept - scale.merit(_around_the_kept_epoch(run))
    items: float = len(labels)
    if not metric.compares_groups:  # a few of the items decide it, such as the K at the top
        items = max(scale.unit / sensitivity_of(metric).step(labels), 1)
    return score - min(lead, 2 * math.sqrt(abs(lead) / items))


def soft_accuracy(logits: Array, labels: Array) -> float:
    """Return an accuracy in which a barely right or barely wrong item counts for about a half."""
    temperature = fit_temperature("multiclass", logits, labels) / _SHARPENING
    shares = probabilities("multiclass", logits, temperature)
    return float(shares[np.arange(len(labels)), labels].mean())


def _around_the_kept_epoch(run: Run) -> float:
    best, reach = run.info.best_epoch - 1, min(run.info.epochs // 20, _MOST_EPOCHS_AROUND)
    return fmean(run.curves["valid_score"][max(best - reach, 0) : best + reach + 1])
