"""From a plan to the rows of its table."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gcnlab.models import Factory
from gcnlab.spec import Spec
from gcnlab.spec.own_models import own_model_settings
from gcnlab.spec.plan import Plan
from gcnlab.spec.text import format_changes
from gcnlab.study.jobs import Method
from gcnlab.study.planning.variants import sweep_cells


@dataclass(frozen=True)
class PlannedRow:
    name: str
    role: Literal["baseline", "variant", "control"]
    method: Method
    # The rows that it may be judged against: several if it is the same at several swept values.
    baselines: tuple[str, ...] = ()
    sweep: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, Any] = field(default_factory=dict)  # from its baseline, as planned
    note: str = ""


def plan_rows(
    plan: Plan, factories: Mapping[str, Factory], count_parameters: Callable[[Spec], int]
) -> list[PlannedRow]:
    base, variants = Spec(**plan.baseline), plan.variants or {}
    entries: dict[str, PlannedRow] = {}
    for cell in sweep_cells(plan):
        for entry in _cell_rows(plan, base, variants, factories, cell, count_parameters):
            known = entries.get(entry.name, entry)
            baselines = tuple(dict.fromkeys(known.baselines + entry.baselines))
            entries[entry.name] = replace(known, baselines=baselines)
    return list(entries.values())


def _cell_rows(
    plan: Plan,
    base: Spec,
    variants: Mapping[str, Mapping[str, Any]],
    factories: Mapping[str, Factory],
    cell: dict[str, Any],
    count_parameters: Callable[[Spec], int],
) -> Iterator[PlannedRow]:
    """The rows at one combination of swept values."""
    spec = base.where_acting(**cell)

    def named(name: str, own: Spec, keys: Iterable[str] = cell) -> tuple[str, dict[str, Any]]:
        """A row is named for just those swept keys that act on it."""
        acting = {key: getattr(own, key) for key in keys if not own.why_idle(key)}
        return ",".join(filter(None, [name, format_changes(acting)])), acting

    baseline, swept = named("baseline", spec)

    def control(name: str, own: Spec, shuffled_edges: bool = False) -> PlannedRow:
        kept = [key for key in cell if getattr(own, key) == getattr(spec, key)]
        label, acting = named(name, own, kept)
        method = Method(own, shuffled_edges=shuffled_edges)
        return PlannedRow(label, "control", method, (baseline,), acting)

    name: str
    for name in plan.controls:
        if name not in (*_STRIPPED, "shuffled-edges", "widened"):  # it has no network
            yield PlannedRow(name, "control", Method(control=name), (baseline,))
    for name, strip in _STRIPPED.items():
        if name in plan.controls and (stripped := strip(spec)) != spec:
            yield control(name, stripped)
    if "shuffled-edges" in plan.controls:
        yield control("shuffled-edges", spec, shuffled_edges=True)
    yield PlannedRow(baseline, "baseline", Method(spec), sweep=swept)
    for name, changes in variants.items():
        variant = base.where_acting(**cell, **changes)
        if _is_idle(changes, variant):
            continue
        label, acting = named(name, variant)
        other = plan.against.get(name)
        reference = spec if other is None else base.where_acting(**cell, **variants[other])
        against = baseline
        if other is not None and not _is_idle(variants[other], reference):
            against = named(other, reference)[0]
        changed = variant.changes_from(reference)
        if variant.transform != reference.transform:  # which another aggregator can bring about
            changed["transform"] = variant.transform
        yield PlannedRow(label, "variant", Method(variant), (against,), acting, changed)
        if "widened" in plan.controls and (wide := _widened(spec, variant, count_parameters)):
            yield control(f"widened,hidden={wide.hidden}", wide)
    given = own_model_settings(base) | own_model_settings(spec)
    if "layers" in given:  # how deep a user's model is sampled, which no sweep should change
        given["layers"] = base.layers
    training = Spec().where_acting(**given)
    received = [key for key in cell if key in given and key != "layers"]
    for name, factory in factories.items():
        label, acting = named(name, training, received)
        yield PlannedRow(
            label, "variant", Method(training, name, factory.version), (baseline,), acting
        )


def _is_idle(changes: Mapping[str, Any], changed: Spec) -> bool:
    return bool(changes) and all(map(changed.why_idle, changes))


def _without_graph(spec: Spec) -> Spec:
    """The same model with every use of the edges taken out."""
    spec = spec.where_acting(layers=spec.layers or 1, heuristics=False)
    if not spec.transform:
        dense = {"transform": True, "layers": 1, "residual": "none"}
        return spec.where_acting(aggregate="none", **dense)
    reads_edges = "beta" in spec.component("norm").options or spec.component("norm").build
    return spec.where_acting(aggregate="none", norm="none" if reads_edges else spec.norm)


# The controls that are the baseline with something taken out.
_STRIPPED: dict[str, Callable[[Spec], Spec]] = {
    "mlp": _without_graph,
    "distmult": lambda spec: spec.where_acting(layers=0, decoder="distmult"),
    "heuristics": lambda spec: spec.where_acting(layers=0, heuristics=True),
}


def _widened(base: Spec, variant: Spec, count_parameters: Callable[[Spec], int]) -> Spec | None:
    """The narrowest baseline with as many parameters as a variant that has clearly more."""
    wanted = count_parameters(variant)
    if base.why_idle("hidden") or wanted < 1.1 * count_parameters(base):
        return None

    step = math.lcm(base.heads, base.block_size or 1, 2 if base.decoder == "complex" else 1)

    def at(steps: int) -> Spec:
        return base.but(hidden=steps * step)

    low = high = base.hidden // step
    while count_parameters(at(high)) < wanted:
        low, high = high, 2 * high
    return at(bisect_left(range(high), wanted, low, key=lambda n: count_parameters(at(n))))
