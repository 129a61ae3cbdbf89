"""What GraphML, GEXF, GML and NetworkX declare, and what every reader leaves out."""

import shutil
import zipfile

import networkx as nx
import numpy as np
import pytest

from gcnlab.data import check
from gcnlab.errors import InputError
from gcnlab.problems.loading import load, load_with

SPEND = '<attributes class="node"><attribute id="0" title="spend" type="integer"/></attributes>'


def left_out(data):
    """What `compare` prints above its table."""
    notes = [note for note in data.notes if note.kind == "left_out"]
    printed = "\n".join(check(data).lines(short=True))
    assert all(note.message in printed for note in notes)
    return "\n".join(note.message for note in notes)


def roles(data):
    return {column.name: column.role for column in data.columns}


def arcs(data):
    return sorted(map("".join, data.ids[data.edge_index].T))


@pytest.fixture
def gexf(tmp_path):
    def write(nodes, edges, top='defaultedgetype="undirected"'):
        text = f"<graph {top}>{SPEND}<nodes>{nodes}</nodes><edges>{edges}</edges></graph>"
        (tmp_path / "g.gexf").write_text(f'<gexf xmlns="http://gexf.net/1.3">{text}</gexf>')
        return tmp_path / "g.gexf"

    return write


@pytest.fixture(params=["graphml", "gexf", "gml", "object"])
def saved(request, tmp_path):
    def save(graph):
        if request.param == "object":
            return graph
        getattr(nx, f"write_{request.param}")(graph, tmp_path / f"g.{request.param}")
        return tmp_path / f"g.{request.param}"

    return save


def ring(**attributes):
    graph = nx.cycle_graph(30)
    for name, value in attributes.items():
        nx.set_node_attributes(graph, {node: value(node) for node in graph}, name)
    return graph


def test_declared_types_decide_between_codes_and_numbers(saved):
    graph = ring(area=lambda n: str(n % 3 + 10), floors=lambda n: n % 3 + 10)
    found = roles(load(saved(graph)))
    assert (found["area"], found["floors"]) == ("category", "number")


def test_names_are_no_features_unless_asked_for(saved):
    source = saved(ring(name=lambda n: n * 7 % 30))
    data = load(source)
    assert data.recipe.features.encoders is None
    assert "'name'" in left_out(data)
    asked = load(source, roles={"name": "number"})
    assert asked.num_features == 1
    np.testing.assert_array_equal(load_with(asked.recipe, source).features, asked.features)


def test_gml_labels_are_names_only_if_they_differ(tmp_path):
    nx.write_gml(ring(), tmp_path / "g.gml")
    assert load(tmp_path / "g.gml").recipe.features.encoders is None
    assert roles(load(ring(label=lambda n: "ab"[n % 2]))) == {"label": "category"}
    assert load(ring(label=lambda n: n / 7), label="label").target.kind == "numeric"


def test_a_drawing_is_left_out_and_coordinates_alone_are_not(tmp_path):
    drawing = {name: lambda n: n * 3.5 for name in ("x", "y", "r", "g", "b", "size")}
    data = load(ring(age=lambda n: n % 7, **drawing))
    assert data.num_features == 1
    assert all(repr(name) in left_out(data) for name in drawing)
    del drawing["size"]
    nx.write_graphml(ring(**drawing), tmp_path / "gephi.graphml", named_key_ids=True)
    assert load(tmp_path / "gephi.graphml").recipe.features.encoders is None
    assert load(ring(x=lambda n: n % 7, y=lambda n: n % 5)).num_features == 2


def test_nested_drawing_data_shows_as_left_out(saved):
    graph = ring()
    source = saved(graph)
    if getattr(source, "suffix", "") == ".graphml":
        text = source.read_text()
        source.write_text(text.replace('id="0" />', 'id="0"><data key="viz"><y/></data></node>'))
    else:
        graph.nodes[0]["viz"] = {"size": 2.0}
        source = saved(graph)
    assert "'viz" in left_out(load(source))


def test_defaults_survive_networkx(tmp_path):
    graph = ring()
    graph.graph["node_default"] = {"age": 5}
    graph.nodes[3]["age"] = 9
    nx.write_graphml(graph, tmp_path / "g.graphml")
    for source in (tmp_path / "g.graphml", nx.read_graphml(tmp_path / "g.graphml")):
        assert np.flatnonzero(load(source).features[:, 0] > 0).tolist() == [3]


