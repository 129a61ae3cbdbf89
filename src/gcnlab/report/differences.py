"""Forest plots: each row's difference from its baseline, and the effects of a grid."""

from statistics import median

from gcnlab.report.axes import Axis, fitted, minus
from gcnlab.report.figures import UNSTYLED, Mark, Strip, Strips, Style
from gcnlab.report.stored import Stored, beaten, beside_baseline
from gcnlab.report.table import difference_text, metric_name
from gcnlab.store import Effect, Row

_MOST_STRIPS = 48
_FAR = 5  # a loss this many times the median difference is drawn off the scale


def forest(stored: Stored) -> list[Strips]:
    compared = [row for row in stored.rows.values() if row.baseline not in (None, row.name)]
    if all(row.difference is None for row in compared):
        return []
    shown = stored.leading(_MOST_STRIPS, compared)
    groups: dict[str | None, list[Row]] = {name: [] for name in stored.rows}
    for row in sorted(shown, key=lambda row: row.role == "control"):
        groups.setdefault(row.baseline, []).append(row)
    groups = {baseline: rows for baseline, rows in groups.items() if rows}

    strips = []
    for baseline, rows in groups.items():
        for row in rows:
            label = beside_baseline(row) + " (control)" * (row.role == "control")
            strips.append(_strip(stored, row, label, stored.style_of(row)))
        if len(groups) > 1:
            strips[-len(rows)].heading = f"against {baseline}"
    title = "Differences"
    if len(groups) == 1:
        (baseline,) = groups
        title += " from the baseline" if baseline == "baseline" else f" from {baseline}"
    figure = _figure(stored, "differences", title, strips, _difference_axis(stored, shown))
    if len(shown) < len(compared):
        figure.caption += (
            f" {len(shown)} of {len(compared):,} rows are drawn; the table has them all."
        )
    return [figure]


def effects(stored: Stored) -> list[Strips]:
    """Plot a grid's main effects, and then its interactions."""
    every = stored.results.effects
    shown = sorted(every, key=lambda effect: effect.kind != "main effect")[:_MOST_STRIPS]
    if all(effect.difference is None for effect in shown):
        return []
    strips, kinds = [], set()
    for effect in shown:
        strips.append(_strip(stored, effect, effect.name, UNSTYLED))
        if effect.kind not in kinds:
            strips[-1].heading = f"{effect.kind}s"
        kinds.add(effect.kind)
    x = _around_margin(stored, [end for effect in shown for end in _ends(stored, effect)])
    figure = _figure(stored, "effects", "Main effects and interactions", strips, x)
    if len(shown) < len(every):
        figure.caption += (
            f" {len(shown)} of {len(every):,} effects are drawn; the table has them all."
        )
    return [figure]


def _figure(stored: Stored, name: str, title: str, strips: list[Strip], x: Axis) -> Strips:
    results, units = stored.results, stored.units
    margin = units.scaled(results.margin)
    caption = (
        "Bars are 95% intervals, corrected for comparing several variants. "
        f"An interval inside the shaded band (±{margin:,g}) means equivalent."
    )
    if any(strip.verdict == "no gain" for strip in strips):
        edge = "left" if results.lower_is_better else "right"
        caption += f" One that does not pass the band's {edge} edge means no gain."
    if any(mark.off_scale(x) for strip in strips for mark in strip.marks):
        caption += " An arrow marks a bar that runs off the scale."
    label = f"difference in test {metric_name(results.metric)}"
    label += f", in {units.word}" * bool(units.word)
    label += " (lower is better)" * results.lower_is_better
    return Strips(name, title, label, x, strips, caption, margin)


def _strip(stored: Stored, row: Row | Effect, label: str, style: Style) -> Strip:
    if row.difference is None:
        return Strip(label, [], verdict=row.verdict or "not judged")
    spans = [_ends(stored, row)] if row.interval else []
    mark = Mark("", style.as_dot(), stored.units.scaled(row.difference), spans)
    note = minus(difference_text(row, stored.results.margin, stored.units))
    return Strip(label, [mark], note, row.verdict or "")


def _ends(stored: Stored, row: Row | Effect) -> list[float]:
    return [stored.units.scaled(end) for end in row.interval or [row.difference or 0.0]]


def _around_margin(stored: Stored, ends: list[float]) -> Axis:
    margin = stored.units.scaled(stored.results.margin)
    return fitted([-1.5 * margin, 1.5 * margin, *ends])


def _difference_axis(stored: Stored, rows: list[Row]) -> Axis:
    """Fit an axis to the rows, but not to those that lose by far more than the others differ."""
    margin = stored.units.scaled(stored.results.margin)
    judged = [row for row in rows if row.difference is not None]
    usual = [row for row in judged if not beaten(row)] or judged
    sizes = {row.name: max(margin, *map(abs, _ends(stored, row))) for row in usual}
    reach = _FAR * median(sizes.values() or [margin])
    near = [row for row in usual if row.verdict != "worse" or sizes[row.name] <= reach]
    return _around_margin(stored, [end for row in near for end in _ends(stored, row)])
