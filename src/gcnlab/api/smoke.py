"""A quick test that each model of a study can be trained."""

from dataclasses import dataclass
from typing import Any

from gcnlab.api.request import Changes, Variants, make_request
from gcnlab.report.findings import smoke_as_text
from gcnlab.store.diagnosis import SmokeResult

_FROM_COMPARE = ("preset", "sweep", "seed", "metric", "controls", "only_split", "plugins")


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

    It takes `compare`'s `data`, `base`, `variants`, `preset`, `sweep`, `seed`, `metric`,
    `controls`, `only_split`, `plugins` and data options, and stores nothing.

    Example:
        >>> assert gcnlab.smoke("generated", variants=["aggregate=gat"]).passed
    """
    settings = {name: options.pop(name) for name in _FROM_COMPARE if name in options}
    request = make_request(data, options, base, variants, **settings)
    from gcnlab.study.diagnosis.smoke import smoke_test

    return SmokeTest(smoke_test(request.data, request.plan, request.factories()))
