"""The answer must say what the verdicts say, and no more."""

from dataclasses import asdict

import pytest
from report.studies import results, row

from gcnlab.report.answer import answer_lines
from gcnlab.store import Effect, Results
from gcnlab.store.results import CHOSEN


def said(*rows, effects=(), **data):
    """The lines, with `best` found on validation, as for a study that stored none."""
    table = results(*rows, **data)
    table.effects = list(effects)
    for one in table.variants:
        one.exportable = one.mean is not None and one.role != "chosen"
        one.runs = [""] * 10
    stored = {key: value for key, value in asdict(table).items() if key != "best"}
    return answer_lines(Results.from_dict(stored))


@pytest.mark.parametrize(
    ("rows", "sentence"),
    [
        ([], "Use the baseline: no change was tried."),
        ([row("a", "better")], "Use a: it beats the baseline by 3.0 points of accuracy."),
        (
            [row("a", "worse"), row("b", "no gain")],
            "Use the baseline: no change that was tried brings a gain.",
        ),
        (
            [row("a", "equivalent")],
            "Use a: it does best on validation, though it is equivalent to the baseline.",
        ),
        (
            [row("a", "cannot tell")],
            "Use a: it does best on validation, though it is not shown to beat the baseline.",
        ),
        (
            [row("a", "cannot tell", mean=1.0, valid_mean=0.7), row("b", "worse")],
            "Use the baseline: no change is shown to beat it.",
        ),
        ([row("a", "better", valid_mean=0.7)], "Use the baseline: it does best on validation."),
        (
            [row("a", "worse", valid_mean=0.9)],
            "Validation favours a, but on test it is worse than the baseline by 4.0 points of "
            "accuracy.",
        ),
        ([row("a", "failed")], "Use the baseline: every change had runs that failed."),
        (
            [row("baseline", "failed", "baseline"), row("a", "failed")],
            "No model finished all its runs, so there is nothing to compare.",
        ),
        (
            [row("label-propagation", "better", "control")],
            "Use the control label-propagation, which uses no features: it beats the baseline by "
            "3.0 points of accuracy.",
        ),
    ],
)
def test_the_first_line_names_a_model_and_follows_the_verdicts(rows, sentence):
    assert said(*rows)[0] == sentence


@pytest.mark.parametrize(
    ("verdict", "start"),
    [
        ("worse", "The graph helps: the baseline beats mlp, which passes no messages, by 4.0"),
        ("better", "The graph does not help the baseline: mlp, which passes no messages, beats"),
        ("equivalent", "The graph adds nothing to the baseline"),
        ("no gain", "The graph is not shown to help"),
        ("cannot tell", "The graph is not shown to help"),
    ],
)
def test_it_says_whether_the_graph_helps(verdict, start):
    assert any(line.startswith(start) for line in said(row("mlp", verdict, "control")))


def test_it_says_so_too_when_the_rows_are_judged_against_the_mlp():
    mlp = row("mlp", role="control", baseline=None)
    lines = said(row("baseline", "better", "baseline", baseline="mlp"), mlp)
    assert lines[0] == "Use the baseline: it beats mlp by 3.0 points of accuracy."
    assert any(line.startswith("The graph helps: the baseline beats mlp") for line in lines)


def test_the_graph_is_judged_only_by_a_pair_that_was_compared():
    def at(layers, name, verdict=None, **fields):
        role = "baseline" if verdict else "control"
        against = f"mlp,layers={layers}" if verdict else None
        return row(f"{name},layers={layers}", verdict, role, baseline=against, **fields)

    shallow = at(1, "mlp", valid_mean=0.81), at(1, "baseline", "cannot tell")
    lines = said(*shallow, at(2, "mlp"), at(2, "baseline", "better"))
    assert any("helps: baseline,layers=2 beats mlp,layers=2" in line for line in lines)
    roles = {"baseline": "baseline", "mlp": "control"}
    rows = [row(name, "better", role, baseline="majority") for name, role in roles.items()]
    lines = said(*rows, row("majority", role="control", baseline=None))
    assert not any("The graph" in line for line in lines)


