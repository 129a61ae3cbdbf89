"""The report as Chromium shows and prints it."""

import re
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from markupsafe import Markup
from report.studies import (
    AWKWARD,
    COMMAND,
    crowded,
    diagnosis,
    grid_of_errors,
    results,
    row,
    store,
    swept,
)

import gcnlab
from gcnlab.report.page import Page
from gcnlab.report.stored import Stored
from gcnlab.store import StudyFolder

STORED = Path(__file__).parents[1] / "stored"
LAPTOP, PHONE = (1280, 640), (320, 600)
A4_TEXT = (703, 1000)  # in pixels, within the page's margins
UNFOLD = "document.querySelectorAll('details').forEach(one => one.open = true)"
MINUS = "\N{MINUS SIGN}"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    tab = browser.new_page(offline=True)
    yield tab
    tab.close()


@pytest.fixture
def show(tab, tmp_path):
    def show(folder, size=LAPTOP, unfolded=True):
        file = tmp_path / "shown.html"
        file.write_text(Page(Stored(folder)).html(), encoding="utf-8")
        tab.set_viewport_size({"width": size[0], "height": size[1]})
        tab.goto(file.as_uri())
        if unfolded:
            tab.evaluate(UNFOLD)
        return file

    return show


@pytest.fixture(scope="module")
def twenty(tmp_path_factory):
    return crowded(tmp_path_factory.mktemp("twenty"), classes=46)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return grid_of_errors(tmp_path_factory.mktemp("grid"))


def boxes(locator):
    """Return the rectangles of the elements that are displayed."""
    every = locator.evaluate_all("all => all.map(one => one.getBoundingClientRect().toJSON())")
    return [box for box in every if box["width"]]


def cells(tab, table):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return tab.locator(f"{table} tr:has(th)").evaluate_all(script)


def contrast(*colours):
    def luminance(colour):
        shares = np.array(re.findall(r"[\d.]+", colour)[:3], float) / 255
        linear = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    return max(map(luminance, colours)) / min(map(luminance, colours))


def computed(tab, selector, key):
    script = "(all, key) => all.map(one => getComputedStyle(one)[key])"
    return set(tab.locator(selector).evaluate_all(script, key))


def test_a_page_is_one_quiet_file_that_fits_any_width(tab, show, twenty, grid):
    complaints, requests, pages = [], [], []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda complaint: complaints.append(complaint))
    tab.on("request", lambda request: requests.append(request.url))
    for folder in (twenty, grid, StudyFolder(STORED / "format-1" / "study")):
        pages.append(show(folder).as_uri())
        assert tab.locator("script").count() == 0
        assert not re.search(r"\bNone\b", tab.inner_text("body"))
        for link in tab.locator("nav a").evaluate_all("links => links.map(a => a.hash)"):
            assert tab.locator(link).count() == 1
        for width in (1280, 720, 320):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert (complaints, requests) == ([], pages)


def test_users_text_stays_text(tab, show, twenty):
    show(twenty)
    assert AWKWARD[0] in tab.inner_text("header")
    assert {*AWKWARD} <= {*tab.locator("#differences .label").all_inner_texts()}
    tab.locator("#findings .command").first.click()
    assert tab.evaluate("getSelection().toString()").strip() == f"{COMMAND} {AWKWARD[0]}"


def test_a_long_conclusion_fits_a_laptop_and_comes_first_on_a_phone(tab, show, grid, monkeypatch):
    sentence = Markup("Use <code>residual=add,norm=batch</code>, " + "which is far better, " * 6)
    monkeypatch.setattr("gcnlab.report.page.answer", lambda _: [sentence] * 6)
    show(grid)
    assert boxes(tab.locator(".facts"))[0]["bottom"] < LAPTOP[1]
    show(grid, PHONE)
    assert tab.inner_text("body").startswith("Use residual=add")
    conclusion = boxes(tab.locator("h1, .lead"))
    assert conclusion[0]["top"] < 40
    assert min(box["top"] for box in boxes(tab.locator(".facts, nav"))) > conclusion[1]["bottom"]


