import math
from itertools import permutations

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics as oracle

from gcnlab.errors import InputError
from gcnlab.metrics import METRICS, choose_metric, metric_named


def logits(rng, n, columns):
    """Rounded, so that ties occur."""
    return rng.normal(size=(n, columns)).round(1).astype(np.float32)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(("n", "classes"), [(1, 2), (6, 9), (50, 2), (400, 7)])
def test_accuracy_and_macro_f1_match_scikit_learn(n, classes):
    rng = np.random.default_rng(n)
    outputs, labels = logits(rng, n, classes), rng.integers(classes, size=n)
    predicted = outputs.argmax(1)
    assert METRICS["accuracy"].score(outputs, labels) == oracle.accuracy_score(labels, predicted)
    assert METRICS["macro_f1"].score(outputs, labels) == pytest.approx(
        oracle.f1_score(labels, predicted, average="macro")
    )


@pytest.mark.parametrize("n", [12, 500])
def test_roc_auc_matches_scikit_learn(n):
    rng = np.random.default_rng(n)
    outputs, labels = logits(rng, n, 2), (np.arange(n) % 4 == 0).astype(np.int64)
    outputs[:, 1] += labels
    assert METRICS["roc_auc"].score(outputs, labels) == pytest.approx(
        oracle.roc_auc_score(labels, outputs[:, 1] - outputs[:, 0])
    )


def test_roc_auc_gives_ties_their_mean_rank_and_ranks_beyond_a_saturated_softmax():
    labels = np.array([1, 0, 0, 0])
    assert METRICS["roc_auc"].score(np.zeros((4, 2), np.float32), labels) == 0.5
    confident = np.float32([[0, 400], [0, 300], [0, 200], [0, 100]])
    assert METRICS["roc_auc"].score(confident, labels) == 1


def test_micro_f1_matches_scikit_learn():
    rng = np.random.default_rng(0)
    outputs, labels = logits(rng, 80, 5), (rng.random((80, 5)) < 0.3).astype(np.float32)
    assert METRICS["micro_f1"].score(outputs, labels) == pytest.approx(
        oracle.f1_score(labels, outputs > 0, average="micro")
    )


@pytest.mark.parametrize("offset", [0, 1e5])
def test_r2_matches_scikit_learn(offset):
    rng = np.random.default_rng(0)
    labels = (offset + rng.normal(size=90)).astype(np.float32)
    outputs = labels[:, None] + logits(rng, 90, 1) / 2
    assert METRICS["r2"].score(outputs, labels) == pytest.approx(
        oracle.r2_score(labels.astype(float), outputs.astype(float))
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "outputs", "labels", "expected"),
    [
        ("roc_auc", [[0, 1], [1, 0]], [1, 1], 0.5),
        ("roc_auc", [[0, 1], [1, 0]], [0, 0], 0.5),
        ("macro_f1", [[0, 1], [0, 1]], [1, 1], 1),
        ("micro_f1", [[-1, -1]], [[0.0, 0.0]], 1),
        ("r2", [[2], [2]], [2.0, 2.0], 1),
        ("r2", [[2], [3]], [2.0, 2.0], 0),
    ],
)
def test_labels_of_one_value_follow_the_stated_rules(name, outputs, labels, expected):
    score = METRICS[name].score(np.float32(outputs), np.array(labels))
    assert score == expected
    assert type(score) is float


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_non_finite_outputs_and_empty_sets_are_never_scored(metric):
    for bad in (np.nan, np.inf):
        assert math.isnan(metric.score(np.float32([[bad, 0], [0, 1]]), np.array([0, 1])))
    assert math.isnan(metric.score(np.zeros((0, 2), np.float32), np.zeros(0, np.int64)))


