import re
import shlex
import tomllib

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gcnlab
from gcnlab.data import check
from gcnlab.errors import InputError
from gcnlab.problems.loading import load, load_with

QUICK = {"base": {"epochs": 2}, "variants": [], "runs": 1, "controls": False, "jobs": 1}


def ring(count):
    return pd.DataFrame({"source": np.arange(count), "target": (np.arange(count) + 1) % count})


def suspects(columns, edges=None, **options):
    nodes = pd.DataFrame(columns).rename_axis("id").reset_index()
    edges = ring(len(nodes)) if edges is None else edges
    return set(check(load(nodes=nodes, edges=edges, id="id", **options)).leaks)


def link_suspects(graph, columns):
    return suspects(columns, nx.to_pandas_edgelist(graph)[["source", "target"]], task="link")


def test_columns_that_give_the_label_away_are_flagged(people):
    nodes, edges = people
    rng = np.random.default_rng(1)
    code = nodes["plan"].map({"free": 0, "pro": 1, "team": 2})
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(120), "D")
    leaking = {
        "tier": code.map("tier{}".format),
        "fee": 10 * code + rng.random(120),
        "upgraded_on": pd.Series(days).where(code == 1),
        "remark": [f"note {n} says {plan} plan" for n, plan in enumerate(nodes["plan"])],
        "vector": list(np.column_stack([rng.random(120), code])),
    }
    honest = {"spend": code + rng.normal(size=120), "noise": rng.random(120)}
    data = load(nodes=nodes.assign(**leaking, **honest), edges=edges, label="plan")
    assert set(check(data).leaks) == set(leaking)
    assert sum("LEAK" in line for line in check(data).lines(short=True)) == 5
    for role in ("ignore", "keep"):
        roles = dict.fromkeys(leaking, role)
        settled = load(nodes=nodes.assign(**leaking), edges=edges, label="plan", roles=roles)
        assert not check(settled).leaks


@pytest.mark.parametrize(("count", "share"), [(600, 0.3), (40_000, 0.002)])
def test_a_column_that_marks_part_of_a_class_or_nearly_ranks_it(count, share):
    rng = np.random.default_rng(0)
    y, some = rng.random(count) < share, rng.random(count) < 0.6
    reasons = rng.choice(["spam", "abuse", "fraud"], count)
    leaking = {
        "reason": np.where(y & some, reasons, None),
        "reason_or_ok": np.where(y & some, reasons, "ok"),
        "refund": np.where(y & some, rng.lognormal(size=count), 0),
        "renewed": np.where(~y & some, rng.normal(size=count), np.nan),
        "closed": np.where(y & some, np.nan, rng.normal(size=count)),
        "risk": y + rng.normal(0, 0.25, count),
        "audit": np.where(some, y + rng.normal(0, 0.1, count), np.nan),
    }
    honest = {
        "strong": 2 * y + rng.normal(size=count),
        "optional": np.where(rng.random(count) < 0.2 + 0.4 * y, rng.normal(size=count), np.nan),
        "flag": rng.random(count) < 0.1 + 0.6 * y,
    }
    assert suspects({"y": y, **leaking, **honest}, label="y") == set(leaking)


def test_leaks_of_a_numeric_label():
    rng = np.random.default_rng(0)
    paid = rng.lognormal(size=400) * (rng.random(400) < 0.3)
    cause = np.where((paid > 0) & (rng.random(400) < 0.6), "storm", None)
    assert suspects({"paid": paid, "cause": cause}, label="paid") == {"cause"}
    age = rng.uniform(18, 80, 400)
    columns = {"age": age, "months": 12 * age, "height": age + rng.normal(0, 15, 400)}
    assert suspects(columns, label="age") == {"months"}


@pytest.mark.parametrize("count", [12, 20, 30, 60, 300])
def test_noise_is_not_suspected(count):
    rng = np.random.default_rng(count)
    holed = np.where(rng.random((20, count)) < rng.random((20, 1)), rng.random((20, count)), np.nan)
    noise = [*rng.normal(size=(20, count)), *rng.poisson(2, (20, count)), *holed]
    noise += [*rng.choice(list("abc"), (10, count))]
    columns = {f"c{place}": column for place, column in enumerate(noise)}
    order = rng.permutation(count)
    for y in (order % 2, order < 4, order % 5, rng.normal(size=count)):
        assert not suspects(columns | {"y": y}, label="y")
    assert not link_suspects(nx.gnm_random_graph(count, 2 * count, seed=0), columns)


def test_the_order_of_generated_labels_is_no_leak():
    y = np.zeros(1000, int)
    y[np.random.default_rng(0).permutation(1000)[:200]] = 1
    assert not suspects({"y": y, "flag": np.arange(1000) % 2}, label="y")


