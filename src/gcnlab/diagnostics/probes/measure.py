"""Measuring a trained model in one forward and one backward pass."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn

from gcnlab.data import Dataset, Split
from gcnlab.data.raw import Array
from gcnlab.diagnostics.probes.attention import is_attention
from gcnlab.diagnostics.probes.layer_hooks import LayerHooks
from gcnlab.diagnostics.probes.layers import encoder_of
from gcnlab.diagnostics.probes.preserve import preserve_state
from gcnlab.diagnostics.probes.sample import BUCKETS, GraphSample, subsample
from gcnlab.metrics import Metric, Scale
from gcnlab.metrics.user_function import quietly
from gcnlab.models import Network
from gcnlab.store.diagnosis import DegreeBucket, LayerReadings
from gcnlab.training.objective import Objective, output_width
from gcnlab.training.task import Task

_MOST_SCORED = 20_000


@dataclass
class Fit:
    """How well the weights do, without dropout."""

    train_score: float
    valid_score: float
    train_loss: float
    valid_loss: float
    guess_loss: float  # the validation loss of predicting the training labels' shares or centre
    metric: str
    scale: Scale = field(default_factory=Scale)


@dataclass
class Measurements:
    layers: list[LayerReadings] = field(default_factory=list)
    degrees: list[DegreeBucket] = field(default_factory=list)
    fit: Fit | None = None
    degree_spread: float | None = None  # the standard deviation of the nodes' degrees


class Labels:
    """Scores a model's output against training and validation labels. It holds no test label."""

    def __init__(self, data: Dataset, split: Split, metric: Metric, standardized: bool) -> None:
        """Outputs that are not `standardized` may be probabilities, or in the label's units."""
        target = data.target
        assert target is not None
        self.metric, self.width = metric, output_width(target.kind, target.names)
        self._kind, self._has_classes = target.kind, target.has_classes
        self._objective = Objective.fit(target, split.train, metric)
        self._standardized = standardized
        self.train = split.train[subsample(len(split.train), _MOST_SCORED)].astype(np.int64)
        self.valid = split.valid[subsample(len(split.valid), _MOST_SCORED)].astype(np.int64)
        self._train_labels = target.values[self.train]
        self._valid_labels = target.values[self.valid]
        self.scale = metric.scale(self._valid_labels)

    @property
    def classes(self) -> tuple[Array, Array] | None:
        few = subsample(len(self.valid))
        return (self.valid[few], self._valid_labels[few]) if self._has_classes else None

    def as_scores(self, out: Tensor) -> Tensor | None:
        """Convert a model's output to the objective's form, or None if its shape does not fit."""
        out = out[:, None] if out.dim() == 1 else out
        one_logit = self._kind == "binary" and out.shape[1:] == (1,)
        if not one_logit and out.shape[1:] != (self.width,):
            return None
        if self._kind == "numeric" and not self._standardized:
            return (out - self._objective.centre) / self._objective.scale
        if not self._standardized:
            out = _as_logits(out, exclusive=self._has_classes and not one_logit)
        return torch.cat([torch.zeros_like(out), out], 1) if one_logit else out

    def loss(self, scores: Tensor) -> Tensor:
        return self._loss(scores.index_select(0, torch.from_numpy(self.train)), self._train_labels)

    def valid_score(self, scores: Tensor) -> float:
        return self.metric.score(self._outputs(scores, self.valid), self._valid_labels)

    def _outputs(self, scores: Tensor, nodes: Array) -> Array:
        return self._objective.outputs(scores.detach()[torch.from_numpy(nodes)])

    @torch.no_grad()
    def fit(self, scores: Tensor) -> Fit:
        train, valid = (scores[torch.from_numpy(nodes)] for nodes in (self.train, self.valid))
        return Fit(
            self.metric.score(self._objective.outputs(train), self._train_labels),
            self.valid_score(scores),
            self._loss(train, self._train_labels).item(),
            self._loss(valid, self._valid_labels).item(),
            self._guess_loss(),
            self.metric.name,
            self.scale,
        )

    def by_degree(self, scores: Tensor | None, sample: GraphSample) -> list[DegreeBucket]:
        found, buckets = [], sample.buckets(self.valid)
        needs_both = self.metric.name in ("roc_auc", "r2") or not self.metric.compares_groups
        for number, name in enumerate(BUCKETS):
            inside = buckets == number
            score, labels = None, self._valid_labels[inside]
            if scores is not None and len(np.unique(labels)) >= (2 if needs_both else 1):
                with quietly():
                    outputs = self._outputs(scores, self.valid[inside])
                    score = self.metric.score_of_part(outputs, labels)
            size = sample.bucket_sizes[number]
            found.append(DegreeBucket(name, size, score, int(inside.sum())))
        return found

    def _loss(self, scores: Tensor, labels: Array) -> Tensor:
        return self._objective.loss(scores, self._objective.wanted(labels))

    def _guess_loss(self) -> float:
        guess, labels = torch.zeros(self.width), self._train_labels
        if self._has_classes:
            guess = torch.from_numpy(np.log(np.bincount(labels, minlength=self.width) + 0.5))
        elif self._kind == "multilabel":
            guess = torch.from_numpy(labels.mean(0)).logit(1e-6)
        elif self._objective.is_absolute:
            guess = self._objective.wanted(labels).median()
        return self._loss(guess.float().repeat(len(self.valid), 1), self._valid_labels).item()


