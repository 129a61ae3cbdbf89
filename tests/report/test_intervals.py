"""A printed interval gives the verdict that is printed beside it."""

import html
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from report.studies import results, row, store

from gcnlab.report.answer import answer
from gcnlab.report.exports import as_latex, as_markdown
from gcnlab.report.page import Page
from gcnlab.report.reproduction import claims_as_text
from gcnlab.report.stored import Stored
from gcnlab.report.table import as_html, as_text
from gcnlab.spec.claims import Claim, Paper
from gcnlab.store.outcome import Outcome
from gcnlab.study.verdicts import verdict_of

NUMBER = r"([-+]\d+\.\d+)"
NEAR_A_MARK = st.builds(
    lambda mark, gap: mark + gap / 1e7, st.sampled_from([-0.01, 0, 0.01]), st.integers(-9000, 9000)
)


def table(low, high):
    verdict = verdict_of(low, high, 0.01)
    found = results(row("a", verdict, interval=[low, high], difference=(low + high) / 2))
    found.best = "a"
    return found


def plain(text):
    return html.unescape(text).replace("$-$", "-").replace("\N{MINUS SIGN}", "-")


@given(NEAR_A_MARK, NEAR_A_MARK)
@example(-0.081, -0.0003)
@example(-0.0096, 0.0104)
def test_in_every_table_and_in_the_answer(one, other):
    low, high = sorted([one, other])
    found = table(low, high)
    texts = [write(found) for write in (as_text, as_html, as_markdown, as_latex)]
    printed = [re.search(rf"\[ *{NUMBER}, *{NUMBER}\]", plain(text)) for text in texts]
    printed.append(re.search(f"between {NUMBER} and {NUMBER}", plain(" ".join(answer(found)))))
    for match in printed:
        ends = [float(end) for end in match.groups()]
        assert verdict_of(*ends, 1.0) == found.variants[1].verdict
        assert ends == pytest.approx([100 * low, 100 * high], abs=0.0501)


def test_on_the_page_and_in_its_figures(tmp_path):
    page = Page(Stored(store(tmp_path, table(-0.0811, -0.0003))))
    assert plain(page.html()).count("-4.07 [-8.11, -0.03]") == 2
    assert "-4.07 [-8.11, -0.03]" in plain(page.svgs()["differences.svg"])


def test_an_interval_far_from_any_mark_keeps_one_decimal():
    assert "-5.0 [ -8.1, -2.0]" in as_text(table(-0.0811, -0.0198))


@pytest.mark.parametrize(
    ("claim", "measured", "interval", "printed"),
    [
        ({"test": "rise", "reported": 1.3}, 0.7, [0.02, 1.38], "+0.70 [+0.02, +1.38]"),
        ({"test": "rise", "reported": 1.3}, 0.7, [0.12, 1.28], "+0.70 [+0.12, +1.28]"),
        ({"test": "near", "reported": 0.0}, 1.04, None, "+1.04"),
    ],
)
def test_in_a_reproduction(claim, measured, interval, printed):
    claim = Claim(what="gain", study="s", against=("baseline",), **claim)
    paper = Paper(about="", spec={}, studies={}, claims=(claim,))
    outcome = Outcome(
        "gain", "s", "points", claim.reported, "not run", "", measured, None, interval
    )
    assert printed in claims_as_text(paper, [outcome])
