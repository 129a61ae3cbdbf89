"""`compare` on a list or a dict of data sets."""

import gc
import weakref
from dataclasses import replace

import networkx as nx
import pytest
from helpers import TINY, quick_study, user_tables
from scipy import sparse

import gcnlab
from gcnlab.api import data_sets, request
from gcnlab.store.multi_folder import subfolder_names

OTHER = f"{TINY},seed=1"


def test_a_dict_takes_names_graphs_and_options():
    nodes, edges = user_tables()
    users = {"nodes": nodes[["user", "age", "plan"]], "edges": edges, "label": "plan"}
    club = {"data": nx.karate_club_graph(), "label": "club"}
    study = quick_study(["layers=3"], {"made": OTHER, "users": users, "club": club})
    assert study.names == ["made", "users", "club"]
    assert study.table().loc["layers=3", "club: mean"] == study["club"]["layers=3"].mean
    assert study.path is None
    with pytest.raises(gcnlab.InputError, match=r"study\['users'\]"):
        study.best()
    with pytest.raises(gcnlab.InputError, match="to diagnose, choose"):
        gcnlab.diagnose(study)
    with pytest.raises(gcnlab.InputError, match="give a path"):
        study.report()

    made = study["made"]
    del study
    gc.collect()
    assert made.best().predict(OTHER) is not None


def test_a_grid_is_pooled_and_a_stored_study_opens_the_same(tmp_path):
    grid = {"residual": ["none", "add"], "norm": ["none", "batch"]}
    study = quick_study(None, [TINY, gcnlab.load(OTHER)], grid=grid, out=tmp_path)
    for pooled in study.results.effects:
        own = [part.find(pooled.name, is_effect=True) for part in study.results.data_sets]
        assert pooled.difference == pytest.approx((own[0].difference + own[1].difference) / 2)
    assert len(study.results.effects) == 3
    opened = gcnlab.open_study(tmp_path)
    assert opened.to_dict() == study.to_dict()
    assert opened[study.names[1]].results == study[study.names[1]].results


def test_a_preset_follows_each_data_sets_name():
    graphs = {"cora": TINY, "pubmed": OTHER}
    named = [replace(gcnlab.load(data), name=name) for name, data in graphs.items()]
    study = quick_study((), named, {"epochs": 1}, preset="chen2020", runs=1)
    layers = [study[name]["baseline"].spec["layers"] for name in graphs]
    assert layers == [gcnlab.preset("chen2020", name).layers for name in graphs]
    assert layers[0] != layers[1]


def test_files_of_one_name_are_told_apart(tmp_path):
    for size in (60, 61):
        graph = nx.path_graph(size)
        nx.set_node_attributes(graph, {node: node % 2 for node in graph}, "side")
        (tmp_path / str(size)).mkdir()
        nx.write_gml(graph, tmp_path / str(size) / "g.gml")
    study = quick_study((), sorted(tmp_path.glob("*/g.gml")), label="side", runs=1)
    assert study.names == ["60/g.gml", "61/g.gml"]


def test_the_same_graph_with_another_split_counts_once():
    study = quick_study((), {"a": TINY, "b": {"data": TINY, "split": "80/10/10"}}, runs=1)
    assert "a and b hold the same graph and labels" in repr(study)


def test_large_data_sets_are_in_memory_one_at_a_time(monkeypatch):
    load, earlier, alive = request.load, [], []

    def watched(*given, **options):
        alive.append(sum(one() is not None for one in earlier))
        data = load(*given, **options)
        earlier.append(weakref.ref(data))
        return data

    monkeypatch.setattr(request, "load", watched)
    monkeypatch.setattr(data_sets, "_KEPT_BYTES", 0)
    quick_study((), [TINY, OTHER, f"{TINY},seed=2"], runs=1)
    assert alive == [0] * 6


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "no data set was given"),
        ([TINY, nx.Graph()], "give others in a dict by name"),
        ([TINY, [OTHER]], "not a list"),
        ({1: TINY}, "needs a text as its name"),
        ({"a": None}, "a: no data was given"),
        ({"a": {}}, "a: no data was given"),
        ({"a": TINY, "b": {"data": OTHER, "lable": "x"}}, "b: unknown data option 'lable'"),
        ({"a": TINY, "b": TINY}, "a and b are the same data"),
    ],
)
def test_mistakes(data, message):
    with pytest.raises(gcnlab.InputError, match=message):
        gcnlab.compare(data)


def test_a_sparse_matrix_that_is_a_dict_is_still_one_graph():
    assert not data_sets.is_several(sparse.dok_array((3, 3)))


def test_subfolders_are_distinct_and_stay_inside():
    names = ["cora", "A", "a", "../up", "runs", "/", "?", "残差", "x" * 300, "x" * 301]
    folders = subfolder_names(names)
    assert len({folder.casefold() for folder in folders}) == len(names)
    assert (folders[0], folders[3], folders[7]) == ("cora", "up", "残差")
    assert all(folder not in ("", "runs") and len(folder.encode()) < 255 for folder in folders)
