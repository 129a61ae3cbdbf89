"""Showing a study's scores: fractions in percent, and other metrics in their own units."""

import math
from dataclasses import dataclass

from gcnlab.store import Results

_LARGEST_PLAIN = 1e9  # above this, as for a hugely negative R², a number gets an exponent


@dataclass(frozen=True)
class Units:
    factor: float = 100.0
    decimals: int = 1  # enough to show a tenth of the margin
    word: str = "points"  # follows a difference; empty for a metric with units of its own

    @staticmethod
    def of(results: Results) -> "Units":
        if results.in_percent:
            return Units()
        sizes = [abs(row.mean) / 100 for row in results.variants if row.mean]
        margin = results.margin or min(sizes, default=0.01)
        return Units(1.0, max(1 - math.floor(math.log10(margin)), 0), "")

    def scaled(self, score: float | None) -> float:
        """Return a score as it is drawn, or NaN for a missing one."""
        return math.nan if score is None else self.factor * score

    def text(self, score: float | None, sign: str = "", decimals: int | None = None) -> str:
        if score is None:
            return ""
        decimals = self.decimals if decimals is None else decimals
        is_plain = abs(score) < (1e4 if self.word else _LARGEST_PLAIN)
        form = f".{decimals}f" if is_plain else ".1e"
        return f"{self.scaled(score):{sign}z{form}}"

    def amount(self, difference: float, decimals: int | None = None) -> str:
        """Spell the size of a difference, as in "2.5 points"."""
        return f"{self.text(abs(difference), decimals=decimals)} {self.word}".rstrip()