CLASS_SIZES = {
    "cora": ([298, 418, 818, 426, 217, 180, 351], "accuracy"),
    "citeseer": ([249, 590, 668, 701, 596, 508], "accuracy"),
    "pubmed": ([4103, 7739, 7875], "accuracy"),
    "chameleon": ([242, 134, 209, 164, 141], "accuracy"),
    "amazon_photo": ([369, 1686, 703, 915, 882, 823, 1941, 331], "accuracy"),
    "coauthor_cs": (
        [708, 462, 2050, 429, 1394, 2193, 371, 924, 775, 118, 1444, 2033, 420, 4136, 876],
        "accuracy",
    ),
    "facebook_pages": ([6880, 6495, 5768, 3327], "accuracy"),
    "deezer_europe": ([15743, 12538], "accuracy"),
    "minesweeper": ([8000, 2000], "roc_auc"),
    "tolokers": ([9192, 2566], "roc_auc"),
    "two to one": ([100, 200], "roc_auc"),
    "one large class": ([700, 150, 150], "macro_f1"),
    "one rare class": ([480, 480, 40], "macro_f1"),
    "one class": ([30], "accuracy"),
}


@pytest.mark.parametrize(("sizes", "expected"), CLASS_SIZES.values(), ids=CLASS_SIZES)
def test_default_metric_follows_the_class_sizes(sizes, expected):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    kind = "binary" if len(sizes) == 2 else "multiclass"
    assert choose_metric(None, kind, labels).name == expected
    with_unlabelled = np.append(labels, np.full(10 * len(labels), -1))
    assert choose_metric(None, kind, with_unlabelled).name == expected


def test_other_kinds_have_one_default_and_a_name_overrides_it():
    assert choose_metric(None, "multilabel", np.eye(3, dtype=np.float32)).name == "micro_f1"
    assert choose_metric(None, "numeric", np.float32([1, 2])).name == "r2"
    assert choose_metric("accuracy", "binary", np.array([0] * 9 + [1])).name == "accuracy"


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("acuracy", "binary", "did you mean 'accuracy'"),
        ("roc_auc", "multiclass", "does not suit multiclass labels; choose from accuracy, macro"),
        ("accuracy", "numeric", "choose from r2"),
        ("f1", "multiclass", "choose from accuracy, macro_f1"),
        ("f1", "multilabel", "choose from micro_f1"),
        ("rmse", "binary", "precision@K, recall@K"),
        ("precision@1", "link", "does not suit link labels"),
        ("precision", "binary", "did you mean 'precision@K'"),
        ("profit", "binary", "--plugin"),
        *(
            (f"recall@{size}", "binary", "as in recall@50 or recall@10%")
            for size in ("K", "", "0", "-3", "0.1", "0%", "100%", "1e3")
        ),
        ("precision@2", "binary", "would take every item"),
        (None, "ordinal", "unknown kind of label 'ordinal'"),
    ],
)
def test_a_wrong_name_is_refused(name, kind, message):
    with pytest.raises(InputError, match=message):
        choose_metric(name, kind, np.array([0, 1]))


@pytest.mark.parametrize(
    ("typed", "kind", "name"),
    [
        ("pr_auc", "binary", "average_precision"),
        ("AP", "multilabel", "average_precision"),
        ("ap", "link", "link_average_precision"),
        ("ROC-AUC", "binary", "roc_auc"),
        ("auc", "events", "link_auc"),
        ("log loss", "link", "link_log_loss"),
        ("f1_score", "binary", "f1"),
        ("f1_macro", "multiclass", "macro_f1"),
        ("RMSE", "numeric", "rmse"),
        ("P@010", "binary", "precision@10"),
        ("recall_at_2.50%", "binary", "recall@2.5%"),
        ("precision@10%", "binary", "precision@10%"),
    ],
)
def test_other_spellings_give_the_same_metric(typed, kind, name):
    assert choose_metric(typed, kind, np.arange(100) % 2).name == name
    assert metric_named(name).identity() == name


def test_k_must_be_less_than_the_part_that_is_scored():
    labels = np.arange(1000) % 2
    assert choose_metric("precision@199", "binary", labels, scored=200).name == "precision@199"
    with pytest.raises(InputError, match=r"no more than 200.*precision@10%"):
        choose_metric("precision@200", "binary", labels, scored=200)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize(("n", "classes"), [(6, 9), (50, 2), (400, 7)])
def test_balanced_accuracy_and_log_loss_match_scikit_learn(n, classes):
    rng = np.random.default_rng(n)
    outputs, labels = logits(rng, n, classes), rng.integers(classes, size=n)
    outputs[0, labels[0]] = -500  # far beyond where both clip a probability
    assert METRICS["balanced_accuracy"].score(outputs, labels) == pytest.approx(
        oracle.balanced_accuracy_score(labels, outputs.argmax(1))
    )
    assert METRICS["log_loss"].score(outputs, labels) == pytest.approx(
        oracle.log_loss(labels, softmax(outputs.astype(float), 1), labels=range(classes))
    )


