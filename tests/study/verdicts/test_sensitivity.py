import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics as oracle

from gcnlab.metrics import METRICS, as_metric_name, metric_named
from gcnlab.metrics.grouped_jackknife import MOST_GROUPS
from gcnlab.metrics.links import OnLinks
from gcnlab.study.verdicts.sensitivity import sensitivity_of

NOISE = runpy.run_path(Path(__file__).parents[3] / "benchmarks/metric_noise.py")
EXACT = [
    (name, kind)
    for name, metric in METRICS.items()
    for kind in metric.kinds
    if not isinstance(metric.formula, OnLinks)
]


def sample(kind, n, rng):
    """Small enough for classes of one item or none, and rounded so that ties occur."""
    columns = {"binary": 2, "numeric": 1}.get(kind, 5)
    outputs = rng.normal(size=(n, columns)).round().astype(np.float32)
    if kind == "triples":
        outputs = 1 + 4 * abs(outputs)
    if kind == "multilabel":
        return outputs, (rng.random((n, columns)) < 0.2).astype(np.float32)
    if kind == "numeric":
        return outputs, rng.choice(np.float32([0.1, 0.1, 0.7, 2.3]), n)
    return outputs, rng.integers(columns, size=n)


def rescored(metric, outputs, labels):
    without = (
        map(partial(np.delete, obj=i, axis=0), (outputs, labels)) for i in range(len(labels))
    )
    return np.array([metric.score(*rest) for rest in without])


def of(given):
    return sensitivity_of(metric_named(as_metric_name(given)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [2, 3, 7, 40])
@pytest.mark.parametrize(("name", "kind"), EXACT)
def test_closed_forms_equal_rescoring_without_each_item(name, kind, n):
    rng = np.random.default_rng(n)
    for _ in range(12):
        outputs, labels = sample(kind, n, rng)
        closed = of(name).leave_one_out(outputs, labels)
        np.testing.assert_allclose(closed, rescored(METRICS[name], outputs, labels), atol=1e-9)


@pytest.mark.parametrize("name", [name for name in METRICS if name not in dict(EXACT)])
def test_a_link_and_its_negative_leave_together(name):
    outputs = np.random.default_rng(0).normal([1, 0, 0.5], size=(300, 3))
    labels = np.zeros(300, np.int8)
    ours, naive = of(name).leave_one_out(outputs, labels), rescored(METRICS[name], outputs, labels)
    np.testing.assert_allclose(ours, naive, atol=0.1 * naive.std())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*METRICS, "precision@3", "recall@10%"])
def test_a_single_item_tells_nothing(name):
    metric = metric_named(name)
    outputs, labels = sample(metric.kinds[0], 1, np.random.default_rng(0))
    assert np.isfinite(of(name).leave_one_out(outputs, labels)).all()
    assert of(name).step(labels) == np.inf


@pytest.mark.parametrize("name", ["macro_f1", "roc_auc", "balanced_accuracy"])
def test_a_rare_class_makes_single_items_weigh_more(name):
    step = of(name).step
    assert step(np.repeat([0, 1], 500)) == pytest.approx(1 / 1000)
    assert step(np.repeat([0, 1], [995, 5])) > 1 / 20


@pytest.mark.parametrize("metric", ["rmse", "mae", oracle.mean_absolute_error])
def test_the_step_of_an_error_is_in_the_labels_units(metric):
    labels = np.random.default_rng(0).normal(size=500)
    assert of(metric).step(labels) == pytest.approx(1 / 500, rel=0.25)
    assert of(metric).step(1e4 * labels) == pytest.approx(1e4 * of(metric).step(labels))
    assert of(metric).step(np.ones(500)) == np.inf


def test_one_item_moves_the_top_by_a_place():
    labels = np.repeat([0, 1], [160, 40])
    assert of("precision@10%").step(labels) == 1 / 20
    assert of("recall@10").step(labels) == 1 / 40
    assert of("precision@200").step(labels) == np.inf


@pytest.mark.parametrize("name", ["precision@20", "precision@25%", "recall@10%"])
def test_the_noise_at_a_cutoff_is_that_of_fresh_test_sets(name):
    ratio, coverage, _ = NOISE["simulate"](metric_named(name), "binary", 400, draws=600)
    assert ratio == pytest.approx(1, abs=0.1)
    assert coverage > 0.92


def test_where_all_items_tie_the_top_is_a_plain_mean():
    labels = np.repeat([0, 1], [70, 30])
    without = of("precision@10").leave_one_out(np.zeros((100, 2)), labels)
    np.testing.assert_allclose(without, (30 - labels) / 99)


def test_a_function_of_few_classes_gets_the_exact_jackknife():
    labels, (outputs, _) = NOISE["draw"]("multiclass", 3000, np.random.default_rng(0))
    ours = of(partial(oracle.f1_score, average="macro")).leave_one_out(outputs, labels)
    np.testing.assert_allclose(ours, of("macro_f1").leave_one_out(outputs, labels))


@pytest.mark.parametrize(
    ("function", "name", "kind"),
    [
        (oracle.average_precision_score, "average_precision", "binary"),
        (oracle.log_loss, "log_loss", "multiclass"),
        (oracle.root_mean_squared_error, "rmse", "numeric"),
        (partial(oracle.f1_score, average="micro"), "micro_f1", "multilabel"),
    ],
)
def test_groups_find_which_items_two_models_differ_on(function, name, kind):
    """Runs on different folds share only items, so the variance alone would not be enough."""
    labels, (first, second) = NOISE["draw"](kind, 1000, np.random.default_rng(0))
    grouped, exact = (
        way.leave_one_out(second, labels) - way.leave_one_out(first, labels)
        for way in (of(function), of(name))
    )
    assert grouped.std() == pytest.approx(exact.std(), rel=0.1)
    assert np.corrcoef(grouped, exact)[0, 1] > 0.9


def test_a_function_is_called_a_bounded_number_of_times_and_once_for_a_run():
    calls = []

    def error(y_true, y_pred):
        calls.append(len(y_true))
        return np.abs(y_true - y_pred).mean()

    leave_one_out = of(error).leave_one_out
    labels, (outputs, _) = NOISE["draw"]("numeric", 20_000, np.random.default_rng(0))
    calls.clear()
    assert (leave_one_out(outputs, labels) == leave_one_out(outputs, labels)).all()
    assert len(calls) == MOST_GROUPS + 1


def test_a_function_that_needs_the_only_positive_still_has_a_jackknife():
    outputs, labels = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) // 29
    assert np.isfinite(of(oracle.roc_auc_score).leave_one_out(outputs, labels)).all()
