"""Labels, features and splits given as pandas objects."""

import numpy as np
import polars as pl
import pytest

from gcnlab.errors import InputError
from gcnlab.problems.loading import load, load_with


def labels(data):
    return np.array(data.target.names)[data.target.values].tolist()


def test_labels_follow_their_index_or_id_column(people):
    nodes, edges = people
    shuffled, bare = nodes.sample(frac=1, random_state=0), nodes.drop(columns="plan")
    for table, label in [
        (bare, shuffled.set_index("user")["plan"]),
        (bare, shuffled[["user", "plan"]]),
        (shuffled.drop(columns="plan"), shuffled["plan"]),
        (bare, nodes["plan"]),
        (bare, shuffled.set_index("user")["plan"].to_dict()),
        (bare, nodes["user"].map(nodes.set_index("user")["plan"])),
    ]:
        assert labels(load(nodes=table, edges=edges, label=label)) == nodes["plan"].tolist()


def test_an_index_that_could_mean_another_order_is_refused(people):
    nodes, edges = people
    shuffled = nodes.sample(frac=1, random_state=0)
    for table, label in [(nodes, shuffled["plan"]), (shuffled, nodes["plan"])]:
        with pytest.raises(InputError, match="label has an index of its own"):
            load(nodes=table, edges=edges, label=label)


def test_a_column_given_as_labels_is_no_feature(people):
    nodes, edges = people
    assert load(nodes=nodes, edges=edges, label=nodes["plan"]).features.shape[1] == 4
    label = pl.Series("plan", nodes["plan"].tolist())
    assert load(nodes=nodes, edges=edges, label=label).features.shape[1] == 4
    nodes = nodes.assign(old=nodes["age"] > 40, odd=nodes["age"] % 2 == 1)
    for label in (nodes[["odd", "old"]], nodes.columns[-2:]):
        data = load(nodes=nodes, edges=edges, label=label)
        assert (data.target.names, data.features.shape[1]) == (("odd", "old"), 7)


def test_a_feature_frame_is_matched_by_id_and_by_column_name(people):
    nodes, edges = people
    frame = nodes[["user", "age"]].assign(half=nodes["age"] / 2).sample(frac=1, random_state=0)
    data = load(nodes=nodes, edges=edges, label="plan", features=frame)
    assert data.features[:, 0].tolist() == nodes["age"].tolist()
    turned = frame.set_index("user").iloc[:, ::-1]
    again = load_with(data.recipe, nodes=nodes, edges=edges, features=turned)
    np.testing.assert_array_equal(again.features, data.features)
    with pytest.raises(InputError, match="lacks the column 'age'"):
        load_with(data.recipe, nodes=nodes, edges=edges, features=turned.add_prefix("x"))


def test_a_split_follows_its_index(people):
    nodes, edges = people
    shuffled = nodes.sample(frac=1, random_state=0)
    old = shuffled.set_index("user")["age"] > 60
    for table, split in [
        (nodes, {"train": ~old, "test": old}),
        (nodes, old.map({False: "train", True: "test"})),
        (
            shuffled,
            {"train": nodes.index[nodes["age"] <= 60], "test": nodes.index[nodes["age"] > 60]},
        ),
    ]:
        data = load(nodes=table, edges=edges, label="plan", split=split)
        assert set(data.ids[data.splits.draw(0, 0).test]) == set(old.index[old])


def test_ids_in_an_unnamed_index_get_a_hint(people):
    nodes, edges = people
    numbered = edges.map(lambda user: int(user[1:]))
    with pytest.raises(InputError, match="rename_axis"):
        load(nodes=nodes.drop(columns="user").assign(x=np.arange(120) + 0.5), edges=numbered)
