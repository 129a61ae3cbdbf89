"""Fitting the encoders again for each fold of an inductive study."""

from dataclasses import dataclass, replace
from typing import Self

from gcnlab.data import Dataset
from gcnlab.data.edges.cleaning import Edges
from gcnlab.data.edges.reading import fit_scale
from gcnlab.data.features.encoding import fit_features
from gcnlab.data.raw import Array, ColumnRole, Matrix
from gcnlab.data.reading import Reading
from gcnlab.problems.source import scaled_weights


@dataclass(frozen=True, eq=False)
class Refit:
    """Encodes the data as `load` did, but with encoders that are fitted on other nodes."""

    reading: Reading
    edges: Edges
    features: Matrix  # as `load` encoded them

    @classmethod
    def of(
        cls, fitted: Reading, reserved: dict[str, ColumnRole], edges: Edges, features: Matrix
    ) -> Self:
        """Keep the roles that were found, as study.toml does. `reserved` has the non-features."""
        options = fitted.options.model_copy(update={"roles": fitted.raw.decisions.get("roles")})
        return cls(replace(fitted, options=options, columns=reserved), edges, features)

    def __call__[Data: Dataset](self, data: Data, seen: Array) -> Data:
        if data.features is not self.features:  # the caller has put its own in their place
            return replace(data, refit=None)
        raw = replace(self.reading.raw, notes=[], decisions={})
        reading = replace(self.reading, raw=raw, columns=dict(self.reading.columns))
        features, encoding = fit_features(reading, self.edges.index, seen)
        scale = fit_scale(self.edges, data.num_nodes, seen)
        return replace(
            data,
            features=features,
            edge_weight=scaled_weights(self.edges, scale),
            recipe=replace(data.recipe, features=encoding, weight_scale=scale),
            refit=None,
        )