def test_columns_computed_from_the_links_are_flagged():
    graph, rng = nx.gnm_random_graph(450, 900, seed=0), np.random.default_rng(0)
    degree = np.array([graph.degree(node) for node in graph])
    x, y = np.array(list(nx.spring_layout(graph, seed=0).values())).T
    groups = nx.community.louvain_communities(graph, seed=0)
    group = pd.Series(
        {node: place for place, own in enumerate(groups) for node in own}
    ).sort_index()
    leaking = {
        "degree": degree,
        "log": np.log1p(degree),
        "noisy": degree + rng.normal(size=450),
        "pagerank": list(nx.pagerank(graph).values()),
        "x": x,
        "y": y,
        "community": group,
        "named": group.map("c{}".format),
    }
    assert link_suspects(graph, leaking | {"noise": rng.normal(size=450)}) == set(leaking)
    one_hot = np.eye(degree.max() + 1)[degree]
    found = check(load(nx.to_scipy_sparse_array(graph), features=one_hot, task="link")).leaks
    assert found == (f"features 2-{degree.max() + 1}",)  # no linked node has the degree 0


def test_honest_features_that_predict_links_pass():
    rng = np.random.default_rng(0)
    near = nx.random_geometric_graph(500, 0.08, seed=0)
    x, y = np.array([near.nodes[node]["pos"] for node in near]).T
    assert not link_suspects(near, {"x": x, "y": y, "district": (4 * x).astype(int)})
    activity = rng.lognormal(1.5, 0.8, 500)
    busy = nx.expected_degree_graph(activity, seed=0, selfloops=False)
    assert not link_suspects(busy, {"activity": activity})
    assert not link_suspects(nx.barabasi_albert_graph(500, 3, seed=0), {"age": np.arange(500) / 2})
    for inside, across in ((0.5, 0.02), (0.03, 0.003)):
        blocks = nx.random_partition_graph([50, 100, 200], inside, across, seed=0)
        assert not link_suspects(blocks, {"school": np.repeat(list("abc"), [50, 100, 200])})
    courses = 300 + np.array([rng.choice(40, 5, replace=False) for _ in range(300)])
    enrolled = pd.DataFrame({"source": np.repeat(np.arange(300), 5), "target": courses.ravel()})
    assert not suspects({"kind": ["student"] * 300 + ["course"] * 40}, enrolled, task="link")


def test_of_future_links_only_what_knows_the_future_is_flagged():
    ends = np.random.default_rng(0).integers(0, 400, (1500, 2))
    events = pd.DataFrame(ends, columns=["source", "target"]).assign(t=np.arange(1500))
    times = events.melt("t").groupby("value")["t"]
    columns = {
        "total": np.bincount(ends.ravel(), minlength=400),
        "last_seen": times.max().reindex(range(400)),
        "early": np.bincount(ends[:1000].ravel(), minlength=400),
        "first_seen": times.min().reindex(range(400)),
    }
    assert suspects(columns, events, time="t") == {"total", "last_seen"}


@pytest.mark.parametrize("options", [{}, {"task": "link"}])
@pytest.mark.parametrize(
    "path", ["cora_npz/cora.npz", "heterophilous/minesweeper/raw/minesweeper.npz"]
)
def test_published_features_pass(real_data, path, options):
    assert not check(load(real_data(path), **options)).leaks


@pytest.fixture
def reviews(tmp_path):
    rng = np.random.default_rng(0)
    banned = rng.random(300) < 0.3
    reason = np.where(banned & (rng.random(300) < 0.6), rng.choice([3, 7], 300), np.nan)
    columns = {"spend": rng.random(300), "shop": rng.integers(0, 3, 300), "why banned": reason}
    pd.DataFrame(columns | {"banned": banned}).to_csv(tmp_path / "n.csv", index_label="id")
    ring(300).to_csv(tmp_path / "e.csv", index=False)
    return {"nodes": tmp_path / "n.csv", "edges": tmp_path / "e.csv", "label": "banned"}


def recommended_roles(**given):
    with pytest.raises(InputError, match="possible leak") as stop:
        gcnlab.compare(**given, **QUICK)
    options = re.findall(r"--role ('[^']+'|\S+?(?=,? |$))", str(stop.value))
    return [dict([shlex.split(option)[0].rsplit("=", 1)]) for option in options]


def test_every_study_stops_on_a_suspect(reviews):
    for study in (gcnlab.compare, gcnlab.tune, lambda **given: gcnlab.diagnose({}, **given)):
        with pytest.raises(InputError, match=r"'why banned' is filled in for \d+% .* nobody else"):
            study(**reviews)
    with pytest.raises(InputError, match="possible leak"):
        gcnlab.compare(load(**reviews))


