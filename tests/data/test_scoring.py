"""Next week's data, as it differs from the data that a model was trained on."""

import numpy as np
import pytest
import tomli_w

import gcnlab
from gcnlab.cli.models import predict
from gcnlab.errors import InputError
from gcnlab.problems.loading import load, load_with


def notes(data):
    return {note.kind: note.text() for note in data.notes}


@pytest.fixture
def files(people, tmp_path):
    paths = {"nodes": str(tmp_path / "nodes.csv"), "edges": str(tmp_path / "edges.csv")}
    for frame, path in zip(people, paths.values(), strict=True):
        frame.to_csv(path, index=False)
    return paths


@pytest.fixture
def model(files, tmp_path):
    data = load(**files, label="plan")
    study = gcnlab.compare(data, gcnlab.Spec(epochs=2), [], runs=2, controls=False, jobs=1)
    study.best().save(tmp_path / "model.gcnlab")
    return tmp_path / "model.gcnlab"


def test_columns_without_a_header_may_not_shift(people):
    nodes, edges = people

    def unnamed(*names):
        return nodes.assign(one=1)[list(names)].set_axis(range(len(names)), axis=1)

    recipe = load(nodes=unnamed("user", "plan", "age", "one"), edges=edges, label=2).recipe
    with pytest.raises(InputError, match="may have shifted"):
        load_with(recipe, nodes=unnamed("user", "age", "one"), edges=edges)
    data = load(nodes=unnamed("user", "age", "plan"), edges=edges, label=-1)
    again = load_with(data.recipe, nodes=unnamed("user", "age"), edges=edges)
    np.testing.assert_array_equal(again.features, data.features)


def test_a_renamed_column_names_its_option(people):
    nodes, edges = people
    recipe = load(nodes=nodes, edges=edges, label="plan").recipe
    renamed = {"nodes": nodes.rename(columns={"user": "who"}), "edges": edges}
    with pytest.raises(InputError, match=r"the id column 'user'.*--id"):
        load_with(recipe, **renamed)
    assert load_with(recipe, **renamed, id="who").num_nodes == 120


def test_a_changed_unit_is_reported(people):
    nodes, edges = people
    data = load(nodes=nodes, edges=edges, label="plan")
    months = load_with(data.recipe, nodes=nodes.assign(age=nodes["age"] * 12), edges=edges)
    assert "far_values" not in notes(data)
    assert "column 'age'" in notes(months)["far_values"]


def test_a_study_file_names_the_data(files, tmp_path):
    data = load(**files, label="plan")
    (tmp_path / "study.toml").write_text(tomli_w.dumps({"data": data.options}))
    again = load_with(data.recipe, tmp_path / "study.toml")
    np.testing.assert_array_equal(again.features, data.features)


def test_feature_ids_may_be_quoted(people):
    nodes, edges = people
    bags = {
        user: list(range(age % 12)) for user, age in zip(nodes["user"], nodes["age"], strict=True)
    }
    quoted = {user: list(map(str, bag)) for user, bag in bags.items()}
    data = load(nodes=nodes, edges=edges, label="plan", features=bags)
    again = load_with(data.recipe, nodes=nodes, edges=edges, features=quoted)
    np.testing.assert_array_equal(again.features, data.features)


def test_a_node_listed_twice_in_json_is_refused(files, tmp_path):
    (tmp_path / "bags.json").write_text('{"u001": [1, 2], "u001": [3], "u002": [4]}')
    with pytest.raises(InputError, match="'u001' has two different values"):
        load(**files, label="plan", features=tmp_path / "bags.json")


def test_a_column_of_ticks_is_a_feature_and_can_leak(people):
    nodes, edges = people
    ticks = np.where(nodes["plan"] == "pro", "x", None)
    data = load(nodes=nodes.assign(paid=ticks), edges=edges, label="plan")
    assert data.features.shape[1] == 5
    assert "'paid'" in notes(data)["leak"]


def test_categories_that_look_alike_are_listed(people):
    nodes, edges = people
    nodes.loc[0, "city"] = "OSLO"
    data = load(nodes=nodes, edges=edges, label="plan")
    assert "'OSLO' and 'Oslo'" in notes(data)["lookalike_categories"]


def test_npz_ids_lose_their_line_ends(tmp_path):
    np.savez(tmp_path / "g.npz", edge_index=[[0, 1, 2], [1, 2, 0]], node_names=["a\n", "b\n", "c"])
    assert load(tmp_path / "g.npz").ids.tolist() == ["a", "b", "c"]


def test_only_reads_a_saved_column_and_never_overwrites_it(model, files, tmp_path, capsys):
    ids = tmp_path / "ids.csv"
    ids.write_text('\ufeffuser\r\n"u007"\r\n\r\nu002\r\n', encoding="utf-8")
    predict(model, only=[f"@{ids}"], **files)
    assert [line[:4] for line in capsys.readouterr().out.splitlines()] == ["user", "u007", "u002"]
    with pytest.raises(InputError, match="one of the inputs"):
        predict(model, only=[f"@{ids}"], out=ids, **files)
    with pytest.raises(FileNotFoundError):
        predict(model, only=[f"@{tmp_path / 'absent.txt'}"], **files)
    for encoding, text, cause in [("utf-16", "u007", "not UTF-8"), ("utf-8", "\n", "no id")]:
        ids.write_text(text, encoding=encoding)
        with pytest.raises(InputError, match=cause):
            predict(model, only=[f"@{ids}"], **files)


def test_only_takes_one_number_and_no_frame(model, files, people):
    predictor = gcnlab.load_model(model)
    with pytest.raises(InputError, match="the id '3' is not"):
        predictor.predict(**files, only=np.int64(3))
    with pytest.raises(InputError, match="not a frame"):
        predictor.predict(**files, only=people[0][["user"]])
