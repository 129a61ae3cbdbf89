"""Temperature scaling (Guo et al., 2017): calibrating probabilities with one number."""

import math

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax

from gcnlab.data.raw import Array


def probabilities(kind: str, logits: Array, temperature: float) -> Array:
    scaled = logits.astype(np.float64) / temperature
    result: Array = expit(scaled) if kind == "multilabel" else softmax(scaled, axis=1)
    return result


def fit_temperature(kind: str, logits: Array, labels: Array) -> float:
    """The temperature with the least log loss on these validation items."""
    if kind not in ("binary", "multiclass", "multilabel"):
        return 1.0
    from scipy.optimize import minimize_scalar

    truth = labels if kind == "multilabel" else labels[:, None] == np.arange(logits.shape[1])
    # As in Platt scaling: a few items that are all right must not make the model certain.
    doubt = 1 / (len(labels) + 2)
    wanted = truth * (1 - doubt) + doubt / (2 if kind == "multilabel" else logits.shape[1])

    def loss(log_temperature: float) -> float:
        scaled = logits.astype(np.float64) / math.exp(log_temperature)
        if kind == "multilabel":
            return -float((wanted * log_expit(scaled) + (1 - wanted) * log_expit(-scaled)).sum())
        return -float((wanted * log_softmax(scaled, axis=1)).sum())

    return math.exp(minimize_scalar(loss, bounds=(-6, 6), method="bounded").x)


def fit_link_odds(scores: Array) -> Array:
    """Return the slope and offset that best turn a heuristic's scores into log odds (Platt, 1999).

    `scores` is [links, 2]: those of validation links, and those of their negatives.
    """
    from scipy.optimize import minimize

    values = scores.astype(np.float64)
    doubt = 1 / (len(values) + 2)
    wanted = np.array([1 - doubt, doubt])

    def loss(line: Array) -> float:
        odds = line[0] * values + line[1]
        return -float((wanted * log_expit(odds) + (1 - wanted) * log_expit(-odds)).mean())

    return np.asarray(minimize(loss, np.array([1.0, 0.0]), method="L-BFGS-B").x)
