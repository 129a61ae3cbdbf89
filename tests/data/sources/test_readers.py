import gzip
import shutil
import zipfile

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from gcnlab.data import check, limits
from gcnlab.errors import InputError
from gcnlab.problems.loading import load


@pytest.fixture
def club():
    graph = nx.karate_club_graph()
    graph.graph.clear()
    nx.set_node_attributes(graph, {node: node * 7 % 11 + 0.5 for node in graph}, "score")
    return graph


def test_networkx_keeps_its_edges_weights_and_labels(club):
    data = load(club, label="club", weight="weight")
    found = sparse.coo_array((data.edge_weight * data.recipe.weight_scale, data.edge_index))
    np.testing.assert_allclose(found.toarray(), nx.to_numpy_array(club), rtol=1e-6)
    names = np.array(data.target.names)[data.target.values]
    assert names.tolist() == [club.nodes[node]["club"] for node in club]
    assert data.options is None


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", "graphml.gz", "gml.gz"])
def test_graph_files_equal_the_graph_that_was_written(club, tmp_path, suffix):
    path = tmp_path / f"club.{suffix}"
    getattr(nx, "write_" + suffix.split(".")[0])(club, path)
    options = {"label": "club", "weight": "weight", "features": ["score"]}
    data = load(path, **options)
    assert data.fingerprint == load(club, **options).fingerprint
    assert load(**data.options).fingerprint == data.fingerprint


def test_an_attribute_can_be_the_id_and_gml_may_repeat_edges(tmp_path):
    nodes = 'node [ id 1 label "zed" ] node [ id 2 label "amy" ] node [ id 3 label "bo" ]'
    (tmp_path / "g.gml").write_text(
        f"graph [ directed 1 {nodes} {'edge [ source 1 target 2 ]' * 2}]"
    )
    data = load(tmp_path / "g.gml", id="label", directed=True)
    assert data.ids.tolist() == ["amy", "bo", "zed"]
    assert data.edge_index.tolist() == [[2], [0]]


def test_graphml_defaults_text_ids_and_undeclared_nodes(tmp_path):
    (tmp_path / "g.graphml").write_text(
        """<graphml><key id="k" for="node" attr.name="kind"><default>no</default></key>
        <graph edgedefault="undirected"><node id="01"/><node id="1"><data key="k">yes</data></node>
        <edge source="01" target="1"/><edge source="1" target="new"/></graph></graphml>"""
    )
    data = load(tmp_path / "g.graphml", label="kind")
    assert dict(zip(data.ids, data.target.values, strict=True)) == {"01": 0, "1": 1, "new": -1}
    assert [note.count for note in data.notes if note.kind == "unknown_ids"] == [1]


def test_networkx_vectors_and_tuple_nodes():
    graph = nx.grid_2d_graph(3, 2)
    nx.set_node_attributes(graph, {node: np.array(node) + 1.0 for node in graph}, "x")
    data = load(graph)
    assert data.ids[1] == "(0, 1)"
    assert data.features[1].tolist() == [1, 2]


def test_pyg_masks_become_own_splits():
    import torch
    from torch_geometric.data import Data

    part = torch.arange(9) % 3
    masks = {
        f"{name}_mask": torch.stack([part == place, part == (place + 1) % 3], dim=1)
        for place, name in enumerate(["train", "val", "test"])
    }
    x = torch.arange(18.0).reshape(9, 2)
    given = Data(x, torch.tensor([[0, 1], [1, 2]]), y=torch.arange(9) % 2, **masks)
    given.edge_weight = torch.tensor([1.0, 3.0])
    data = load(given, directed=True, weight=True)
    assert data.edge_index.tolist() == [[0, 1], [1, 2]]
    assert data.edge_weight.tolist() == [0.5, 1.5]
    assert [data.split(run, 0).train[0] for run in range(3)] == [0, 1, 0]
    np.testing.assert_array_equal(data.features, x)
    assert not np.shares_memory(data.features, x.numpy())
    given.x = x.to_sparse()
    np.testing.assert_array_equal(load(given).features, x)


