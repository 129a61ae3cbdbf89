import math

import numpy as np
import pytest
from sklearn import metrics as oracle

from gcnlab.errors import InputError
from gcnlab.metrics import METRICS, choose_metric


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
        (None, "ordinal", "unknown kind of label 'ordinal'"),
    ],
)
def test_a_wrong_name_is_refused(name, kind, message):
    with pytest.raises(InputError, match=message):
        choose_metric(name, kind, np.array([0, 1]))
