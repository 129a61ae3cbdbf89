"""The tables of a study of several data sets: its rows, and its grid's effects, by data set."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gcnlab.errors import listed
from gcnlab.report import table
from gcnlab.report.exports import EFFECTS_CAPTION, best_rows
from gcnlab.report.typeset import Cell, Table
from gcnlab.report.units import Units
from gcnlab.store import Effect, Row
from gcnlab.store.multi_results import MultiResults, Part, Pooled

# `score` is a column for each data set; `difference` and `verdict` are the pooled ones.
COLUMNS = ("variant", "score", "rank", "difference", "verdict", "notes")
MARKS = {"better": "+", "worse": "-", "equivalent": "=", "no gain": "o", "cannot tell": "?"}
ONLY_THESE = "The means describe these data sets only, and do not predict another graph."
_ABSENT = "n/a"
_MOST_NAMED = 4
_MOST_FLAGS = 3


def reference(results: MultiResults) -> str:
    """Name the row that the others are judged against."""
    named = {part.results.against for part in results.data_sets}
    return (named.pop() if len(named) == 1 else None) or "baseline"


def pooled_units(results: MultiResults) -> Units:
    return Units.of(results.data_sets[0].results)


def as_effect(pooled: Pooled) -> Effect:
    """Put a mean difference in the form that a single study's tables and figures take."""
    effect = Effect(pooled.name, "main effect", difference=pooled.difference)
    return replace(effect, interval=pooled.interval, verdict=pooled.verdict)


def pooled_difference(pooled: Pooled, results: MultiResults, padded: bool = False) -> str:
    return table.difference_text(as_effect(pooled), pooled.margin, pooled_units(results), padded)


def rows_table(
    results: MultiResults, columns: Sequence[str] = COLUMNS, padded: bool = False
) -> Table:
    """Tabulate the rows. `padded` aligns the intervals for a terminal."""
    built = _table(results, columns, padded, is_effect=False)
    return replace(built, caption=" ".join(footnote(results, columns)))


def effects_table(
    results: MultiResults, columns: Sequence[str] = COLUMNS, padded: bool = False
) -> Table:
    kept = [column for column in columns if column != "rank"]
    if not {"score", "difference"} & {*kept}:  # an effect has nothing to show without its size
        kept.insert(1, "score" if results.not_pooled else "difference")
    return replace(_table(results, kept, padded, is_effect=True), caption=EFFECTS_CAPTION)


def _table(results: MultiResults, columns: Sequence[str], padded: bool, is_effect: bool) -> Table:
    entries = results.effects if is_effect else results.variants
    header: list[str] = []
    cells: list[list[Cell]] = []
    numeric = set()
    for column in columns:
        for title, own in _columns(results, column, entries, padded, is_effect):
            if column not in ("variant", "verdict"):
                numeric.add(len(header))
            header.append(title)
            cells.append(own)
    rows = [list(row) for row in zip(*cells, strict=True)]
    notes = [
        "; ".join(remarks(pooled, results, is_effect)) if "notes" in columns else ""
        for pooled in entries
    ]
    return Table(header, rows, numeric, notes, "")


def _columns(
    results: MultiResults, column: str, entries: list[Pooled], padded: bool, is_effect: bool
) -> list[tuple[str, list[Cell]]]:
    """Return the titles and cells that a column's name stands for, leaving out an empty one."""
    if column == "score":
        return [
            (_title(part, results), _part_cells(part, entries, is_effect))
            for part in results.data_sets
        ]
    if column == "rank":
        ranks = [pooled.mean_rank for pooled in entries]
        best = min(filter(None, ranks), default=None)
        title = "mean rank"
        cells = [Cell(f"{rank:.2f}", bold=rank == best) if rank else Cell("") for rank in ranks]
    elif column == "difference":
        title = "mean size (95%)" if is_effect else f"mean vs {reference(results)} (95%)"
        cells = [Cell(pooled_difference(pooled, results, padded)) for pooled in entries]
    elif column == "verdict":
        title = "pooled verdict"
        cells = [Cell(pooled.verdict or "") for pooled in entries]
    elif column == "variant":
        return [("effect" if is_effect else "variant", [Cell(pooled.name) for pooled in entries])]
    else:
        return []
    return [(title, cells)] if any(cell.text for cell in cells) else []


def _metrics(results: MultiResults) -> list[str]:
    return list(dict.fromkeys(table.metric_name(part.results.metric) for part in results.data_sets))


def _title(part: Part, results: MultiResults) -> str:
    if len(_metrics(results)) == 1:
        return part.name
    return f"{part.name} ({table.metric_name(part.results.metric)})"


def _part_cells(part: Part, entries: list[Pooled], is_effect: bool) -> list[Cell]:
    units = Units.of(part.results)
    best = best_rows(part.results)

    def cell(entry: Row | Effect | None) -> Cell:
        if entry is None:
            return Cell(_ABSENT)
        if entry.verdict == "failed":
            return Cell("failed")
        mark = MARKS.get(entry.verdict or "", "")
        if isinstance(entry, Effect):
            return Cell(units.text(entry.difference, "+"), mark=mark)
        spread = "" if entry.std is None else f" ± {units.text(entry.std)}"
        return Cell(units.text(entry.mean) + spread, entry.name in best, mark)

    return [cell(part.find(pooled.name, is_effect)) for pooled in entries]


