"""Predictions made without a neural network, which a GNN must beat to be worth having."""

import numpy as np
import torch

from gcnlab import ops
from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.metrics import Metric
from gcnlab.training.objective import Objective

_SPREADS = (0.5, 0.9, 0.99)
_STEPS = 30
# The weight of the training mean beside the labels that reach a node: enough to break ties.
_PRIOR = 1e-9


def _known(data: Dataset, train: Array) -> Array:
    """The training labels, as rows that can be averaged. Numbers are in standard units."""
    labels = data.labels.values[train]
    if data.labels.has_classes:
        return np.equal.outer(labels, np.arange(len(data.labels.names))).astype(np.float32)
    return Objective.fit(data.labels, train).wanted(labels).numpy()


def _as_outputs(data: Dataset, train: Array, averages: Array) -> Array:
    if data.labels.kind == "numeric":
        return Objective.fit(data.labels, train).in_units(averages)
    shares = averages.astype(np.float64).clip(1e-30, 1 - 1e-12)
    logits: Array = np.log(shares) - (0 if data.labels.has_classes else np.log1p(-shares))
    return logits.astype(np.float32)


def majority(data: Dataset, split: Split, metric: Metric) -> Array:
    """Every node gets the training labels' shares, or their mean."""
    guess = _as_outputs(data, split.train, _known(data, split.train).mean(0, keepdims=True))
    return guess.repeat(data.num_nodes, 0)


def label_propagation(data: Dataset, split: Split, metric: Metric) -> Array:
    """Each node averages the training labels that diffuse to it (Zhou et al., 2004).

    How far they spread is chosen on validation.
    """
    known, valid_labels = _known(data, split.train), data.labels.values[split.valid]
    seeds = np.zeros((data.num_nodes, known.shape[1] + 1), np.float32)
    seeds[split.train] = np.column_stack([known, np.ones(len(known))])
    adjacency, step = data.graph.adjacency("symmetric"), torch.from_numpy(seeds)
    arrived = [step.clone() for _ in _SPREADS]
    for distance in range(1, _STEPS + 1):
        step = ops.propagate(adjacency, step)
        for sums, spread in zip(arrived, _SPREADS, strict=True):
            sums.add_(step, alpha=spread**distance)
    prior = _PRIOR * known.mean(0)
    candidates = [
        _as_outputs(data, split.train, (sums[:, :-1] + prior) / (sums[:, -1:] + _PRIOR))
        for sums in (tensor.numpy() for tensor in arrived)
    ]
    return max(candidates, key=lambda outputs: metric.score(outputs[split.valid], valid_labels))


CONTROLS = {"majority": majority, "label-propagation": label_propagation}
