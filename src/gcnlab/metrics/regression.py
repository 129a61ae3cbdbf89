"""Metrics of predicted numbers."""

import math

import numpy as np

from gcnlab.metrics.metric import Array


def r2(outputs: Array, labels: Array) -> float:
    """The share of variance explained; for constant labels, 1 if they are met exactly, else 0."""
    true = labels.astype(np.float64)
    error = np.square(outputs[:, 0] - true).sum()
    spread = np.square(true - true.mean()).sum()
    return float(1 - error / spread if spread else error == 0)


def residuals(outputs: Array, labels: Array) -> Array:
    """Each prediction minus its label, in float64."""
    return outputs[:, 0] - labels.astype(np.float64)


def rmse(outputs: Array, labels: Array) -> float:
    """The root of the mean squared error, in the label's units."""
    return math.sqrt(np.square(residuals(outputs, labels)).mean())


def mae(outputs: Array, labels: Array) -> float:
    """The mean absolute error, in the label's units."""
    return float(np.abs(residuals(outputs, labels)).mean())


def label_spread(labels: Array) -> float:
    """The labels' standard deviation, or 1 if they are all the same."""
    if not len(labels) or labels.min() == labels.max():
        return 1.0
    return float(labels.std(dtype=np.float64))
