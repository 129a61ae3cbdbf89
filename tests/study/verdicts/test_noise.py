import tracemalloc

import numpy as np
import pytest

from gcnlab.metrics import metric_named
from gcnlab.study.verdicts.noise import difference, measure_noise

ACCURACY = metric_named("accuracy")


def outputs_of(hits):
    """Logits that are right where `hits` is true, when every label is 0."""
    return list(np.stack([hits, ~hits], -1).astype(np.float32))


def test_item_variance_is_the_mean_covariance_between_different_runs():
    rng = np.random.default_rng(0)
    baseline, variant = (rng.normal(size=300) + rng.normal(size=(6, 300)) > 0 for _ in range(2))
    comparison = difference(outputs_of(baseline), outputs_of(variant))
    noise = measure_noise(ACCURACY, np.zeros(300, int), [np.arange(300)] * 6, [comparison])
    gains = variant.astype(float) - baseline
    ((spread,),) = noise.spreads
    assert noise.means[0] == pytest.approx(gains.mean())
    assert spread.between_runs == pytest.approx(gains.mean(1).var(ddof=1) / 6)
    assert spread.shared == pytest.approx(np.cov(gains)[np.triu_indices(6, 1)].mean() / 300)
    assert spread.least == pytest.approx(gains.mean(0).var(ddof=1) / 300)
    assert spread.units == pytest.approx(300)
    assert 0.3 / 300 < spread.step < 1 / 300


@pytest.mark.parametrize("shared", [0, 500, 1000])
def test_splits_covary_as_far_as_they_overlap_whatever_their_order(shared):
    rng = np.random.default_rng(0)
    baseline, variant = rng.random((2, 2500)) < 0.5
    items = [rng.permutation(1000) + start for start in (0, 1000 - shared)]
    comparison = difference(outputs_of(baseline[items]), outputs_of(variant[items]))
    noise = measure_noise(ACCURACY, np.zeros(2500, int), items, [comparison])
    ((spread,),) = noise.spreads
    assert spread.shared == pytest.approx(0.5 * shared / 1000**2, rel=0.1, abs=1e-6)
    assert spread.units == pytest.approx(2000**2 / (2000 + 2 * shared))


@pytest.mark.parametrize("rounds", [2, 6])
def test_a_few_rounds_of_folds_show_the_noise_that_no_rounds_remove(rounds):
    rng = np.random.default_rng(0)
    baseline, variant = rng.random((2, 20_000)) < 0.5
    items = [fold for _ in range(rounds) for fold in rng.permutation(20_000).reshape(5, -1)]
    contrast = difference(outputs_of(baseline[items]), outputs_of(variant[items]))
    ((spread,),) = measure_noise(ACCURACY, np.zeros(20_000, int), items, [contrast]).spreads
    assert spread.lasting == pytest.approx(0.5 / 20_000, rel=0.2)


def test_a_shared_baseline_is_read_once_per_run():
    reads = []

    class Watched(list):
        def __getitem__(self, run):
            reads.append(run)
            return super().__getitem__(run)

    baseline, *variants = map(outputs_of, np.random.default_rng(0).random((4, 3, 50)) < 0.5)
    baseline = Watched(baseline)
    comparisons = [difference(baseline, variant) for variant in variants]
    measure_noise(ACCURACY, np.zeros(50, int), [np.arange(50)] * 3, comparisons)
    assert reads == [0, 1, 2]


def test_memory_is_a_few_numbers_per_item_whatever_the_runs():
    n, runs, rng = 50_000, 30, np.random.default_rng(0)
    baseline, variant = ([rng.standard_normal((n, 2), np.float32)] * runs for _ in range(2))
    labels, items = rng.integers(2, size=n), [np.arange(n)] * runs
    tracemalloc.start()
    try:
        measure_noise(metric_named("roc_auc"), labels, items, [difference(baseline, variant)])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * 8 * n
