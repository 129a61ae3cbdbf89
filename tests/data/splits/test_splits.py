import numpy as np
import pandas as pd
import pytest

from gcnlab.errors import InputError
from gcnlab.problems.loading import load

PARTS = np.array(["train", "Train ", "val", "test"] * 30)


def as_lists(split):
    return [part.tolist() for part in (split.train, split.valid, split.test)]


def expected_parts():
    return [[n for n in range(120) if n % 4 in part] for part in ((0, 1), (2,), (3,))]


def test_runs_share_the_test_part_and_redraw_the_rest():
    data = load(split="stratified")
    first = data.split(0, 0)
    for other in (data.split(1, 0), data.split(0, 1)):
        assert other.test.tolist() == first.test.tolist()
        assert other.train.tolist() != first.train.tolist()
        assert sorted(np.concatenate(as_lists(other))) == list(range(3000))
    assert as_lists(load(split="60/20/20").split(0, 0)) == as_lists(first)
    reseeded = load(split="stratified", split_seed=1)
    assert reseeded.split(0, 0).test.tolist() != first.test.tolist()
    assert reseeded.fingerprint != data.fingerprint


@pytest.mark.parametrize(
    ("split", "sizes"),
    [
        (None, [360, 120, 120]),
        ("80/10/10", [480, 60, 60]),
        ((0.1, 0.1, 0.8), [60, 60, 480]),
        ("per-class:20", [20, 290, 290]),
        ("per-class:5,30", [5, 30, 297]),
    ],
)
def test_each_class_is_split_as_asked(split, sizes):
    data = load(split=split)
    for part, size in zip(as_lists(data.split(2, 0)), sizes, strict=True):
        assert np.bincount(data.target.values[part]).tolist() == [size] * 5
    assert load(**data.options).fingerprint == data.fingerprint


def test_unlabelled_nodes_are_in_no_part_and_a_lone_class_trains(people):
    nodes, edges = people
    nodes.loc[:9, "plan"] = [None] * 9 + ["rare"]
    split = load(nodes=nodes, edges=edges, label="plan", split="stratified").split(0, 0)
    assert sorted(np.concatenate(as_lists(split))) == list(range(9, 120))
    assert 9 in split.train


@pytest.mark.parametrize("form", ["found", "named", "masks", "table", "npz", "npz ids", "dict"])
def test_every_way_to_give_a_split(people, tmp_path, form):
    nodes, edges = people
    width = load(nodes=nodes, edges=edges, label="plan").num_features
    positions = dict(zip(("train", "valid", "test"), expected_parts(), strict=True))
    split = tmp_path / ("split.csv" if form == "table" else "split.npz")
    if form in ("found", "named"):
        nodes["fold"], split = PARTS, "fold" if form == "named" else None
    elif form == "masks":
        masks = {f"{name}_mask": nodes.index.isin(part) for name, part in positions.items()}
        nodes, split = nodes.assign(**masks), None
    elif form == "table":
        pd.DataFrame({"user": nodes["user"], "part": PARTS})[::-1].to_csv(split, index=False)
    elif form == "npz":
        np.savez(split, **positions)
    elif form == "npz ids":
        ids = nodes["user"].to_numpy(str)
        np.savez(split, **{name: ids[part] for name, part in positions.items()})
    else:
        split = positions
    data = load(nodes=nodes, edges=edges, label="plan", split=split)
    assert as_lists(data.split(5, 5)) == expected_parts()
    assert data.num_features == width


def test_numbers_that_could_be_rows_or_ids_are_not_guessed():
    nodes = pd.DataFrame({"id": range(1, 9), "y": list("abababab")})
    edges = pd.DataFrame({"source": [1], "target": [2]})
    split = {"train": [1, 2], "valid": [3], "test": [4]}
    given = {"nodes": nodes, "edges": edges, "label": "y", "split": split}
    with pytest.raises(InputError, match="--row-order"):
        load(**given)
    assert as_lists(load(**given, row_order="id").split(0, 0)) == [[0, 1], [2], [3]]
    assert as_lists(load(**given, row_order="table").split(0, 0)) == [[1, 2], [3], [4]]


