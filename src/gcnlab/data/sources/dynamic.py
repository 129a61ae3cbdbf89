"""GEXF's times: when nodes and edges exist, and attributes whose value changes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gcnlab.data.sources.records import Records

type Spell = dict[str, Any]  # a `start` and an `end`, or a `timestamp`; any may be absent

SPELLS = "\0spells"  # the key for a node's or an edge's spells; no attribute can have this name


@dataclass(frozen=True)
class Dated:
    """An attribute's values, each with the time from which it holds, or None for always."""

    values: list[tuple[Any, Any]]

    def in_order(self) -> list[tuple[Any, Any]]:
        return sorted(self.values, key=lambda pair: _order(pair[1]))


def spell_start(spell: Spell) -> Any:
    return spell.get("start", spell.get("timestamp"))


def _order(time: Any) -> tuple[int, Any]:
    """GEXF's times are numbers or ISO dates, which sort as text."""
    if time is None:
        return 0, 0
    try:
        return 1, float(time)
    except ValueError:
        return 2, time


def _in_order(spells: Iterable[Spell]) -> list[Spell]:
    return sorted(spells, key=lambda spell: _order(spell_start(spell)))


def flatten_times(records: Records) -> None:
    """Replaces the spells and dated values in `records` by plain attributes."""
    for node in records.nodes:
        _flatten_node(node, records)
    for place in range(len(records.edges)):
        _flatten_edge(place, records)


def _flatten_node(node: dict[str, Any], records: Records) -> None:
    """A value that changes, or comes after its node, could tell the future, so is no feature."""
    born = None
    if spells := _in_order(node.pop(SPELLS, ())):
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
    """An edge keeps its earliest values, and is stored again for each further spell."""
    edge = records.edges[place]
    spells = _in_order(edge.pop(SPELLS, ()))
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
