import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcnlab.data.splits.folds import Folds
from gcnlab.errors import InputError
from gcnlab.problems.loading import load

GRAPH = "generated:nodes=400,features=4"


@given(st.integers(2, 12), st.integers(0, 99), st.booleans())
def test_a_round_tests_every_item_once_and_no_run_uses_one_twice(count, seed, grouped):
    rng = np.random.default_rng(seed)
    pool = np.flatnonzero(rng.random(400) < 0.8)
    groups = rng.integers(60, size=400) if grouped else None
    folds = Folds(count, pool, rng.choice(3, len(pool), p=[0.7, 0.25, 0.05]), seed, groups)
    splits = [folds.draw(run, 0) for run in range(count, 2 * count)]
    assert np.array_equal(np.sort(np.concatenate([split.test for split in splits])), pool)
    for split in splits:
        assert np.array_equal(np.sort(np.concatenate(split.parts)), pool)
        assert len(split.valid) / len(pool) == pytest.approx(min(1 / count, 0.2), abs=0.1)
        if grouped:
            assert sum(len(set(groups[part])) for part in split.parts) == len(set(groups[pool]))


def test_folds_are_the_default_are_stratified_and_change_with_each_round():
    data = load(GRAPH)
    assert (data.options["split"], data.describe_split()) == ("5-fold", "5-fold cross-validation")
    for run in range(10):
        sizes = [np.bincount(data.target.values[part]) for part in data.split(run, 0).parts]
        assert np.array_equal(sizes, [[48] * 5, [16] * 5, [16] * 5])
    assert not np.array_equal(data.split(0, 0).test, data.split(5, 0).test)
    assert load(**data.options).fingerprint == data.fingerprint
    assert load(GRAPH, split_seed=1).fingerprint != data.fingerprint


@pytest.mark.parametrize("text", ["10-fold", "10 folds", "10fold", "10-Fold CV"])
def test_folds_as_people_type_them(text):
    assert load(GRAPH, split=text).fingerprint == load(GRAPH, split="10-fold").fingerprint


@pytest.mark.parametrize("text", ["1-fold", "0-fold", "101-fold"])
def test_an_impossible_number_of_folds_is_refused(text):
    with pytest.raises(InputError, match="from 2 to 100 folds"):
        load(GRAPH, split=text)


def test_a_class_of_two_is_always_trained_on(people):
    nodes, edges = people
    nodes.loc[:1, "plan"] = "rare"
    data = load(nodes=nodes, edges=edges, label="plan")
    assert all({0, 1} & set(data.split(run, 0).train) for run in range(30))


@pytest.mark.parametrize("split", [None, "3-fold", "60/20/20"])
def test_a_group_is_never_parted_and_is_no_feature(people, split):
    nodes, edges = people
    plain = load(nodes=nodes, edges=edges, label="plan")
    nodes["family"] = [f"f{number % 23}" for number in range(120)]
    data = load(nodes=nodes, edges=edges, label="plan", group="family", split=split)
    assert data.num_features == plain.num_features
    for run in range(10):
        assert sum(nodes.family[part].nunique() for part in data.split(run, 0).parts) == 23
    shuffled = load(nodes=nodes[::-1], edges=edges, label="plan", group="family", split=split)
    assert shuffled.fingerprint == data.fingerprint
    clusters = data.dependence(np.arange(120)).clusters
    assert pd.crosstab(clusters, nodes.family).astype(bool).sum().eq(1).all()


def test_uneven_groups_give_even_folds_that_share_the_rare_class():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), rng.zipf(1.8, 300).clip(1, 60))
    strata = (groups % 30 == 0).astype(int)
    folds = Folds(5, np.arange(len(groups)), strata, 0, groups)
    tests = [folds.draw(run, 0).test for run in range(5)]
    assert max(map(len, tests)) - min(map(len, tests)) <= 0.05 * len(groups)
    assert sum(strata[test].any() for test in tests) >= 4


def test_case_and_spaces_do_not_part_a_group(people):
    nodes, edges = people
    spellings = ["Oslo clinic", "oslo\N{NO-BREAK SPACE}clinic", " OSLO  clinic"]
    nodes["site"] = [f"{spellings[number % 3]} {number % 10}" for number in range(120)]
    data = load(nodes=nodes, edges=edges, label="plan", group="site")
    (note,) = (note.message for note in data.notes if note.kind == "groups")
    assert note == "'site' makes 10 groups, with up to 12 labelled nodes"


def test_nodes_without_a_group_are_counted(people):
    nodes, edges = people
    nodes["family"] = [None] * 20 + [f"f{number % 10}" for number in range(100)]
    data = load(nodes=nodes, edges=edges, label="plan", group="family")
    assert len(set(data.groups)) == 30
    assert [note.count for note in data.notes if note.kind == "no_group"] == [20]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "city"}, "form 3 groups by --group city, but --split 5-fold needs 5"),
        ({"group": "plan"}, "cannot be both"),
        ({"group": "town"}, "town"),
        ({"group": "city", "split": "part"}, "both in and outside its test part"),
        ({"group": "city", "time": "age"}, "--time decides the split"),
        ({"group": "city", "label": None, "task": "link"}, "--group cannot act"),
    ],
)
def test_a_group_that_cannot_be_kept_is_refused(people, options, message):
    nodes, edges = people
    if "split" in options:
        nodes["part"] = ["train", "valid", "test"] * 40
    with pytest.raises(InputError, match=message):
        load(nodes=nodes, edges=edges, **{"label": "plan"} | options)


def test_in_an_inductive_study_each_folds_encoders_ignore_its_held_out_nodes(people):
    nodes, edges = people
    options = {"edges": edges.assign(w=np.arange(400) + 1.0), "weight": "w", "inductive": True}
    data = load(nodes=nodes, label="plan", **options)
    for run in (0, 3, 7):
        split = data.split(run, 0)
        changed = nodes.copy()
        changed.loc[np.concatenate([split.valid, split.test]), "age"] += 7
        changed.loc[split.test, "city"] = "Rome"
        ours, theirs = (
            d.encoded_for(run) for d in (data, load(nodes=changed, label="plan", **options))
        )
        assert ours.recipe == theirs.recipe
        np.testing.assert_array_equal(ours.features[split.train], theirs.features[split.train])
    assert data.encoded_for(0).fingerprint == data.fingerprint
    assert data.encoded_for(1).recipe.weight_scale != data.recipe.weight_scale
