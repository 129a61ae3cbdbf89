"""Whether a study's models are wired up rightly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gcnlab.api.request import Changes, Variants, make_request
from gcnlab.report.findings import smoke_as_text
from gcnlab.store.diagnosis import SmokeResult


@dataclass
class SmokeTest:
    """What `smoke` found. It prints as text."""

    variants: list[SmokeResult]

    @property
    def passed(self) -> bool:
        return not any(one.faults for one in self.variants)

    def __repr__(self) -> str:
        return smoke_as_text(self.variants)


def smoke(
    data: Any = None,
    base: Changes | None = None,
    variants: Variants | None = None,
    *,
    preset: str | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    seed: int | None = None,
    metric: str | None = None,
    controls: bool | Sequence[str] | None = None,
    only_split: int | None = None,
    plugins: Sequence[str | Path] = (),
    **data_options: Any,
) -> SmokeTest:
    """Trains each model of a `compare` for 3 epochs on 100 connected nodes, and checks it."""
    request = make_request(
        data,
        data_options,
        base=base,
        preset_name=preset,
        variants=variants,
        sweep=sweep,
        controls=controls,
        plugins=plugins,
        out=None,
        seed=seed,
        metric=metric,
        only_split=only_split,
    )
    from gcnlab.study.diagnosis.smoke import smoke_test

    return SmokeTest(smoke_test(request.data, request.plan, request.factories()))