def _as_logits(out: Tensor, exclusive: bool) -> Tensor:
    """Undoes a softmax, or the sigmoids of labels that are not `exclusive`."""
    seen = out.detach()[torch.from_numpy(subsample(len(out)))]
    if seen.min() < 0 or seen.max() > 1 or (exclusive and (seen.sum(1) - 1).abs().max() > 1e-4):
        return out
    return out.clamp(min=1e-12).log() if exclusive else out.logit(1e-6)


def laplacian_exponent(model: nn.Module) -> float:
    """The r of D^-r (A + I) D^(r-1) that is nearest to how the model aggregates."""
    for module in model.modules():
        if (propagation := getattr(module, "propagation", None)) is not None:
            named = {"random_walk": 1.0}.get(propagation, 0.5)
            return float(propagation) if isinstance(propagation, int | float) else named
        if is_attention(module) or getattr(module, "aggr", None) == "mean":
            return 1.0
    return 0.5


def measure_node_model(
    model: nn.Module, forward: Callable[[], object], sample: GraphSample, labels: Labels | None
) -> tuple[Measurements, Tensor | None]:
    """Measure a node model, and return its scores too. `forward` runs it on the whole graph.

    Raises FloatingPointError on a value that is not finite.
    """
    with preserve_state(model), torch.set_grad_enabled(labels is not None):
        probes = LayerHooks(model.eval(), sample, 0.5, labels.classes if labels else None)
        scores = scores_of(forward(), sample, labels)
        read = probes.finish()
        measured = Measurements([layer for _, layer in read], degree_spread=sample.degree_spread)
        if labels is not None:
            measured.degrees = labels.by_degree(scores, sample)
            if scores is not None:
                measured.fit = labels.fit(scores)
                _note_gradients(read, labels.loss(scores))
    return measured, None if scores is None else scores.detach()


def scores_of(out: object, sample: GraphSample, labels: Labels | None) -> Tensor | None:
    """Pick the last of a model's outputs whose shape fits the labels."""
    for candidate in reversed(out if isinstance(out, tuple | list) else [out]):
        if isinstance(candidate, Tensor) and candidate.shape[:1] == (sample.graph.num_nodes,):
            if not candidate.detach().sum().isfinite() and not candidate.isfinite().all():
                raise FloatingPointError("output")
            if labels is not None and (scores := labels.as_scores(candidate)) is not None:
                return scores
    return None


def measure_encoder(model: Network, task: Task, timed: bool) -> Measurements:
    """Measure any model's encoder on one validation pass and the first training batch.

    If `timed`, the last validation pass is used, since a stateful model first replays the past.
    """
    encoder, skipped = encoder_of(model), _count_passes(model, task) - 1 if timed else 0
    with preserve_state(model):
        probes, passes = LayerHooks(model.eval(), None, laplacian_exponent(model)), count()
        probes.stop()
        encoder.register_forward_pre_hook(
            lambda *_: probes.resume() if next(passes) == skipped else None
        )
        encoder.register_forward_hook(lambda *_: probes.stop())
        with torch.no_grad():
            task.validation(model)
        read = probes.finish()
        with torch.enable_grad():
            _note_gradients(read, next(task.losses(model)))
    measured = Measurements([layer for _, layer in read])
    if (sample := probes.sample) is not None:
        sizes = zip(BUCKETS, sample.bucket_sizes, strict=True)
        measured.degrees = [DegreeBucket(name, size, None) for name, size in sizes]
        measured.degree_spread = sample.degree_spread
    return measured


def _count_passes(model: Network, task: Task) -> int:
    passes: list[None] = []
    with preserve_state(model), torch.no_grad():
        encoder_of(model).register_forward_pre_hook(lambda *_: passes.append(None))
        task.validation(model.eval())
    return len(passes)


def _note_gradients(read: list[tuple[nn.Module, LayerReadings]], loss: Tensor) -> None:
    """Record each layer's gradient norm, without touching any `.grad`."""
    trained = {p: None for module, _ in read for p in module.parameters() if p.requires_grad}
    if not trained or not loss.requires_grad:
        return
    gradients = torch.autograd.grad(loss, list(trained), allow_unused=True)
    squares = {
        parameter: gradient.to_dense().double().square().sum().item()
        for parameter, gradient in zip(trained, gradients, strict=True)
        if gradient is not None
    }
    if not np.isfinite(sum(squares.values())):
        raise FloatingPointError("gradient")
    for module, layer in read:
        if own := [squares[p] for p in module.parameters() if p in squares]:
            layer.gradient_norm = sum(own) ** 0.5
