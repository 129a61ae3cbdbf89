"""What more runs or more labels would do for a difference that is still undecided."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from scipy.special import ndtr

from gcnlab.study.verdicts.intervals import interval_around, scatter_of
from gcnlab.study.verdicts.noise import Spread

Advice = Literal["more runs", "more labels", ""]

_FACTORS = (1.5, 2, 3, 4, 6, 10, 15, 20, 30, 50, 100, 300, 1000)
_MOST_RUNS = 1000
_LIKELY = 0.8  # the chance of a verdict that advice aims for
_WORTH_RUNS = 0.5  # if even the most runs have a lower chance, labels are advised


@dataclass(frozen=True)
class Outlook:
    """One difference, signed so that higher is better, and the error rate of its last interval."""

    gain: float
    spreads: Sequence[Spread]
    margin: float
    error: float

    def chance(self, runs: int, labels: float = 1.0) -> float:
        """Return the chance of a verdict with this many runs, and `labels` times the test items."""
        later = [_projected(spread, runs, labels) for spread in self.spreads]
        # A mean is undecided from where its interval reaches the margin to where it clears zero.
        start = self.margin - interval_around(0.0, later, self.error)[1]
        half_width = scatter_of(later, self.error).half_width(self.error)
        if start > half_width:
            return 1.0
        removed = max(now.total - then.total for now, then in zip(self.spreads, later, strict=True))
        drift = math.sqrt(max(removed, 1e-30))
        return float(ndtr((start - self.gain) / drift) + ndtr((self.gain - half_width) / drift))

    def advice(self, items: int, round_size: int) -> tuple[Advice, int | None]:
        """Return what would probably decide it, and about how many more of those."""
        runs = self.spreads[0].runs
        most = max(_MOST_RUNS, 2 * runs)
        if (best := self.chance(most)) >= _WORTH_RUNS:
            wanted = min(_LIKELY, 0.9 * best)
            counts = (round_size * math.ceil(factor * runs / round_size) for factor in _FACTORS)
            return "more runs", next(n for n in (*counts, most) if self.chance(n) >= wanted) - runs
        # Few runs would stay the limit however many labels there were.
        enough = (factor for factor in _FACTORS if self.chance(max(runs, 30), factor) >= _LIKELY)
        factor = next(enough, None)
        return "more labels", None if factor is None else int(float(f"{(factor - 1) * items:.2g}"))


def _projected(spread: Spread, runs: int, labels: float) -> Spread:
    removable = (spread.total - spread.lasting) * spread.runs / runs
    lasting = spread.lasting / labels
    units = spread.units * labels
    return Spread(runs, units, spread.step / labels, removable / labels, lasting, lasting, 0.0)
