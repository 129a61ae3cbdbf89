"""The loss for each kind of label, and the conversion of a model's scores to outputs."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gcnlab import ops
from gcnlab.data import Target
from gcnlab.data.raw import Array
from gcnlab.data.target import needs_float64
from gcnlab.metrics import Metric


def output_width(kind: str, names: tuple[str, ...]) -> int:
    return 1 if kind == "numeric" else len(names)


def join_labels(names: tuple[str, ...], present: Array) -> list[str]:
    """Join the names of each row's labels with semicolons."""
    return [";".join(compress(names, row)) for row in present.tolist()]


@dataclass(frozen=True)
class Objective:
    """The loss for one label. A numeric label is standardised by its training values."""

    kind: str
    centre: float = 0.0
    scale: float = 1.0
    is_absolute: bool = False  # whether errors count unsquared, so that it predicts the median

    @staticmethod
    def fit(target: Target, train: Array, metric: Metric | None = None) -> "Objective":
        if target.kind != "numeric":
            return Objective(target.kind)
        values = target.values[train].astype(np.float64)
        is_absolute = metric is not None and metric.prefers_median
        return Objective(target.kind, float(values.mean()), float(values.std()) or 1.0, is_absolute)

    def wanted(self, labels: Array) -> Tensor:
        """The labels as `loss` takes them."""
        if self.kind == "numeric":
            labels = ((labels - self.centre) / self.scale).astype(np.float32)[:, None]
        return torch.from_numpy(labels)

    def loss(self, scores: Tensor, wanted: Tensor) -> Tensor:
        if self.kind == "numeric":
            error = functional.l1_loss if self.is_absolute else functional.mse_loss
            return error(scores, wanted)
        if self.kind == "multilabel":
            return functional.binary_cross_entropy_with_logits(scores, wanted)
        return ops.cross_entropy(scores, wanted)

    def outputs(self, scores: Tensor) -> Array:
        """Logits, or numbers in the label's units."""
        outputs = scores.numpy(force=True)
        return self.in_units(outputs) if self.kind == "numeric" else outputs

    def in_units(self, standard: Array) -> Array:
        """Convert standardised numbers back to the label's units."""
        if needs_float64(self.centre, self.scale):
            standard = standard.astype(np.float64)
        return standard * self.scale + self.centre
