import math
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.studies import crowded, grid_of_errors, results, row, store, swept

from gcnlab.report.axes import categories, fitted, periods
from gcnlab.report.breakdowns import breakdowns
from gcnlab.report.crowding import with_peaks
from gcnlab.report.curves import over_runs, shared_curves
from gcnlab.report.differences import forest
from gcnlab.report.figures import STYLES, UNSTYLED, VERDICT_STYLES, Series, lines
from gcnlab.report.page import Page
from gcnlab.report.stored import Stored
from gcnlab.report.sweeps import sweeps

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


@pytest.mark.parametrize("length", [1, 10, 15, 40])
def test_categories_keep_two_true_labels_even_on_a_phone(length):
    for count in range(2, 250):
        axis = categories([f"{number:x>{length}}" for number in range(count)])
        assert len(axis.ticks[:: 1 + axis.is_crowded]) >= 2
        assert all(label.endswith(f"{place:.0f}") for place, label in axis.ticks)


@pytest.mark.parametrize(
    ("ends", "ticks", "label"),
    [
        (["2020-01-01 10:00:00", "2020-02-01"], ["2020-01-01", "2020-02-01"], ""),
        (["2020-01-01", "2020-01-01 06:00:00"], ["00:00:00", "06:00:00"], ", on 2020-01-01"),
        (
            ["2020-01-01 06:00:00", "2020-01-01 18:00:00", "2020-01-02 06:00:00"],
            ["01-01 06:00", "01-01 18:00", "01-02 06:00"],
            ", from 2020-01-01",
        ),
        (["1289241911.72836", "1289300000.5"], ["1289241911", "1289300000"], ""),
        (["0.25", "0.5"], ["0.25", "0.5"], ""),
    ],
)
def test_periods_get_short_labels_that_differ(ends, ticks, label):
    axis, name = periods([f"to {end}" for end in ends])
    assert ([text for _, text in axis.ticks], name) == (ticks, f"end of period{label}")


def test_no_two_styles_differ_by_colour_alone():
    for styles in ([*STYLES, UNSTYLED], VERDICT_STYLES.values()):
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


@given(st.lists(st.floats(-9, 9) | st.just(math.nan), min_size=1, max_size=80))
def test_a_thinned_line_keeps_its_ends_and_extremes(heights):
    points = list(enumerate(heights))
    kept = with_peaks(points, 12)
    assert len(kept) <= 12
    assert (kept[0][0], kept[-1][0]) == (0, len(points) - 1)
    assert all(point in points for point in kept)
    before, after = ([y for _, y in line if math.isfinite(y)] for line in (points, kept))
    assert sorted(after)[:1] + sorted(after)[-1:] == sorted(before)[:1] + sorted(before)[-1:]


def test_a_long_curve_is_thinned_and_keeps_its_spike():
    curve = np.ones(5000)
    curve[1234] = 99
    series = over_runs("a", STYLES[0], [{"loss": curve}], "loss")
    assert len(series.points) <= 150
    assert (1235, 99) in series.points
    assert max(high for _, _, high in series.band) == 99


def test_a_score_that_peaks_in_the_first_epochs_stays_on_its_axis(tmp_path):
    score = np.r_[0.1, 0.9, np.linspace(0.6, 0.5, 400)]
    stored = Stored(store(tmp_path, results()))
    (figure,) = shared_curves(stored, {"baseline": [{"valid_score": score}]})
    assert figure.y.share(10) < 0 < figure.y.share(90) < 1


def test_only_lines_that_coincide_are_widened_and_moved_apart():
    heights = [[1, 2, 3], [5, 6, 9], [1, 2, 3], [1, 2, 3]]
    series = [Series.of(str(n), STYLES[n], own) for n, own in enumerate(heights)]
    (figure,) = lines("a", "a", "x", fitted([0, 2]), series)
    top, apart, second, third = figure.widths()
    assert top == apart < second < third
    assert [own[0][2] for own in figure.markers()] == [-9, 0, 0, 9]


def test_a_point_between_gaps_has_a_marker():
    heights = [*range(20), None, 7, None, *range(20)]
    (figure,) = lines("a", "a", "x", fitted([0, 42]), [Series.of("a", STYLES[0], heights)])
    assert (21, 7, 0) in figure.markers()[0]


def test_a_swept_baseline_alone_has_a_colour_for_each_value(tmp_path):
    styles = Stored(swept(tmp_path, names=["baseline"])).styles
    assert len({style.colour for style in styles.values()}) == 4


def test_rows_of_one_swept_variant_differ_by_marker(tmp_path):
    styles = Stored(swept(tmp_path)).styles
    assert len({(style.shape, style.hollow) for style in styles.values()}) == len(STYLES)


def test_errors_are_drawn_in_their_units_and_the_lowest_is_the_best(tmp_path):
    stored = Stored(grid_of_errors(tmp_path))
    (figure,) = forest(stored)
    strips = {strip.label: strip for strip in figure.strips}
    assert figure.x_label == "difference in test RMSE (lower is better)"
    assert figure.margin == 500
    assert strips["baseline"].marks[0].spans == [[900, 2900]]
    assert strips["mlp (control)"].marks[0].off_scale(figure.x) == [1]
    variants = [one for one in stored.rows.values() if one.role == "variant"]
    assert [one.name for one in stored.leading(2, variants)] == [
        "norm=batch",
        "residual=add,norm=batch",
    ]


def test_tables_keep_to_their_bounds_and_say_so(tmp_path):
    stored = Stored(crowded(tmp_path, variants=30, classes=2100, runs=1, epochs=2))
    by_class = breakdowns(stored)[0]
    assert [(len(table.rows), len(table.header)) for table in by_class.tables] == [(2000, 14)] * 2
    assert by_class.listed == "The numbers for 2,000 of 2,100"
    assert "The tables leave out precision." in by_class.note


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
    assert other.tables[0].rows[0] == ["baseline", "41.4", "212"]  # a rank is no fraction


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
