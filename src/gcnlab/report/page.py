"""A stored study as one HTML page, and its figures as SVG files."""

import re
import shlex
from collections.abc import Iterable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from rich.cells import cell_len

from gcnlab.report import curves, differences, readings, table
from gcnlab.report.answer import answer, breakable
from gcnlab.report.axes import minus, shorten
from gcnlab.report.breakdowns import breakdowns
from gcnlab.report.figures import VERDICT_STYLES, Figure
from gcnlab.report.stored import Stored, family
from gcnlab.spec import Spec
from gcnlab.spec.text import format_changes
from gcnlab.store import Row

_SHAPE = ("layers", "hidden", "aggregate")
# Control characters that XML forbids, and bidirectional ones that would reorder nearby text.
_UNPRINTABLE = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def _legend(figures: Iterable[Figure]) -> list[Any]:
    return list({one.name: one for figure in figures for one in figure.series}.values())


def _by_option(command: str) -> Markup:
    """Let a command wrap between its options, but not after a hyphen."""
    parts = re.split(r" (?=--)", command)
    return Markup(" ").join(Markup("<span>{}</span>").format(part) for part in parts)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("gcnlab.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": lambda share: f"{100 * min(max(share, 0), 1):.4g}%",
        "shorten": shorten,
        "cells": cell_len,
        "breakable": breakable,
        "by_option": _by_option,
        "legend": _legend,
        "points": table.points,
        "counted": table.counted,
        "metric": table.metric_name,
        "difference": table.difference_text,
        "minus": minus,
        "remarks": table.remarks,
    }
    templates.globals["verdict_styles"] = VERDICT_STYLES
    return templates


def _render(template: str, **values: Any) -> str:
    return _UNPRINTABLE.sub("\ufffd", _templates().get_template(template).render(values))


class Page:
    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        runs = curves.read_curves(stored)
        self._breakdowns = breakdowns(stored)
        self._figures: dict[str, list[Figure]] = {
            "forest": [*differences.forest(stored)],
            "sweeps": [*differences.sweeps(stored)],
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
        described = [row for row in results.variants if row.description]
        return _render(
            "page.html",
            results=results,
            stored=stored,
            answer=answer(results),
            footnote=table.footnote(results, with_leaks=False),
            changes={row.name: self._changes(row) for row in models},
            baseline=self._baseline(),
            controls={row.name.split(",")[0]: row.description for row in described},
            some=self._drawn_note(),
            models=len(models),
            most_runs=curves.MOST_RUNS,
            notes={name: own.notes for name, own in stored.diagnoses.items() if own.notes},
            timed=any(own.profile.peak_memory is not None for own in stored.diagnoses.values()),
            histograms=readings.histograms(stored),
            profiles=readings.profiles(stored),
            breakdowns=self._breakdowns,
            command=shlex.join(["gcnlab", "compare", str(stored.folder.plan_path)]),
            own_models=[r.name for r in models if r.role == "variant" and family(r) not in planned],
            **self._figures,
        )

    def svgs(self) -> dict[str, str]:
        """Render each figure as SVG, keyed by file name."""
        groups = [*self._figures.values(), *(one.figures for one in self._breakdowns)]
        figures = (figure for group in groups for figure in group)
        return {
            re.sub(r"[\W_]+", "-", figure.name) + ".svg": _render("figure.svg", figure=figure)
            for figure in figures
        }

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
        finished = sum(row.mean is not None and row.role != "control" for row in rows)
        text = f" Of {finished:,} models, {drawn} are drawn, among them the best and the worst."
        return text if drawn < finished else ""

    def _changes(self, row: Row) -> str:
        """List a variant's changes, unless its name already does."""
        text = format_changes((self._stored.plan.variants or {}).get(family(row), {}))
        said = text in row.name or row.name.startswith(f"{row.baseline},")
        return "" if said else text.replace(",", ", ")
