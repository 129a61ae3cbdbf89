"""Choosing a study's controls, and the controls that any problem can derive from its baseline."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Self

from gcnlab.errors import InputError, unknown
from gcnlab.methods.method import METHODS, Method, register_method
from gcnlab.methods.network import NetworkMethod
from gcnlab.spec import Spec
from gcnlab.spec.plan import USUAL_CONTROLS

if TYPE_CHECKING:
    from gcnlab.problems.problem import Problem


def all_controls() -> list[type[Method]]:
    """Return them in a table's order: networks last, and the optional ones last among those."""
    return sorted(METHODS.values(), key=lambda m: (issubclass(m, NetworkMethod), not m.by_default))


def require_known_controls(names: Collection[str]) -> None:
    for name in sorted({*names} - {USUAL_CONTROLS, *METHODS}):
        raise unknown("control", name, [USUAL_CONTROLS, *METHODS])


def chosen_controls(problem: Problem, asked: Collection[str]) -> list[str]:
    """Return the names of the controls to run, with "usual" replaced by the problem's defaults."""
    possible = [method.name for method in all_controls() if method.suits(problem)]
    for name in asked:
        if name not in (USUAL_CONTROLS, *possible):
            raise InputError(
                f"the {name} control cannot act in {problem.title}; "
                f"choose from {', '.join(possible)}"
            )
    usual = USUAL_CONTROLS in asked
    return [name for name in possible if name in asked or (usual and METHODS[name].by_default)]


@register_method
class Mlp(NetworkMethod):
    """The baseline with every use of the edges taken out."""

    name = "mlp"
    description = "passes no messages"
    ignores_edges = True

    @classmethod
    def suits(cls, problem: Problem) -> bool:
        return problem.reads_features

    @classmethod
    def for_baseline(cls, baseline: Spec) -> Self:
        spec = baseline.where_acting(layers=baseline.layers or 1, heuristics=False)
        if not spec.transform:
            spec = spec.where_acting(aggregate="none", transform=True, layers=1, residual="none")
            return cls(spec)
        reads_edges = "beta" in spec.component("norm").options or spec.component("norm").build
        return cls(spec.where_acting(aggregate="none", norm="none" if reads_edges else spec.norm))


@register_method
class Widened(NetworkMethod):
    """The narrowest baseline with as many parameters as a variant that has clearly more."""

    name = "widened"
    description = "is only a wider baseline"
    by_default = False

    @classmethod
    def for_variant(cls, baseline: Spec, variant: Spec, size: Callable[[Spec], int]) -> Self | None:
        """`size` counts a spec's parameters."""
        wanted = size(variant)
        if baseline.why_idle("hidden") or wanted < 1.1 * size(baseline):
            return None
        even = 2 if baseline.decoder == "complex" else 1
        step = math.lcm(baseline.heads, baseline.block_size or 1, even)

        def size_at(steps: int) -> int:
            return size(baseline.but(hidden=steps * step))

        low = high = baseline.hidden // step
        while size_at(high) < wanted:
            low, high = high, 2 * high
        return cls(baseline.but(hidden=step * bisect_left(range(high), wanted, low, key=size_at)))
