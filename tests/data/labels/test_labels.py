import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import r2_score

import gcnlab
from gcnlab.data.labels.building import target_from_array
from gcnlab.errors import InputError
from gcnlab.problems.loading import load


def target_of(cells, **options):
    columns = cells if isinstance(cells, dict) else {"y": cells}
    nodes = pd.DataFrame(columns).rename_axis("id").reset_index()
    edges = pd.DataFrame({"source": [0], "target": [1]})
    return load(nodes=nodes, edges=edges, id="id", label=list(columns), **options).target


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("no", "yes"),
        ("0", "1"),
        ("-1", "1"),
        ("False", "True"),
        ("not fraud", "fraud"),
        ("retained", "churned"),
        ("licit", "illicit"),
    ],
)
def test_the_positive_class_comes_second(negative, positive):
    target = target_of([positive, negative, None, positive])
    assert (target.kind, target.names) == ("binary", (negative, positive))
    assert target.values.tolist() == [1, 0, -1, 1]
    assert target.labelled.tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["10", "9", "2", "2.0"], ("2", "9", "10")),
        (["NA", "EU", "AS"], ("AS", "EU", "NA")),
        (["01", "1", "2"], ("1", "2", "01")),
        (["0", "1", "n/a"], ("0", "1")),
        (["Paris, TX", "Austin, TX", "Reno, NV"], ("Austin, TX", "Paris, TX", "Reno, NV")),
    ],
)
def test_classes_are_named_as_typed(cells, names):
    assert target_of(cells).names == names


def test_amounts_are_numeric_unless_the_task_says_otherwise():
    target = target_of(["1.5", "n/a", "-2", "7"])
    assert (target.kind, target.values.dtype) == ("numeric", np.float32)
    assert target.values[target.labelled].tolist() == [1.5, -2, 7]
    assert target_of(list(range(18, 80))).kind == "numeric"
    assert target_of(list(range(40)) * 10).kind == "multiclass"
    assert target_of([1, 2, 3], task="regression").kind == "numeric"
    assert target_of([0.5, 1.5, 2.5], task="multiclass").names == ("0.5", "1.5", "2.5")


@pytest.mark.parametrize(
    "cells",
    [
        ["a|b", "b", None, "a"],
        ["b; a", "b", "", "a"],
        ["a,b", "b", None, "a"],
        ["['a', 'b']", "['b']", None, "['a']"],
        [["a", "b"], ["b"], None, ["a"]],
        {"b": [1, 1, None, 0], "a": ["yes", "no", None, "yes"]},
        {"a": ["x", "", "", "x"], "b": ["x", "x", "", ""]},
    ],
)
def test_every_spelling_of_several_labels(cells):
    target = target_of(cells)
    assert (target.kind, target.names) == ("multilabel", ("a", "b"))
    assert target.values.tolist() == [[1, 1], [0, 1], [0, 0], [1, 0]]
    assert target.labelled.tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["a", "a"], {}, "only the class 'a'"),
        (["a", "b", "c"], {"task": "binary"}, "needs two classes"),
        ([f"{n}.5" for n in range(30)] + ["tall"], {}, "'tall' is not a number"),
        ([f"name{n}" for n in range(30)], {}, "names nodes rather than classes"),
        (["1", "2", "1,2", "3"], {}, "a number or a list"),
        ({"a": [0, 1], "b": [1, 7]}, {}, "'7' is not yes or no"),
    ],
)
def test_bad_labels(cells, options, message):
    with pytest.raises(InputError, match=message):
        target_of(cells, **options)


@pytest.mark.parametrize(
    ("labels", "kind", "values"),
    [
        ([5, 2, -1, 9], "multiclass", [1, 0, -1, 2]),
        ([[1.0], [np.nan], [0.0]], "binary", [1, -1, 0]),
        ([-1, 1, 1], "binary", [0, 1, 1]),
        ([[0, 0, 1], [1, 0, 0], [0, 0, 0]], "multiclass", [2, 0, -1]),
        ([[1, 1], [0, 0]], "multilabel", [[1, 1], [0, 0]]),
        ([0.5, -1, 2], "numeric", [0.5, -1, 2]),
    ],
)
def test_label_arrays(labels, kind, values):
    target = target_from_array(np.array(labels), None, None)
    assert (target.kind, target.values.tolist()) == (kind, values)


@pytest.mark.parametrize(
    ("cells", "doubtful"),
    [
        (["1", "2"], "unknown"),
        (["spam", "ham"], "Not Known"),
        (["spam", "ham"], "N/A"),
        (["a", "b", "c"], "?"),
        (["0", "1"], "-1"),
        (["0", "1"], "#DIV/0!"),
        (["a|b", "b"], "unlabeled"),
    ],
)
def test_a_value_that_may_mean_no_label_gets_a_question(cells, doubtful):
    cells = [doubtful, *cells]
    with pytest.raises(InputError, match=r"say --unlabelled .*if it is a class, --unlabelled \"\""):
        target_of(cells)
    without = target_of(cells, unlabelled=doubtful)
    assert without.labelled.tolist() == [False] + [True] * (len(cells) - 1)
    assert doubtful not in without.names
    assert doubtful in target_of(cells, unlabelled="").names


def test_unknown_is_a_class_where_too_few_others_are():
    assert target_of(["fraud", "unknown"]).kind == "binary"
    assert len(target_of(["1", "2", "unknown"], task="multiclass").names) == 3
    with pytest.raises(InputError, match="--unlabelled unknown"):
        target_of(["1", "2", "unknown"], task="binary")


