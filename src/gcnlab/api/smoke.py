"""A quick test that each model of a study can be trained."""

from dataclasses import dataclass, replace
from typing import Any

from gcnlab.api.baseline_only import request_rows
from gcnlab.api.data_sets import check_all, given_data_sets, is_several, take_request
from gcnlab.api.request import Changes, Request, Variants
from gcnlab.errors import refuse
from gcnlab.report.findings import smoke_as_text
from gcnlab.store.diagnosis import SmokeResult

# The arguments of `compare` that a smoke test has no use for, and those that it takes.
UNUSED = ("runs", "max_runs", "against", "margin", "tune", "out", "device", "jobs", "ray")
WHY_UNUSED = "makes one short run of each row on the CPU, and judges and stores nothing"
_ROWS = ("preset", "sweep", "grid", "baseline_only", "controls")
_FROM_COMPARE = (*_ROWS, "seed", "metric", "only_split", "plugins")


@dataclass
class SmokeTest:
    """The faults that `smoke` found in each variant. It prints as text."""

    variants: list[SmokeResult]

    @property
    def passed(self) -> bool:
        return not any(one.faults for one in self.variants)

    def __repr__(self) -> str:
        return smoke_as_text(self.variants)


def smoke(
    data: Any = None, base: Changes | None = None, variants: Variants | None = None, **options: Any
) -> SmokeTest:
    """Train each model of a study for 3 epochs on 100 connected nodes, and check it for faults.

    It takes `compare`'s `data`, `base`, `variants`, `preset`, `sweep`, `grid`, `baseline_only`,
    `seed`, `metric`, `controls`, `only_split`, `plugins` and data options, and stores nothing.

    Example:
        >>> assert gcnlab.smoke("generated", variants=["aggregate=gat"]).passed
    """
    refuse({name: options.pop(name, None) for name in UNUSED}, f"a smoke test {WHY_UNUSED}")
    settings = {name: options.pop(name) for name in _FROM_COMPARE if name in options}

    def make(given: Any, data_options: dict[str, Any]) -> Request:
        return request_rows(given, data_options, base, variants, **settings)

    if not is_several(data):
        return SmokeTest(_tested(make(data, options)))
    found: list[SmokeResult] = []
    for one in check_all(given_data_sets(data), options, make):
        tested = _tested(take_request(one, options, make))
        found += [replace(result, name=f"{one.name}: {result.name}") for result in tested]
    return SmokeTest(found)


def _tested(request: Request) -> list[SmokeResult]:
    from gcnlab.study.diagnosis.smoke import smoke_test

    return smoke_test(request.data, request.plan, request.factories())
