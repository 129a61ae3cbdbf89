"""A user's function in scikit-learn's style, as a metric."""

import inspect
import math
import numbers
import re
import reprlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from gcnlab.errors import InputError
from gcnlab.metrics.classes import log_probabilities
from gcnlab.metrics.fingerprint import fingerprint
from gcnlab.metrics.metric import Array, Metric, UndefinedScore
from gcnlab.metrics.mock_outputs import is_numeric, mock_labels, mock_outputs

Takes = Literal["classes", "probabilities", "numbers"]

_CLASS_KINDS = ("binary", "multiclass", "multilabel")


@contextmanager
def quietly() -> Iterator[None]:
    """Hide a function's warnings about inputs that are not the user's own results."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


@dataclass(frozen=True, eq=False)
class UserFunction:
    """A formula that converts outputs and labels to the arguments of a user's function.

    `lower_is_better` and `takes` are what the user said, or None.
    """

    name: str
    function: Callable[..., Any]
    lower_is_better: bool | None = None
    takes: Takes | None = None

    def __post_init__(self) -> None:
        if self.takes not in (None, *get_args(Takes)):
            raise InputError(f"takes is classes, probabilities or numbers, not {self.takes!r}")
        if self.lower_is_better not in (None, True, False):
            raise InputError(f"lower_is_better is True or False, not {self.lower_is_better!r}")
        if not callable(self.function):
            raise InputError(f"metric {self.name!r} must be a function, not {self.function!r}")
        signature = _signature(self.function)
        if "estimator" in signature.parameters:
            raise InputError(
                "a scikit-learn scorer needs an estimator; give the function of "
                "(y_true, y_pred) that it was made from, such as sklearn.metrics.f1_score"
            )
        try:
            signature.bind(None, None)
        except TypeError as error:
            raise InputError(
                f"metric {self.name!r} is called with (y_true, y_pred): {error}"
            ) from None

    def __call__(self, outputs: Array, labels: Array) -> float:
        return self.call(*self.arguments(outputs, labels))

    def arguments(self, outputs: Array, labels: Array) -> tuple[Array, Array]:
        """Return y_true, and y_pred or y_score. They are copies, which the function may change."""
        if is_numeric(labels):
            return labels.astype(np.float64), outputs[:, 0].astype(np.float64)
        true = labels.astype(np.int64)
        if not self.takes_probabilities:
            return true, (outputs > 0).astype(np.int64) if labels.ndim == 2 else outputs.argmax(1)
        if labels.ndim == 2:
            return true, np.exp(-np.logaddexp(0, -outputs.astype(np.float64)))
        shares = np.exp(log_probabilities(outputs))
        return true, shares[:, 1] if shares.shape[1] == 2 else shares

    def call(self, true: Array, predicted: Array) -> float:
        """Call the function, and turn whatever goes wrong into an `UndefinedScore`."""
        try:
            result = self.function(true, predicted)
        except Exception as error:
            reason = f"raised {type(error).__name__}: {' '.join(str(error).split())[:150]}"
            raise self._undefined(reason, true, predicted) from error
        value = result
        with suppress(AttributeError, ValueError, RuntimeError):
            value = result.item()  # of an array or a tensor with one element
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            shown = " ".join(reprlib.repr(result).split())
            raise self._undefined(f"returned {shown}, not a number", true, predicted)
        if not math.isfinite(value):
            raise self._undefined(f"returned {value}, not a finite number", true, predicted)
        return float(value)

    def _undefined(self, reason: str, true: Array, predicted: Array) -> UndefinedScore:
        given = "probabilities" if self.takes_probabilities else "class numbers"
        given = "numbers" if is_numeric(true) else given
        return UndefinedScore(
            f"metric {self.name!r}, given {given} of shape {list(predicted.shape)}, {reason}"
        )

    def check(self, labels: Array) -> None:
        """Try the function on a study's labels, so that a fault shows once and before training."""
        with quietly():
            self(mock_outputs(labels, skill=0.5), labels)
        if self.lower_is_better is None and self._extremes is None:
            raise InputError(
                f"cannot tell whether a lower {self.name} is better; say so with "
                f"gcnlab.register_metric({self.name!r}, function, lower_is_better=True or False)"
            )

    def extremes(self, labels: Array) -> tuple[float, float] | None:
        """Return the scores of random and of perfect outputs, unless undefined or the same."""
        for skill in (1.0, 0.9):  # a ratio, say, may be undefined without any error
            with suppress(UndefinedScore), quietly():
                random = self(mock_outputs(labels, 0.0), labels)
                perfect = self(mock_outputs(labels, skill), labels)
                return None if random == perfect else (random, perfect)
        return None

    def unit(self, labels: Array) -> float:
        """Return how far perfect outputs are from random ones on these labels, or else 1."""
        random, perfect = self.extremes(labels) or (0.0, 1.0)
        return abs(perfect - random)

    @cached_property
    def takes_probabilities(self) -> bool:
        if self.takes is not None:
            return self.takes == "probabilities"
        second = "".join(list(_signature(self.function).parameters)[1:2]).lower()
        # scikit-learn long called the probabilities of its log loss `y_pred`.
        if re.search("score|prob", second) or "log_loss" in self.name:
            return True
        if re.search("pred|class|label", second):
            return False
        # A function of classes refuses probabilities, or scores them all alike.
        return replace(self, takes="probabilities")._extremes is not None

    @cached_property
    def _extremes(self) -> tuple[float, float] | None:
        """`extremes` on made-up labels, so that the direction never depends on a study's data."""
        suitable = [
            labels
            for labels in mock_labels()
            if self.takes is None or is_numeric(labels) == (self.takes == "numbers")
        ]
        return next(filter(None, map(self.extremes, suitable)), None)

    @cached_property
    def _code(self) -> str:
        return fingerprint(self.function, self.lower_is_better, self.takes_probabilities)

    def as_metric(self) -> Metric:
        random, perfect = self._extremes or (0.0, math.inf)
        lower = perfect < random if self.lower_is_better is None else self.lower_is_better
        is_fraction = not lower and math.isclose(perfect, 1)
        kinds = {None: (*_CLASS_KINDS, "numeric"), "numbers": ("numeric",)}
        metric = Metric(
            self.name,
            kinds.get(self.takes, _CLASS_KINDS),
            self,
            lower_is_better=lower,
            in_percent=is_fraction,
            reads_probabilities=self.takes_probabilities,
            compares_groups=False,
            code=lambda: self._code,
        )
        return metric if is_fraction else replace(metric, unit=self.unit)


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):  # some compiled functions have none
        return inspect.signature(lambda *_: None)
