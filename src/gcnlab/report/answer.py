"""A study's conclusion in words. Claims follow the verdicts; choices use validation scores."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from markupsafe import Markup

from gcnlab.report.axes import minus
from gcnlab.report.stored import beside_baseline, family, on_validation
from gcnlab.report.table import counted, difference_decimals, metric_name, points
from gcnlab.spec.text import format_changes
from gcnlab.store import Results, Row

_MOST_NAMED = 4
_OUTCOMES = {
    "better": "better",
    "equivalent": "equivalent",
    "cannot tell": "undecided",
    "worse": "worse",
    "failed": "failed",
    None: "not judged",
}


def answer(results: Results) -> list[Markup]:
    """Return the conclusion in one sentence, followed by the sentences that qualify it."""
    models = [row for row in results.variants if row.role != "control"]
    baselines = {row.name for row in models if row.role == "baseline"}
    tried = [row for row in models if row.baseline in baselines]
    controls = [row for row in results.variants if row.role == "control"]

    sentence = _main_clause(results, models, tried)
    if winners := _winners(controls):
        winner = winners[0]
        sentence += _say(
            "; {} the control {}{} beats {} by {} points",
            "but" if _winners(tried) else "and",
            winner,
            winner.description and f", which {winner.description},",
            _baseline(winner),
            _gap(winner, results),
        )
    if results.data["leaks"]:
        sentence += ", though a leak may be behind these scores"
    sentences = [sentence, *_tally(tried, results.margin)]
    first = next(row for row in models if row.role == "baseline")
    if tried and len(baselines) == 1 and first.mean is not None:
        sentences.append(_say("The baseline scores {} on test", points(first.mean)))
    sentences += [*_ablations(models, baselines), *_cautions(models, controls)]
    return [Markup("{}.").format(one) for one in sentences]


def breakable(name: str) -> Markup:
    """Let a long name wrap after its commas and slashes."""
    return Markup("<wbr>").join(re.split(r"(?<=[,/])(?=.)", name))


def _say(text: str, *values: object) -> Markup:
    """Format `text` as HTML with escaped values. A row or a list of rows is shown by name."""

    def shown(value: Any) -> Any:
        if isinstance(value, Row):
            return Markup("<code>{}</code>").format(breakable(value.name))
        if not isinstance(value, list):
            return value
        names = [shown(row) for row in value[:_MOST_NAMED]]
        names += [f"{len(value) - _MOST_NAMED:,} more"] * (len(value) > _MOST_NAMED)
        return Markup(" and ").join(filter(None, [Markup(", ").join(names[:-1]), names[-1]]))

    return Markup(text).format(*map(shown, values))


def _winners(rows: Sequence[Row]) -> list[Row]:
    """Return the rows that beat their baseline, with the best on validation first."""
    return sorted((row for row in rows if row.verdict == "better"), key=on_validation, reverse=True)


def _baseline(row: Row) -> str:
    swept = (row.baseline or "").partition(",")[2]
    return f"the baseline at {swept}" if swept else "the baseline"


def _gap(row: Row, results: Results) -> str:
    return points(abs(row.difference or 0), decimals=difference_decimals(row, results.margin))


def _main_clause(results: Results, models: list[Row], tried: list[Row]) -> Markup:
    metric = metric_name(results.metric)
    finished = [row for row in models if row.mean is not None]
    if not finished:
        return _say("No model finished all its runs, so there is nothing to compare")
    if not tried:
        best = max(finished, key=on_validation)
        if len(models) > 1:
            text = "{} does best on validation; its test {} is {}"
            return _say(text, best, metric, points(best.mean))
        return _say("The baseline's {} is {}; no change was tried", metric, points(best.mean))
    judged = [row for row in tried if row.difference is not None]
    if not judged:
        who = "the baseline" if any(row in finished for row in tried) else "each one"
        return _say("No change could be judged, because {} had runs that failed", who)
    if better := _winners(judged):
        best = better[0]
        name, gain = breakable(beside_baseline(best)), _gap(best, results)
        text = "<code>{}</code> beats {} by {} points of {}"
        clause = _say(text, name, _baseline(best), gain, metric)
        losses = [row for row in judged if row.verdict == "worse" and family(row) == family(best)]
        if losses:
            where = format_changes(losses[0].sweep) + " and elsewhere" * (len(losses) > 1)
            clause += _say(", but is worse at {}", where)
        return clause
    if all(row.interval is None for row in judged):
        advice = judged[0].advice or "more runs"
        return _say("This study cannot tell a change from noise: it needs {}", advice)
    if len(tried) > 1:
        return _say("No change is shown to beat the baseline")
    (row,) = tried
    gap = _gap(row, results)
    if row.verdict == "worse":
        return _say("{} is worse than {} by {} points of {}", row, _baseline(row), gap, metric)
    how = "is equivalent to" if row.verdict == "equivalent" else "cannot be told apart from"
    return _say("{} {} {}", row, how, _baseline(row))


def _tally(tried: list[Row], margin: float) -> Iterator[Markup]:
    better = _winners(tried)
    named = better[0] if better else tried[0] if len(tried) == 1 else None
    if named and named.interval:
        decimals = difference_decimals(named, margin)
        low, high = (points(end, "+", decimals) for end in named.interval)
        text = "The difference lies between {} and {} points (95% interval)"
        yield _say(text, minus(low), minus(high))
    if named and named.flags and named.mean is not None:
        yield _say("Bear in mind: {}", "; ".join(named.flags))
    if better[1:]:
        yield _say("Also better than the baseline, but no higher on validation: {}", better[1:])
    if len(tried) > 1:
        counts = Counter(row.verdict for row in tried)
        parts = [f"{counts[key]:,} {word}" for key, word in _OUTCOMES.items() if counts[key]]
        yield _say("Of {}: {}", counted(len(tried), "comparison"), ", ".join(parts))
    if advice := sorted({row.advice for row in tried if row.advice and row.interval}):
        yield _say("To decide{}, {} would help", " the rest" * bool(better), " and ".join(advice))


def _ablations(models: list[Row], baselines: set[str]) -> Iterator[Markup]:
    """Describe the rows that are compared with another variant, such as `tune`'s ablations."""
    for other in [row for row in models if row.name not in baselines]:
        own = [row for row in models if row.baseline == other.name]
        worse, better = ([row for row in own if row.verdict == v] for v in ("worse", "better"))
        if own and other.name == "tuned":
            yield _say("Each row such as {} undoes one of the changes in {}", own[0], other)
        if worse:
            text = "{} does better than {}, so those differences matter"
            yield _say(text, other, worse)
        if better:
            yield _say("{} does worse than {}", other, better)
        if own and not worse and not better:
            text = "Of the {} compared with {}, none is shown to be better or worse"
            yield _say(text, counted(len(own), "row"), other)


def _cautions(models: Sequence[Row], controls: Sequence[Row]) -> Iterator[Markup]:
    finished = [row for row in models if row.mean is not None]
    if finished and sum(row.role == "baseline" for row in models) > 1:
        best = max(finished, key=on_validation)
        yield _say(
            "Over the whole sweep, <code>{}</code>{} does best on validation, and scores {} "
            "on test; rows at different swept values are not compared with each other",
            family(best),
            f" at {format_changes(best.sweep)}" if best.sweep else "",
            points(best.mean),
        )
    if others := _winners(controls)[1:]:
        yield _say("Other controls that beat the baseline: {}", others)
    close = [row for row in controls if row.interval and row.verdict not in ("better", "worse")]
    if close := [row for row in close if not row.name.startswith("widened")]:
        word = "controls" if close[1:] else "control"
        yield _say("The baseline is not shown to beat the {} {}", word, close)
    if failed := [row for row in (*models, *controls) if row.verdict == "failed"]:
        yield _say("Runs failed in {}, so there is no score to judge", failed)
