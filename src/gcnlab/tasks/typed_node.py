"""Predicting a label for each node, where the edges have types."""

from gcnlab.models import Factory, Model, Network
from gcnlab.spec import Spec
from gcnlab.tasks.node import NodeProblem
from gcnlab.tasks.objective import output_width


class TypedNodeProblem(NodeProblem):
    can_sample = False  # a sample has no types

    def build(self, spec: Spec, seed: int, factory: Factory | None = None) -> Network:
        if factory is not None or spec.aggregate != "rgcn":
            return super().build(spec, seed, factory)
        assert self.data.typed is not None
        widths = self.data.num_features, output_width(self.target.kind, self.target.names)
        return Model(spec, *widths, seed, self.data.typed.num_types)
