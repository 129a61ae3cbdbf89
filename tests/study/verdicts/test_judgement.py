import numpy as np
import pytest
from scipy import stats

from gcnlab.errors import InputError
from gcnlab.metrics import METRICS
from gcnlab.study.verdicts import Comparison, Judgement, judge
from gcnlab.study.verdicts.judgement import verdict_of

pytestmark = pytest.mark.filterwarnings("error")


def model(n, *wrong_by_run):
    """Outputs by run that are wrong on the given items, when every label is 0."""
    return [np.eye(2, dtype=np.float32)[np.isin(np.arange(n), w) * 1] for w in wrong_by_run]


def judged(baseline, *variants, metric="accuracy", labels=None, **options):
    n = len(baseline[0])
    labels = np.zeros(n, np.int64) if labels is None else labels
    comparisons = [Comparison(baseline, variant) for variant in variants]
    return judge(METRICS[metric], labels, [np.arange(n)] * len(baseline), comparisons, **options)


def width(judgement):
    return judgement.interval[1] - judgement.interval[0]


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (-0.01, 0.01, "equivalent"),
        (0.002, 0.008, "equivalent"),
        (0.002, 0.02, "better"),
        (-0.02, -0.002, "worse"),
        (0.0, 0.02, "cannot tell"),
        (-0.011, 0.001, "cannot tell"),
    ],
)
def test_the_interval_alone_decides(low, high, verdict):
    assert verdict_of(low, high, 0.01) == verdict


def test_clear_gaps_are_called_and_the_margin_can_absorb_them():
    baseline, up, down = (model(1000, *[range(wrong)] * 5) for wrong in (200, 120, 290))
    better, worse = judged(baseline, up, down)
    assert (better.verdict, worse.verdict, better.advice) == ("better", "worse", "")
    assert (better.difference, worse.difference) == pytest.approx((0.08, -0.09))
    assert {j.verdict for j in judged(baseline, up, down, margin=0.2)} == {"equivalent"}


def test_a_thousand_seeds_cannot_make_a_fluke_of_the_test_set_significant():
    baseline, variant = model(200, range(12)), model(200, range(12, 20))
    (few,), (many,) = (judged(baseline * runs, variant * runs) for runs in (3, 1000))
    assert (many.verdict, many.advice) == ("cannot tell", "more labels")
    assert many.interval == pytest.approx(few.interval)


def test_with_many_items_and_noisy_runs_it_is_the_paired_t_interval():
    rng, n = np.random.default_rng(0), 50_000
    wrong = np.array([4000, 7000, 5500, 3000])
    baseline = model(n, *(rng.permutation(n)[:5000] for _ in wrong))
    (result,) = judged(baseline, model(n, *(rng.permutation(n)[:count] for count in wrong)))
    expected = stats.ttest_1samp((5000 - wrong) / n, 0).confidence_interval()
    assert result.interval == pytest.approx(tuple(expected), rel=0.005)
    assert (result.verdict, result.advice) == ("cannot tell", "more runs")


@pytest.mark.parametrize(("n", "verdict"), [(21, "cannot tell"), (1000, "equivalent")])
def test_agreeing_on_every_item_leaves_room_for_unseen_disputes(n, verdict):
    outputs = model(n, *[range(4)] * 10)
    (result,) = judged(outputs, outputs)
    assert (result.difference, result.verdict) == (0, verdict)
    assert result.interval[1] >= stats.binomtest(0, n).proportion_ci(method="exact").high


def test_identical_specs_get_zero_width_and_widen_no_other_interval():
    baseline, variant = model(21, [0], [1]), model(21, [2], [3])
    comparisons = [(baseline, baseline, True), (baseline, variant, False)]
    arguments = METRICS["accuracy"], np.zeros(21, np.int64), [np.arange(21)] * 2
    copy, other = judge(*arguments, comparisons)
    assert copy == Judgement(0.0, (0.0, 0.0), "equivalent", "")
    assert [other] == judged(baseline, variant)
    assert judge(*arguments, comparisons[:1]) == [copy]
    assert judge(*arguments, []) == []


