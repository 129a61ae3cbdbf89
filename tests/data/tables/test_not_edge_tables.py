"""Files that look like edge tables and are not, and edge tables that look like something else."""

import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from helpers import read_tables
from scipy import sparse
from scipy.io import mmwrite

from gcnlab.data.tables.sources import read_table
from gcnlab.errors import InputError
from gcnlab.problems.loading import load


def edge_set(data):
    return {frozenset(pair) for pair in data.ids[data.edge_index].T.tolist()}


def edges_of(graph):
    return {frozenset(map(str, pair)) for pair in graph.edges}


def pairs(raw):
    return list(zip(raw.ids[raw.source], raw.ids[raw.target], strict=True))


@pytest.fixture
def file(tmp_path):
    def write(text, name="g.txt"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize("argument", ["data", "edges"])
@pytest.mark.parametrize("form", ["symmetric", "general", "dense", "gzip"])
def test_matrix_market_is_the_matrix_that_scipy_wrote(tmp_path, argument, form):
    matrix = sparse.random_array((9, 9), density=0.3, rng=0).toarray()
    matrix[-1] = matrix[:, -1] = 0
    np.fill_diagonal(matrix, 0)
    matrix = matrix + matrix.T if form == "symmetric" else matrix
    path = tmp_path / "g.mtx"
    mmwrite(path, matrix if form == "dense" else sparse.coo_array(matrix), comment="a toy")
    if form == "gzip":
        packed, path = gzip.compress(path.read_bytes()), tmp_path / "g.mtx.gz"
        path.write_bytes(packed)
    data = load(**{argument: path}, weight="weight", directed=form != "symmetric")
    weights = data.edge_weight * data.recipe.weight_scale
    found = sparse.coo_array((weights, data.edge_index), shape=(data.num_nodes,) * 2)
    np.testing.assert_allclose(found.toarray(), matrix, rtol=1e-6)
    assert data.ids[0] == "1"
    assert load(**data.options).fingerprint == data.fingerprint


def test_matrix_market_that_cannot_be_read_as_it_is(file):
    banner = "%%MatrixMarket matrix coordinate pattern symmetric\n"
    assert load(edges=file(banner + "%3 3 2\n2 1\n3 2\n")).num_pairs == 2
    assert load(edges=file(banner[1:] + "5 5 2\n2 1\n3 2\n")).num_nodes == 5
    with pytest.raises(InputError, match="as Matrix Market"):
        load(edges=file(banner + "3 3 4\n2 1\n"))
    with pytest.raises(InputError, match="above the limit"):
        load(edges=file(banner + "3 3 4000000000000\n2 1\n"))
    with pytest.raises(InputError, match="is a Matrix Market file"):
        load(edges=file(banner + "3 3 1\n2 1\n"), nodes=pd.DataFrame({"id": [1, 2, 3]}))


@pytest.mark.parametrize("size", [3, 4, 12, 230])
@pytest.mark.parametrize("names", ["numbers", "text"])
@pytest.mark.parametrize("values", ["ones", "weights"])
def test_an_adjacency_matrix_is_refused_by_name(tmp_path, size, names, values):
    rng = np.random.default_rng(size)
    matrix = np.triu(rng.random((size, size)) < 0.6, 1).astype(int)
    matrix = matrix + matrix.T if values == "ones" else matrix * rng.random((size, size)).round(2)
    labels = range(size) if names == "numbers" else [f"s{n}" for n in range(size)]
    frame = pd.DataFrame(matrix, labels, labels)
    sources = [frame]
    for header, index in [(False, False), (True, False), (False, True), (True, True)]:
        sources.append(tmp_path / f"{header}{index}.csv")
        frame.to_csv(sources[-1], header=header, index=index)
    for source in sources:
        with pytest.raises(InputError, match="adjacency matrix"):
            read_tables(None, source)


def test_a_matrix_of_two_kinds_of_node_is_refused_too():
    counts = np.random.default_rng(0).poisson(0.3, (40, 9))
    with pytest.raises(InputError, match="adjacency matrix"):
        read_tables(None, pd.DataFrame(counts))


LIST_FORMS = {
    "spaces": lambda node, near: " ".join([node, *near]),
    "commas": lambda node, near: ",".join([node, *near]),
    "colon": lambda node, near: " ".join([node + ":", *near]),
    "one cell": lambda node, near: f"{node}\t{','.join(near)}",
    "python": lambda node, near: f'{node},"{near}"',
}


@pytest.mark.parametrize("form", LIST_FORMS)
@pytest.mark.parametrize("spell", ["{}", "u{}"])
@pytest.mark.parametrize("regular", [False, True])
def test_an_adjacency_list_is_refused_by_name(file, form, spell, regular):
    graph = nx.random_regular_graph(3, 30, 0) if regular else nx.barabasi_albert_graph(30, 2, 0)
    graph = nx.relabel_nodes(graph, spell.format)
    lines = [LIST_FORMS[form](node, list(graph[node])) for node in graph]
    with pytest.raises(InputError, match="adjacency list"):
        read_tables(None, file("\n".join(lines)))


def test_the_advice_for_an_adjacency_list_works(tmp_path):
    graph = nx.gnm_random_graph(40, 90, seed=0)
    nx.write_adjlist(graph, tmp_path / "g.adjlist")
    with pytest.raises(InputError, match=r"adjacency list.*read_adjlist"):
        load(edges=tmp_path / "g.adjlist")
    nx.write_edgelist(nx.read_adjlist(tmp_path / "g.adjlist"), tmp_path / "e.txt", data=False)
    assert edge_set(load(edges=tmp_path / "e.txt")) == edges_of(graph)


def test_neighbours_as_lists_in_a_frame_are_refused():
    near = nx.to_dict_of_lists(nx.petersen_graph())
    frame = pd.DataFrame({"source": list(near), "target": list(near.values())})
    with pytest.raises(InputError, match="adjacency list"):
        read_tables(None, frame)


@pytest.mark.parametrize(
    "text",
    [
        "1 2 5\n2 3 1\n3 1 2\n",
        "source,target,w\n0,1,1\n1,0,1\n1,2,0\n",
        "".join(f"{n * 7 % 30} {(n * 7 + 1) % 30} {n % 5 + 1}\n" for n in range(30)),
        "from,to\nAnn Lee,Bob Ray Jr\nBob Ray Jr,Cy\nCy,Di Fox\nDi Fox,Ann Lee\n",
    ],
)
def test_edge_tables_that_resemble_them_load(file, text):
    assert len(read_tables(None, file(text)).source) >= 3


def test_named_ends_overrule_the_resemblance(file):
    raw = read_tables(None, file("0 1 1\n1 0 1\n1 1 0\n"), source=1, target=2)
    assert pairs(raw) == [("0", "1"), ("1", "0"), ("1", "1")]


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
@pytest.mark.parametrize("spell", ["{}", "u{}"])
def test_comments_need_no_space(file, delimiter, spell):
    graph = nx.relabel_nodes(nx.gnm_random_graph(300, 400, seed=0), spell.format)
    lines = [delimiter.join(edge) for edge in graph.edges]
    lines[300:300] = ["#the later half", "%----"]
    top = "#toy graph\n#30 nodes\n" if spell == "{}" else "#a toy graph\n#unweighted\n"
    data = load(edges=file(top + "\n".join(lines)))
    assert edge_set(data) == edges_of(graph)
    assert data.recipe.source == "1"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("#made today\n#source target weight\n1 2 3\n2 3 4\n", ["#source", "target", "weight"]),
        ("#Drug\tGene\n\n1\t2\n2\t3\n", ["#Drug", "Gene"]),
        ("#,name\n1,Ann\n2,Bob\n", ["#", "name"]),
        ("#made, today\nid,age\n1,30\n2,40\n", ["id", "age"]),
    ],
)
def test_a_header_may_start_with_the_mark(file, text, names):
    frame = read_table(file(text), what="nodes")
    assert (list(frame.columns), len(frame)) == (names, 2)


@pytest.mark.parametrize(
    "text",
    ["#ai #ml\n#ml #nn\n#nn #ai\n", "#ai ann\n#ml ann\nbob ann\nann cy\n", "#a 1\n#b 1\n#c 2\n"],
)
def test_ids_may_start_with_the_mark(file, text):
    rows = [tuple(line.split()) for line in text.splitlines()]
    assert pairs(read_tables(None, file(text), header=False)) == rows


@pytest.mark.parametrize("text", ["1,2\n2,3\n#3,1\n3,4\n", "u1 u2\nu2 u3\n#more follow\nu3 u1\n"])
def test_a_line_that_may_be_a_comment_or_an_edge_is_refused(file, text):
    with pytest.raises(InputError, match=r"row 3.*could start a comment or be an id"):
        read_tables(None, file(text))
    nodes = pd.DataFrame({"id": sorted(set(text.replace(",", " ").split()))})
    assert len(read_tables(nodes, file(text)).source) == 4