@pytest.mark.parametrize("n", [12, 500])
def test_average_precision_and_f1_match_scikit_learn(n):
    rng = np.random.default_rng(n)
    outputs, labels = logits(rng, n, 2).round(), (np.arange(n) % 4 == 0).astype(np.int64)
    assert METRICS["average_precision"].score(outputs, labels) == pytest.approx(
        oracle.average_precision_score(labels, outputs[:, 1] - outputs[:, 0])
    )
    assert METRICS["f1"].score(outputs, labels) == pytest.approx(
        oracle.f1_score(labels, outputs.argmax(1))
    )


def test_several_labels_are_averaged_as_in_scikit_learn():
    rng = np.random.default_rng(0)
    outputs, labels = logits(rng, 80, 5), (rng.random((80, 5)) < 0.3).astype(np.float32)
    assert METRICS["log_loss"].score(outputs, labels) == pytest.approx(
        oracle.log_loss(labels.ravel(), expit(outputs.astype(float)).ravel())
    )
    labels[:, 3], labels[:, 4] = 0, 1  # which no ranking can get right or wrong
    for name in ("roc_auc", "average_precision"):
        expected = getattr(oracle, f"{name}_score")(labels[:, :3], outputs[:, :3])
        assert METRICS[name].score(outputs, labels) == pytest.approx(expected)


def test_links_are_scored_against_the_right_negatives():
    outputs, truth = logits(np.random.default_rng(0), 60, 3), np.repeat([1, 0], 60)
    for name, column in (("link_average_precision", 1), ("historical_average_precision", 2)):
        expected = oracle.average_precision_score(truth, outputs[:, [0, column]].T.ravel())
        assert METRICS[name].score(outputs, np.zeros(60)) == pytest.approx(expected)
    expected = oracle.log_loss(truth, expit(outputs[:, :2].T.ravel().astype(float)))
    assert METRICS["link_log_loss"].score(outputs, np.zeros(60)) == pytest.approx(expected)


def test_errors_match_scikit_learn():
    rng = np.random.default_rng(0)
    labels = (1e5 + 30 * rng.normal(size=90)).astype(np.float32)
    outputs = labels[:, None] + 9 * logits(rng, 90, 1)
    pair = labels.astype(float), outputs.astype(float)
    assert METRICS["rmse"].score(outputs, labels) == pytest.approx(
        oracle.root_mean_squared_error(*pair)
    )
    assert METRICS["mae"].score(outputs, labels) == pytest.approx(oracle.mean_absolute_error(*pair))


@pytest.mark.parametrize(("size", "count"), [("1", 1), ("3", 3), ("50%", 3), ("51%", 4), ("9", 6)])
def test_ties_at_the_cutoff_give_the_mean_over_their_orders(size, count):
    scores, labels = np.array([2, 1, 1, 1, 0, 0]), np.array([1, 0, 1, 0, 1, 0])
    orders = (sorted(order, key=lambda item: -scores[item]) for order in permutations(range(6)))
    hits = np.mean([labels[order[:count]].sum() for order in orders])
    outputs = np.column_stack([np.zeros(6), scores])
    assert metric_named(f"precision@{size}").score(outputs, labels) == pytest.approx(hits / count)
    assert metric_named(f"recall@{size}").score(outputs, labels) == pytest.approx(hits / 3)


def test_a_share_is_counted_without_rounding_error():
    assert metric_named("precision@7%").formula.count(100) == 7  # 0.07 * 100 is above 7


@pytest.mark.parametrize(
    ("name", "spread", "margin"),
    [("r2", 9000, 0.01), ("log_loss", 1, 0.01), ("rmse", 8700, 90), ("mae", 0.023, 0.0002)],
)
def test_the_default_margin_is_a_plain_number_in_the_metrics_units(name, spread, margin):
    assert METRICS[name].default_margin(5 + spread * np.array([-1.0, 1.0])) == margin
    assert METRICS[name].default_margin(np.full(7, 0.1)) == 0.01