def test_gml_exponents_need_no_point(tmp_path):
    (tmp_path / "g.gml").write_text(
        'Creator "graph [ 1e5"\ngraph [ node [ id 0 label "2e3" ] node [ id 1 label "b" ]\n'
        'node [ id 2 label "c" ] edge [ source 0 target 1 weight 1e-05 ]\n'
        "edge [ source 1 target 2 weight 2E+1 ] edge [ source 1 target 2 weight 1.5e1 ] ]"
    )
    data = load(tmp_path / "g.gml", weight="weight", id="label")
    weights = np.unique(data.edge_weight) * data.recipe.weight_scale
    np.testing.assert_allclose(weights, [1e-5, 35], rtol=1e-6)
    assert data.ids[0] == "2e3"


@pytest.mark.parametrize(
    ("top", "two_way", "one_way"),
    [
        ('edgedefault="undirected"', "", 'directed="true"'),
        ('edgedefault="directed"', 'directed="false"', ""),
        ('defaultedgetype="directed"', 'type="mutual"', ""),
        ('defaultedgetype="undirected"', "", 'type="directed"'),
    ],
)
def test_undirected_edges_among_directed_ones_go_both_ways(gexf, top, two_way, one_way):
    edges = f'<edge source="a" target="b" weight="3" {two_way}/>'
    path = gexf("", edges + f'<edge source="b" target="c" {one_way}/>', top)
    data = load(path, directed=True, weight="weight")
    assert arcs(data) == ["ab", "ba", "bc"]
    np.testing.assert_allclose(data.edge_weight * data.recipe.weight_scale, [3, 3, 1], rtol=1e-6)
    assert arcs(load_with(data.recipe, path)) == arcs(data)
    assert (arcs(load(path)), load(path).edge_rows) == (["ab", "ba", "bc", "cb"], 2)


def test_an_attvalue_needs_no_wrapper(gexf):
    nodes = "".join(f'<node id="{n}"><attvalue for="0" value="{n % 7}"/></node>' for n in range(20))
    data = load(gexf(nodes, '<edge source="0" target="1"/>'))
    spend = np.arange(20) % 7
    np.testing.assert_allclose(data.features[:, 0], (spend - spend.mean()) / spend.std(), 1e-5)


@pytest.mark.parametrize("form", ["spells", "intervals", "timestamps", "networkx"])
def test_each_spell_of_an_edge_is_an_event(gexf, form):
    ends = np.random.default_rng(0).choice(list(nx.complete_graph(12).edges), 40, replace=False)

    def edge(time, source, target):
        start = f'<edge source="{source}" target="{target}" weight="2"'
        if form == "intervals":
            return f'{start} intervals="&lt;[{time}, {time}]; [{time + 40}, 99]&gt;"/>'
        if form == "timestamps":
            return f'{start} timestamps="&lt;[{time}, {time + 40}]&gt;"/>'
        spells = f'<spell start="{time + 40}" end="99"/><spell start="{time}" end="{time}"/>'
        return f"{start}><spells>{spells}</spells></edge>"

    edges = "".join(edge(time, *pair) for time, pair in enumerate(ends))
    nodes = "".join(f'<node id="{n}"/>' for n in range(12))
    source = gexf(nodes, edges, 'mode="dynamic" timeformat="double"')
    if form == "networkx":
        source = nx.read_gexf(source, version="1.3")
    column = "timestamp" if form == "timestamps" else "start"
    assert f"--time {column}" in left_out(load(source))
    timeline = load(source, time=column).timeline
    assert timeline.time.tolist() == list(range(80))
    np.testing.assert_array_equal(np.sort(timeline.ends.T), np.tile(ends, (2, 1)))
    assert load(source, weight="weight").recipe.weight_scale == 2