def named(names: Sequence[str]) -> str:
    """Join names for a sentence, and count those beyond the first few."""
    if len(names) == 1 or len(names) > _MOST_NAMED:
        return listed(names, _MOST_NAMED)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def remarks(pooled: Pooled, results: MultiResults, is_effect: bool = False) -> list[str]:
    """List what a reader of the mean must know, and then the row's notes on each data set."""
    notes = []
    if len(pooled.data_sets) < len(results.data_sets):
        notes.append(f"only on {named(pooled.data_sets)}")
    if pooled.better and pooled.worse:
        notes.append(f"better on {named(pooled.better)}, but worse on {named(pooled.worse)}")
    elif pooled.ahead and pooled.behind:
        ahead = table.counted(len(pooled.ahead), "data set")
        notes.append(f"ahead on {ahead}, behind on {len(pooled.behind)}")
    has_flags = not is_effect and pooled.role != "chosen"  # its picks are a matter of one data set
    return notes + _flags(pooled, results) if has_flags else notes


def _flags(pooled: Pooled, results: MultiResults) -> list[str]:
    """Give each kind of flag once. Flags are of one kind if only their numbers differ."""
    kinds: dict[str, dict[str, str]] = {}
    # Failures come first, so that they are never among the notes that are cut.
    for part in sorted(results.data_sets, key=lambda part: part.name not in pooled.failed):
        row = part.find(pooled.name)
        if isinstance(row, Row):
            # Advice on deciding one data set's row says little about the mean.
            for remark in table.remarks(replace(row, advice=""), part.results):
                flag = "tuned" if remark.startswith("tuned:") else remark  # its values differ
                kind = flag if flag.startswith("against ") else re.sub(r"[\d.,]+", "", flag)
                kinds.setdefault(kind, {})[part.name] = flag
    flags = [_located(by_data_set, len(pooled.data_sets)) for by_data_set in kinds.values()]
    more = len(flags) - _MOST_FLAGS
    return flags[:_MOST_FLAGS] + [f"{more} more in the data sets' own tables"] * (more > 0)


def _located(flags: dict[str, str], data_sets: int) -> str:
    """Join flags of one kind, by data set, and say where they apply unless that is everywhere."""
    (name, flag), *others = flags.items()
    if len(set(flags.values())) > 1:
        return f"{flag} ({name}, and a similar note on {len(others)} more)"
    return flag if len(flags) == data_sets else f"{flag} ({named([*flags])})"


def footnote(
    results: MultiResults, columns: Sequence[str] = COLUMNS, best: str = "Bold"
) -> list[str]:
    """Explain these columns. `best` is what marks the best score."""
    lines = [_scores_line(results), *_protocol_lines(results)]
    if "score" in columns:
        lines += _legend(results, best)
    if "rank" in columns and any(pooled.mean_rank for pooled in results.variants):
        lines.append("Rank 1 is the best test score; ties share ranks, and failed rows come last.")
    if {"difference", "verdict"} & {*columns}:
        lines += pooling_lines(results)
    lines += [
        f"{named(names)} hold the same graph and labels, so together they count once."
        for names in results.same_graphs()
    ]
    for part in results.data_sets:
        leaks = part.results.data["leaks"]
        lines += [f"A leak may inflate the scores on {part.name}: {leak}" for leak in leaks]
    return lines


def _scores_line(results: MultiResults) -> str:
    studies = {table.metric_name(part.results.metric): part.results for part in results.data_sets}
    described = [
        name + " in percent" * study.in_percent + " (lower is better)" * study.lower_is_better
        for name, study in studies.items()
    ]
    return f"Mean test scores ± standard deviation over runs: {', '.join(described)}."


def _protocol_lines(results: MultiResults) -> list[str]:
    alike: dict[str, list[str]] = {}
    for part in results.data_sets:
        protocol = f"{table.runs_text(part.results)}, {part.results.data['split']}"
        alike.setdefault(protocol, []).append(part.name)
    return [f"{', '.join(names)}: {protocol}." for protocol, names in alike.items()]


def _legend(results: MultiResults, best: str) -> list[str]:
    lines = []
    if any(best_rows(part.results) for part in results.data_sets):
        lines.append(f"{best} marks the best test score on each data set.")
    studies = [part.results for part in results.data_sets]
    used = {row.verdict for study in studies for row in study.variants}
    used |= {effect.verdict for study in studies for effect in study.effects}
    if marks := [f"{mark} {word}" for word, mark in MARKS.items() if word in used]:
        lines.append(f"Verdicts on each data set against {reference(results)}: {', '.join(marks)}.")
    return lines


def pooling_lines(results: MultiResults) -> list[str]:
    if results.not_pooled:
        return [f"Differences are not pooled, because {results.not_pooled}."]
    judged = [pooled for pooled in results.variants if pooled.interval]
    if not judged:
        return []
    units = pooled_units(results)
    margin = max(judged, key=lambda pooled: len(pooled.data_sets)).margin
    amount = table.counted(units.scaled(margin), "point") if units.word else f"{margin:.3g}"
    lines = [
        "The pooled verdict judges the mean difference over these data sets, with equal weights.",
        "Its 95% interval covers noise from runs and test items, corrected for several variants.",
        f"Equivalent means within {amount}; no gain means that any gain is less than that.",
    ]
    if len(metrics := _metrics(results)) > 1:
        lines.append(f"The mean takes a point of {named(metrics)} to be worth the same.")
    return lines
