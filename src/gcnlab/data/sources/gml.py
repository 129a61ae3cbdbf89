"""GML files, read by NetworkX."""

import re
from pathlib import Path

import networkx as nx

from gcnlab.data import limits
from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import RawGraph
from gcnlab.data.sources.objects import read_networkx

# Strings and comments come first, so that nothing within them is repaired.
_REPAIRS = re.compile(
    r"""  "[^"]*" | \#.*
        | (?P<graph>\bgraph\s*\[)
        | (?<![\w.])(?P<whole>\d+)(?P<power>[eE][+-]?\d+)\b""",
    re.VERBOSE,
)


def read_gml(path: Path, options: LoadOptions) -> RawGraph:
    damage = (nx.NetworkXError, TypeError, AttributeError, IndexError)
    with limits.reading(path, "GML", *damage), limits.open_bytes(path) as stream:
        limits.check_text_size(path)
        text = _REPAIRS.sub(_repaired, stream.read().decode("utf-8-sig"))
        graph = nx.parse_gml(text, label="id")
    return read_networkx(path.name, graph, options)


def _repaired(found: re.Match[str]) -> str:
    if found["graph"]:  # many files repeat an edge without saying so, which NetworkX would refuse
        return "graph [ multigraph 1 "
    if found["power"]:  # without a point, NetworkX reads 1e-05 as 1 and an attribute `e`
        return f"{found['whole']}.0{found['power']}"
    return found[0]
