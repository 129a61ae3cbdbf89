"""The nodes and edges of GraphML, GEXF, GML and NetworkX graphs, as dicts of attributes.

A *spell* is GEXF's word for a period in which a node or an edge exists.
"""

from dataclasses import dataclass, field
from typing import Any

type Spell = dict[str, Any]  # a `start` and an `end`, or a `timestamp`; any may be absent

SPELLS = "\0spells"  # the key for a node's or an edge's spells; no attribute can have this name


@dataclass
class Records:
    """The nodes and edges of a graph, with their attributes, in the order stored."""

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
        """Give the weight 1 to edges without one, as GEXF and NetworkX do."""
        if any("weight" in values for values in self.edges):
            self.edges = [{"weight": 1, **values} for values in self.edges]

    def leave_out(self, what: str, name: str) -> None:
        self.left_out.setdefault(what, {})[name] = None


def _pop_spells(values: dict[str, Any]) -> list[Spell]:
    return sorted(values.pop(SPELLS, ()), key=lambda spell: _order(spell_start(spell)))


@dataclass(frozen=True)
class Dated:
    """An attribute's values, each with the time from which it holds, or None for always."""

    values: list[tuple[Any, Any]]

    def in_order(self) -> list[tuple[Any, Any]]:
        return sorted(self.values, key=lambda pair: _order(pair[1]))


def spell_start(spell: Spell) -> Any:
    return spell.get("start", spell.get("timestamp"))


def _order(time: Any) -> tuple[int, Any]:
    """Return a sort key for a GEXF time: a number, or an ISO date that sorts as text."""
    if time is None:
        return 0, 0
    try:
        return 1, float(time)
    except ValueError:
        return 2, time


def flatten_times(records: Records) -> None:
    """Replace the spells and dated values in `records` by plain attributes."""
    for node in records.nodes:
        _flatten_node(node, records)
    for place in range(len(records.edges)):
        _flatten_edge(place, records)


def _flatten_node(node: dict[str, Any], records: Records) -> None:
    """Keep a node's last values. One that changes or postdates the node is no feature."""
    born = None
    if spells := _pop_spells(node):
        born = spell_start(spells[0])
        for name, time in (spells[0] | {"end": spells[-1].get("end")}).items():
            if name not in node and time is not None:
                node[name] = time
                records.non_features[name] = "the node's lifetime"
    for name, value in node.items():
        if isinstance(value, Dated):
            values, starts = zip(*value.in_order(), strict=True)
            node[name] = values[-1]
            if any(other != values[-1] for other in values):
                records.non_features[name] = "several dated values"
                records.leave_out("earlier values of the nodes", name)
            elif born is not None and _order(starts[0]) > _order(born):
                records.non_features.setdefault(name, "values dated later than their node")


def _flatten_edge(place: int, records: Records) -> None:
    """Keep an edge's earliest values, and store the edge again for each further spell."""
    edge = records.edges[place]
    spells = _pop_spells(edge)
    for name, value in edge.items():
        if isinstance(value, Dated):
            values = [pair[0] for pair in value.in_order()]
            edge[name] = values[0]
            if any(other != values[0] for other in values):
                records.leave_out("later values of the edges", name)
    if spells:
        records.edges[place] = spells[0] | edge
    for spell in spells[1:]:
        records.later_spells.append(len(records.edges))
        ends = records.sources[place], records.targets[place]
        records.add_edge(*ends, spell | edge, records.directions[place])