def test_values_that_change_and_lifetimes_are_no_features(gexf):
    def node(n):
        values = (
            f'<attvalue for="0" value="{n}" start="2030"/><attvalue for="0" value="-1" end="9"/>'
        )
        return f'<node id="{n}" start="{2000 + n}" end="{2040 + n}">{values}</node>'

    path = gexf("".join(map(node, range(20))), '<edge source="0" target="1" start="2001"/>')
    data = load(path)
    assert data.recipe.features.encoders is None
    assert "several dated values" in left_out(data)
    assert "--time edges:start" in left_out(data)
    assert (np.diff(load(path, roles={"spend": "number"}).features[:, 0]) > 0).all()
    timed = load(path, time="nodes:start", label=np.arange(20) % 2)
    assert timed.timeline.arrival.tolist() == list(range(2000, 2020))


def test_every_unused_pyg_tensor_is_named():
    import torch
    from torch_geometric.data import Data

    extras = {
        "edge_attr": torch.ones(2, 3),
        "edge_type": torch.tensor([0, 1]),
        "batch": torch.zeros(3, dtype=torch.long),
        "pos": torch.ones(3, 2),
        "time": torch.arange(3),
        "test_mask": torch.ones(3, dtype=torch.bool),
    }
    plain = {
        "x": torch.eye(3),
        "edge_index": torch.tensor([[0, 1], [1, 2]]),
        "y": torch.arange(3) % 2,
    }
    assert not left_out(load(Data(**plain)))
    assert all(repr(name) in left_out(load(Data(**plain, **extras))) for name in extras)
    assert "edge_type" not in left_out(load(Data(**plain, **extras), relation="edge_type"))
    one_number = Data(**plain, edge_attr=torch.tensor([[2.0], [3.0]]))
    assert "'edge_attr'; --weight weight" in left_out(load(one_number))
    assert not left_out(load(one_number, weight="weight"))


def test_unused_npz_arrays_and_edge_columns_are_named(tmp_path):
    np.savez(tmp_path / "g.npz", edges=[[0, 1], [1, 2], [2, 3]], x=np.eye(4), pos=np.eye(4))
    assert left_out(load(tmp_path / "g.npz")) == "arrays left out: 'pos'"
    (tmp_path / "e.csv").write_text("source,target,country,w\na,b,NO,1\nb,c,PE,2\n")
    data = load(edges=tmp_path / "e.csv")
    assert left_out(data) == "edge data left out: 'country', 'w'; --weight w gives weights"
    assert left_out(load(edges=tmp_path / "e.csv", weight="w")) == "edge data left out: 'country'"
    assert "left_out" not in [
        n.kind for n in load_with(data.recipe, edges=tmp_path / "e.csv").notes
    ]


@pytest.fixture(params=["folder", "zip"])
def ogb(request, tmp_path):
    def write(files):
        for name, values in files.items():
            path = tmp_path / "set" / f"{name}.csv.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savetxt(path, values, "%d", ",")
        if request.param == "folder":
            return tmp_path / "set"
        return shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")

    return write


def test_ogb_keeps_its_relations_and_names_what_it_leaves_out(ogb):
    files = {
        "raw/edge": [[0, 1], [2, 1], [3, 4]],
        "raw/edge_reltype": [0, 1, 1],
        "raw/edge-feat": np.eye(3),
        "raw/node-label": [0, 1, 0, 1, 0],
        **{f"split/a/{part}": [n] for n, part in enumerate(["train", "valid", "test"])},
        **{f"split/b/{part}": [4 - n] for n, part in enumerate(["train", "valid", "test"])},
    }
    data = load(ogb(files), relation="edge_type", task="binary", directed=True)
    assert data.typed.types.tolist() == [0, 1, 1]
    assert [part.tolist() for part in vars(data.split(0, 0)).values()] == [[0], [1], [2]]
    assert "'raw/edge-feat.csv.gz', 'b/test.csv.gz'" in left_out(data)


def test_a_heterogeneous_ogb_graph_is_refused_by_name(ogb):
    files = {
        "raw/triplet-type-list": [0],
        "raw/relations/author___writes___paper/edge": [[0, 1], [1, 1]],
        "raw/relations/paper___cites___paper/edge": [[0, 1], [1, 2]],
        "raw/node-label/paper/node-label": [0, 1, 0],
    }
    with pytest.raises(InputError, match="heterogeneous OGB graph"):
        load(ogb(files))


def test_a_zip_of_two_graphs_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        for name in "ab":
            archive.writestr(f"{name}/raw/edge.csv.gz", b"")
    with pytest.raises(InputError, match="several graphs"):
        load(tmp_path / "two.zip")
