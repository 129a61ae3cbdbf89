"""What is to be predicted, and how an array of labels becomes it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gcnlab.data.options import Kind
from gcnlab.data.raw import Array
from gcnlab.errors import InputError

FEW_CLASSES = 20
YES = frozenset({"1", "+1", "true", "t", "yes", "y", "positive", "pos", "on", "x"})
NO = frozenset({"0", "-1", "false", "f", "no", "n", "negative", "neg", "off"})
_ORDINARY = NO - {"f"} | {"none", "normal", "benign", "legit", "legitimate", "licit", "ham", "ok"}
_ORDINARY |= {"active", "retained", "stayed", "healthy", "genuine", "human", "real", "control"}


@dataclass(frozen=True, eq=False)
class Target:
    """`values` is int64 [N] with -1 for no label, or float32 ([N, K] or [N]) with 0 for none."""

    kind: Kind
    values: Array
    labelled: Array
    names: tuple[str, ...]
    column: str

    @property
    def has_classes(self) -> bool:
        return self.kind in ("binary", "multiclass")

    def restricted(self, nodes: Array) -> Target:
        return replace(self, values=self.values[nodes], labelled=self.labelled[nodes])

    def sizes(self) -> Array:
        """How many nodes have each class or label."""
        known = self.values[self.labelled]
        if self.has_classes:
            return np.bincount(known, minlength=len(self.names))
        return np.count_nonzero(known, axis=0) if known.ndim == 2 else np.array([len(known)])

    def strata(self) -> Array:
        """Groups for a split to keep in proportion: classes, rarest labels, or deciles."""
        if self.has_classes:
            return self.values
        if self.kind == "multilabel":
            rarest_first = np.argsort(self.sizes(), kind="stable")
            rarest: Array = self.values[:, rarest_first].argmax(axis=1)
            return rarest
        known = self.values[self.labelled]
        bins = int(np.clip(len(known) // 10, 1, 10))
        return np.searchsorted(np.quantile(known, np.arange(1, bins) / bins), self.values)


def class_target(codes: Array, names: Sequence[str], column: str, task: Kind | None) -> Target:
    """`codes` index `names`, with -1 for no label."""
    if len(names) < 2:
        found = f"only the class {names[0]!r}" if names else "no labels"
        raise InputError(f"label {column!r} has {found}; at least two classes are needed")
    if task == "binary" and len(names) > 2:
        shown = ", ".join(map(repr, names[:5]))
        raise InputError(f"--task binary needs two classes; {column!r} has {len(names)}: {shown}")
    codes = codes.astype(np.int64)
    if len(names) == 2 and _is_positive(names[0], names[1]):
        names, codes = names[::-1], np.where(codes < 0, -1, 1 - codes)
    kind = task or ("binary" if len(names) == 2 else "multiclass")
    return Target(kind, codes, codes >= 0, tuple(names), column)


def numeric_target(numbers: Array, column: str) -> Target:
    labelled = ~np.isnan(numbers)
    with np.errstate(over="ignore"):
        values = np.where(labelled, numbers, 0).astype(np.float32)
    if not np.isfinite(values).all():
        raise InputError(f"label {column!r} holds {values[np.isinf(values)][0]}, not a number")
    if len(np.unique(values[labelled])) < 2:
        raise InputError(f"label {column!r} has fewer than two different values")
    return Target("numeric", values, labelled, (column,), column)


def multilabel_target(flags: Array, names: Sequence[str], column: str) -> Target:
    """`flags` is [N, K] of 0 and 1. A node with a NaN among them is unlabelled."""
    labelled = np.asarray(~np.isnan(flags).any(axis=1))
    values = np.where(labelled[:, None], flags, 0).astype(np.float32)
    if not values.any():
        raise InputError(f"no node has any of the labels in {column!r}")
    return Target("multilabel", values, labelled, tuple(names), column)


def looks_numeric(distinct: Array, labelled: int) -> bool:
    """Whether these sorted label values are amounts, not codes for classes."""
    if len(distinct) <= 2:
        return False
    if (distinct != np.round(distinct)).any():
        return True
    numbered = distinct[0] in (0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    return len(distinct) > FEW_CLASSES and not (numbered and len(distinct) <= labelled / 10)


def target_from_array(
    labels: Array, names: Sequence[str] | None, task: Kind | None, column: str = "label"
) -> Target:
    """From a format's label slot: class numbers (negative or NaN for none), flags or amounts."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim == 2:
        return _from_matrix(labels.astype(np.float32), names, task, column)
    if labels.ndim != 1 or task == "multilabel":
        raise InputError(
            f"labels of shape {labels.shape} do not suit --task {task or 'multiclass'}"
        )
    numbers = labels.astype(np.float64)
    known = ~np.isnan(numbers)
    distinct: Array = np.unique(numbers[known])
    if task is None and names is None:
        amounts = looks_numeric(distinct, int(known.sum()))
        if amounts and (labels.dtype.kind == "f" or len(distinct) > known.sum() / 5):
            task = "numeric"
    if task == "numeric":
        return numeric_target(numbers, column)
    if distinct.tolist() != [-1, 1]:  # the one coding in which a negative number is a class
        known &= numbers >= 0
        distinct = distinct[distinct >= 0]
    if names is not None and np.isin(distinct, np.arange(len(names))).all():
        distinct = np.arange(len(names))
    elif labels.dtype.kind == "b":
        names = [str(bool(value)) for value in distinct]
    else:
        names = [np.format_float_positional(value, trim="-") for value in distinct]
    codes = np.where(known, np.searchsorted(distinct, numbers), -1)
    return class_target(codes, names, column, task)


def _from_matrix(
    flags: Array, names: Sequence[str] | None, task: Kind | None, column: str
) -> Target:
    if task == "numeric" or not (np.isin(flags, (0, 1)) | np.isnan(flags)).all():
        raise InputError(f"labels of shape {flags.shape} must be 0 or 1; give one numeric label")
    if names is None or len(names) != flags.shape[1]:
        names = [str(position) for position in range(flags.shape[1])]
    chosen = flags == 1
    one_hot = (chosen.sum(axis=1) <= 1).all()
    if task == "multilabel" or (task is None and not one_hot):
        return multilabel_target(flags, names, column)
    if not one_hot:
        raise InputError(f"--task {task} needs one class for each node, but some have several")
    codes = np.where(chosen.any(axis=1), chosen.argmax(axis=1), -1)
    return class_target(codes, names, column, task)


def _is_positive(name: str, other: str) -> bool:
    """Judged by the words alone: counting would let test labels decide the class order."""
    name, other = name.casefold(), other.casefold()
    negated = re.fullmatch(rf"(not?|non|un)[ _-]?{re.escape(name)}", other)
    return (
        bool(negated)
        or (name in YES - {"x"} and other not in YES)
        or (other in _ORDINARY and name not in _ORDINARY and not name.lstrip("-").isdigit())
    )
