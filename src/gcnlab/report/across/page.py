"""A study of several data sets as an HTML page, or as a fragment for a notebook."""

from urllib.parse import quote

from gcnlab.report.across import table as across_table
from gcnlab.report.across.answer import closing_lines
from gcnlab.report.across.exports import screen_tables
from gcnlab.report.axes import fitted, minus
from gcnlab.report.figures import UNSTYLED, Mark, Strip, Strips
from gcnlab.report.rendering import render
from gcnlab.report.table import difference_text, runs_text
from gcnlab.report.units import Units
from gcnlab.store import Effect, Row
from gcnlab.store.multi_results import MultiResults, Pooled

_MOST_STRIPS = 80


def as_page(results: MultiResults, linked: bool) -> str:
    """If `linked`, each data set's name leads to the page in its subfolder."""
    data_sets = [
        (part, runs_text(part.results), f"{quote(part.folder)}/report.html" if linked else None)
        for part in results.data_sets
    ]
    return render(
        "across.html",
        answer=closing_lines(results),
        tables=screen_tables(results),
        forest=_forest(results),
        data_sets=data_sets,
        is_linked=linked,
    )


def as_fragment(results: MultiResults) -> str:
    lines = [*across_table.footnote(results), *closing_lines(results)]
    return render("across_fragment.html", tables=screen_tables(results), lines=lines)


def _forest(results: MultiResults) -> Strips | None:
    """Plot each change on each data set and on average, which shows where they disagree."""
    changes = [
        (pooled, is_effect)
        for entries, is_effect in ((results.effects, True), (results.variants, False))
        for pooled in entries
        if pooled.interval and pooled.role not in ("control", "chosen")
    ]
    shown = changes[: max(_MOST_STRIPS // (len(results.data_sets) + 1), 1)]
    if not shown:
        return None
    strips = [strip for change in shown for strip in _strips(results, *change)]

    units = across_table.pooled_units(results)
    margin = units.scaled(shown[0][0].margin)
    ends = [end for strip in strips for mark in strip.marks for end in mark.spans[0]]
    x = fitted([-1.5 * margin, 1.5 * margin, *ends])
    label = f"difference from {across_table.reference(results)}"
    label += f", in {units.word}" * bool(units.word)
    label += " (lower is better)" * results.data_sets[0].results.lower_is_better
    caption = "Bars are 95% intervals. One inside the shaded band means equivalent."
    if len(shown) < len(changes):
        caption += f" {len(shown)} of {len(changes):,} rows are drawn; the tables have them all."
    return Strips("differences", "Differences", label, x, strips, caption, margin)


def _strips(results: MultiResults, pooled: Pooled, is_effect: bool) -> list[Strip]:
    units = across_table.pooled_units(results)
    strips = [
        _strip(part.name, entry, part.results.margin, units)
        for part in results.data_sets
        if (entry := part.find(pooled.name, is_effect))
    ]
    mean = across_table.as_effect(pooled)
    strips.append(_strip("mean", mean, pooled.margin, units))
    strips[0].heading = f"{pooled.role}: {pooled.name}" if is_effect else pooled.name
    return strips


def _strip(label: str, entry: Row | Effect, margin: float, units: Units) -> Strip:
    span = [units.scaled(end) for end in entry.interval or ()]
    mark = Mark("", UNSTYLED, units.scaled(entry.difference), [span])
    return Strip(label, [mark], minus(difference_text(entry, margin, units)), entry.verdict or "")
