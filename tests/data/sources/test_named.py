import io
import os
import pickle
import re
import subprocess
import sys
import tarfile
import threading
from dataclasses import replace
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from gcnlab.data import block_model_edges, check, generate
from gcnlab.data.sources import download, named
from gcnlab.errors import InputError
from gcnlab.problems.loading import load


@pytest.mark.parametrize("name", ["Cora", "CiteSeer", "PubMed"])
def test_planetoid_equals_pygs_reading(real_data, name):
    from torch_geometric.io import read_planetoid_data

    theirs = read_planetoid_data(str(real_data(f"planetoid/{name}/raw")), name)
    ours = load(name)
    np.testing.assert_array_equal(ours.features.toarray(), theirs.x)
    np.testing.assert_array_equal(ours.edge_index, theirs.edge_index)
    known = ours.target.labelled  # PyG puts CiteSeer's 15 nodes without a label in class 0
    assert (~known).sum() == (15 if name == "CiteSeer" else 0)
    np.testing.assert_array_equal(ours.target.values[known], theirs.y[known])
    masks = theirs.train_mask, theirs.val_mask, theirs.test_mask
    for part, mask in zip(vars(ours.split(3, 7)).values(), masks, strict=True):
        np.testing.assert_array_equal(part, np.flatnonzero(mask))


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("minesweeper", (10_000, 39_402, 7, 2)),
        ("tolokers", (11_758, 519_000, 10, 2)),
        ("chameleon", (890, 8_854, 2_325, 5)),
        ("photo", (7_650, 119_081, 745, 8)),
        ("coauthor-cs", (18_333, 81_894, 6_805, 15)),
    ],
)
def test_named_data_has_its_published_counts(real_data, name, counts):
    real_data(named.SOURCES[name].folder)
    found = check(load(name))
    assert (found.nodes, found.edges, found.features, found.classes) == counts