def test_intervals_widen_with_other_variants_but_hardly_with_near_copies():
    rng = np.random.default_rng(0)
    baseline, *variants = (model(2000, *[rng.permutation(2000)[:400]] * 4) for _ in range(9))
    alone, copies, distinct = (
        width(judged(baseline, *chosen)[0]) for chosen in (variants[:1], variants[:1] * 8, variants)
    )
    assert alone < copies < 1.05 * alone
    assert distinct / alone == pytest.approx(2.652 / 1.96, rel=0.02)  # Dunnett's table
    assert judged(baseline, *variants) == judged(baseline, *variants)


def test_a_sweep_compares_each_variant_with_its_own_baseline():
    shallow, deep, variant = (model(1000, *[range(wrong)] * 3) for wrong in (100, 300, 200))
    comparisons = [Comparison(shallow, variant), Comparison(deep, variant)]
    results = judge(METRICS["accuracy"], np.zeros(1000, int), [np.arange(1000)] * 3, comparisons)
    assert [result.verdict for result in results] == ["worse", "better"]


def test_one_run_has_a_difference_but_no_interval():
    (result,) = judged(model(100, range(50)), model(100, []))
    assert result == Judgement(0.5, None, "cannot tell", "more runs")


@pytest.mark.parametrize(
    ("metric", "columns", "labels"),
    [
        ("roc_auc", 2, np.ones(2000, np.int64)),
        ("r2", 1, np.ones(2000, np.float32)),
        ("micro_f1", 3, np.zeros((2000, 3), np.float32)),
        ("accuracy", 2, np.zeros(1, np.int64)),
        ("macro_f1", 2, np.zeros(1, np.int64)),
    ],
)
def test_labels_that_cannot_tell_models_apart_prove_no_equivalence(metric, columns, labels):
    outputs = [np.zeros((len(labels), columns), np.float32)] * 3
    (result,) = judged(outputs, outputs, metric=metric, labels=labels)
    assert result == Judgement(0.0, None, "cannot tell", "more labels")


def test_one_item_that_adds_a_class_to_macro_f1_is_not_a_verdict():
    labels = np.arange(1000) % 2
    perfect = np.eye(3, dtype=np.float32)[labels]
    stray = np.vstack([np.float32([0, 0, 1]), perfect[1:]])
    (result,) = judged([perfect] * 5, [stray] * 5, metric="macro_f1", labels=labels)
    assert result.difference < -0.3
    assert result.verdict == "cannot tell"


@pytest.mark.parametrize("metric", ["micro_f1", "r2"])
def test_multilabel_and_numeric_nulls_are_covered_and_gaps_found(metric):
    rng, misses = np.random.default_rng(0), 0
    for _ in range(300):
        signal = rng.normal(size=(600, 1 if metric == "r2" else 4)).astype(np.float32)
        labels = signal[:, 0] if metric == "r2" else (signal > 0).astype(np.float32)
        baseline, equal, noisier = (
            [signal + spread * rng.standard_normal(signal.shape, np.float32)] * 2
            for spread in (0.5, 0.5, 1.5)
        )
        null, gap = judged(baseline, equal, noisier, metric=metric, labels=labels)
        misses += not null.interval[0] <= 0 <= null.interval[1]
        assert gap.verdict == "worse"
    assert misses <= 0.05 * 300


def test_intervals_stay_within_what_the_metric_can_differ_by():
    (result,) = judged(model(10, [], range(9)), model(10, range(9), []))
    assert result.interval == (-1, 1)


def test_broken_input_is_refused_rather_than_scored():
    good = model(5, [0], [1])
    with pytest.raises(ValueError, match="non-finite"):
        judged(good, [good[0], good[1] * np.nan])
    with pytest.raises(ValueError, match="every run"):
        judged(good, good[:1])
    with pytest.raises(InputError, match="margin"):
        judged(good, good, margin=-0.01)
