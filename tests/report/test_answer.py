"""The answer must say what the verdicts say, and no more."""

import pytest
from report.studies import results, row

from gcnlab.report.answer import answer


def said(*rows, **data):
    return [sentence.striptags() for sentence in answer(results(*rows, **data))]


def unjudged(name):
    return row(name, difference=None, verdict=None, flags=["its baseline failed"])


@pytest.mark.parametrize(
    ("rows", "sentence"),
    [
        ([], "The baseline's accuracy is 80.0; no change was tried."),
        ([row("a", "better")], "a beats the baseline by 3.0 points of accuracy."),
        ([row("a", "worse")], "a is worse than the baseline by 4.0 points of accuracy."),
        ([row("a", "equivalent")], "a is equivalent to the baseline."),
        ([row("a", "cannot tell")], "a cannot be told apart from the baseline."),
        (
            [row("a", "cannot tell", difference=0.2, mean=1.0), row("b", "worse")],
            "No change is shown to beat the baseline.",
        ),
        (
            [row("a", "cannot tell", interval=None)],
            "This study cannot tell a change from noise: it needs more runs.",
        ),
        (
            [row("a", "failed")],
            "No change could be judged, because each one had runs that failed.",
        ),
        (
            [row("baseline", "failed", "baseline"), unjudged("a")],
            "No change could be judged, because the baseline had runs that failed.",
        ),
        (
            [row("baseline", "failed", "baseline"), row("a", "failed")],
            "No model finished all its runs, so there is nothing to compare.",
        ),
        (
            [row("a", "better"), row("mlp", "better", "control")],
            "a beats the baseline by 3.0 points of accuracy; but the control mlp, which passes "
            "no messages, beats the baseline by 3.0 points.",
        ),
    ],
)
def test_the_sentence_follows_the_verdicts(rows, sentence):
    assert said(*rows)[0] == sentence


def test_the_winner_is_chosen_on_validation_and_keeps_its_flags():
    lucky = row("lucky", "better", mean=0.9, difference=0.1, valid_mean=0.7)
    first, *rest = said(lucky, row("sound", "better", flags=["2.0x the parameters"]))
    assert first.startswith("sound beats")
    assert "Bear in mind: 2.0x the parameters." in rest


def test_leaks_failures_and_unbeaten_controls_are_not_left_out():
    rows = row("a", "better"), row("b", "failed"), row("mlp", "cannot tell", "control")
    first, *rest = said(*rows, leaks=["column x"])
    assert "a leak may be behind" in first
    assert "Of 2 comparisons: 1 better, 1 failed." in rest
    assert "The baseline is not shown to beat the control mlp." in rest
    assert any("Runs failed in b" in sentence for sentence in rest)


def test_a_change_taken_back_from_the_tuned_model_is_not_a_win_over_the_baseline():
    first, *rest = said(
        row("tuned", "cannot tell"),
        row("tuned,norm=none", "better", baseline="tuned"),
        row("tuned,lr=0.01", "worse", baseline="tuned"),
    )
    assert first == "tuned cannot be told apart from the baseline."
    assert "tuned does worse than tuned,norm=none." in rest
    assert any(sentence.startswith("tuned does better than tuned,lr=0.01") for sentence in rest)


def test_a_win_over_a_collapsed_baseline_names_the_best_of_the_sweep():
    def at(layers, name, verdict=None, **fields):
        role, baseline = ("variant", f"baseline,layers={layers}") if verdict else ("baseline", None)
        fields |= {"sweep": {"layers": layers}, "baseline": baseline}
        return row(f"{name},layers={layers}", verdict, role, **fields)

    shallow, deep = at(2, "baseline"), at(8, "baseline", mean=0.5, valid_mean=0.5)
    first, *rest = said(shallow, deep, at(8, "skip", "better", valid_mean=0.6))
    assert first == "skip beats the baseline at layers=8 by 3.0 points of accuracy."
    assert any("baseline at layers=2 does best on validation" in sentence for sentence in rest)
    assert said(shallow, deep)[0].startswith("baseline,layers=2 does best on validation")
    mixed = said(shallow, deep, at(2, "skip", "worse"), at(8, "skip", "better"))
    assert mixed[0].endswith("by 3.0 points of accuracy, but is worse at layers=2.")
