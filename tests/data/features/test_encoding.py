import json
import pickle
import tomllib

import numpy as np
import pandas as pd
import pytest
import tomli_w
from scipy import sparse

from gcnlab.data import Recipe, check
from gcnlab.errors import InputError
from gcnlab.problems.loading import load, load_with


def dense(data):
    return data.features.toarray() if sparse.issparse(data.features) else data.features


def kinds(data):
    return {note.kind for note in data.notes}


def frozen(data):
    return Recipe.from_dict(json.loads(json.dumps(data.recipe.to_dict())))


def test_options_repeat_the_load_from_another_folder(people, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people[0].to_csv("n.csv", index=False)
    people[1].to_csv("e.csv", index=False)
    np.save("x.npy", np.ones((120, 2)))
    data = load(nodes="n.csv", edges="e.csv", label=-1, source=1, features="x.npy,age")
    monkeypatch.chdir(tmp_path.parent)
    options = tomllib.loads(tomli_w.dumps(data.options))
    assert (options["id"], options["label"], options["source"]) == ("user", "plan", "source")
    again = load(**options)
    assert (again.fingerprint, again.options) == (data.fingerprint, options)
    assert pickle.loads(pickle.dumps(again)).fingerprint == data.fingerprint
    assert load(data) is data


def test_row_and_column_order_change_nothing(people):
    shuffled = [frame.sample(frac=1, random_state=0).iloc[:, ::-1] for frame in people]
    first, second = (load(nodes=n, edges=e, label="plan") for n, e in (people, shuffled))
    assert first.fingerprint == second.fingerprint


@pytest.mark.parametrize("features", [None, "structural", ["city", "structural"]])
def test_a_new_unconnected_node_changes_no_other_row(people, features):
    nodes, edges = people
    data = load(nodes=nodes, edges=edges, label="plan", features=features)
    newcomer = pd.DataFrame({"user": ["a"], "age": [300], "city": ["Bern"]})
    grown = pd.concat([nodes.drop(columns="plan"), newcomer]).sample(frac=1, random_state=0)
    scored = load_with(frozen(data), nodes=grown.iloc[:, ::-1], edges=edges[::-1])
    assert scored.ids.tolist() == ["a", *data.ids]
    np.testing.assert_array_equal(dense(scored)[1:], dense(data))
    assert "isolated" in kinds(scored)
    assert ("unseen_categories" in kinds(scored)) == (features != "structural")


def test_the_recipe_freezes_the_edge_rules(people):
    nodes, edges = people
    edges = edges.drop_duplicates().assign(calls=4.0)
    data = load(nodes=nodes, edges=edges, label="plan", weight="calls", directed=True)
    scored = load_with(frozen(data), nodes=nodes, edges=edges.assign(calls=8.0).iloc[:, ::-1])
    np.testing.assert_array_equal(scored.edge_index, data.edge_index)
    assert set(scored.edge_weight) == {2}
    with pytest.raises(InputError, match="calls"):
        load_with(data.recipe, nodes=nodes, edges=edges.drop(columns="calls"))


def test_what_a_model_lacks_is_named(people):
    nodes, edges = people
    tables = {"nodes": nodes, "edges": edges}
    with_columns = load(**tables, label="plan").recipe
    with_matrix = load(**tables, label="plan", features=np.ones((120, 3))).recipe
    for recipe, options, message in [
        (with_columns, {"nodes": nodes.drop(columns="age"), "edges": edges}, "'age'"),
        (with_columns, {"edges": edges}, "--nodes"),
        (with_columns, {}, "no graph to score"),
        (with_columns, {**tables, "label": "plan"}, "only applies to training"),
        (with_matrix, tables, "--features"),
        (with_matrix, {**tables, "features": np.ones((120, 4))}, "4 columns.*trained on 3"),
    ]:
        with pytest.raises(InputError, match=message):
            load_with(recipe, **options)
    with pytest.raises(InputError, match="recipe is damaged"):
        Recipe.from_dict({"features": {"layout": {"kind": "numbers"}}})


@pytest.mark.parametrize("form", ["npy", "npz", "npz ids", "sparse", "json", "json rows"])
def test_feature_files_follow_the_node_table(people, tmp_path, form):
    nodes, edges = people
    matrix = np.random.default_rng(0).random((120, 4), np.float32)
    nodes, rows = nodes[::-1], matrix[::-1]
    path = tmp_path / ("x." + form.split()[0].replace("sparse", "npz"))
    if form == "npy":
        np.save(path, rows)
    elif form == "npz":
        np.savez(path, rows)
    elif form == "npz ids":
        np.savez(path, ids=people[0]["user"].to_numpy(str), vectors=matrix)
    elif form == "sparse":
        sparse.save_npz(path, sparse.coo_array(rows))
    elif form == "json":
        path.write_text(json.dumps(dict(zip(nodes["user"], rows.tolist(), strict=True))))
    else:
        path.write_text(json.dumps(rows.tolist()))
    np.testing.assert_array_equal(load(nodes=nodes, edges=edges, features=path).features, matrix)


@pytest.mark.parametrize("first_id", [0, 1])
def test_rows_that_could_follow_the_table_or_the_ids_are_not_guessed(first_id):
    ids = np.array([2, 0, 1]) + first_id
    given = {
        "nodes": pd.DataFrame({"id": ids}),
        "edges": pd.DataFrame({"source": [1], "target": [2]}),
        "features": np.array([1.0, 2, 3]),
    }
    with pytest.raises(InputError, match="--row-order"):
        load(**given)
    assert load(**given, row_order="id").features[:, 0].tolist() == [1, 2, 3]
    assert load(**given, row_order="table").features[:, 0].tolist() == [2, 3, 1]


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ({"b": [2, 0, 2], "a": [1]}, [[0, 1, 0], [1, 0, 1], [0, 0, 0]]),
        ({"b": [2.0, 0.0], "a": [1.0]}, [[0, 1, 0], [1, 0, 1], [0, 0, 0]]),
        ({"b": ["y", "x"], "a": ["x"]}, [[1, 0], [1, 1], [0, 0]]),
        ({"b": {"y": 0.5}, "a": {"x": 2}}, [[2, 0], [0, 0.5], [0, 0]]),
        ({"b": {1: 0.5}, "a": {0: 2}}, [[2, 0], [0, 0.5], [0, 0]]),
    ],
)
def test_lists_of_feature_ids(lists, expected):
    edges = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]})
    data = load(edges=edges, features=lists)
    assert dense(data).tolist() == expected
    scored = load_with(frozen(data), edges=edges, features={**lists, "c": [99]})
    assert dense(scored).tolist() == expected
    assert "unseen_features" in kinds(scored)