@pytest.mark.parametrize(
    ("file", "options"),
    [("facts.csv", {}), ("calls.csv", {"task": "link"}), ("calls.csv", {"time": "at"})],
)
def test_a_page_without_labels_speaks_of_none(tab, show, tmp_path, file, options):
    data = gcnlab.load(edges=STORED / "format-2" / file, **options)
    study = gcnlab.compare(
        data, "hidden=4,epochs=3", ["lr=0.1"], runs=2, jobs=1, out=tmp_path / "study"
    )
    gcnlab.diagnose(study)
    show(study.folder)
    assert not re.search(r"\blabel|\bclass", tab.inner_text("body"), re.IGNORECASE)
    header, caption = cells(tab, "#profile")[0], tab.inner_text("#profile .caption")
    assert ("Times are" in caption) == ("whole graph (ms)" in header) == ("time" not in options)
    assert ("jitter" in caption) == ("loss jitter" in header)


def test_a_stored_check_keeps_its_warning_but_not_its_claim_of_enough_labels(tab, show, tmp_path):
    check = ["  task      rank", "  power     enough labels to tell variants apart; differences"]
    check.append("  power     few labels: differences")
    show(store(tmp_path / "study", results(check=check, items="triples")))
    assert " ".join(tab.inner_text(".check").split()) == "task rank power few triples: differences"


def test_printing_unfolds_every_section_and_cuts_no_table(tab, show, twenty):
    def printed_pages():
        return len(re.findall(rb"/Type /Page\b", tab.pdf(format="A4")))

    show(twenty, A4_TEXT, unfolded=False)
    folded = "[...document.querySelectorAll('details > :not(summary)')]"
    assert not tab.evaluate(f"{folded}.some(one => one.checkVisibility())")
    tab.emulate_media(media="print")
    assert tab.evaluate(f"{folded}.every(one => one.checkVisibility())")
    assert max(box["right"] for box in boxes(tab.locator("th, td"))) <= A4_TEXT[0] + 0.5
    assert tab.evaluate("document.documentElement.scrollWidth") <= A4_TEXT[0]
    assert computed(tab, ".numbers td", "whiteSpace") == {"nowrap"}
    assert tab.locator(".scroll").evaluate_all(
        "all => all.every(one => one.scrollHeight <= one.clientHeight + 1)"
    )
    pages = printed_pages()
    tab.evaluate(UNFOLD)
    assert printed_pages() == pages > 5


def test_on_a_phone_row_names_stay_while_a_table_scrolls(tab, show, twenty):
    show(twenty, PHONE)
    scroll = "one => { one.scrollLeft = 1e4; return one.scrollLeft; }"
    moved = [table for table in tab.locator(".scroll").all() if table.evaluate(scroll)]
    assert len(moved) > 3
    names = [box for table in moved for box in boxes(table.locator("th[scope=row]"))]
    assert {round(box["left"]) for box in names} == {16}
    assert max(box["right"] for box in names) < PHONE[0] * 0.55
    assert computed(tab, "th[scope=row]", "backgroundColor") == {"rgb(255, 255, 255)"}
    assert min(box["left"] for box in boxes(tab.locator(".notes div"))) >= 16


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_and_figures_stand_out_in_either_theme(tab, show, twenty, scheme):
    tab.emulate_media(color_scheme=scheme)
    show(twenty)
    (paper,) = computed(tab, "body", "backgroundColor")
    assert (contrast(paper, "rgb(0, 0, 0)") < 2) == (scheme == "dark")
    washes = computed(tab, "pre, code, .warning, .better, .worse", "backgroundColor")
    inks = computed(tab, "body :not(svg, svg *)", "color") | computed(tab, "text", "fill")
    assert min(contrast(ink, back) for ink in inks for back in {paper, *washes}) >= 4.5
    marks = computed(tab, "[stroke-width]", "stroke")
    assert len(marks) == 8
    assert min(contrast(mark, paper) for mark in marks) >= 3
    assert computed(tab, "path:not([fill=none])", "fill") == {paper, *marks}
    backdrop = computed(tab, "line:not([stroke-width])", "stroke") | computed(tab, "rect", "fill")
    assert max(contrast(one, paper) for one in backdrop - marks) < 4


