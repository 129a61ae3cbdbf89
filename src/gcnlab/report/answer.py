"""A study's conclusion in words. Claims follow the verdicts; choices use validation scores."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any

from markupsafe import Markup

from gcnlab.report.axes import minus
from gcnlab.report.stored import family
from gcnlab.report.table import counted, difference_decimals, evidence_name, metric_name
from gcnlab.report.units import Units
from gcnlab.spec.plan import TUNED
from gcnlab.store import Effect, Results, Row

_MOST_NAMED = 4
_WITHOUT_MESSAGES = ("mlp", "distmult")
_OUTCOMES = {
    "better": "better",
    "equivalent": "equivalent",
    "no gain": "with no gain",
    "worse": "worse",
    "cannot tell": "undecided",
    "failed": "failed",
    None: "not judged",
}


def answer(results: Results) -> list[Markup]:
    """Say which model to use, what it scores, whether the graph helps, and what to do next."""
    return [Markup("{}.").format(one) for one in _Conclusion(results).sentences()]


def answer_lines(results: Results) -> list[str]:
    """Return the same sentences as plain text."""
    return [one.striptags().replace("\N{MINUS SIGN}", "-") for one in answer(results)]


def breakable(name: str) -> Markup:
    """Let a long name wrap after its commas and slashes."""
    return Markup("<wbr>").join(re.split(r"(?<=[,/])(?=.)", name))


def _say(text: str, *values: object) -> Markup:
    """Format `text` as HTML with escaped values. A row or a list of rows is shown by name."""

    def shown(value: Any) -> Any:
        if isinstance(value, Row) and value.name == "baseline":
            return "the baseline"
        if isinstance(value, Row | Effect):
            return Markup("<code>{}</code>").format(breakable(value.name))
        if not isinstance(value, list):
            return value
        value = list({row.name: row for row in value}.values())  # an effect may share a row's name
        names = [shown(row) for row in value[:_MOST_NAMED]]
        names += [f"{len(value) - _MOST_NAMED:,} more"] * (len(value) > _MOST_NAMED)
        return Markup(" and ").join(filter(None, [Markup(", ").join(names[:-1]), names[-1]]))

    sentence = Markup(text).format(*map(shown, values))
    return Markup("T") + sentence[1:] if sentence.startswith("the baseline") else sentence


class _Conclusion:
    def __init__(self, results: Results) -> None:
        self.results, self.units = results, Units.of(results)
        self.metric = metric_name(results.metric)
        self.rows = {row.name: row for row in results.variants}
        self.models = [row for row in results.variants if row.role in ("baseline", "variant")]
        self.controls = [row for row in results.variants if row.role == "control"]
        # Rows such as the ablations of `tune` are compared with a row that is itself on trial.
        self.tried = [row for row in self.models if row.baseline and not self._rival(row).baseline]
        self.exported = self.rows.get(results.best or "")
        self.advised = self._advised()

    def sentences(self) -> Iterator[Markup]:
        if self.advised is None:
            yield _say("No model finished all its runs, so there is nothing to compare")
            return
        leak = ", though a leak may be behind these scores" * bool(self.results.data["leaks"])
        yield self._choice(self.advised) + leak
        yield self._score(self.advised)
        yield from self._size(self.advised)
        yield from self._graph()
        yield from self._tally()
        yield from self._effects()
        yield from self._ablations()
        yield from self._cautions(self.advised)
        yield self._next_step(self.advised)

    def _advised(self) -> Row | None:
        """Return what `export` takes, unless a control is clearly ahead of it on validation."""
        if self.exported is None:
            return None
        key = self.results.on_validation
        best = max([self.exported, *(row for row in self.controls if row.exportable)], key=key)
        return best if key(best) > key(self.exported) + self.results.margin else self.exported

    def _leads(self, row: Row) -> str:
        key = self.results.on_validation
        is_passed = any(key(other) > key(row) for other in self.controls if other.spec is None)
        return "it does best on validation" + " among the networks" * is_passed

    def _choice(self, row: Row) -> Markup:
        name: Row | Markup = row
        if row.role == "control" and row.description:
            name = _say("the control {}, which {}", row, row.description)
        if row.baseline is None:
            return _say("Use {}: {}", name, self._why_reference(row))
        rival, gap = self._rival(row), self._gap(row)
        if row.verdict == "better":
            return _say("Use {}: it beats {} by {} of {}", name, rival, gap, self.metric)
        if row.verdict == "worse":
            text = "Validation favours {}, but on test it is worse than {} by {} of {}"
            return _say(text, name, rival, gap, self.metric)
        standing = {
            "equivalent": "it is equivalent to {}",
            "no gain": "it brings no real gain over {}",
        }.get(row.verdict or "", "it is not shown to beat {}")
        return _say("Use {}: {}, though " + standing, name, self._leads(row), rival)

    def _why_reference(self, row: Row) -> str:
        own = [other for other in self.tried if other.baseline == row.name]
        if len(self.models) == 1 and row.role != "control":
            return "no change was tried"
        if own and all(other.verdict == "failed" for other in own):
            return "every change had runs that failed"
        if not own or self._winners(self.tried):
            return self._leads(row)
        if any(other.verdict == "cannot tell" for other in own):
            return "no change is shown to beat it"
        return "no change that was tried brings a gain"

    def _size(self, advised: Row) -> Iterator[Markup]:
        """Give the interval of the advised row, or else of the only change that was tried."""
        row = self.tried[0] if len(self.tried) == 1 and not advised.baseline else advised
        if row.interval is None:
            return
        decimals = difference_decimals(row, self.results.margin, self.units)
        low, high = (minus(self.units.text(end, "+", decimals)) for end in row.interval)
        ends = f"between {low} and {high} {self.units.word}".rstrip()
        sentence = _say("The difference lies {} (95% interval)", ends)
        if row is not advised:
            how = {
                "better": "beats {} by {}",
                "worse": "is worse than {} by {}",
                "equivalent": "is equivalent to {}",
                "no gain": "brings no real gain over {}",
            }.get(row.verdict or "", "cannot be told apart from {}")
            sentence = _say("{} " + how, row, self._rival(row), self._gap(row))
            sentence += _say(": the difference lies {} (95% interval)", ends)
        flags = [flag for flag in row.flags if not flag.startswith("tuned:")]
        yield sentence + (_say("; bear in mind: {}", "; ".join(flags)) if flags else "")

    def _score(self, row: Row) -> Markup:
        """Give the advised row's score, and a lower one if choosing it has flattered that."""
        chosen = next((one for one in self.results.variants if one.role == "chosen"), None)
        own, items = self.units.text(row.mean), self.results.data.get("items", "nodes")
        sentence = _say("Its {} on held-out {} is {}", self.metric, items, own)
        if chosen is None or row.role == "control":
            return sentence
        # Choosing anew in each run can also beat every one row, but that is not what is exported.
        sign = self.results.sign
        expected = self.units.text(chosen.mean)
        if expected != own and sign * (chosen.mean or 0) < sign * (row.mean or 0):
            sentence += _say("; allowing for the luck of choosing it, expect {}", expected)
        return sentence

    def _graph(self) -> Iterator[Markup]:
        """Compare a model with the control that passes no messages, whichever was judged."""
        plain = [row for row in self.controls if row.name.split(",")[0] in _WITHOUT_MESSAGES]
        if not plain:
            return
        key = self.results.on_validation
        baselines = [row for row in self.models if row.role == "baseline"]
        control, model = max(plain, key=key), max(baselines, key=key)
        what = "The graph" if control.name.startswith("mlp") else "Passing messages"
        if self._rival(control) in self.models:
            model, judged, verdict = self._rival(control), control, control.verdict
        elif self._rival(model) in plain:
            control, judged = self._rival(model), model
            verdict = {"better": "worse", "worse": "better"}.get(model.verdict or "", model.verdict)
        else:  # both are compared with some third row
            return
        if judged.interval is None:
            return
        gap = self._gap(judged)
        if verdict == "worse":
            text = "{} helps: {} beats {}, which passes no messages, by {}"
            yield _say(text, what, model, control, gap)
        elif verdict == "better":
            text = "{} does not help {}: {}, which passes no messages, beats it by {}"
            yield _say(text, what, model, control, gap)
        elif verdict == "equivalent":
            yield _say("{} adds nothing to {}: {} does as well without it", what, model, control)
        else:
            text = "{} is not shown to help: {} cannot be told from {}, which passes no messages"
            yield _say(text, what, model, control)

    def _tally(self) -> Iterator[Markup]:
        others = [row for row in self._winners(self.tried) if row is not self.advised]
        if len(self.tried) > 1:
            counts = Counter(row.verdict for row in self.tried)
            parts = [f"{counts[key]:,} {word}" for key, word in _OUTCOMES.items() if counts[key]]
            sentence = _say("Of {}: {}", counted(len(self.tried), "comparison"), ", ".join(parts))
            also = "also better" if self.advised in self._winners(self.tried) else "better"
            yield sentence + (_say("; {}: {}", also, others) if others else "")

    def _effects(self) -> Iterator[Markup]:
        effects = self.results.effects
        if not effects:
            return
        main = [effect for effect in effects if effect.kind == "main effect"]
        clauses = [
            _say("{} " + verb + "s" * (len(own) == 1), own)
            for verdict, verb in (("better", "help"), ("worse", "hurt"))
            if (own := [effect for effect in main if effect.verdict == verdict])
        ] or [Markup("no key is shown to matter")]
        pairs = [e for e in effects if e not in main and e.verdict in ("better", "worse")]
        together = _say("these interact: {}", pairs) if pairs else "no interaction is shown"
        yield _say("Averaged over the grid, {}; {}", Markup(", and ").join(clauses), together)

    def _ablations(self) -> Iterator[Markup]:
        for other in self.tried:
            own = [row for row in self.models if row.baseline == other.name]
            worse, better = ([row for row in own if row.verdict == v] for v in ("worse", "better"))
            if own and other.name == TUNED:
                yield _say("Each row such as {} undoes one of the changes in {}", own[0], other)
            if worse:
                yield _say("{} does better than {}, so those differences matter", other, worse)
            if better:
                yield _say("{} does worse than {}", other, better)
            if own and not worse and not better:
                text = "Of the {} compared with {}, none is shown to be better or worse"
                yield _say(text, counted(len(own), "row"), other)

    def _cautions(self, advised: Row) -> Iterator[Markup]:
        if sum(row.role == "baseline" for row in self.models) > 1:
            yield _say("Rows at different swept values are not compared with each other")
        alike = [row for row in self.tried if family(row) == family(advised) and row is not advised]
        if losses := [row for row in alike if row.verdict == "worse"]:
            yield _say("The same change is worse in {}", losses)
        controls = [row for row in self.controls if row is not advised and row.interval]
        controls = [row for row in controls if row.name.split(",")[0] not in _WITHOUT_MESSAGES]
        if winners := self._winners(controls):
            verb = "beat" if winners[1:] else "beats"
            yield _say("Among the controls, {} {} {}", winners, verb, self._rival(winners[0]))
        close = [row for row in controls if row.verdict not in ("better", "worse")]
        if close := [row for row in close if not row.name.startswith("widened")]:
            word = "controls" if close[1:] else "control"
            yield _say("{} is not shown to beat the {} {}", self._rival(close[0]), word, close)
        if failed := [row for row in self.results.variants if row.verdict == "failed"]:
            yield _say("Runs failed in {}, so there is no score to judge", failed)

    def _next_step(self, advised: Row) -> Markup:
        if advised.verdict == "worse":
            advised = self._rival(advised)
        is_usual = advised is self.exported
        option = "" if is_usual else f" --variant {shlex.quote(advised.name)}"
        call = _say("<code>study.best({})</code>", "" if is_usual else repr(advised.name))
        command = _say("<code>gcnlab export FOLDER{} --out FILE</code> or ", option)
        step = _say("Next, get the model with {}{}", command if advised.exportable else "", call)
        judged: list[Row | Effect] = [*self.tried, *self.results.effects]
        undecided = [row for row in judged if row.advice]
        by_runs = [row for row in undecided if row.advice == "more runs"]
        if by_runs:
            return step + _say("; to decide {}, {}", by_runs, self._more_runs(by_runs))
        if not undecided:
            return step
        needs = max(row.needs or 0 for row in undecided)
        more = f"about {needs:,} more" if needs else "more"
        text = "; no number of runs is likely to decide {}, which takes {} {}"
        step += _say(text, undecided, more, evidence_name(self.results))
        if self.results.data.get("could_fold"):
            step += _say(" (<code>--split 5-fold</code> tests every label)")
        return step

    def _more_runs(self, rows: list[Row | Effect]) -> Markup:
        if any(row.needs is None for row in rows):
            return _say("leave out <code>--runs</code>")
        done = (row.runs if isinstance(row, Effect) else len(row.runs) for row in rows)
        total = max(runs + (row.needs or 0) for runs, row in zip(done, rows, strict=True))
        option = "--max-runs" if self.results.max_runs else "--runs"
        return _say("repeat the study with <code>{} {}</code>", option, total)

    def _winners(self, rows: list[Row]) -> list[Row]:
        """Return the rows that beat their baseline, with the best on validation first."""
        better = (row for row in rows if row.verdict == "better")
        return sorted(better, key=self.results.on_validation, reverse=True)

    def _rival(self, row: Row) -> Row:
        return self.rows[row.baseline or row.name]

    def _gap(self, row: Row) -> str:
        decimals = difference_decimals(row, self.results.margin, self.units)
        return self.units.amount(row.difference or 0, decimals)
