"""Studies of several data sets, made from hand-written results."""

from dataclasses import replace

from report.studies import results, row

from gcnlab.store import Effect
from gcnlab.store.multi_results import Part
from gcnlab.study.pooling import pool
from gcnlab.study.verdicts import verdict_of


def changed(name, difference, half_width=0.01, role="variant", sign=1, **fields):
    """A row this far from a baseline of 0.8. With `sign` -1, lower is better."""
    interval = [difference - half_width, difference + half_width]
    verdict = verdict_of(*sorted(sign * end for end in interval), 0.01)
    figures = {"mean": 0.8 + difference, "difference": difference, "interval": interval}
    figures["verdict"] = None if role == "chosen" else verdict
    return replace(row(name, role=role), **figures | fields)


def effect(name, difference, kind="main effect"):
    figures = changed(name, difference)
    return Effect(name, kind, 3, difference, figures.interval, figures.verdict)


def part(name, *rows, graph=None, leaks=(), **fields):
    table = replace(results(*rows, name=name, leaks=list(leaks)), **fields)
    for one in table.variants:
        one.runs = ["a", "b", "c"]
    return Part(name, f"folder {len(name)}", graph or name, table)


def three_sets():
    """`skip` helps on two and hurts on one; `wild` fails on one; `deep` is only on two."""
    return pool(
        [
            part(
                "cora",
                changed("skip", 0.05),
                changed("wild", 0.002),
                changed("deep", -0.03),
                changed("mlp", -0.2, role="control"),
            ),
            part(
                "citeseer",
                changed("skip", 0.03),
                row("wild", "failed"),
                changed("deep", -0.02),
                changed("mlp", -0.1, role="control"),
            ),
            part(
                "chameleon",
                changed("skip", -0.02),
                changed("wild", 0.0, 0.005),
                changed("mlp", 0.04, role="control"),
            ),
        ]
    )
