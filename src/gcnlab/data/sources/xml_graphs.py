"""GraphML and GEXF, in any namespace, read as a stream and with values kept as typed.

NetworkX's readers hold the whole tree in memory, and refuse early GEXF versions.
"""

import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from gcnlab.data import limits
from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import RawGraph
from gcnlab.data.sources.attributes import attributed_graph
from gcnlab.data.sources.records import SPELLS, Dated, Records, Spell, spell_start
from gcnlab.errors import InputError

_WHOLE_TYPES = {"int", "integer", "long", "short", "byte", "biginteger"}
_REAL_TYPES = {"float", "double", "bigdecimal"}

_WANTED = {"graphml", "gexf", "key", "attributes", "node", "edge", "hyperedge"}
_VIZ = {"color", "position", "size", "shape", "thickness"}
_TIMES = {"start", "startopen", "end", "endopen", "timestamp"}
_LISTED_TIME = re.compile(r"[^\s,<>()\[\]]+")
_ONE_WAY = {
    **dict.fromkeys(("directed", "true", "1"), True),
    **dict.fromkeys(("undirected", "mutual", "false", "0"), False),
}


@dataclass
class _Schema:
    """The attributes declared for nodes, or for edges."""

    declared: dict[str, tuple[str, str | None]] = field(default_factory=dict)  # key: name, type
    defaults: dict[str, Any] = field(default_factory=dict)

    def declare(self, declaration: Element, title: str | None, kind: str | None) -> None:
        key = declaration.get("id", "")
        self.declared[key] = title or key, kind and kind.lower()
        name, default = self.read(key, declaration.findtext("default"))
        if default is not None:
            self.defaults[name] = default

    def read(self, key: str, text: str | None) -> tuple[str, Any]:
        name, kind = self.declared.get(key, (key, None))
        return name, _typed_value(text, kind)


def read_xml_graph(path: Path, options: LoadOptions) -> RawGraph:
    records, nodes, edges = Records(), _Schema(), _Schema()
    owners = {"node": [nodes], "edge": [edges], "all": [nodes, edges]}
    last = None
    damage = (expat.ExpatError, LookupError)
    with limits.reading(path, "XML", *damage), limits.open_bytes(path) as stream:
        limits.check_text_size(path)
        for element, graph in _elements(stream, path.name):
            last = element.tag
            if last == "key":
                for schema in owners.get(element.get("for", "all"), ()):
                    schema.declare(element, element.get("attr.name"), element.get("attr.type"))
            elif last == "attributes":
                for schema in owners.get(element.get("class", "node"), ()):
                    for attribute in element.findall("attribute"):
                        schema.declare(attribute, attribute.get("title"), attribute.get("type"))
            elif last == "node":
                records.ids.append(_required(element, "id", path))
                records.nodes.append(_values(element, nodes, records))
                records.directed = _is_one_way(graph)
            elif last == "edge":
                ends = _required(element, "source", path), _required(element, "target", path)
                one_way = _is_one_way(graph | element.attrib)
                records.add_edge(*ends, _values(element, edges, records), one_way)
            elif last == "hyperedge":
                raise InputError(f"{path.name} has hyperedges; only pairs of nodes can be read")
    if last not in ("graphml", "gexf"):
        raise InputError(f"{path.name} is XML, but neither GraphML nor GEXF")
    records.texts = {name for name, kind in nodes.declared.values() if kind == "string"}
    if last == "gexf":
        records.default_to_unit_weights()
    else:
        records.own_keys = {key for key, (name, _) in nodes.declared.items() if key == name}
    return attributed_graph(path.name, records, options)


def _is_one_way(attributes: dict[str, str]) -> bool | None:
    """Whether an edge is directed, by its own attributes or else its graph's. None if unsaid."""
    words = (attributes.get(key) for key in ("directed", "type", "edgedefault", "defaultedgetype"))
    return next((_ONE_WAY[w.lower()] for w in words if w and w.lower() in _ONE_WAY), None)


def _required(element: Element, key: str, path: Path) -> str:
    if not (value := element.get(key)):
        raise InputError(f"{path.name} has a <{element.tag}> without {key}")
    return value