def test_scipy_takes_labels_and_features_as_arrays(tmp_path):
    adjacency = sparse.csr_array(np.eye(4, k=1))
    data = load(adjacency, label=np.array(["b", "a", "b", ""]), features=np.eye(4), directed=True)
    assert data.edge_index.tolist() == [[0, 1, 2], [1, 2, 3]]
    assert data.target.values.tolist() == [1, 0, 1, -1]
    sparse.save_npz(tmp_path / "a.npz", adjacency)
    assert load(tmp_path / "a.npz").edge_index.shape == (2, 6)
    with pytest.raises(InputError, match="must be square"):
        load(adjacency[:3])


@pytest.mark.parametrize("prefixes", [("adj_", "attr_"), ("adj_matrix.", "attr_matrix.")])
def test_gnn_benchmark_files_load_without_their_pickles(tmp_path, prefixes):
    features = np.arange(8).reshape(4, 2)
    arrays = {
        prefix + part: getattr(sparse.csr_array(matrix), part)
        for prefix, matrix in zip(prefixes, (np.eye(4, k=1), features), strict=True)
        for part in ("data", "indices", "indptr", "shape")
    }
    pickled = np.array({"never": "read"})
    np.savez(tmp_path / "g.npz", labels=[0, 1, 2, 0], class_names=pickled, **arrays)
    data = load(tmp_path / "g.npz")
    np.testing.assert_array_equal(data.features, features)
    assert (data.edge_index.shape, data.target.names) == ((2, 6), ("0", "1", "2"))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"edges": np.array([{}], object)}, "allow_pickle=False"),
        ({"weights": [1]}, "holds no graph.*weights"),
        ({"edges": [[0, 5], [0, 1], [1, 2]], "y": [0, 1, 0]}, "node 5, outside 0 to 2"),
        ({"edges": [[0, 1]], "x": np.eye(3), "y": [0, 1]}, "3 nodes but 2 rows of labels"),
        ({"edges": [[0, 1]], "x": [[1, np.inf], [1, 2]]}, "node 0 is infinite"),
        ({"edges": [[0, 2**40]]}, "above the limit"),
    ],
)
def test_bad_npz_files(tmp_path, arrays, message):
    np.savez(tmp_path / "g.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "g.npz")


@pytest.fixture
def ogb(tmp_path):
    files = {
        "raw/edge": [[0, 1], [2, 1], [3, 4]],
        "raw/num-node-list": [6],
        "raw/node-feat": np.arange(12).reshape(6, 2),
        "raw/node-label": [0, 1, 2, 0, 1, 2],
        "split/time/train": [0, 1, 2],
        "split/time/valid": [3],
        "split/time/test": [5, 4],
    }
    for name, values in files.items():
        path = tmp_path / "arxiv" / f"{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, values, "%d", ",")
    return tmp_path / "arxiv"


def test_ogb_as_a_folder_and_by_name_from_its_zip(ogb, tmp_path, monkeypatch):
    data = load(ogb)
    assert (data.num_nodes, data.edge_index.shape[1], data.features[5, 1]) == (6, 6, 11)
    assert [part.tolist() for part in vars(data.split(0, 0)).values()] == [[0, 1, 2], [3], [4, 5]]
    shutil.make_archive(tmp_path / "root/ogbn_arxiv/arxiv", "zip", tmp_path, "arxiv")
    monkeypatch.setenv("GCNLAB_DATA", str(tmp_path / "root"))
    assert load("ogbn-arxiv").fingerprint == data.fingerprint


def test_a_graph_level_ogb_folder_is_refused(ogb):
    np.savetxt(ogb / "raw/num-node-list.csv.gz", [3, 3], "%d")
    with pytest.raises(InputError, match="holds 2 graphs"):
        load(ogb)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.graphml", b'<!DOCTYPE g [<!ENTITY a "aa">]><graphml>&a;</graphml>', "XML entities"),
        ("g.graphml", b"<graphml><graph><node id='1'/>", "cannot read g.graphml as XML"),
        ("g.graphml", b"<graphml><node id='1'/><node id='1'/></graphml>", "two nodes with id"),
        ("g.graphml", b"<graphml><graph/></graphml>", "has no nodes"),
        ("g.gexf", b"<html></html>", "neither GraphML nor GEXF"),
        ("g.gml", b"graph [ node [", "cannot read g.gml as GML"),
        ("g.npz", b"PK", "cannot read g.npz"),
        ("g.csv", b"a,b", "is a table"),
        ("g.pt", b"", "is a pickle"),
    ],
)
def test_bad_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path / name)


