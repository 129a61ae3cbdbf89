import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from sklearn import metrics as oracle

from gcnlab import InputError, register_metric
from gcnlab.metrics import as_metric_name, choose_metric, metric_named

RANDOM = np.random.default_rng(0)
LABELS = {
    "binary": RANDOM.integers(2, size=90),
    "multiclass": RANDOM.integers(4, size=90),
    "multilabel": RANDOM.integers(2, size=(90, 4)).astype(np.float32),
    "numeric": RANDOM.normal(5e4, 2e3, 90),
    "link": np.zeros(90, np.int8),
}
LOGITS = RANDOM.normal(size=(90, 4))


def chosen(function, kind="binary"):
    return choose_metric(as_metric_name(function), kind, LABELS[kind])


@pytest.mark.parametrize(
    ("function", "kind", "second", "lower"),
    [
        (oracle.matthews_corrcoef, "multiclass", LOGITS.argmax(1), False),
        (oracle.log_loss, "multiclass", softmax(LOGITS, 1), True),
        (partial(oracle.fbeta_score, beta=2), "binary", LOGITS[:, :2].argmax(1), False),
        (oracle.brier_score_loss, "binary", softmax(LOGITS[:, :2], 1)[:, 1], True),
        (oracle.top_k_accuracy_score, "multiclass", LOGITS, False),
        (oracle.hamming_loss, "multilabel", LOGITS > 0, True),
        (oracle.label_ranking_loss, "multilabel", expit(LOGITS), True),
        (oracle.median_absolute_error, "numeric", LOGITS[:, 0], True),
        (lambda y, p: oracle.roc_auc_score(y, p), "binary", LOGITS[:, 1] - LOGITS[:, 0], False),
        (lambda y, p: oracle.f1_score(y, p), "binary", LOGITS[:, :2].argmax(1), False),
        (lambda y, p: np.mean(y != p), "multiclass", LOGITS.argmax(1), True),
    ],
)
def test_a_bare_function_gets_what_it_expects_and_its_direction_is_found(
    function, kind, second, lower
):
    metric, outputs = chosen(function, kind), LOGITS[:, : {"binary": 2, "numeric": 1}.get(kind, 4)]
    assert metric.score(outputs, LABELS[kind]) == pytest.approx(function(LABELS[kind], second))
    assert metric.lower_is_better == lower
    assert metric.in_percent != lower


def test_a_function_tells_links_from_their_negatives():
    metric = chosen(oracle.roc_auc_score, "link")
    assert metric.name == "link_roc_auc_score"
    for one in (metric, metric_named(metric.name)):
        assert one.score(LOGITS, LABELS["link"]) == pytest.approx(
            metric_named("link_auc").score(LOGITS, LABELS["link"])
        )


def test_each_way_to_register_returns_the_function_and_keeps_what_was_said():
    def flagged(y_true, y_pred):
        return y_pred.mean()

    said = {"lower_is_better": True, "takes": "probabilities"}
    assert register_metric("a", flagged, **said) is flagged
    assert register_metric("b", **said)(flagged) is flagged
    assert register_metric(**said)(flagged) is flagged
    assert register_metric(flagged, **said) is flagged
    assert as_metric_name(flagged) == "flagged"
    for metric in map(metric_named, ("a", "b", "flagged")):
        assert metric.lower_is_better
        assert metric.score(np.zeros((4, 2)), np.array([0, 1, 1, 1])) == 0.5


def test_a_function_never_hides_a_built_in_metric():
    assert as_metric_name(oracle.log_loss) == "custom_log_loss"
    assert as_metric_name(lambda y_true, y_pred: 0) == "custom_metric"
    with pytest.raises(InputError, match="built in"):
        register_metric("rmse", oracle.mean_squared_error)


