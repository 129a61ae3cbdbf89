import math
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.studies import crowded, results, row, store

from gcnlab.report.axes import categories, fitted
from gcnlab.report.breakdowns import breakdowns
from gcnlab.report.curves import over_runs
from gcnlab.report.differences import forest, sweeps
from gcnlab.report.figures import STYLES, VERDICT_STYLES
from gcnlab.report.page import Page
from gcnlab.report.stored import Stored

SVG = "{http://www.w3.org/2000/svg}"


@given(st.lists(st.floats(width=32), max_size=4), st.booleans())
def test_an_axis_holds_its_values_and_its_labels_are_true(values, may_log):
    axis = fitted(values, may_log=may_log)
    drawn = [v for v in values if math.isfinite(v) and (v > 0 or not axis.log)]
    assert all(0 <= axis.share(value) <= 1 for value in drawn)
    assert 2 <= len(axis.ticks) <= 7
    for value, label in axis.ticks:
        read = float(label.replace("\N{MINUS SIGN}", "-").replace(",", ""))
        assert axis.share(read) == pytest.approx(axis.share(value), abs=1e-3)


@pytest.mark.parametrize("count", [1, 2, 5, 200])
def test_categories_keep_the_labels_that_fit(count):
    names = [f"2020-01-{day:03}" for day in range(count)]
    ticks = categories(names).ticks
    assert 1 <= len(ticks) <= 3
    assert all(names[place] == label for place, label in ticks)


def test_no_two_styles_differ_by_colour_alone():
    for styles in (STYLES, VERDICT_STYLES.values()):
        assert len({(style.shape, style.hollow) for style in styles}) == len(styles)


def test_the_drawn_interval_can_be_read_back_off_the_drawn_axis(tmp_path):
    page = Page(Stored(store(tmp_path, results(row("a", "better")))))
    figure = ElementTree.fromstring(page.svgs()["differences.svg"])
    labels = [text for text in figure.iter(f"{SVG}text") if text.text in ("0", "4")]
    zero, four = (float(text.get("x")[:-1]) for text in labels)
    (bar,) = (line for line in figure.iter(f"{SVG}line") if line.get("stroke-width"))
    (band,) = (rect for rect in figure.iter(f"{SVG}rect") if rect.get("x"))
    places = [float(at[:-1]) for at in (bar.get("x1"), bar.get("x2"), band.get("x"))]
    assert [4 * (x - zero) / (four - zero) for x in places] == pytest.approx([1, 5, -1], abs=0.01)


def test_a_beaten_control_runs_off_the_scale_and_a_winning_one_does_not(tmp_path):
    far = row("majority", "worse", "control", difference=-0.6, interval=[-0.7, -0.5])
    winner = row("mlp", "better", "control", difference=0.6, interval=[0.5, 0.7])
    (figure,) = forest(Stored(store(tmp_path, results(row("a", "equivalent"), far, winner))))
    assert [strip.marks[0].off_scale(figure.x) for strip in figure.strips] == [[], [0], []]


def test_a_sweep_is_sorted_has_gaps_for_failures_and_levels_where_its_key_is_idle(tmp_path):
    rows = [
        row(f"cosine,temperature={value}", verdict, sweep={"temperature": value})
        for value, verdict in ((10.0, "worse"), (0.1, "better"), (2.0, "failed"))
    ]
    (figure,) = sweeps(Stored(store(tmp_path, results(*rows))))
    assert [label for _, label in figure.x.ticks] == ["0.1", "2.0", "10.0"]
    heights = {series.name: [y for _, y in series.points] for series in figure.series}
    np.testing.assert_allclose(heights.pop("cosine"), [83, np.nan, 76])
    assert heights == {"baseline": [80, 80, 80]}


def test_curves_are_the_median_and_range_while_half_the_runs_last():
    random = np.random.default_rng(0)
    curves = [random.random(length) for length in (5, 9, 12, 40)]
    series = over_runs("a", STYLES[0], [{"loss": curve} for curve in curves], "loss")
    going = [[curve[epoch] for curve in curves if len(curve) > epoch] for epoch in range(12)]
    np.testing.assert_allclose(series.points, [(n, np.median(v)) for n, v in enumerate(going, 1)])
    np.testing.assert_allclose(series.band, [(n, min(v), max(v)) for n, v in enumerate(going, 1)])


def test_a_long_curve_is_pooled_and_keeps_its_spike():
    curve = np.ones(5000)
    curve[1234] = 99
    series = over_runs("a", STYLES[0], [{"loss": curve}], "loss")
    assert len(series.points) == 100
    assert max(high for _, _, high in series.band) == 99


def test_many_classes_give_way_to_those_with_the_most_errors(tmp_path):
    stored = Stored(crowded(tmp_path, variants=2, classes=300, runs=1))
    columns = stored.rows["baseline"].breakdown["by class"]
    errors = np.multiply(columns["items"], 1 - np.array(columns["recall"]))
    worst = np.argsort(-errors)[:12]
    by_class, by_period, other = breakdowns(stored)
    strips = by_class.figures[0].strips
    assert [strip.label for strip in strips] == [columns["class"][n] for n in worst]
    assert [strip.marks[0].value for strip in strips] == [100 * columns["recall"][n] for n in worst]
    assert [figure.kind for figure in by_period.figures] == ["lines"]
    assert other.tables[""].rows[0] == ["baseline", "41.4", "212"]  # a rank is no fraction


def test_with_two_swept_keys_every_panel_has_the_baseline(tmp_path):
    rows = []
    for layers in (2, 4):
        name, mean = f"baseline,layers={layers}", layers / 10
        rows.append(row(name, role="baseline", sweep={"layers": layers}, mean=mean))
        for heads in (1, 8):
            cell = {"layers": layers, "heads": heads}
            rows.append(
                row(f"gat,layers={layers},heads={heads}", "worse", sweep=cell, baseline=name)
            )
    figures = sweeps(Stored(store(tmp_path, results(*rows))))
    assert [figure.title.split("against ")[1] for figure in figures] == [
        "layers, at heads=1",
        "layers, at heads=8",
        "heads, at layers=2",
        "heads, at layers=4",
    ]
    heights = [[y for _, y in figure.series[0].points] for figure in figures]
    assert heights == [[20, 40], [20, 40], [20, 20], [40, 40]]
