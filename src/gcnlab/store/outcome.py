"""The outcome of reproducing a published claim, as `--json` prints it."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class Outcome:
    """One claim's outcome. Its figures are in `unit`, as in the publication."""

    claim: str
    study: str
    unit: Literal["points", "%", ""]
    reported: float | None
    status: Literal["reproduced", "not reproduced", "not run"]
    reason: str
    measured: float | None = None
    std: float | None = None  # over the runs
    interval: list[float] | None = None  # of a difference, at 95%
    runs: int = 0