def test_the_margin_follows_the_functions_units():
    assert chosen(oracle.f1_score).default_margin(LABELS["binary"]) == 0.01
    margin = chosen(oracle.mean_absolute_error, "numeric").default_margin(LABELS["numeric"])
    assert margin == metric_named("mae").default_margin(LABELS["numeric"]) == 20


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y_true, y_pred: 1 / 0, r"class numbers of shape \[90\], raised ZeroDivisionError"),
        (lambda y_true, y_score: None, "given probabilities.*returned None, not a number"),
        (lambda y_true, y_pred: "0.5", "returned '0.5', not a number"),
        (lambda y_true, y_pred: True, "not a number"),
        (lambda y_true, y_pred: np.nan, "returned nan"),
        (lambda y_true, y_pred: torch.zeros(2), "not a number"),
        (oracle.confusion_matrix, "returned array.*not a number"),
        (lambda y_true, y_pred: 3, "cannot tell whether a lower custom_metric is better"),
        (lambda y_true: 0, r"is called with \(y_true, y_pred\)"),
        (oracle.fbeta_score, "'beta'"),
        (oracle.make_scorer(oracle.f1_score), "give the function"),
        (7, "a name or a function"),
    ],
)
def test_a_faulty_function_gets_one_line_before_any_training(function, message):
    with pytest.raises(InputError, match=message) as caught:
        chosen(function)
    assert "\n" not in str(caught.value)


def test_what_a_function_takes_limits_the_labels_that_it_suits():
    register_metric("gap", oracle.max_error, takes="numbers")
    with pytest.raises(InputError, match="does not suit binary labels"):
        chosen("gap")
    with pytest.raises(InputError, match="classes, probabilities or numbers"):
        register_metric("gap", oracle.max_error, takes="logits")


def test_a_function_may_change_its_arguments_and_return_a_tensor():
    def careless(y_true, y_pred):
        y_true -= y_pred
        y_pred[:] = 0
        return torch.tensor(y_true).abs().mean()

    outputs, labels = np.ones((3, 1)), np.array([1.0, 2.0, 6.0])
    assert chosen(careless, "numeric").score(outputs, labels) == 2
    assert outputs.tolist() == [[1]] * 3 and labels.tolist() == [1, 2, 6]


SCRIPT = """
import numpy as np
import helper
from sklearn.metrics import fbeta_score
from gcnlab.metrics import as_metric_name, metric_named

PRICES = np.array([1, 5])

class Discount:
    rate = 0.1
    def of(self, price):
        return price * self.rate

def priced(floor, discount=Discount()):
    def cost(y_true, y_pred, power=2):
        from helper import late
        wrong = [PRICES[y] for y, p in zip(y_true, y_pred) if y != p and "a" in {"a", "b", "c"}]
        gain = fbeta_score(y_true, y_pred, beta=3)
        return max(helper.total(wrong) ** power, floor) - discount.of(gain) + late()
    return cost

identity = metric_named(as_metric_name(priced(0))).identity()
"""
HELPER = "TAX = 7\ndef total(prices):\n    return TAX * sum(prices)\ndef late():\n    return 11\n"


@pytest.fixture
def identity(tmp_path, monkeypatch):
    """Gives the identity of the script's metric, after a change to it or to its helper module."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def after(old="", new=""):
        (tmp_path / "helper.py").write_text(HELPER.replace(old, new))
        names = {"__name__": "notebook"}
        exec(SCRIPT.replace(old, new), names)
        del sys.modules["helper"]
        return names["identity"]

    return after


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("y != p", "y > p"),
        ("[1, 5]", "[1, 6]"),
        ("priced(0)", "priced(1)"),
        ("power=2", "power=1"),
        ("beta=3", "beta=4"),
        ("rate = 0.1", "rate = 0.2"),
        ("TAX = 7", "TAX = 8"),
        ("return 11", "return 12"),
    ],
)
def test_the_identity_changes_with_anything_that_the_function_uses(identity, old, new):
    assert identity() == identity() != identity(old, new)


def test_the_identity_ignores_comments_and_the_process(identity, tmp_path):
    assert identity() == identity("PRICES =", "# in euros\n\nPRICES =")
    command = [sys.executable, "-B", "-c", SCRIPT + "print(identity)"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == identity()


def test_an_identity_holds_for_a_study_and_is_renewed_for_the_next():
    prices = [1]

    def cost(y_true, y_pred):
        return prices[0] * np.mean(y_true != y_pred)

    first = chosen(cost).identity()
    prices[0] = 2
    assert metric_named("cost").identity() == first != chosen(cost).identity()


def test_runs_of_a_function_that_cannot_be_hashed_are_never_reused():
    lock = threading.Lock()

    def guarded(y_true, y_pred):
        with lock:
            return np.mean(y_true == y_pred)

    assert chosen(guarded).identity() != chosen(guarded).identity()
