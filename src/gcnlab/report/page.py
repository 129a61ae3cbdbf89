"""A stored study as one HTML page, and its figures as SVG files."""

import re

from gcnlab.report import curves, differences, readings, sweeps, table
from gcnlab.report.answer import answer
from gcnlab.report.breakdowns import breakdowns
from gcnlab.report.figures import Figure
from gcnlab.report.rendering import render
from gcnlab.report.stored import Stored, family, is_model
from gcnlab.spec import Spec
from gcnlab.spec.text import format_changes
from gcnlab.store import Row

_SHAPE = ("layers", "hidden", "aggregate")


class Page:
    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        runs = curves.read_curves(stored)
        self._breakdowns = breakdowns(stored)
        self._figures: dict[str, list[Figure]] = {
            "forest": [*differences.forest(stored)],
            "effects": [*differences.effects(stored)],
            "sweeps": [*sweeps.sweeps(stored)],
            "curves": [*curves.shared_curves(stored, runs)],
            "losses": [*curves.own_curves(stored, runs)],
            "layers": [*readings.by_layer(stored)],
            "degrees": [*readings.by_degree(stored)],
            "gradients": [*readings.gradient_norms(stored)],
        }

    def html(self) -> str:
        stored, results = self._stored, self._stored.results
        models = [row for row in results.variants if row.spec is not None]
        planned = stored.plan.variants or {}
        described = [row for row in results.variants if row.role == "control" and row.description]
        return render(
            "page.html",
            results=results,
            stored=stored,
            units=stored.units,
            answer=answer(results),
            footnote=table.footnote(results, with_leaks=False),
            size=self._size(),
            runs=self._runs(),
            check=self._check(),
            remarks={row.name: self._remarks(row) for row in results.variants},
            advice={one.name: table.advice_text(one, results) for one in results.effects},
            baseline=self._baseline(),
            controls={row.name.split(",")[0]: row.description for row in described},
            some=self._drawn_note(),
            models=len(models),
            most_runs=curves.MOST_RUNS,
            loss_legend=curves.LOSS_LEGEND,
            notes={name: own.notes for name, own in stored.diagnoses.items() if own.notes},
            histograms=readings.histograms(stored),
            profiles=readings.profiles(stored),
            breakdowns=self._breakdowns,
            own_models=[r.name for r in models if r.role == "variant" and family(r) not in planned],
            **self._figures,
        )

    def svgs(self) -> dict[str, str]:
        """Render each figure as SVG, keyed by file name."""
        groups = [*self._figures.values(), *(one.figures for one in self._breakdowns)]
        figures = (figure for group in groups for figure in group)
        return {
            re.sub(r"[\W_]+", "-", figure.name) + ".svg": render("figure.svg", figure=figure)
            for figure in figures
        }

    def _size(self) -> str:
        """Give the data's size as its check does, which knows nodes from entities."""
        data = self._stored.results.data
        title: str = next(iter(data.get("check", [])), "")
        size = title.removeprefix(f"{data['name']}: ")
        return size if size != title else f"{data['nodes']:,} nodes"

    def _runs(self) -> str:
        results = self._stored.results
        text = table.runs_text(results)
        if all(len(row.runs) == results.runs for row in results.variants):
            text += " of each variant"
        if results.max_runs:
            text += f" (until decided, at most {results.max_runs:,})"
        return text

    def _check(self) -> list[str]:
        """Return the data check. Its guess at what a study can show stays only as a warning."""
        data = self._stored.results.data
        lines = [
            line
            for line in data.get("check", [])
            if not line.startswith("  power  ") or " few " in line
        ]
        if data.get("items", "nodes") != "nodes":  # earlier versions called every item a label
            lines = [line.replace(" few labels", f" few {data['items']}") for line in lines]
        return lines

    def _baseline(self) -> str:
        """Describe the baseline by its depth, width, aggregator and non-default settings."""
        plan, default = self._stored.plan, Spec().settings()
        settings = {
            key: value
            for key, value in plan.baseline.items()
            if (key in _SHAPE or value != default.get(key)) and key not in plan.sweep
        }
        return format_changes(settings).replace(",", ", ")

    def _drawn_note(self) -> str:
        """Say how many models the shared figures show, if they cannot show all."""
        drawn, rows = len(self._stored.styles), self._stored.rows.values()
        finished = sum(row.mean is not None and is_model(row) for row in rows)
        text = f" Of {finished:,} models, {drawn} are drawn, among them the best and the worst."
        return text if drawn < finished else ""

    def _remarks(self, row: Row) -> list[str]:
        changes = self._changes(row)
        return [changes] * bool(changes) + table.remarks(row, self._stored.results)

    def _changes(self, row: Row) -> str:
        """List a variant's changes, unless its name already does."""
        text = format_changes((self._stored.plan.variants or {}).get(family(row), {}))
        said = text in row.name or row.name.startswith(f"{row.baseline},")
        return "" if said else text.replace(",", ", ")
