"""Choosing the metric of a study: the one that was asked for, or one that suits the labels."""

import math

import numpy as np

from gcnlab.errors import InputError, unknown
from gcnlab.metrics.links import LINK_KINDS, link_classes
from gcnlab.metrics.metric import Array, Metric
from gcnlab.metrics.ranking import AtTop
from gcnlab.metrics.registry import AT_TOP, METRICS, USER_FUNCTIONS, find_metric, metric_named

MIN_EVENNESS = 0.85


def choose_metric(name: str | None, kind: str, labels: Array, scored: int | None = None) -> Metric:
    """Return the metric of that name or, for None, the default for these labels.

    Args:
        labels: Those of training and validation.
        scored: The size of the validation part or of the test part, whichever is smaller.
    """
    suitable = [metric.name for metric in METRICS.values() if kind in metric.kinds]
    if not suitable:
        raise unknown("kind of label", kind, (k for m in METRICS.values() for k in m.kinds))
    if name is None:
        if suitable[0] == "accuracy" and _imbalanced(labels):
            return METRICS["roc_auc" if kind == "binary" else "macro_f1"]
        return METRICS[suitable[0]]

    asked = metric = metric_named(name)
    if kind in LINK_KINDS and kind not in metric.kinds:
        metric = find_metric(f"link_{asked.name}") or asked
    if kind not in metric.kinds:
        choices = ", ".join([*suitable, *AT_TOP * (kind == "binary")])
        raise InputError(f"metric {name!r} does not suit {kind} labels; choose from {choices}")
    if isinstance(metric.formula, AtTop):
        _require_a_choice(metric.name, metric.formula, scored or len(labels))
    if asked.name in USER_FUNCTIONS:
        tried_on = link_classes(len(labels)) if kind in LINK_KINDS else labels
        USER_FUNCTIONS[asked.name].check(tried_on)
    return metric


def _require_a_choice(name: str, formula: AtTop, items: int) -> None:
    if items > 1 and formula.count(items) == items:
        example = name.partition("@")[0] + "@10%"
        raise InputError(
            f"{name} would take every item, so all models would tie: a run is validated or tested "
            f"on no more than {items:,}. Choose a smaller K, or a share such as {example}"
        )


def _imbalanced(labels: Array) -> bool:
    """Whether accuracy would flatter a model that ignores the small classes.

    Either guessing one class is right two times in three, or the entropy of the classes is well
    below that of equal ones. The ratio of largest to smallest would hang on one stray label.
    """
    counts = np.unique(labels[labels >= 0], return_counts=True)[1]
    if len(counts) < 2:
        return False
    shares = counts / counts.sum()
    evenness = -(shares * np.log(shares)).sum() / math.log(len(shares))
    return bool(3 * counts.max() >= 2 * counts.sum() or evenness < MIN_EVENNESS)
