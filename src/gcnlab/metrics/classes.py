"""Metrics of predicted classes and of their probabilities."""

import math
import sys

import numpy as np

from gcnlab.metrics.metric import Array

# As in scikit-learn, a probability counts as at least the precision of a float.
LARGEST_LOG_LOSS = -math.log(sys.float_info.epsilon)


def accuracy(outputs: Array, labels: Array) -> float:
    """The share of items whose largest logit is that of their class."""
    return int(np.count_nonzero(outputs.argmax(1) == labels)) / len(labels)


def balanced_accuracy(outputs: Array, labels: Array) -> float:
    """The mean recall of the classes that occur as a label."""
    sizes = np.bincount(labels)
    hits = np.bincount(labels, outputs.argmax(1) == labels)
    return float((hits[sizes > 0] / sizes[sizes > 0]).mean())


def class_counts(predicted: Array, labels: Array, classes: int) -> tuple[Array, Array]:
    """Per class: its hits, and its mentions as a label or as a prediction."""
    hits = np.bincount(labels[predicted == labels], minlength=classes)
    mentions = np.bincount(labels, minlength=classes) + np.bincount(predicted, minlength=classes)
    return hits, mentions


def macro_f1(outputs: Array, labels: Array) -> float:
    """The mean F1 of the classes that occur as a label or as a prediction."""
    hits, mentions = class_counts(outputs.argmax(1), labels, outputs.shape[1])
    return float(2 * (hits / np.maximum(mentions, 1)).sum() / np.count_nonzero(mentions))


def micro_f1(outputs: Array, labels: Array) -> float:
    """F1 over all (item, label) pairs; 1 when none is true and none is predicted."""
    predicted, true = outputs > 0, labels > 0
    mentions = int(np.count_nonzero(predicted) + np.count_nonzero(true))
    return 2 * int(np.count_nonzero(predicted & true)) / mentions if mentions else 1.0


def as_one_label(outputs: Array, labels: Array) -> tuple[Array, Array]:
    """Restate two classes as a multi-label problem whose only label is the positive class."""
    return outputs[:, 1:] - outputs[:, :1], labels[:, None]


def f1(outputs: Array, labels: Array) -> float:
    """F1 of the positive class; 1 when no item is positive and none is predicted to be."""
    return micro_f1(*as_one_label(outputs, labels))


def log_probabilities(outputs: Array) -> Array:
    """The logarithm of each row's softmax, in float64."""
    shifted = outputs.astype(np.float64) - outputs.max(1, keepdims=True)
    logarithms: Array = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    return logarithms


def log_losses(outputs: Array, labels: Array) -> Array:
    """Each item's cross-entropy, in nats. With several labels, it is their mean."""
    if labels.ndim == 2:
        against = np.where(labels > 0, -outputs, outputs).astype(np.float64)
        losses = np.logaddexp(0, against)
    else:
        losses = -np.take_along_axis(log_probabilities(outputs), labels[:, None], 1)
    means: Array = np.minimum(losses, LARGEST_LOG_LOSS).mean(1)
    return means


def log_loss(outputs: Array, labels: Array) -> float:
    """The mean negative logarithm of the probability that was given to the truth."""
    return float(log_losses(outputs, labels).mean())