def test_amounts_and_flags_can_be_unlabelled():
    amounts = [f"{n}.5" for n in range(30)]
    with pytest.raises(InputError, match=r"say --unlabelled unknown$"):
        target_of([*amounts, "unknown"])
    target = target_of([*amounts, "unknown", "-999.0"], unlabelled=["unknown", -999])
    assert (target.kind, target.labelled.sum(), target.values.min()) == ("numeric", 30, 0)
    flags = {"a": ["yes", "no", "tbd"], "b": ["no", "yes", "tbd"]}
    with pytest.raises(InputError, match=r"say --unlabelled tbd$"):
        target_of(flags)
    assert target_of(flags, unlabelled="tbd").labelled.tolist() == [True, True, False]


@pytest.mark.parametrize("unlabelled", ["other", 1])
def test_a_named_class_in_an_array_can_be_unlabelled(tmp_path, unlabelled):
    arrays = {"edge_index": [[0], [1]], "labels": [0, 1, 2], "class_names": ["a", "other", "b"]}
    np.savez(tmp_path / "g.npz", **arrays)
    target = load(tmp_path / "g.npz", unlabelled=unlabelled).target
    assert (target.names, target.values.tolist()) == (("a", "b"), [0, -1, 1])


@pytest.mark.parametrize("unlabelled", ["unknown", []])
def test_the_options_remember_what_is_unlabelled(people, tmp_path, unlabelled):
    people[0].replace("team", "unknown").to_csv(tmp_path / "n.csv", index=False)
    people[1].to_csv(tmp_path / "e.csv", index=False)
    tables = {"nodes": tmp_path / "n.csv", "edges": tmp_path / "e.csv"}
    data = load(**tables, label="plan", unlabelled=unlabelled)
    assert len(data.target.names) == (2 if unlabelled else 3)
    assert load(**data.options).fingerprint == data.fingerprint


def test_unlabelled_is_refused_where_it_cannot_act(people):
    tables = {"nodes": people[0], "edges": people[1]}
    with pytest.raises(InputError, match="no node has 'unknwon'"):
        load(**tables, label="plan", unlabelled="unknwon")
    with pytest.raises(InputError, match="--unlabelled cannot act: no --label"):
        load(**tables, unlabelled="free")


@pytest.mark.parametrize("given_as", ["masks", "column", "arrays"])
def test_a_class_in_no_part_of_a_given_split_is_unlabelled(tmp_path, given_as):
    node = np.arange(60)
    y = np.where(node % 2 == 0, 2, node % 12 == 1)
    masks = {"train_mask": (node < 40) & (y != 2), "test_mask": (node >= 40) & (y != 2)}
    ends = np.stack([node, (node + 3) % 60])
    np.savez(tmp_path / "g.npz", edge_index=ends, y=y, **masks if given_as == "masks" else {})
    given = {"data": tmp_path / "g.npz"} | ({"split": masks} if given_as == "arrays" else {})
    if given_as == "column":
        parts = np.select(list(masks.values()), ["train", "test"], "")
        nodes = pd.DataFrame({"id": node, "y": y, "part": parts})
        edges = pd.DataFrame(ends.T, columns=["source", "target"])
        given = {"nodes": nodes, "edges": edges, "label": "y"}
    for task in (None, "binary"):
        target = load(**given, task=task).target
        assert (target.kind, target.sizes().tolist()) == ("binary", [25, 5])
    assert load(**given | {"split": "stratified"}).target.names == ("0", "1", "2")


RANDOM = np.random.default_rng(0)
WHOLE_NUMBERS = {
    "classes from 0": (RANDOM.integers(0, 40, 2000), "multiclass"),
    "classes of very different sizes": (
        RANDOM.permutation(12)[RANDOM.zipf(2, 2000) % 12],
        "multiclass",
    ),
    "a few codes": (RANDOM.choice([200, 301, 404, 500], 2000), "multiclass"),
    "ages": (RANDOM.integers(18, 80, 2000), "numeric"),
    "views": (RANDOM.lognormal(3, 2, 2000).astype(int), "numeric"),
    "mostly no claim": (RANDOM.integers(1, 10**5, 2000) * (RANDOM.random(2000) < 0.2), "numeric"),
    "industry codes": (RANDOM.choice(RANDOM.choice(9000, 30) + 1000, 2000), None),
    "codes from 101": (RANDOM.integers(101, 130, 2000), None),
    "visits": (RANDOM.poisson(4, 2000), None),
}


@pytest.mark.parametrize(("numbers", "kind"), WHOLE_NUMBERS.values(), ids=WHOLE_NUMBERS)
def test_whole_numbers_are_classes_amounts_or_a_question(numbers, kind):
    if kind:
        assert target_of(numbers).kind == target_from_array(numbers, None, None).kind == kind
        return
    with pytest.raises(InputError, match="--task multiclass or --task numeric"):
        target_of(numbers)
    for task in ("multiclass", "numeric"):
        assert target_of(numbers, task=task).kind == task


def test_an_offset_in_a_numeric_label_changes_no_score():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    y = 10 * x[:, 0] + rng.normal(0, 8, 200)
    graph = sparse.random_array((200, 200), density=0.02, rng=rng)
    near, far = (
        gcnlab.compare(
            graph, {"epochs": 20}, [], runs=1, jobs=1, progress=False, features=x, label=y + offset
        )
        for offset in (0, 1.7e9)
    )
    np.testing.assert_allclose(far.table()["mean"], near.table()["mean"], atol=1e-4)
    predicted = [study.best().predict(graph, features=x)["prediction"] for study in (near, far)]
    assert r2_score(predicted[0], predicted[1] - 1.7e9) > 0.9999
