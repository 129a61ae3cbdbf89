"""GraphML and GEXF, in any namespace, read as a stream and with values kept as typed.

NetworkX's readers hold the whole tree in memory, and refuse early GEXF versions.
"""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from gcnlab.data import limits
from gcnlab.data.raw import RawGraph
from gcnlab.data.readers.attributed import Records, attributed_graph
from gcnlab.errors import InputError

_WANTED = {"graphml", "gexf", "graph", "key", "attributes", "node", "edge", "hyperedge"}


def open_bytes(path: Path) -> IO[bytes] | gzip.GzipFile:
    limits.check_text_size(path)
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_xml_graph(path: Path, id: str | int | None) -> RawGraph:
    records = Records()
    titles: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
    defaults: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
    directions, last = set(), None

    def declare(owner: str, declaration: Element, title: str | None) -> None:
        for kind in titles.keys() & ({"node", "edge"} if owner == "all" else {owner}):
            key = declaration.get("id", "")
            titles[kind][key] = title or key
            if default := declaration.findtext("default"):
                defaults[kind][title or key] = default.strip()

    with limits.reading(path, "XML", expat.ExpatError, LookupError), open_bytes(path) as stream:
        for element in _elements(stream, path.name):
            last = element.tag
            if last == "key":
                declare(element.get("for", "all"), element, element.get("attr.name"))
            elif last == "attributes":
                for attribute in element.findall("attribute"):
                    declare(element.get("class", "node"), attribute, attribute.get("title"))
            elif last == "node":
                records.ids.append(_required(element, "id", path))
                records.nodes.append(defaults[last] | _values(element, titles[last]))
            elif last == "edge":
                records.sources.append(_required(element, "source", path))
                records.targets.append(_required(element, "target", path))
                records.edges.append(defaults[last] | _values(element, titles[last]))
                directions.add(element.get("directed") or element.get("type"))
            elif last == "graph":
                directions.add(element.get("edgedefault") or element.get("defaultedgetype"))
            elif last == "hyperedge":
                raise InputError(f"{path.name} has hyperedges; only pairs of nodes can be read")
    if last not in ("graphml", "gexf"):
        raise InputError(f"{path.name} is XML, but neither GraphML nor GEXF")
    if directions := directions - {None}:
        records.directed = bool(directions & {"directed", "true"})
    return attributed_graph(path.name, records, id)


def _required(element: Element, key: str, path: Path) -> str:
    if not (value := element.get(key)):
        raise InputError(f"{path.name} has a <{element.tag}> without {key}")
    return value


def _values(element: Element, titles: dict[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {
        key: element.get(key) for key in ("label", "weight") if key in element.attrib
    }
    for data in element.findall("data"):
        if not len(data):  # drawing programs nest their own markup here
            key = data.get("key", "")
            values[titles.get(key, key)] = (data.text or "").strip() or None
    for value in element.findall("attvalues/attvalue"):
        key = value.get("for") or value.get("id", "")
        values[titles.get(key, key)] = value.get("value", "").strip() or None
    return values


def _elements(stream: IO[bytes] | gzip.GzipFile, origin: str) -> Iterator[Element]:
    """The wanted elements as they close, without prefixes, and cut from the tree to free it."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    opened: list[Element] = []
    closed: list[Element] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        opened.append(builder.start(tag.rpartition(":")[2], attributes))

    def end(tag: str) -> None:
        element = builder.end(opened.pop().tag)
        if element.tag in _WANTED and not (opened and opened[-1].tag == "data"):
            closed.append(element)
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
