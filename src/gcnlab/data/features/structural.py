"""Features for nodes that have none: a node's degree and its neighbours' degrees.

This is the local degree profile of Cai and Wang (2018), plus a one-hot log2 of the degree. Nothing
beyond two hops enters, and the sums are of integers, so node order changes no bit.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gcnlab.data.raw import Array

_OCTAVES = 10


@dataclass(frozen=True)
class Structural:
    """The fitted mean and scale of the degree profile's columns."""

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
    """Return log(1 + x) of each node's degree and of its neighbours' min, max, mean and std.

    The shape is [N, 5], or [N, 7] with in-degree and out-degree. Edges must be sorted by target.
    """
    source, target = edge_index
    bounds = np.searchsorted(target, np.arange(num_nodes + 1, dtype=target.dtype))
    in_degree = np.diff(bounds)
    degree = in_degree + np.bincount(source, minlength=num_nodes) if directed else in_degree
    profile = np.zeros((num_nodes, 7 if directed else 5))
    profile[:, 0] = degree
    if directed:
        profile[:, 5], profile[:, 6] = in_degree, degree - in_degree
    if len(source):
        rows = np.flatnonzero(in_degree)
        starts, neighbours = bounds[rows], degree[source]
        profile[rows, 1] = np.minimum.reduceat(neighbours, starts)
        profile[rows, 2] = np.maximum.reduceat(neighbours, starts)
        profile[rows, 3] = mean = np.add.reduceat(neighbours, starts) / in_degree[rows]
        squares = np.add.reduceat(np.square(neighbours, out=neighbours), starts) / in_degree[rows]
        profile[rows, 4] = np.sqrt(np.maximum(squares - mean**2, 0))
    return np.log1p(profile)