def test_files_that_expand_too_far_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_TEXT_BYTES", 2**20)
    monkeypatch.setattr(limits, "FREE_ARRAY_BYTES", 2**20)
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 2**21)
    (tmp_path / "g.gexf.gz").write_bytes(gzip.compress(b" " * 2**22))
    for name in ("g.npz", "g.zip"):
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("edges.npy", bytes(2**22))
    for name in ("g.gexf.gz", "g.npz", "g.zip"):
        with pytest.raises(InputError, match="the limit of"):
            load(tmp_path / name)


@pytest.mark.parametrize(
    ("files", "options", "counts"),
    [
        (
            {
                "nodes": "facebook_pages/facebook_target.csv",
                "edges": "facebook_pages/facebook_edges.csv",
                "features": "facebook_pages/facebook.json",
            },
            {"label": "page_type"},
            {"nodes": 22_470, "edges": 170_823, "features": 4_714, "classes": 4},
        ),
        (
            {
                "nodes": "twitch_engb/ENGB_target.csv",
                "edges": "twitch_engb/ENGB_edges.csv",
                "features": "twitch_engb/ENGB.json",
            },
            {"label": "mature"},
            {"nodes": 7_126, "edges": 35_324, "features": 3_170, "classes": 2},
        ),
        (
            {"nodes": "deezer_europe/target.csv", "edges": "deezer_europe/edges.csv"},
            {"label": "target"},
            {"nodes": 28_281, "edges": 92_752, "features": 0, "classes": 2},
        ),
        (
            {"nodes": "cora_linqs/cora.content", "edges": "cora_linqs/cora.cites"},
            {"label": -1},
            {"nodes": 2_708, "edges": 5_278, "features": 1_433, "classes": 7},
        ),
        (
            {
                "nodes": "air_routes/air-routes-latest-nodes.csv",
                "edges": "air_routes/air-routes-latest-edges.csv",
            },
            {"label": "country"},
            {"nodes": 3_749, "edge_rows": 57_645, "labelled": 3_504, "isolated": 7},
        ),
        (
            {"data": "air_routes/air-routes-small-latest.graphml"},
            {"directed": True},
            {"nodes": 47, "edges": 1_390},
        ),
        (
            {"data": "polbooks/polbooks.gml"},
            {"label": "value"},
            {"nodes": 105, "edges": 441, "classes": 3},
        ),
        (
            {"data": "eurosis/EuroSiS Generale Pays.gexf"},
            {"label": "country"},
            {"nodes": 1_285, "edges": 6_462, "edge_rows": 7_586, "classes": 13},
        ),
        (
            {"data": "cora_ml/cora_ml.npz"},
            {},
            {"nodes": 2_995, "edges": 8_158, "features": 2_879, "classes": 7},
        ),
        (
            {"data": "cora_npz/cora.npz"},
            {},
            {"nodes": 2_708, "edges": 5_278, "features": 1_433, "classes": 7},
        ),
    ],
)
def test_public_files_give_their_published_counts(real_data, files, options, counts):
    found = check(load(**{key: real_data(path) for key, path in files.items()}, **options))
    assert {key: found.to_dict()[key] for key in counts} == counts
    assert not found.leaks