def test_print_and_figure_files_stay_light(tab, show, twenty, tmp_path):
    show(twenty)
    light = computed(tab, "[stroke-width]", "stroke")
    tab.emulate_media(color_scheme="dark", media="print")
    assert computed(tab, "body", "backgroundColor") == {"rgb(255, 255, 255)"}
    assert computed(tab, "[stroke-width]", "stroke") == light

    file = tmp_path / "figure.svg"
    file.write_text(Page(Stored(twenty)).svgs()["curves-valid-score.svg"], encoding="utf-8")
    tab.emulate_media(media="screen")
    tab.goto(file.as_uri())
    assert computed(tab, "rect", "fill") == {"rgb(255, 255, 255)"}
    assert computed(tab, "[stroke-width]", "stroke") <= light


@pytest.mark.parametrize(("size", "fewest"), [(LAPTOP, 4), ((900, 600), 2), (PHONE, 2)])
def test_the_time_axis_has_several_labels_that_do_not_touch(tab, show, twenty, grid, size, fewest):
    for folder in (twenty, grid):
        show(folder, size)
        labels = boxes(tab.locator("figure.lines text", has_text="2020-"))
        assert len(labels) >= fewest
        assert all(one["right"] < other["left"] for one, other in pairwise(labels))
        assert labels[0]["left"] >= 0
        assert labels[-1]["right"] <= size[0]


def test_a_curve_reaches_its_peak(tab, show, tmp_path):
    folder = store(tmp_path / "study", results(), runs=1)
    scores = [0.9 if epoch == 777 else 0.5 for epoch in range(3000)]
    lines = [f"{epoch},1,{score}" for epoch, score in enumerate(scores, 1)]
    text = "\n".join(["epoch,train_loss,valid_score", *lines])
    (folder.path / "runs" / "v0r0" / "curves.csv").write_text(text)
    show(folder)
    figure = tab.locator("#curves figure").first
    (line,) = boxes(figure.locator("path[vector-effect]"))
    (tick,) = boxes(figure.locator("text", has_text=re.compile("^90$")))
    assert line["top"] == pytest.approx((tick["top"] + tick["bottom"]) / 2, abs=3)


def test_lines_that_coincide_all_show_and_the_legend_picks_one_out(tab, show, tmp_path):
    table = results(row("a", "equivalent"), row("b", "equivalent"), row("c", "equivalent"))
    show(store(tmp_path / "study", table, {one.name: diagnosis() for one in table.variants}))
    figure = tab.locator("#layers figure").first
    widths = figure.locator("path[vector-effect]").evaluate_all(
        "all => all.map(one => parseFloat(getComputedStyle(one).strokeWidth))"
    )
    assert len(widths) == 4
    assert all(under - over > 1.5 for under, over in pairwise(widths))
    markers = boxes(figure.locator("path:has(title)"))
    centres = sorted((box["left"] + box["right"]) / 2 for box in markers)
    assert len(centres) == 16
    assert min(np.diff(centres)) > 7

    tab.locator("#layers .legend li", has_text=re.compile("^b$")).click()
    bright = figure.locator("g[data-line]").evaluate_all(
        "all => all.filter(one => getComputedStyle(one).opacity == 1).map(one => one.textContent)"
    )
    assert [text.strip()[:2] for text in bright] == ["b:"]


# The name and colour of each legend entry, marker, bar, loss curve and histogram.
COLOURS = """() => {
  const all = (selector, name, mark) => [...document.querySelectorAll(selector)]
    .filter(one => one.querySelector(mark))
    .map(one => [name(one), one.querySelector(mark)])
    .map(([name, mark]) => [name, mark.getAttribute("stroke") || mark.getAttribute("fill")]);
  const text = selector => one => one.querySelector(selector).textContent;
  const heading = one => one.previousElementSibling.textContent;
  return [
    ...all(".legend li", text("span"), "svg svg path"),
    ...all("svg:has(> path > title)", one => one.textContent.replace(/: [^:]*$/, ""), "path"),
    ...all("#differences .row, #profile .row", text(".label"), "line[stroke-width]"),
    ...all("#curves details figure", text("h3"), "path[stroke-dasharray=none]"),
    ...all(".histograms", heading, "path"),
  ];
}"""


