"""Filling the report's templates. Every value is escaped, so that users' text stays text."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from rich.cells import cell_len

from gcnlab.report import table
from gcnlab.report.answer import breakable
from gcnlab.report.axes import minus, shorten
from gcnlab.report.figures import VERDICT_STYLES, Figure

# Control characters that XML forbids, and bidirectional ones that would reorder nearby text.
_UNPRINTABLE = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def render(template: str, **values: Any) -> str:
    return _UNPRINTABLE.sub("\ufffd", _templates().get_template(template).render(values))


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
        "counted": table.counted,
        "metric": table.metric_name,
        "difference": table.difference_text,
        "minus": minus,
    }
    templates.globals["verdict_styles"] = VERDICT_STYLES
    return templates
