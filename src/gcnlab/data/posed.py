"""A problem on a graph: its items, their splits, and what may be learned from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gcnlab.data.edges import Edges
from gcnlab.data.links import Clock, Links, Sides, Timeline
from gcnlab.data.options import Kind
from gcnlab.data.raw import Array
from gcnlab.data.splits import Splits
from gcnlab.data.targets import Target


@dataclass(frozen=True)
class Posed:
    kind: str
    target: Target | None
    splits: Splits | None
    # What encoders and scales may learn from: nodes (None for all), and edges.
    seen: Array | None
    known: Edges
    links: Links | None = None
    timeline: Timeline | None = None
    clock: Clock | None = None
    sides: Sides | None = None
    edges: Edges | None = None  # that can ever carry a message, where those are not all


def all_true(kind: Kind, asked: Array) -> Target:
    """The target where the items are links, which need no label."""
    return Target(kind, np.zeros(len(asked), np.int8), asked, (), "links")