@pytest.mark.parametrize("given", [{}, {"why banned": "category"}])
def test_the_study_file_remembers_the_answer(reviews, tmp_path, given):
    ignore, keep = recommended_roles(**reviews, roles=given)
    assert keep == {"why banned": "category,keep" if given else "keep"}
    for roles, width in ((ignore, 2), (keep, 4 if given else 3)):
        study = gcnlab.compare(**reviews, **QUICK, roles=roles, out=tmp_path / str(width))
        assert (study.results.data["features"], study.results.data["leaks"]) == (width, [])
        plan = study.path / "study.toml"
        assert tomllib.loads(plan.read_text())["data"]["roles"].items() >= roles.items()
        assert gcnlab.compare(plan, jobs=1).results.data == study.results.data


def test_an_answer_keeps_the_other_roles_of_a_study_file(reviews, tmp_path):
    roles = {"shop": "category", "why banned": "keep"}
    plan = gcnlab.compare(**reviews, **QUICK, roles=roles, out=tmp_path / "s").path / "study.toml"
    plan.write_text(plan.read_text().replace('"keep"', '"number"'))
    ignore, _ = recommended_roles(data=plan)
    assert gcnlab.check(plan, roles=ignore).features == 4
    assert gcnlab.compare(plan, roles=ignore, jobs=1).results.data["features"] == 4


@pytest.mark.parametrize("form", ["dense", "wide", "frame", "embedding"])
def test_a_suspect_in_a_matrix_can_be_ignored_or_kept(form):
    rng = np.random.default_rng(0)
    y, graph = rng.integers(0, 2, 200), nx.path_graph(200)
    x = rng.random((200, 3000)) < 0.01 if form == "wide" else rng.random((200, 12))
    leaking = range(1, 9 if form == "embedding" else 2)
    x[:, leaking] = y[:, None]
    features = pd.DataFrame(x).add_prefix("x") if form == "frame" else x
    given = {"data": graph, "features": features, "label": y}
    ignore, keep = recommended_roles(**given)
    assert list(ignore) == [{"frame": "x1", "embedding": "feature_2-9"}.get(form, "feature_2")]
    for roles, expected in ((ignore, np.delete(x, leaking, axis=1)), (keep, x)):
        data = load(**given, roles=roles)
        assert not check(data).leaks
        for read in (data, load_with(data.recipe, graph, features=features)):
            np.testing.assert_allclose(sparse.csr_array(read.features).toarray(), expected, 1e-6)


def test_ignoring_every_feature_leaves_structural_ones(tmp_path):
    y = np.arange(100) % 2
    graph = nx.path_graph(100)
    nx.set_node_attributes(graph, dict(enumerate(y[:, None])), "x")
    np.save(tmp_path / "x.npy", y)
    for given in ({}, {"features": tmp_path / "x.npy"}):
        data = load(graph, label=y, **given, roles={"feature_1": "ignore"})
        assert (check(data).features, check(data).structural_features) == (0, 15)
        assert load_with(data.recipe, graph, **given).num_features == 15


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"feature_9": "ignore"}, "numbered from 1 to 2"),
        ({"feature_1": "text"}, "takes keep or ignore"),
        ({"age": "ignore,keep"}, "either kept or ignored"),
        ({"age": "kepe"}, "did you mean 'keep'"),
        ({"planet": "keep"}, "cannot keep column 'planet'"),
    ],
)
def test_roles_that_cannot_act(people, tmp_path, roles, message):
    np.save(tmp_path / "x.npy", np.ones((120, 2)))
    nodes, features = people[0].assign(planet="Earth"), [tmp_path / "x.npy", "age", "planet"]
    with pytest.raises(InputError, match=message):
        load(nodes=nodes, edges=people[1], label="plan", features=features, roles=roles)


@pytest.mark.parametrize("column", ["friends", "some_degrees"])
def test_a_column_that_lists_or_partly_counts_the_links_is_suspected(column):
    graph = nx.relabel_nodes(nx.gnm_random_graph(500, 2000, seed=0), "u{}".format)
    nodes = pd.DataFrame({"id": list(graph), "friends": [" ".join(graph[n]) for n in graph]})
    nodes["some_degrees"] = pd.Series([len(graph[n]) for n in graph])[::2]
    edges = nx.to_pandas_edgelist(graph)
    data = load(nodes=nodes[["id", column]], edges=edges, task="link")
    assert [note.examples for note in data.notes if note.kind == "leak"] == [(column,)]


def test_a_suspect_in_a_matrix_can_be_ignored(tmp_path):
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    x = np.column_stack([random.normal(size=200), labels])
    np.savez(tmp_path / "g.npz", edges=random.integers(200, size=(500, 2)), x=x, y=labels)
    assert "leak" in {note.kind for note in load(tmp_path / "g.npz").notes}
    assert load(tmp_path / "g.npz", roles={"feature_2": "ignore"}).num_features == 1
