"""Building a `Target` from classes, numbers or flags, and guessing which of these labels are."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from gcnlab.data.raw import Array
from gcnlab.data.target import NO, YES, Target, needs_float64
from gcnlab.errors import InputError

FEW_CLASSES = 20
_FEWEST_STEPS = 8  # distinct values needed to judge the shape of a distribution
_ORDINARY = NO - {"f"} | {"none", "normal", "benign", "legit", "legitimate", "licit", "ham", "ok"}
_ORDINARY |= {"active", "retained", "stayed", "healthy", "genuine", "human", "real", "control"}


def class_target(codes: Array, names: Sequence[str], column: str) -> Target:
    """Build a binary or multiclass target. `codes` index `names`, with -1 for no label."""
    if len(names) < 2:
        found = f"only the class {names[0]!r}" if names else "no labels"
        raise InputError(f"label {column!r} has {found}; at least two classes are needed")
    codes = codes.astype(np.int64)
    if len(names) == 2 and _is_positive(names[0], names[1]):
        names, codes = names[::-1], np.where(codes < 0, -1, 1 - codes)
    kind: str = "binary" if len(names) == 2 else "multiclass"
    return Target(kind, codes, codes >= 0, tuple(names), column)


def without_classes(target: Target, dropped: Array) -> Target:
    """Remove the classes marked in `dropped`, whose nodes become unlabelled."""
    if not dropped.any():
        return target
    renumbered = np.append(np.where(dropped, -1, np.cumsum(~dropped) - 1), -1)
    names = [name for name, is_dropped in zip(target.names, dropped, strict=True) if not is_dropped]
    return class_target(renumbered[target.values], names, target.column)


def as_task(target: Target, task: str | None) -> Target:
    """Give a target of classes the kind that `--task` asks for."""
    if task == "binary" and len(target.names) > 2:
        shown = ", ".join(map(repr, target.names[:5]))
        raise InputError(
            f"--task binary needs two classes; {target.column!r} has {len(target.names)}: {shown}"
        )
    return replace(target, kind=task or target.kind)


def numeric_target(numbers: Array, column: str) -> Target:
    labelled = ~np.isnan(numbers)
    with np.errstate(over="ignore"):
        values = np.where(labelled, numbers, 0).astype(np.float32)
    if not np.isfinite(values).all():
        raise InputError(f"label {column!r} holds {values[np.isinf(values)][0]}, not a number")
    known = numbers[labelled]
    if len(np.unique(known)) < 2:
        raise InputError(f"label {column!r} has fewer than two different values")
    if needs_float64(known.mean(), known.std()):
        values = np.where(labelled, numbers, 0).astype(np.float64)
    return Target("numeric", values, labelled, (column,), column)


def multilabel_target(flags: Array, names: Sequence[str], column: str) -> Target:
    """Build a multilabel target from 0/1 `flags` [N, K]. A row with a NaN is unlabelled."""
    labelled = np.asarray(~np.isnan(flags).any(axis=1))
    values = np.where(labelled[:, None], flags, 0).astype(np.float32)
    if not values.any():
        raise InputError(f"no node has any of the labels in {column!r}")
    return Target("multilabel", values, labelled, tuple(names), column)


def are_amounts(numbers: Array, column: str) -> bool:
    """Whether label values are amounts rather than class codes. Raise if they could be either."""
    if (kind := _guess_kind(numbers)) is None:
        values = np.unique(numbers)
        raise InputError(
            f"label {column!r} has {len(values):,} whole numbers from {values[0]:.0f} to "
            f"{values[-1]:.0f}, which could be codes for classes or amounts; "
            "say which with --task multiclass or --task numeric"
        )
    return kind == "amounts"


def target_from_array(
    labels: Array, names: Sequence[str] | None, task: str | None, column: str = "label"
) -> Target:
    """Build a target from class numbers (negative or NaN for none), flags or amounts."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim == 2:
        return _from_matrix(labels.astype(np.float32), names, task, column)
    if labels.ndim != 1 or task == "multilabel":
        task = task or "multiclass"
        raise InputError(f"labels of shape {labels.shape} do not suit --task {task}")
    numbers = labels.astype(np.float64)
    known = ~np.isnan(numbers)
    distinct: Array = np.unique(numbers[known])
    if task is None and names is None and _holds_amounts(labels[known], column):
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
    return class_target(codes, names, column)


def _holds_amounts(labels: Array, column: str) -> bool:
    """As `are_amounts`, but repeated integers from 0 are always classes, as PyG has them."""
    values = np.unique(labels)
    if np.count_nonzero(values < 0) == 1 and (values == np.round(values)).all():
        labels, values = labels[labels >= 0], values[1:]  # it may mean no label
    is_numbered = len(values) and values[0] == 0 and values[-1] < 1.25 * len(values)
    if labels.dtype.kind != "f" and is_numbered and len(values) <= len(labels) / 5:
        return False
    return are_amounts(labels.astype(np.float64), column)


def _from_matrix(
    flags: Array, names: Sequence[str] | None, task: str | None, column: str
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
    return class_target(codes, names, column)


def _is_positive(name: str, other: str) -> bool:
    """Whether `name` is the positive class, judged by words so that test labels play no part."""
    name, other = name.casefold(), other.casefold()
    negated = re.fullmatch(rf"(not?|non|un)[ _-]?{re.escape(name)}", other)
    return (
        bool(negated)
        or (name in YES - {"x"} and other not in YES)
        or (other in _ORDINARY and name not in _ORDINARY and not name.lstrip("-").isdigit())
    )


def _guess_kind(numbers: Array) -> Literal["classes", "amounts"] | None:
    """Guess what the labelled nodes' numbers are. Return None if they could well be either."""
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) <= 2:
        return "classes"
    if (values != np.round(values)).any():
        return "amounts"
    span = values[-1] - values[0] + 1
    tails_off = len(values) >= max(_FEWEST_STEPS, span / 2) and _tails_off(counts)
    if len(values) <= FEW_CLASSES:
        return None if tails_off else "classes"
    if not _repeat(counts):
        return "amounts"
    if values[0] in (0, 1) and span == len(values):
        return "classes" if counts.mean() >= 10 and not tails_off else None
    if tails_off:
        return "amounts"
    # Amounts that repeat so often would fill their range. Codes leave gaps, or start as 101 does.
    low, high = np.quantile(numbers, (0.1, 0.9), method="lower")
    has_gaps = np.count_nonzero((values >= low) & (values <= high)) < (high - low + 1) / 2
    is_numbered = (values[0] == -1 or values[0] % 100 in (0, 1)) and span < 1.25 * len(values)
    return None if has_gaps or is_numbered else "amounts"


def _repeat(counts: Array) -> bool:
    """Whether most nodes share their value with others, apart from a usual one such as 0."""
    others = np.sort(counts)[:-1]
    return bool(others.mean() >= 3 and np.count_nonzero(others == 1) < others.sum() / 4)


def _tails_off(counts: Array) -> bool:
    """Whether the counts run smoothly down to a few nodes at one end, as those of an amount do."""
    end = min(counts[0], counts[-1])
    if end > 3 or counts.max() < 10 * end:
        return False
    heights = np.log(counts)
    return bool(np.square(np.diff(heights)).mean() < heights.var())
