"""A reduced form of benchmarks/verdict_simulation.py, held to the same limits."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gcnlab.metrics import metric_named

SCRIPT = Path(__file__).parents[3] / "benchmarks" / "verdict_simulation.py"
simulation = SimpleNamespace(**runpy.run_path(str(SCRIPT)))
Cell, NOISES = simulation.Cell, simulation.NOISES


@pytest.mark.parametrize("metric", simulation.CLASS_SHARES)
def test_simulated_models_differ_by_what_they_are_meant_to(metric):
    cell = Cell(metric, 2, 1, 400_000, "hold-out", NOISES["items"])
    labels, items, models, _ = simulation.draw_study(cell, [0.03], np.random.default_rng(0))
    baseline, variant = (metric_named(metric).score(runs[0], labels[items[0]]) for runs in models)
    assert variant - baseline == pytest.approx(0.03, abs=0.002)


def assert_within_limits(metric, gap, designs, studies):
    cells = [Cell(metric, *design, noise) for design in designs for noise in NOISES.values()]
    false, missed = np.mean([simulation.error_rates(cell, gap, studies) for cell in cells], 0)
    assert false <= 0.05
    assert missed <= 0.07


@pytest.mark.parametrize("gap", [0.0, simulation.MARGIN])
@pytest.mark.parametrize("metric", simulation.CLASS_SHARES)
def test_false_verdicts_and_missed_truths_are_rare(metric, gap):
    designs = [(3, 8, 20, "hold-out"), (5, 1, 200, "4 splits"), (3, 8, 1000, "hold-out")]
    designs += [(10, 1, 200, "5 folds"), (simulation.UNTIL_DECIDED, 1, 200, "5 folds")]
    assert_within_limits(metric, gap, designs, 20)


@pytest.mark.parametrize("gap", [0.0, simulation.MARGIN])
def test_they_are_rare_where_intervals_are_tightest(gap):
    """The true rate is nearest the limit here, so it takes many studies to tell them apart."""
    assert_within_limits("accuracy", gap, [(10, 1, 1000, "hold-out")], 300)


def test_a_gap_of_three_points_in_accuracy_is_found():
    assert simulation.power("accuracy", NOISES["both"].luck, 200)[0] >= 0.8


@pytest.mark.parametrize("split", ["time", "groups"])
def test_items_that_err_together_mislead_unless_that_is_allowed_for(split):
    cell = Cell("accuracy", 5, 1, 1000, split, NOISES["items"])
    blind, allowing = (simulation.error_rates(cell, 0.0, 200, 0, on)[0] for on in (False, True))
    assert allowing <= 0.08
    assert split == "groups" or blind > 0.2  # one round of folds shows the groups' noise anyway