def test_a_slip_does_not_turn_a_split_column_into_a_feature(people):
    nodes = people[0].assign(fold=["trian", *PARTS[1:]])
    with pytest.raises(InputError, match="column 'fold': 'trian' is not train"):
        load(nodes=nodes, edges=people[1], label="plan")


def test_a_split_without_validation_draws_it_from_training(people):
    nodes, edges = people
    nodes["split"] = ["train"] * 80 + ["test"] * 40
    train, valid, test = as_lists(load(nodes=nodes, edges=edges, label="plan").split(0, 0))
    assert (len(valid), sorted(train + valid), test) == (20, [*range(80)], [*range(80, 120)])


def test_a_split_by_time_never_learns_from_later_nodes(people):
    nodes, edges = people
    nodes["joined"] = (pd.Timestamp("2024-01-01") + pd.to_timedelta(nodes.index // 7, "D")).astype(
        str
    )
    data = load(nodes=nodes, edges=edges, label="plan", time="joined")
    train, valid, test = as_lists(data.split(3, 1))
    assert (train, valid, test) == ([*range(70)], [*range(70, 98)], [*range(98, 120)])
    nodes.loc[70:, ["age", "city"]] = [5000, "Bern"]
    assert load(nodes=nodes, edges=edges, label="plan", time="joined").recipe == data.recipe
    assert {column.name: column.role for column in data.columns}["joined"] == "time"


def test_hidden_nodes_leave_no_trace_in_an_inductive_study(people):
    nodes, edges = people
    edges["weight"] = np.arange(1.0, 401)
    options = {"label": "plan", "weight": "weight", "features": ["age", "city", "structural"]}
    options["split"] = "stratified"
    data = load(nodes=nodes, edges=edges, inductive=True, **options)
    test = data.split(0, 0).test
    assert as_lists(data.split(4, 9)) == as_lists(data.split(0, 0))

    nodes.loc[test, ["age", "city"]] = [5000, "Bern"]
    hidden = nodes["user"][test]
    edges = edges[~edges["source"].isin(hidden)]
    edges.loc[edges["target"].isin(hidden), "weight"] = 1e6
    changed = load(nodes=nodes, edges=edges, inductive=True, **options)
    visible = np.setdiff1d(np.arange(120), test)
    assert changed.fingerprint != data.fingerprint
    assert changed.restricted(visible).fingerprint == data.restricted(visible).fingerprint
    assert data.restricted(visible).ids.tolist() == nodes["user"][visible].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "80/20"}, "three shares"),
        ({"split": "own"}, "no split of its own"),
        ({"split": "per-class:100"}, "needs 102 labelled nodes"),
        ({"split": "city"}, "is not train, valid or test"),
        ({"split": "plan"}, "both the label and the split"),
        ({"split": {"train": [0, 2], "valid": [2], "test": [3]}}, "u002 is in more than one"),
        ({"split": {"train": [0], "valid": [2], "test": [500]}}, "node 500"),
        ({"split": "per-class:2", "time": "age"}, "can only give shares"),
        ({"time": "age", "split_seed": 3}, "--split-seed cannot act"),
    ],
)
def test_bad_splits(people, options, message):
    with pytest.raises(InputError, match=message):
        load(nodes=people[0], edges=people[1], label="plan", **options)


def test_an_empty_list_of_ids_is_a_missing_part(people):
    nodes, edges = people
    given = {"nodes": nodes, "edges": edges, "label": "plan"}
    parts = {"train": list(nodes["user"][:80]), "test": list(nodes["user"][80:])}
    data = load(**given, split=parts | {"valid": []})
    assert data.fingerprint == load(**given, split=parts).fingerprint


def test_a_dict_by_node_number_is_refused_as_a_split():
    with pytest.raises(InputError, match="needs arrays named train, valid and test"):
        load(split={0: "train", 1: "test"})
