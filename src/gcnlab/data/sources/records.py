"""Graphs whose nodes have ids and named attributes: GraphML, GEXF, GML and NetworkX."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Records:
    """Nodes and edges in the order stored."""

    ids: list[Any] = field(default_factory=list)
    nodes: list[dict[str, Any]] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)
    targets: list[Any] = field(default_factory=list)
    edges: list[dict[str, Any]] = field(default_factory=list)
    directions: list[bool | None] = field(default_factory=list)  # whether each edge is one-way
    directed: bool | None = None  # of the whole graph, where its edges do not say
    texts: set[str] | None = None  # node attributes declared as text; None if values have types
    own_keys: set[str] = field(default_factory=set)  # GraphML attributes whose key is their name
    non_features: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, dict[str, None]] = field(default_factory=dict)
    later_spells: list[int] = field(default_factory=list)

    def add_edge(
        self, source: Any, target: Any, values: dict[str, Any], one_way: bool | None
    ) -> None:
        self.sources.append(source)
        self.targets.append(target)
        self.edges.append(values)
        self.directions.append(one_way)

    def is_directed(self) -> bool | None:
        """Return True if any edge is one-way, False if none is, and None if that is not stated."""
        directions = set(self.directions) or {self.directed}
        if True in directions:
            return True
        return None if None in directions else False

    def default_to_unit_weights(self) -> None:
        """In GEXF and NetworkX, an edge without a weight weighs 1."""
        if any("weight" in values for values in self.edges):
            self.edges = [{"weight": 1, **values} for values in self.edges]

    def leave_out(self, what: str, name: str) -> None:
        self.left_out.setdefault(what, {})[name] = None