@pytest.mark.parametrize(
    ("valid_mean", "start"),
    [
        (0.9, "Use the control label-propagation"),
        (0.81, "Use a: it does best on validation among the networks"),
    ],
)
@pytest.mark.parametrize("verdict", ["better", "cannot tell"])
def test_a_control_is_advised_by_its_validation_alone(valid_mean, start, verdict):
    control = row("label-propagation", verdict, "control", valid_mean=valid_mean)
    assert said(row("a", "cannot tell"), control)[0].startswith(start)


def test_the_winner_is_chosen_on_validation_and_keeps_its_flags():
    lucky = row("lucky", "better", mean=0.9, difference=0.1, valid_mean=0.7)
    first, _, size, *_ = said(lucky, row("sound", "better", flags=["2.0x the parameters"]))
    assert first.startswith("Use sound")
    assert size.endswith("+1.0 and +5.0 points (95% interval); bear in mind: 2.0x the parameters.")


@pytest.mark.parametrize(("mean", "end"), [(0.82, "expect 82.0."), (0.84, "is 83.0.")])
def test_the_score_to_expect_is_never_above_the_winners_own(mean, end):
    assert said(row("a", "better"), row(CHOSEN, role="chosen", mean=mean))[1].endswith(end)


def test_leaks_failures_and_unbeaten_controls_are_not_left_out():
    rows = row("a", "better"), row("b", "failed"), row("majority", "cannot tell", "control")
    first, *rest = said(*rows, leaks=["column x"])
    assert "a leak may be behind" in first
    assert "Of 2 comparisons: 1 better, 1 failed." in rest
    assert "The baseline is not shown to beat the control majority." in rest
    assert any("Runs failed in b" in sentence for sentence in rest)


def test_the_last_line_says_what_to_do():
    usual = "Next, get the model with gcnlab export FOLDER --out FILE or study.best()."
    assert said(row("a", "better"))[-1] == usual
    control = said(row("label-propagation", "better", "control"))[-1]
    assert control.endswith("label-propagation --out FILE or study.best('label-propagation').")
    assert "--variant baseline" in said(row("a", "worse", valid_mean=0.9))[-1]
    assert said(row("a", "cannot tell", needs=20))[-1].endswith("repeat the study with --runs 30.")
    stuck = row("a", "cannot tell", advice="more labels", needs=4000)
    assert said(stuck, could_fold=True)[-1].endswith(
        "no number of runs is likely to decide a, which takes about 4,000 more labels "
        "(--split 5-fold tests every label)."
    )


def test_a_grid_gets_its_effects_in_words():
    effects = [
        Effect("a=1", "main effect", verdict="better"),
        Effect("b=1", "main effect", verdict="worse"),
        Effect("a=1 x b=1", "interaction", verdict="equivalent"),
    ]
    line = "Averaged over the grid, a=1 helps, and b=1 hurts; no interaction is shown."
    assert line in said(row("a=1", "better"), effects=effects)


def test_a_change_taken_back_from_the_tuned_model_is_not_a_win_over_the_baseline():
    first, *rest = said(
        row("tuned", "cannot tell"),
        row("tuned,norm=none", "better", baseline="tuned"),
        row("tuned,lr=0.01", "worse", baseline="tuned"),
    )
    assert first == "Use tuned,norm=none: it beats tuned by 3.0 points of accuracy."
    assert "tuned does worse than tuned,norm=none." in rest
    assert any(sentence.startswith("tuned does better than tuned,lr=0.01") for sentence in rest)


def test_a_win_over_a_collapsed_baseline_is_not_advised():
    def at(layers, name, verdict=None, **fields):
        role, baseline = ("variant", f"baseline,layers={layers}") if verdict else ("baseline", None)
        fields |= {"sweep": {"layers": layers}, "baseline": baseline}
        return row(f"{name},layers={layers}", verdict, role, **fields)

    shallow, deep = at(2, "baseline"), at(8, "baseline", mean=0.5, valid_mean=0.5)
    first = said(shallow, deep, at(8, "skip", "better", valid_mean=0.6))[0]
    assert first == "Use baseline,layers=2: it does best on validation."
    mixed = said(shallow, deep, at(2, "skip", "worse"), at(8, "skip", "better"))
    assert "The same change is worse in skip,layers=2." in mixed
