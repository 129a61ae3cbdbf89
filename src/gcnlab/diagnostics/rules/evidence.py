"""The evidence about one model that the rules read."""

from dataclasses import dataclass
from functools import cached_property

from gcnlab.diagnostics.probes.measure import Measurements
from gcnlab.diagnostics.rules.curves import CurveSummary
from gcnlab.metrics import Scale
from gcnlab.spec import Spec
from gcnlab.store.diagnosis import LayerReadings


@dataclass(frozen=True)
class WithoutEdges:
    """Validation scores with and without the edges, in the metric's own sign and units."""

    how: str  # how `score` was obtained, such as "for mlp"
    score: float  # without edges
    own: float  # the model's, with edges
    best_with_edges: float  # of any model tried on this graph


@dataclass(frozen=True)
class Evidence:
    spec: Spec
    measured: Measurements
    curves: CurveSummary | None = None
    without_edges: WithoutEdges | None = None

    @property
    def scale(self) -> Scale:
        """How to compare and print the scores in this evidence."""
        source = self.measured.fit or self.curves
        return Scale() if source is None else source.scale

    @cached_property
    def hidden(self) -> list[LayerReadings]:
        return self.measured.layers[:-1]

    @cached_property
    def graph_layers(self) -> list[LayerReadings]:
        return [layer for layer in self.measured.layers if layer.reads_edges]

    @property
    def is_deep(self) -> bool:
        return self.spec.layers >= 4 and self.spec.transform

    @property
    def is_plain_stack(self) -> bool:
        """Whether the model is deep and has no skip connections."""
        skips = any((layer.own_share or 1.0) < 0.95 for layer in self.graph_layers)
        return self.is_deep and self.spec.residual == "none" and not skips