def test_a_variant_has_one_colour_in_every_chart(tab, show, tmp_path):
    show(swept(tmp_path / "study"))
    found = {(name.split(",")[0].strip(), colour) for name, colour in tab.evaluate(COLOURS)}
    assert sorted(name for name, _ in found) == ["baseline", "norm", "skip"]
    assert len({colour for _, colour in found}) == 3


def test_every_class_is_on_the_page(tab, show, twenty):
    show(twenty)
    columns = Stored(twenty).rows["baseline"].breakdown["by class"]
    header, *rows = cells(tab, "#breakdown-1 .scroll >> nth=0 >>")
    recalls = {own[0]: float(own[header.index("baseline")]) for own in rows}
    wanted = dict(zip(columns["class"], np.multiply(columns["recall"], 100), strict=True))
    assert len(recalls) == 46
    assert recalls == pytest.approx(wanted, abs=0.051)
    assert "study.json" not in tab.inner_text("body")


def test_a_page_has_its_date_and_version(tab, show, grid):
    show(grid)
    for part in (".facts", "footer"):
        assert re.search(r"2027-01-10.*0\.2\.0", tab.inner_text(part), re.DOTALL)
    assert str(grid.path) not in tab.content()


def test_rows_show_their_runs_units_and_reference(tab, show, grid):
    show(grid)
    header, *rows = cells(tab, "#table")
    table = {own[0]: dict(zip(header, own, strict=True)) for own in rows}
    assert table["baseline"]["test RMSE"].startswith("43150")
    assert table["baseline"]["vs norm=batch (95%)"] == "+1900 [+900, +2900]"
    assert [own["runs"] for own in table.values()] == ["5", "30", "10", "5", "30", "5", "5"]
    assert tab.inner_text(".reference th") == "norm=batch"
    assert tab.inner_text("#differences h2") == "Differences from norm=batch"
    assert "the runs that both rows have" in tab.inner_text("#table")
    assert "5 to 30 runs" in tab.inner_text(".facts")
    assert "of each variant" not in tab.inner_text("body")
    assert not re.search("points|in percent", tab.inner_text("main"))


def test_each_verdict_has_a_mark_of_its_own(tab, show, twenty):
    show(twenty)
    script = "all => all.map(one => [one.innerText, one.querySelector('svg').innerHTML])"
    marks = dict(tab.locator(".verdict:has(svg)").evaluate_all(script))
    assert marks.keys() == {"better", "worse", "equivalent", "no gain", "cannot tell"}
    assert len(set(marks.values())) == 5


def test_validations_choice_has_an_interval_but_no_verdict_or_curves(tab, show, grid):
    show(grid)
    strip = tab.locator("#differences .row", has_text="chosen")
    assert strip.inner_text().split("\n") == [
        "chosen-on-validation",
        f"{MINUS}1250 [{MINUS}2300, {MINUS}200]",
    ]
    assert strip.locator("line[stroke-width]").count() == 1
    assert "chosen" not in tab.inner_text("#curves")
    assert "chosen" not in tab.inner_text("#table .caption:has-text('Controls')")


def test_a_grid_has_a_plot_and_a_table_of_its_effects(tab, show, grid):
    show(grid)
    names = ["norm=batch", "residual=add", f"norm=batch x {AWKWARD[0]}"]
    assert tab.locator("#effects .label").all_inner_texts() == names
    assert tab.locator("#effects h4").all_inner_texts() == ["main effects", "interactions"]
    assert tab.locator("#effects .plot line[stroke-width]").count() == 3
    size = f"{MINUS}350 [{MINUS}1500, +800]"
    assert cells(tab, "#effects")[3] == [names[2], size, "cannot tell", "interaction", "5"]
    assert "25 more runs" in tab.inner_text("#effects .notes")
