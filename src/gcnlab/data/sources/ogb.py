"""OGB's raw layout for one graph, as a folder or as the zip file it comes in."""

import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from gcnlab.data import limits
from gcnlab.data.matrices import as_matrix
from gcnlab.data.raw import Array, RawGraph
from gcnlab.data.sources.arrays import positional_graph, read_splits
from gcnlab.errors import InputError

_EDGES = "edge.csv.gz"
_RELATIONS = "triplet-type-list.csv.gz"  # only a heterogeneous graph has it
_PARTS = ("train", "valid", "test")


def holds_ogb(raw_folder: Path) -> bool:
    return (raw_folder / _EDGES).exists() or (raw_folder / _RELATIONS).exists()


def read_ogb(raw_folder: Path) -> RawGraph:
    """Read the folder that holds edge.csv.gz, and the folder `split` beside it."""
    root = raw_folder.parent
    found = [*raw_folder.glob("*"), *root.glob("split/*/*")]
    files = [PurePosixPath(file.relative_to(root)) for file in found if file.is_file()]
    return _read(root.name, files, root.joinpath)


def read_ogb_archive(path: Path) -> RawGraph:
    """Read an OGB zip file, unpacking only the needed files into a temporary folder."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        limits.reading(path, "a zip file", *limits.ZIP_DAMAGE),
        zipfile.ZipFile(path) as archive,
    ):
        limits.check_archive(archive, path)
        members = {PurePosixPath(m.filename): m for m in archive.infolist() if not m.is_dir()}

        def unpack(file: PurePosixPath) -> Path:
            copy = Path(scratch, file.name)
            with archive.open(members[file]) as packed, copy.open("wb") as out:
                shutil.copyfileobj(packed, out)
            return copy

        return _read(path.name, list(members), unpack)


def _read(
    name: str, files: list[PurePosixPath], fetch: Callable[[PurePosixPath], Path]
) -> RawGraph:
    """Read a graph from `files`, where `fetch` gives a file's path on disk."""
    raw_folder = _find_raw_folder(name, files)
    unread = sorted(
        file
        for file in files
        if file.parent == raw_folder or file.name.partition(".")[0] in _PARTS
        if not file.name.startswith(".")
    )

    def numbers(stem: str, dtype: Any, folder: PurePosixPath = raw_folder) -> Array | None:
        if (file := folder / f"{stem}.csv.gz") not in unread:
            return None
        unread.remove(file)
        return _numbers(fetch(file), dtype)

    counts = numbers("num-node-list", np.int64)
    if counts is not None and counts.size != 1:
        raise InputError(
            f"{name} holds {counts.size:,} graphs with a label for each graph; "
            "gcnlab predicts for the nodes of one graph"
        )
    edges, edge_count = numbers("edge", np.int64), numbers("num-edge-list", np.int64)
    assert edges is not None
    if edge_count is not None and edge_count.sum() != len(edges):
        raise InputError(
            f"{name} declares {edge_count.sum():,} edges, but {_EDGES} has {len(edges):,}"
        )
    labels = numbers("node-label", np.float64)
    if labels is not None and (labels == np.round(labels)).all():
        labels = labels.astype(np.int64)
    if (features := numbers("node-feat", np.float64)) is not None:
        features = as_matrix(features, f"{name}'s features")
    num_nodes = None if counts is None else counts.item()
    raw = positional_graph(name, edges.T, num_nodes, features, labels)
    if (types := numbers("edge_reltype", np.int64)) is not None:
        raw.edge_types = types.reshape(-1)
    if (weights := numbers("edge_weight", np.float64)) is not None:
        raw.edge_values, raw.edge_values_name = weights.reshape(-1), "edge_weight"
    for folder in [file.parent for file in unread if file.name == "train.csv.gz"][:1]:
        parts = {part: numbers(part, np.int64, folder) for part in _PARTS}
        found = {part: nodes for part, nodes in parts.items() if nodes is not None}
        raw.splits = read_splits(found, raw.num_nodes, f"{name}/split/{folder.name}")
    raw.left_out["files"] = [f"{file.parent.name}/{file.name}" for file in unread]
    return raw


def _find_raw_folder(name: str, files: list[PurePosixPath]) -> PurePosixPath:
    edge_files = [file for file in files if file.name == _EDGES]
    has_relations = any(file.parent.parent.name == "relations" for file in edge_files)
    if has_relations or any(file.name == _RELATIONS for file in files):
        raise InputError(
            f"{name} is a heterogeneous OGB graph, with several kinds of node and edge; make "
            "it a PyG HeteroData, and give gcnlab.load that object's to_homogeneous()"
        )
    if not edge_files:
        raise InputError(f"{name} has no raw/{_EDGES}, so it is not in OGB's layout")
    if len(edge_files) > 1:
        folders = ", ".join(str(file.parent) for file in edge_files[:5])
        raise InputError(f"{name} holds several graphs ({folders}); unpack it and give one of them")
    return edge_files[0].parent


def _numbers(path: Path, dtype: Any) -> Array:
    with limits.reading(path, "comma-separated numbers"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "loadtxt: input contained no data")
        limits.check_text_size(path)
        return np.loadtxt(path, dtype, delimiter=",", ndmin=2)
