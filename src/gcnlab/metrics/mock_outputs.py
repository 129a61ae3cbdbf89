"""Made-up outputs of a known quality, for finding out how a user's function behaves."""

import numpy as np

from gcnlab.metrics.metric import Array

# Logits. Beyond about 36, a probability would round to exactly 1.
_LEAD_WHEN_PERFECT = 30.0


def is_numeric(labels: Array) -> bool:
    return labels.ndim == 1 and labels.dtype.kind == "f"


def mock_outputs(labels: Array, skill: float) -> Array:
    """Return outputs that are random at a `skill` of 0, useful at 0.5 and perfect at 1."""
    random = np.random.default_rng(0)
    if is_numeric(labels):
        true = labels.astype(np.float64)
        errors = (1 - skill) * (random.permutation(true) - true)
        return np.asarray(true + errors)[:, None]
    if labels.ndim == 2:
        shares = (labels.sum(0) + 0.5) / (len(labels) + 1)
        guess = np.log(shares / (1 - shares)) + random.logistic(size=labels.shape)
        truth = np.where(labels > 0, 1.0, -1.0)
    else:
        sizes = np.bincount(labels, minlength=2)
        guess = np.log(sizes + 0.5) + random.gumbel(size=(len(labels), len(sizes)))
        truth = np.equal.outer(labels, np.arange(len(sizes)))
    outputs: Array = (1 - skill) * guess + _LEAD_WHEN_PERFECT * skill**4 * truth
    return outputs


def mock_labels() -> list[Array]:
    """Return labels of every kind: 2, 3 and 10 classes, several labels, and positive numbers."""
    random, items = np.random.default_rng(1), 200
    return [
        *(random.permutation(items) % classes for classes in (2, 3, 10)),
        random.integers(2, size=(items, 4)).astype(np.float32),
        random.uniform(1, 10, items),
    ]