def _values(element: Element, schema: _Schema, records: Records) -> dict[str, Any]:
    values = dict(schema.defaults)
    for name, kind in (("label", None), ("weight", "double"), ("kind", None), ("pid", None)):
        if name in element.attrib:
            values[name] = _typed_value(element.get(name), kind)
    if "pid" in element.attrib:
        records.non_features["pid"] = "the ids of parent nodes"
    for child in element:
        if child.tag == "data":
            name, value = schema.read(child.get("key", ""), child.text)
            if len(child):  # drawing programs nest their own markup here
                records.leave_out("drawing data", name)
            else:
                values[name] = value
        elif child.tag in _VIZ:
            records.leave_out("drawing data", f"viz:{child.tag}")
    dated: dict[str, list[tuple[Any, Any]]] = {}
    for attvalue in element.iter("attvalue"):
        key = attvalue.get("for") or attvalue.get("id", "")
        name, values[name] = schema.read(key, attvalue.get("value"))
        if spell := _spell(attvalue):
            dated.setdefault(name, []).append((values[name], spell_start(spell)))
    values |= {name: Dated(pairs) for name, pairs in dated.items()}
    if spells := _spells(element):
        values[SPELLS] = spells
    return values


def _spell(element: Element) -> Spell:
    return {k.removesuffix("open"): time for k, time in element.items() if k in _TIMES and time}


def _spells(element: Element) -> list[Spell]:
    """Read when a node or an edge exists, in any GEXF spelling. Version 1.1 says `slice`."""
    spells = [_spell(spell) for tag in ("spell", "slice") for spell in element.iter(tag)]
    if stamps := element.get("timestamps"):  # as in <[2019, 2020]>
        spells += [{"timestamp": time} for time in _LISTED_TIME.findall(stamps)]
    if intervals := element.get("intervals"):  # as in <[2019, 2020]; [2022, 2023]>
        for interval in intervals.split(";"):
            spells.append(dict(zip(("start", "end"), _LISTED_TIME.findall(interval), strict=False)))
    return [spell for spell in spells or [_spell(element)] if spell]


def _elements(
    stream: IO[bytes] | gzip.GzipFile, origin: str
) -> Iterator[tuple[Element, dict[str, str]]]:
    """Yield the wanted elements as they close, without prefixes, and drop them from the tree.

    Each comes with the XML attributes of the graph that it is in.
    """
    builder, parser = TreeBuilder(), expat.ParserCreate()
    opened: list[Element] = []
    closed: list[tuple[Element, dict[str, str]]] = []
    graphs: list[dict[str, str]] = [{}]

    def start(tag: str, attributes: dict[str, str]) -> None:
        opened.append(builder.start(tag.rpartition(":")[2], attributes))
        if opened[-1].tag == "graph":
            graphs.append(graphs[-1] | attributes)

    def end(tag: str) -> None:
        element = builder.end(opened.pop().tag)
        if element.tag == "graph":
            graphs.pop()
        elif element.tag in _WANTED and not (opened and opened[-1].tag == "data"):
            closed.append((element, graphs[-1]))
            if opened:
                del opened[-1][-1]

    def refuse_entity(*declaration: object) -> None:
        raise InputError(f"{origin} declares XML entities, which can expand without limit")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    parser.buffer_text = True
    while block := stream.read(1 << 20):
        parser.Parse(block, False)
        yield from closed
        closed.clear()
    parser.Parse(b"", True)
    yield from closed


def _typed_value(text: str | None, declared: str | None) -> Any:
    """Convert an XML value to its declared type. What does not fit stays text."""
    text = (text or "").strip()
    if not text:
        return None
    try:
        if declared in _WHOLE_TYPES:
            return int(text)
        if declared in _REAL_TYPES:
            return float(text)
    except ValueError:
        return text
    if declared and declared.removeprefix("list") in _WHOLE_TYPES | _REAL_TYPES:
        return "[" + ", ".join(re.findall(r"[^\s,;|\[\]]+", text)) + "]"
    return text
