"""Features for nodes that have none: a node's degree and the degrees around it.

This is the local degree profile of Cai and Wang (2018), with the degree's octave one-hot. Nothing
beyond two hops enters, and the sums are of integers, so node order changes no bit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gcnlab.data.raw import Array

_OCTAVES = 10


@dataclass(frozen=True)
class Structural:
    """The frozen scaling of the profile's columns."""

    mean: tuple[float, ...]
    scale: tuple[float, ...]

    @classmethod
    def fit(cls, profile: Array) -> Self:
        spread = profile.std(axis=0)
        scale = np.where(spread > 1e-6, spread, 1.0)
        return cls(tuple(profile.mean(axis=0).tolist()), tuple(scale.tolist()))

    @property
    def counts_outgoing(self) -> bool:
        """Whether the profile is a directed graph's, which has two more columns."""
        return len(self.mean) > 5

    @property
    def width(self) -> int:
        return len(self.mean) + _OCTAVES

    def transform(self, profile: Array) -> Array:
        features = np.zeros((len(profile), self.width), np.float32)
        features[:, : len(self.mean)] = (profile - self.mean) / self.scale
        octave = np.minimum(np.frexp(np.rint(np.expm1(profile[:, 0])))[1], _OCTAVES - 1)
        features[np.arange(len(profile)), len(self.mean) + octave] = 1
        return features


def degree_profile(edge_index: Array, num_nodes: int, directed: bool) -> Array:
    """log(1 + x) of the degree, and of the least, largest, mean and spread of the senders' degrees.

    Edges must be sorted by target. A directed graph adds the in-degree and the out-degree.
    """
    source, target = edge_index
    bounds = np.searchsorted(target, np.arange(num_nodes + 1, dtype=target.dtype))
    arriving = np.diff(bounds)
    degree = arriving + np.bincount(source, minlength=num_nodes) if directed else arriving
    profile = np.zeros((num_nodes, 7 if directed else 5))
    profile[:, 0] = degree
    if directed:
        profile[:, 5], profile[:, 6] = arriving, degree - arriving
    if len(source):
        rows = np.flatnonzero(arriving)
        starts, around = bounds[rows], degree[source]
        profile[rows, 1] = np.minimum.reduceat(around, starts)
        profile[rows, 2] = np.maximum.reduceat(around, starts)
        profile[rows, 3] = mean = np.add.reduceat(around, starts) / arriving[rows]
        squares = np.add.reduceat(np.square(around, out=around), starts) / arriving[rows]
        profile[rows, 4] = np.sqrt(np.maximum(squares - mean**2, 0))
    return np.log1p(profile)
