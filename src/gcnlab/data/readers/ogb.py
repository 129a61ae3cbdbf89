"""OGB's raw layout for node property prediction, as a folder or as the zip file it comes in."""

import shutil
import tempfile
import warnings
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from gcnlab.data import limits
from gcnlab.data.raw import Array, RawGraph
from gcnlab.data.readers.arrays import positional_graph, read_splits
from gcnlab.errors import InputError

_RAW_FILES = ("edge", "num-node-list", "node-feat", "node-label", "graph-label")
_PARTS = ("train", "valid", "test")


def read_ogb(raw_folder: Path, name: str | None = None) -> RawGraph:
    """`raw_folder` holds edge.csv.gz, and has the folder `split` beside it."""
    name = name or raw_folder.parent.name
    counts = _numbers(raw_folder / "num-node-list.csv.gz", np.int64)
    if counts is not None and counts.size != 1:
        raise InputError(
            f"{name} holds {counts.size:,} graphs with a label for each graph; "
            "gcnlab predicts for the nodes of one graph"
        )
    edges = _numbers(raw_folder / "edge.csv.gz", np.int64)
    if edges is None:
        raise InputError(f"{name} has no raw/edge.csv.gz, so it is not in OGB's layout")
    labels = _numbers(raw_folder / "node-label.csv.gz", np.float64)
    if labels is not None and (labels == np.round(labels)).all():
        labels = labels.astype(np.int64)
    features = _numbers(raw_folder / "node-feat.csv.gz", np.float32)
    raw = positional_graph(
        name, edges.T, None if counts is None else counts.item(), features, labels
    )
    for folder in sorted((raw_folder.parent / "split").glob("*/"))[:1]:
        parts = {part: _numbers(folder / f"{part}.csv.gz", np.int64) for part in _PARTS}
        found = {part: nodes for part, nodes in parts.items() if nodes is not None}
        raw.splits = read_splits(found, raw.num_nodes, f"{name}/split/{folder.name}")
    return raw


def read_ogb_archive(path: Path) -> RawGraph:
    """Unpacks only the files that are read, under names of our own, into a temporary folder."""
    with tempfile.TemporaryDirectory() as scratch:
        damage = (RuntimeError, NotImplementedError)  # encrypted, or compressed in an unknown way
        with limits.reading(path, "a zip file", *damage), zipfile.ZipFile(path) as archive:
            limits.check_archive(archive, path)
            for member in sorted(archive.namelist()):
                stem = PurePosixPath(member).name.removesuffix(".csv.gz")
                if stem in _RAW_FILES + _PARTS and member.endswith(".csv.gz"):
                    folder = Path(scratch, "split/own" if stem in _PARTS else "raw")
                    folder.mkdir(parents=True, exist_ok=True)
                    with (
                        archive.open(member) as packed,
                        (folder / f"{stem}.csv.gz").open("wb") as out,
                    ):
                        shutil.copyfileobj(packed, out)
        return read_ogb(Path(scratch, "raw"), path.name)


def _numbers(path: Path, dtype: Any) -> Array | None:
    if not path.exists():
        return None
    with limits.reading(path, "comma-separated numbers"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "loadtxt: input contained no data")
        limits.check_text_size(path)
        return np.loadtxt(path, dtype, delimiter=",", ndmin=2)