def test_a_matrix_is_imputed_and_its_large_columns_rescaled():
    given = np.array([[1, 1000], [np.nan, 3000], [3, 2000]])
    adjacency = sparse.csr_array(np.eye(3, k=1))
    data = load(adjacency, features=given)
    np.testing.assert_allclose(data.features, [[1, -(1.5**0.5)], [2, 1.5**0.5], [3, 0]], 1e-6)
    assert {"missing_features", "rescaled"} <= kinds(data)
    assert np.isnan(given[1, 0])
    scored = load_with(frozen(data), adjacency[:2, :2], features=given[:2])
    np.testing.assert_array_equal(scored.features, data.features[:2])


def test_mostly_zero_features_are_sorted_csr(people):
    features = load(nodes=people[0], edges=people[1], features=np.eye(120)).features
    assert isinstance(features, sparse.csr_array)
    assert (features.dtype, features.has_canonical_format) == (np.float32, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["age", "plan"]}, "'plan' is the label"),
        ({"features": "aeg"}, "did you mean 'age'"),
        ({"features": "gone.npy"}, "no such file"),
        ({"features": np.ones((7, 2))}, "7 rows"),
        ({"features": {"x1": [1], "x2": [1, 2]}}, "only 0 of the 2 ids"),
        ({"features": {"u001": [3, 9], "u002": [4, 7]}}, "feature ids or values"),
        ({"features": {"u001": [3, None], "u002": [4]}}, "node u001 has 'None'"),
        ({"features": ["age"], "roles": {"city": "text"}}, "not a feature"),
    ],
)
def test_bad_features(people, options, message):
    with pytest.raises(InputError, match=message):
        load(nodes=people[0], edges=people[1], label="plan", **options)


@pytest.mark.parametrize("form", ["dense", "sparse", "frame", "npy", "by id"])
def test_large_close_numbers_are_centred_before_they_become_float32(tmp_path, form):
    given = np.zeros((60, 10 if form == "sparse" else 2), np.int64)
    given[:, 0], given[::7, 1] = 80_000_000 + np.arange(60) % 4, 1
    np.save(tmp_path / "x.npy", given)
    features = {
        "dense": given,
        "sparse": sparse.csr_array(given),
        "frame": pd.DataFrame(given),
        "npy": tmp_path / "x.npy",
        "by id": dict(enumerate(given.astype(float).tolist())),  # and one node has none
    }[form]
    graph = sparse.eye_array(60 + (form == "by id"), k=1, format="csr")
    data = load(graph, features=features)
    expected = (given[:, 0] - given[:, 0].mean()) / given[:, 0].std()
    assert data.features.dtype == np.float32
    np.testing.assert_allclose(dense(data)[:60, 0], expected, atol=1e-6)
    np.testing.assert_array_equal(dense(data)[:60, 1:], given[:, 1:])
    scored = load_with(frozen(data), graph, features=features)
    np.testing.assert_array_equal(dense(scored), dense(data))


def test_a_matrix_column_that_is_now_all_nan_is_reported():
    graph, given = sparse.eye_array(9, k=1, format="csr"), np.arange(18.0).reshape(9, 2)
    recipe = frozen(load(graph, features=given))
    scored = load_with(recipe, graph, features=given * [1, np.nan])
    assert "now all NaN: feature 2" in scored.notes[0].message


def test_the_short_check_names_every_column_that_is_left_out(people):
    nodes = people[0].assign(email=people[0]["user"] + "@example.org", planet="Earth", shoe=0.5)
    features = ["age", "city", "email", "planet"]
    data = load(
        nodes=nodes, edges=people[1], label="plan", features=features, roles={"city": "ignore"}
    )
    lines = [line for line in check(data).lines(short=True) if "left out" in line]
    assert [line.split(": ")[-1] for line in lines] == ["'email'", "'planet'", "'city'", "'shoe'"]
