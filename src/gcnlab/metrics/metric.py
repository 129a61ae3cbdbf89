"""`Metric`: a formula, with the direction and the units that are needed to act on its scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcnlab.errors import InputError

Array = NDArray[Any]
Formula = Callable[[Array, Array], float]

CODE_MARK = "#"  # in an identity, between a metric's name and the hash of its code


@dataclass(frozen=True)
class Scale:
    """How to compare and print one metric's scores on one data set."""

    sign: int = 1
    unit: float = 1.0  # a difference that matters as much as 100 points of accuracy
    in_percent: bool = True

    def merit(self, score: float) -> float:
        """Convert a score so that higher is better, and 0.01 is like a point of accuracy."""
        return self.sign * score / self.unit

    def text(self, score: float) -> str:
        if self.in_percent:
            return f"{100 * score:.1f}"
        decimals = max(3 - math.floor(math.log10(self.unit)), 0)
        return f"{score:.{decimals}f}"

    def amount(self, difference: float) -> str:
        """Spell the size of a difference, as in "2.5 points"."""
        return self.text(abs(difference)) + " points" * self.in_percent


def _one(labels: Array) -> float:
    return 1.0


@dataclass(frozen=True)
class Metric:
    """A named score for some kinds of target."""

    name: str
    kinds: tuple[str, ...]
    formula: Formula
    lower_is_better: bool = False
    in_percent: bool = True  # whether it is a fraction, to be shown in percent
    unit: Callable[[Array], float] = _one  # gives `Scale.unit` for some labels
    reads_probabilities: bool = False  # if so, a control has to calibrate its outputs
    prefers_median: bool = False  # whether the best prediction of a number is not its mean
    compares_groups: bool = True  # false if a group's size or share of positives sets its score
    is_historical: bool = False  # whether it tests events against pairs that have met before
    code: Callable[[], str] | None = None  # gives the hash of a user's function

    @property
    def sign(self) -> int:
        """The factor that makes a higher value of this metric the better one."""
        return -1 if self.lower_is_better else 1

    def identity(self) -> str:
        """Return what a run's key records of this metric: its name, and a user's code."""
        return self.name if self.code is None else self.name + CODE_MARK + self.code()

    def scale(self, labels: Array) -> Scale:
        return Scale(self.sign, self.unit(labels), self.in_percent)

    def default_margin(self, labels: Array) -> float:
        """The largest difference that does not matter, given training and validation labels."""
        return float(f"{self.unit(labels) / 100:.0e}")  # one significant digit

    def score(self, outputs: Array, labels: Array) -> float:
        """NaN with no items or a non-finite output, which argmax would turn into a guess."""
        if not len(labels) or not np.isfinite(outputs).all():
            return math.nan
        return self.formula(outputs, labels)

    def score_of_part(self, outputs: Array, labels: Array) -> float | None:
        """Score some of a run's items. A user's function may be undefined there, giving None."""
        try:
            score = self.score(outputs, labels)
        except UndefinedScore:
            return None
        return score if math.isfinite(score) else None


class UndefinedScore(InputError):
    """A user's function raised, or did not return a finite number."""