def test_planetoid_pickles_cannot_call_other_code(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for part in named.PLANETOID_PARTS:
        (tmp_path / f"ind.x.{part}").write_bytes(pickle.dumps(MakesFolder()))
    with pytest.raises(InputError, match="mkdir, which is no array class"):
        load(tmp_path)
    assert not (tmp_path / "made").exists()


def npz_bytes():
    file = io.BytesIO()
    np.savez(file, edges=[[0, 1], [1, 2], [2, 3]], node_labels=[0, 1, 0, 1])
    return file.getvalue()


def tar_bytes(content):
    file, member = io.BytesIO(), tarfile.TarInfo("./train.txt")
    member.size = len(content)
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


GRAPH = npz_bytes()


@pytest.fixture
def replies(tmp_path, monkeypatch):
    """What a local server will answer in turn, as the address of every data set.

    Each is a file's bytes, or an HTTP status.
    """
    waiting = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = waiting.pop(0)
            if isinstance(reply, int):
                self.send_error(reply)
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply)

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}/"
    for name, source in list(named.SOURCES.items()):
        monkeypatch.setitem(named.SOURCES, name, replace(source, address=address))
    monkeypatch.setitem(download.CHECKSUMS, "minesweeper.npz", sha256(GRAPH).hexdigest())
    monkeypatch.setattr(download, "SECONDS_BEFORE_RETRIES", (0, 0))
    monkeypatch.setenv("GCNLAB_DATA", str(tmp_path / "mine"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield waiting
    server.shutdown()
    server.server_close()


def cached_files(tmp_path):
    return [path.name for path in (tmp_path / "gcnlab-cache").rglob("*") if path.is_file()]


def test_a_download_is_tried_again_and_kept_in_the_cache(replies, tmp_path):
    replies += [503, GRAPH[:-9], GRAPH]
    first = load("minesweeper")
    assert load("minesweeper").fingerprint == first.fingerprint
    assert cached_files(tmp_path) == ["minesweeper.npz"]
    assert not (tmp_path / "mine").exists()


@pytest.mark.parametrize(
    ("answers", "reason"),
    [
        ([404], "HTTP 404 Not Found"),
        ([503] * 3, "HTTP 503 Service Unavailable"),
        ([b"<html>Please log in</html>"] * 3, "wrong checksum"),
    ],
)
def test_a_failed_download_says_why_and_which_file_to_put_where(replies, tmp_path, answers, reason):
    replies += answers
    advice = r"\); put minesweeper.npz from .* into .*mine.heterophilous"
    with pytest.raises(InputError, match=reason + advice):
        load("minesweeper")
    assert replies == cached_files(tmp_path) == []


def test_archives_without_a_checksum_are_checked_by_their_content(replies, monkeypatch):
    facts = b"a\tr\tb\n"
    monkeypatch.setitem(download.CHECKSUMS, "umls.tar.gz", {"train.txt": sha256(facts).hexdigest()})
    replies += [b"<html>", tar_bytes(b"other"), tar_bytes(facts)]
    with tarfile.open(named.locate("umls")) as archive:
        assert archive.extractfile("./train.txt").read() == facts
    replies += [b"<html>", GRAPH.replace(b"descr", b"dexcr"), GRAPH]
    assert named.locate("coauthor-cs").read_bytes() == GRAPH


def test_a_users_own_copy_may_be_repacked(replies, tmp_path):
    folder = tmp_path / "mine" / named.SOURCES["minesweeper"].folder
    folder.mkdir(parents=True)
    np.savez_compressed(folder / "minesweeper.npz", **np.load(io.BytesIO(GRAPH)))
    assert load("minesweeper").num_nodes == 4


def test_every_download_is_pinned():
    files = {file for source in named.SOURCES.values() for file in source.files}
    assert files - download.CHECKSUMS.keys() == {"coauthor_cs.npz"}
    for source in named.SOURCES.values():
        assert source.address.startswith("https://")
        assert "github.com" not in source.address or re.search("/raw/[0-9a-f]{40}/", source.address)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("corra", {}, "did you mean 'cora'"),
        ("nowhere/graph.npz", {}, "no such file"),
        ("generated:node=5", {}, "did you mean 'nodes'"),
        ("generated:homophily=2", {}, "less than or equal to 1"),
        ("generated:500", {}, "KEY=VALUE"),
        (None, {"lable": "x"}, "did you mean 'label'"),
        (None, {"label": "x"}, "has no node columns"),
        (None, {"source": "a"}, "--source cannot act"),
        (None, {"weight": "w"}, "has no edge weights"),
        (None, {"encoding": "latin-1"}, "no table is read"),
        (None, {"directed": True}, "undirected graph"),
        (None, {"task": "binry"}, "did you mean 'binary'"),
        (None, {"row_order": "id"}, "--row-order cannot act"),
        ("generated", {"edges": "e.csv"}, "not both"),
        (None, {"nodes": "n.csv"}, "needs --edges"),
    ],
)
def test_bad_arguments_get_one_line(data, options, message):
    with pytest.raises(InputError, match=message) as raised:
        load(data, **options)
    assert "\n" not in str(raised.value)


def test_the_generator_follows_its_options():
    data = generate(nodes=4000, degree=10, classes=3, features=6, homophily=0.3)
    found = check(data)
    assert (found.nodes, found.features, found.classes) == (4000, 6, 3)
    assert found.homophily == pytest.approx(0.3, abs=0.02)
    assert found.degrees.mean == pytest.approx(10, rel=0.05)
    assert data.name.startswith("generated")
    assert load(data.name).fingerprint == data.fingerprint
    same = block_model_edges(4000, 10, classes=3, homophily=0.3)
    np.testing.assert_array_equal(same, data.edge_index)
    assert generate(seed=1).fingerprint != generate().fingerprint
    assert check(generate(skew=2)).degrees.largest > 5 * check(generate(skew=0)).degrees.largest


def test_the_default_graph_rewards_using_its_edges():
    data = load()
    split, labels = data.split(0, 0), data.target.values
    adjacency = sparse.csr_array((np.ones(data.edge_index.shape[1]), data.edge_index), (3000, 3000))
    mean = (adjacency @ data.features + data.features) / (adjacency.sum(axis=1)[:, None] + 1)
    alone, together = (
        LogisticRegression()
        .fit(x[split.train], labels[split.train])
        .score(x[split.test], labels[split.test])
        for x in (data.features, mean)
    )
    assert alone + 0.15 < together < 0.9


def test_built_in_data_needs_no_heavy_import():
    code = (
        "import sys; from gcnlab.data import LoadOptions; assert 'numpy' not in sys.modules;"
        "from gcnlab.data import check, load; check(load());"
        "assert not {'pandas', 'duckdb', 'sklearn', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
