import numpy as np
import pytest
from scipy import stats

from gcnlab.metrics import metric_named
from gcnlab.study.verdicts import Judge, Judgement, difference, verdict_of

pytestmark = pytest.mark.filterwarnings("error")


def model(n, *wrong_by_run):
    """Outputs by run that are wrong on the given items, when every label is 0."""
    return [np.eye(2, dtype=np.float32)[np.isin(np.arange(n), w) * 1] for w in wrong_by_run]


def judge_once(contrasts, metric="accuracy", labels=None, **options):
    outputs = next(contrast for contrast in contrasts if contrast)[0][1]
    n, runs = len(outputs[0]), len(outputs)
    labels = np.zeros(n, np.int64) if labels is None else labels
    judge = Judge(metric_named(metric), labels, [runs], **options)
    return list(judge.look([np.arange(n)] * runs, dict(enumerate(contrasts))).values())


def judged(baseline, *variants, **options):
    return judge_once([difference(baseline, variant) for variant in variants], **options)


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
        (-0.011, 0.001, "no gain"),
        (-0.05, 0.01, "cannot tell"),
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
    copy, other = judge_once([[], difference(baseline, variant)])
    assert copy == Judgement(0.0, (0.0, 0.0), "equivalent", "")
    assert [other] == judged(baseline, variant)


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
    results = judge_once([difference(shallow, variant), difference(deep, variant)])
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


def test_for_an_error_better_means_lower():
    rng = np.random.default_rng(0)
    labels = rng.normal(size=2000)
    close, far = ([labels[:, None] + rng.normal(0, s, (2000, 1))] * 3 for s in (0.5, 1.0))
    (better,), (worse,) = (
        judged(*pair, metric="rmse", labels=labels) for pair in ((far, close), (close, far))
    )
    assert (better.verdict, worse.verdict) == ("better", "worse")
    assert better.interval[1] < 0 < worse.interval[0]


def test_a_verdict_on_a_fixed_pair_of_models_agrees_with_mcnemars_test():
    for wins, losses in [(30, 14), (30, 18), (12, 2), (9, 4)]:
        baseline, variant = model(1000, range(wins)), model(1000, range(wins, wins + losses))
        (result,) = judged(baseline * 3, variant * 3, margin=0)
        is_significant = (wins - losses) ** 2 / (wins + losses) > stats.chi2.isf(0.05, 1)
        assert (result.verdict == "better") == is_significant


def test_groups_that_err_together_get_the_t_interval_of_their_means():
    rng, groups = np.random.default_rng(0), np.arange(8000) % 8
    wrong = np.flatnonzero(rng.random(8000) < rng.uniform(0.05, 0.4, 8)[groups])
    baseline, variant = model(8000, wrong), model(8000, np.flatnonzero(rng.random(8000) < 0.2))
    (result,) = judged(baseline * 3, variant * 3, clusters=groups)
    gains = np.bincount(groups, variant[0][:, 0] - baseline[0][:, 0]) / 1000
    expected = stats.ttest_1samp(gains, 0).confidence_interval()
    assert result.interval == pytest.approx(tuple(expected), abs=1e-4)
    assert width(result) > 3 * width(judged(baseline * 3, variant * 3)[0])


def test_repeating_folds_that_are_single_groups_adds_no_evidence():
    rng, groups = np.random.default_rng(0), np.arange(5000) // 1000
    baseline = model(1000, *(range(count) for count in rng.integers(100, 300, 5)))
    variant, items = model(1000, *[range(200)] * 5), list(np.arange(5000).reshape(5, 1000))
    judge = Judge(metric_named("accuracy"), np.zeros(5000, int), [30], clusters=groups)
    (result,) = judge.look(items * 6, {"a": difference(baseline * 6, variant * 6)}).values()
    gains = [0.8 - outputs[:, 0].mean() for outputs in baseline]
    expected = stats.ttest_1samp(gains, 0).confidence_interval()
    assert result.interval == pytest.approx(tuple(expected), abs=2e-3)


def noisy_runs(runs, n=5000, spread=60):
    """Outputs whose number of errors varies between runs, on other items each time."""
    rng = np.random.default_rng(runs)
    swings = spread * (-1) ** np.arange(runs)
    return model(n, *(rng.permutation(n)[: n // 10 + swing] for swing in swings))


def test_the_runs_that_are_asked_for_decide():
    (few,) = judged(noisy_runs(6, spread=0), noisy_runs(6)[::-1])
    assert (few.verdict, few.advice) == ("cannot tell", "more runs")
    runs = 6 + few.needs
    assert runs <= 30
    (many,) = judged(noisy_runs(runs, spread=0), noisy_runs(runs)[::-1])
    assert many.verdict == "equivalent"


def test_the_labels_that_are_asked_for_decide():
    def with_items(n):
        baseline, variant = model(n, range(n // 20)), model(n, range(n // 20, n // 10))
        return judged(baseline * 5, variant * 5)[0]

    few = with_items(500)
    assert (few.verdict, few.advice) == ("cannot tell", "more labels")
    assert with_items(500 + few.needs).verdict == "equivalent"
    assert with_items(500 + few.needs // 8).verdict == "cannot tell"


def test_only_a_row_that_more_runs_can_decide_goes_on():
    items, labels = [np.arange(5000)] * 5, np.zeros(5000, int)
    steady = model(5000, *[range(500)] * 5)
    lasting, far = model(5000, *[range(470, 940)] * 5), model(5000, *[range(2500)] * 5)
    judge = Judge(metric_named("accuracy"), labels, [5, 10, 20, 30])
    contrasts = [difference(steady, variant) for variant in (noisy_runs(5), lasting, far)]
    results = judge.look(items, dict(enumerate(contrasts))).values()
    assert [result.verdict for result in results] == ["cannot tell", "cannot tell", "worse"]
    assert [result.goes_on for result in results] == [True, False, False]


def test_a_control_goes_on_where_a_variant_stops_at_no_gain():
    steady = model(5000, *[range(450)] * 10)
    contrast = difference(steady, noisy_runs(10))
    judge = Judge(metric_named("accuracy"), np.zeros(5000, int), [10, 60], controls={"mlp"})
    results = judge.look([np.arange(5000)] * 10, {"variant": contrast, "mlp": contrast})
    assert [result.verdict for result in results.values()] == ["no gain", "no gain"]
    assert [result.goes_on for result in results.values()] == [False, True]
