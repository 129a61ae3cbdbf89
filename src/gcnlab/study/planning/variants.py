"""The variants and sweeps of a plan: the standard ones, and the check that each key acts."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import product
from math import prod
from typing import Any

from gcnlab.errors import InputError, unknown
from gcnlab.methods.controls import Widened
from gcnlab.methods.method import METHODS
from gcnlab.problems.problem import Problem
from gcnlab.spec.plan import USUAL_CONTROLS, Plan
from gcnlab.spec.spec import Spec, canonical_keys
from gcnlab.spec.text import format_value, parse_changes
from gcnlab.store.results import CHOSEN

MOST_ROWS = 1000
MOST_CELLS = 256


def standard_variants(
    kind: Problem, base: Spec, swept: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """Return the standard modifications, and twice the depth, where they change the baseline."""
    variants = {}
    for text in (*kind.modifications, f"layers={2 * base.layers}"):
        changes = parse_changes(text)
        with suppress(InputError):
            kind.require_usable(changed := base.but(**changes))
            if changed != base and not changes.keys() & swept.keys():
                variants[text] = dict(changes)
    return variants


def sweep_cells(plan: Plan) -> list[dict[str, Any]]:
    """Return every combination of swept values. Without a sweep, that is one empty dict."""
    return [dict(zip(plan.sweep, values, strict=True)) for values in product(*plan.sweep.values())]


def check_grid(grid: Mapping[str, list[Any]], swept: Mapping[str, Any]) -> None:
    if grid and swept:
        raise InputError(f"--grid cannot go with --sweep; give {min(swept)} as another --grid")
    for key, values in grid.items():
        if len({format_value(value) for value in values}) < max(len(values), 2):
            raise InputError(f"the grid of {key} needs two or more values, each once")
    if (cells := prod(map(len, grid.values()))) > MOST_CELLS:
        raise InputError(f"this grid has {cells:,} cells; the limit is {MOST_CELLS}")


def check_variants(kind: Problem, plan: Plan, factories: Iterable[str]) -> None:
    variants = {name: canonical_keys(changes) for name, changes in (plan.variants or {}).items()}
    _check_names(variants, list(factories), plan.sweep)
    for name in (*plan.against, *plan.against.values()):
        if name not in variants:
            raise unknown("variant", name, variants)
    rows = ["baseline", *variants, *factories, *(c for c in plan.controls if c != Widened.name)]
    if plan.reference not in (None, *rows):
        raise InputError(
            f"--against {plan.reference} names no row of this study; add it with --try, "
            f"or choose from {', '.join(rows[:20])}"
        )
    _require_acting(kind, Spec(**plan.baseline), variants, sweep_cells(plan))


def _check_names(
    variants: Mapping[str, Mapping[str, Any]], factories: list[str], sweep: Mapping[str, Any]
) -> None:
    for name in (*variants, *factories):
        if name in ("baseline", CHOSEN, USUAL_CONTROLS, *METHODS):
            raise InputError(f"the name {name!r} is taken by another row; choose another")
    for name, changes in variants.items():
        if both := sorted(changes.keys() & sweep.keys()):
            raise InputError(f"{both[0]} is swept, so the variant {name!r} cannot also set it")
    if empty := [key for key, values in sweep.items() if not values]:
        raise InputError(f"the sweep of {empty[0]} has no values")
    rows = prod(map(len, sweep.values())) * (len(variants) + len(factories) + 1)
    if rows > MOST_ROWS:
        raise InputError(f"this study has {rows:,} variants; the limit is {MOST_ROWS:,}")


def _require_acting(
    kind: Problem,
    base: Spec,
    variants: Mapping[str, Mapping[str, Any]],
    cells: list[dict[str, Any]],
) -> None:
    """Refuse a tried or swept key that has no effect in any row."""
    specs = {
        name: [base.where_acting(**cell, **changes) for cell in cells]
        for name, changes in {"baseline": {}, **variants}.items()
    }
    everywhere = [spec for swept in specs.values() for spec in swept]
    for spec in everywhere:
        kind.require_usable(spec)
    wanted = [(changes, specs[name]) for name, changes in variants.items()]
    for changes, candidates in [*wanted, (cells[0], everywhere)]:
        for key, value in changes.items():
            if all(spec.why_idle(key) for spec in candidates):
                candidates[0].require_acting({key: value})
