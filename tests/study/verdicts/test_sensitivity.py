import numpy as np
import pytest

from gcnlab.metrics import METRICS
from gcnlab.study.verdicts.sensitivity import SENSITIVITIES


def sample(name, n, rng):
    """Small enough for classes of one item or none, and rounded so that ties occur."""
    columns = {"roc_auc": 2, "r2": 1}.get(name, 5)
    outputs = rng.normal(size=(n, columns)).round().astype(np.float32)
    if "triples" in METRICS[name].kinds:
        outputs = 1 + 4 * abs(outputs)
    if name == "micro_f1":
        return outputs, (rng.random((n, columns)) < 0.2).astype(np.float32)
    if name == "r2":
        return outputs, rng.choice(np.float32([0.1, 0.1, 0.7, 2.3]), n)
    return outputs, rng.integers(columns, size=n)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [2, 3, 7, 40])
@pytest.mark.parametrize("name", METRICS)
def test_closed_forms_equal_rescoring_without_each_item(name, n):
    rng = np.random.default_rng(n)
    for _ in range(25):
        outputs, labels = sample(name, n, rng)
        rescored = [
            METRICS[name].score(np.delete(outputs, item, 0), np.delete(labels, item, 0))
            for item in range(n)
        ]
        closed = SENSITIVITIES[name].leave_one_out(outputs, labels)
        np.testing.assert_allclose(closed, rescored, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", ["macro_f1", "roc_auc"])
def test_a_rare_class_makes_single_items_weigh_more(name):
    step = SENSITIVITIES[name].step
    assert step(np.repeat([0, 1], 500)) == pytest.approx(1 / 1000)
    assert step(np.repeat([0, 1], [995, 5])) > 1 / 20
