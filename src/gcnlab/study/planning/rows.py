"""Expanding a plan into the rows of its table."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gcnlab.methods.controls import Widened, all_controls
from gcnlab.methods.method import Method
from gcnlab.methods.network import FactoryMethod, NetworkMethod
from gcnlab.models import Factory
from gcnlab.spec import Spec
from gcnlab.spec.own_models import own_model_settings
from gcnlab.spec.plan import Plan
from gcnlab.spec.text import format_changes
from gcnlab.study.planning.variants import sweep_cells


@dataclass(frozen=True)
class PlannedRow:
    name: str
    role: Literal["baseline", "variant", "control"]
    method: Method
    # The rows that it may be judged against: several, if a swept key does not affect it.
    baselines: tuple[str, ...] = ()
    sweep: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, Any] = field(default_factory=dict)  # from its baseline, as planned
    note: str = ""
    by_split: tuple[Method, ...] = ()  # as tuned for each fold or given split

    def method_for(self, run: int) -> Method:
        return self.by_split[run % len(self.by_split)] if self.by_split else self.method


def plan_rows(
    plan: Plan, factories: Mapping[str, Factory], size: Callable[[Spec], int]
) -> list[PlannedRow]:
    """Return the rows in the table's order. `size` counts a spec's parameters."""
    entries: dict[str, PlannedRow] = {}
    for cell in sweep_cells(plan):
        for entry in _judged_by(plan.reference, list(_cell_rows(plan, factories, cell, size))):
            known = entries.get(entry.name, entry)
            baselines = tuple(dict.fromkeys(known.baselines + entry.baselines))
            entries[entry.name] = replace(known, baselines=baselines)
    return list(entries.values())


def _judged_by(reference: str | None, entries: list[PlannedRow]) -> list[PlannedRow]:
    """Compare the rows of one cell with the row named `reference`, in place of the baseline."""
    for chosen in entries:
        if chosen.name in (reference, f"{reference},{format_changes(chosen.sweep)}"):
            return [replace(e, baselines=() if e is chosen else (chosen.name,)) for e in entries]
    return entries


def _cell_rows(
    plan: Plan, factories: Mapping[str, Factory], cell: dict[str, Any], size: Callable[[Spec], int]
) -> Iterator[PlannedRow]:
    """Yield the rows for one combination of swept values."""
    base, variants = Spec(**plan.baseline), plan.variants or {}
    spec = base.where_acting(**cell)

    def named(name: str, own: Spec, keys: Iterable[str] = cell) -> tuple[str, dict[str, Any]]:
        """Return the row's name and its swept values, leaving out keys that have no effect."""
        acting = {key: getattr(own, key) for key in keys if not own.why_idle(key)}
        return ",".join(filter(None, [name, format_changes(acting)])), acting

    baseline, swept = named("baseline", spec)

    def control(name: str, method: Method) -> PlannedRow:
        if not isinstance(method, NetworkMethod):  # no swept key reaches it
            return PlannedRow(name, "control", method, (baseline,))
        kept = [key for key in cell if getattr(method.spec, key) == getattr(spec, key)]
        label, acting = named(name, method.spec, kept)
        return PlannedRow(label, "control", method, (baseline,), acting)

    for kind in all_controls():
        method = kind.for_baseline(spec) if kind.name in plan.controls else None
        if method and method.identity("") != NetworkMethod(spec).identity(""):
            yield control(kind.name, method)
    yield PlannedRow(baseline, "baseline", NetworkMethod(spec), sweep=swept)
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
        if variant.transform != reference.transform:  # another aggregator can change it
            changed["transform"] = variant.transform
        yield PlannedRow(label, "variant", NetworkMethod(variant), (against,), acting, changed)
        if Widened.name in plan.controls and (wide := Widened.for_variant(spec, variant, size)):
            yield control(f"{wide.name},hidden={wide.spec.hidden}", wide)
    given = own_model_settings(base) | own_model_settings(spec)
    if "layers" in given:  # how deep a user's model is sampled, which no sweep should change
        given["layers"] = base.layers
    training = Spec().where_acting(**given)
    received = [key for key in cell if key in given and key != "layers"]
    for name, factory in factories.items():
        label, acting = named(name, training, received)
        own = FactoryMethod(training, name, factory.version)
        yield PlannedRow(label, "variant", own, (baseline,), acting)


def _is_idle(changes: Mapping[str, Any], changed: Spec) -> bool:
    return bool(changes) and all(map(changed.why_idle, changes))
