import numpy as np
import pandas as pd
import pytest

from gcnlab.data import load
from gcnlab.data.targets import target_from_array
from gcnlab.errors import InputError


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
