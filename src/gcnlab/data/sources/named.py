"""Public data sets by name: found under GCNLAB_DATA, or downloaded once into the cache."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from gcnlab.errors import InputError
from gcnlab.paths import cache_folder

PLANETOID_PARTS = ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")

# Addresses name a commit, since a branch can move.
_PLANETOID = "af6abf468a772cc055bec88c52e4d6f51b7c37e3"
_HETEROPHILOUS = "a431395582e929d88271309716bea4fe24ce6318"
_GNN_BENCHMARK = "1e72912a0810cdf27ae54fd589a3b43358a2b161"
_CONVE = "5feb358eb7dbd1f534978cdc4c20ee0bf919148a"
_DGNN = "6caedd3e1a6a17924311cd9d828d960c2ef7174c"
_PUBMED_TEMPORAL = "99a66775dff40eb2c5c7eaaf1d581f1682e0712b"


@dataclass(frozen=True)
class Location:
    folder: str  # under GCNLAB_DATA, or under the cache's `data`
    address: str
    files: dict[str, str]  # each file's name here, and its name at the address


def _planetoid(name: str) -> Location:
    files = [f"ind.{name.lower()}.{part}" for part in PLANETOID_PARTS]
    address = f"https://github.com/kimiyoung/planetoid/raw/{_PLANETOID}/data/"
    return Location(f"planetoid/{name}/raw", address, {file: file for file in files})


def _heterophilous(name: str) -> Location:
    address = f"https://github.com/yandex-research/heterophilous-graphs/raw/{_HETEROPHILOUS}/data/"
    return Location(f"heterophilous/{name}/raw", address, {f"{name}.npz": f"{name}.npz"})


def _gnn_benchmark(name: str, remote: str) -> Location:
    address = f"https://github.com/shchur/gnn-benchmark/raw/{_GNN_BENCHMARK}/data/npz/"
    return Location(name, address, {f"{name}.npz": f"{remote}.npz"})


def _single(folder: str, address: str) -> Location:
    place, _, file = address.rpartition("/")
    return Location(folder, place + "/", {file: file})


TRIPLES = {
    name: _single(name, f"https://github.com/TimDettmers/ConvE/raw/{_CONVE}/{stem}.tar.gz")
    for name, stem in {"fb15k237": "FB15k-237", "umls": "umls", "kinship": "kinship"}.items()
}
TIMED = {
    "collegemsg": _single(
        "collegemsg", f"https://github.com/wyd1502/DGNN/raw/{_DGNN}/data/CollegeMsg.txt"
    ),
    "bitcoin-otc": _single(
        "bitcoin_otc", "https://snap.stanford.edu/data/soc-sign-bitcoinotc.csv.gz"
    ),
    "highschool2013": Location(
        "highschool2013",
        "https://sociopatterns.org/assets/data/",
        {"High-School_data_2013.csv.gz": "HighSchool2013_proximity_net.csv.gz"},
    ),
    "pubmed-temporal": _single(
        "pubmed_temporal",
        f"https://github.com/nelsonaloysio/pubmed-temporal/raw/{_PUBMED_TEMPORAL}/"
        "pubmed/temporal/raw/node_time.npy",
    ),
}
SOURCES = {
    "cora": _planetoid("Cora"),
    "citeseer": _planetoid("CiteSeer"),
    "pubmed": _planetoid("PubMed"),
    "minesweeper": _heterophilous("minesweeper"),
    "tolokers": _heterophilous("tolokers"),
    "chameleon": _heterophilous("chameleon_filtered"),
    "photo": _gnn_benchmark("amazon_photo", "amazon_electronics_photo"),
    "coauthor-cs": _gnn_benchmark("coauthor_cs", "ms_academic_cs"),
    "ogbn-arxiv": _single(
        "ogbn_arxiv", "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip"
    ),
    **TRIPLES,
    **TIMED,
}
NAMES = ("generated", *SOURCES)


def known_name(text: str) -> str | None:
    """Return the name of the built-in data set that `text` spells, if any."""
    name = text.strip().lower().replace("_", "-").replace("fb15k-", "fb15k")
    return name if name in SOURCES else None


def locate(name: str) -> Path:
    """Return the file or folder that holds a named data set, downloading it if need be."""
    if (found := find(name)) is None:
        _download(name)
        found = find(name)
    assert found is not None
    return found


def find(name: str) -> Path | None:
    """Return the file or folder that holds a named data set, or None if it is not here yet."""
    files = SOURCES[name].files
    for folder in _folders(name):
        if (folder / "raw" / "edge.csv.gz").exists():  # as OGB's own loader leaves it
            return folder
        if name in TRIPLES and (folder / "train.txt").exists():
            return folder
        if all((folder / file).exists() for file in files):
            return folder / next(iter(files)) if len(files) == 1 else folder
    return None


def _folders(name: str) -> list[Path]:
    """List the folders to search: the one under GCNLAB_DATA first, and the cache last."""
    own = os.environ.get("GCNLAB_DATA")
    roots = ([Path(own).expanduser()] if own else []) + [cache_folder() / "data"]
    return [root / SOURCES[name].folder for root in roots]


def _download(name: str) -> None:
    from gcnlab.data.sources.download import DownloadError, download

    source = SOURCES[name]
    folder = _folders(name)[-1]
    try:
        for file, remote in source.files.items():
            if not (folder / file).exists():
                download(source.address + remote, folder / file)
    except DownloadError as error:
        wanted = ", ".join(
            remote if remote == file else f"{remote} (as {file})"
            for file, remote in source.files.items()
        )
        raise InputError(
            f"{name} is not on this machine and could not be downloaded ({error}); "
            f"put {wanted} from {source.address} into {_folders(name)[0]}"
        ) from None
    print(f"Downloaded {name} into {folder}", file=sys.stderr)
