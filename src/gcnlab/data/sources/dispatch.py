"""Choosing the reader for whatever `load` was given."""

import os
from pathlib import Path

from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import RawGraph
from gcnlab.data.sources import generated, named
from gcnlab.data.sources.matrix_market import holds_matrix_market, read_matrix_market
from gcnlab.data.sources.npz import read_npz
from gcnlab.data.sources.objects import read_object
from gcnlab.data.sources.ogb import holds_ogb, read_ogb, read_ogb_archive
from gcnlab.data.sources.planetoid import read_planetoid
from gcnlab.data.sources.streams import READERS
from gcnlab.data.tables.graph import read_graph_tables
from gcnlab.errors import InputError, unknown
from gcnlab.files import absolute

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls", ".ods"}


def from_tables(options: LoadOptions) -> bool:
    return options.nodes is not None or options.edges is not None


def read_source(options: LoadOptions) -> RawGraph:
    if from_tables(options):
        return _read_tables(options)
    options.refuse("source", "target", because="it names a column of --edges, which was not given")
    if not isinstance(options.split, str):
        options.refuse("encoding", "header", because="no table is read")
    data = generated.NAME if options.data is None else options.data
    raw = (
        _read_text_argument(data, options) if isinstance(data, str) else read_object(data, options)
    )
    if raw.node_columns is None:
        options.refuse("id", because=f"{raw.name} has no node columns")
    return raw


def _read_tables(options: LoadOptions) -> RawGraph:
    if options.data is not None:
        raise InputError("give either a data argument or --nodes and --edges, not both")
    if options.edges is None:
        raise InputError("--nodes needs --edges, a table with a source and a target column")
    tables = {"nodes": options.nodes, "edges": options.edges}
    paths = {key: str(absolute(value)) for key, value in tables.items() if isinstance(value, str)}
    if options.nodes is None and "edges" in paths and holds_matrix_market(Path(paths["edges"])):
        options.refuse("id", "source", "target", "header", because="a matrix has no columns")
        raw = read_matrix_market(Path(paths["edges"]))
    else:
        raw = read_graph_tables(options.model_copy(update=paths))
    raw.decisions |= paths
    return raw


def _read_text_argument(text: str, options: LoadOptions) -> RawGraph:
    if text.strip().lower().partition(":")[0] == generated.NAME:
        model = generated.BlockModel.parse(text)
        raw = generated.read_generated(model)
        raw.decisions["data"] = model.text()
        return raw
    if name := named.known_name(text):
        path = named.locate(name)
        raw = READERS[name](path) if name in READERS else _read_path(path, options)
        raw.name = raw.decisions["data"] = name
        raw.published = True
        return raw
    path = absolute(text)
    if not os.path.exists(path):  # noqa: PTH110 - `Path.exists` raises on an over-long name
        if Path(text).name != text or path.suffix:
            raise InputError(f"no such file or folder: {text}")
        raise unknown("data set", text.partition(":")[0], named.NAMES)
    raw = _read_path(path, options)
    raw.decisions["data"] = str(path)
    return raw


def _read_path(path: Path, options: LoadOptions) -> RawGraph:
    if path.is_dir():
        return _read_folder(path, options)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".npz":
        return read_npz(path)
    if suffix == ".zip":
        return read_ogb_archive(path)
    if suffix in (".graphml", ".gexf", ".xml"):
        from gcnlab.data.sources.xml_graphs import read_xml_graph

        return read_xml_graph(path, options)
    if suffix == ".gml":
        from gcnlab.data.sources.gml import read_gml

        return read_gml(path, options)
    if holds_matrix_market(path):
        return read_matrix_market(path)
    if suffix in _TABLE_SUFFIXES:
        raise InputError(f"{path.name} is a table: give tables with --edges and --nodes")
    if suffix in (".pt", ".pth", ".pkl", ".pickle", ".gpickle"):
        raise InputError(f"{path.name} is a pickle, which could run code: save it as npz or tables")
    raise InputError(
        f"cannot tell the format of {path.name}: graph files end in .npz, .graphml, .gexf, "
        ".gml or .mtx, and tables are given with --edges and --nodes"
    )


def _read_folder(path: Path, options: LoadOptions) -> RawGraph:
    for folder in (path, path / "raw"):
        if holds_ogb(folder):
            return read_ogb(folder)
        found = sorted(folder.glob("ind.*.graph")) or [
            file for file in sorted(folder.glob("*.npz")) if not file.name.startswith("split")
        ]
        if len(found) > 1:
            names = ", ".join(file.name for file in found[:5])
            raise InputError(f"{folder} holds several graphs ({names}); give one of them alone")
        if found and found[0].suffix == ".graph":
            return read_planetoid(found[0])
        if found:
            return _read_path(found[0], options)
    raise InputError(
        f"{path} is no Planetoid, OGB or triples folder; name a graph file, or give tables "
        "with --edges and --nodes"
    )
