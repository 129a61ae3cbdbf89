"""Reading a `Target` as the `label` and `task` options ask."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gcnlab.data.columns.column import Column
from gcnlab.data.columns.numbers import read_numbers
from gcnlab.data.labels import building
from gcnlab.data.labels import lists as label_lists
from gcnlab.data.labels.building import FEW_CLASSES
from gcnlab.data.labels.unlabelled import Unlabelled
from gcnlab.data.matrices import as_array
from gcnlab.data.raw import Array, Series
from gcnlab.data.reading import Reading, by_node, is_pandas
from gcnlab.data.sources.arrays import read_npy
from gcnlab.data.tables.cells import MISSING_WORDS, is_number
from gcnlab.data.tables.ids import distinct_texts
from gcnlab.data.target import NO, YES, Target
from gcnlab.errors import InputError


def read_target(reading: Reading) -> Target | None:
    raw, options = reading.raw, reading.options
    wanted, unlabelled = options.label, Unlabelled(reading)
    names_own = isinstance(wanted, str) and wanted in ("y", "label", "labels")
    if raw.labels is not None and (wanted is None or names_own):
        target = _from_array(reading, unlabelled, raw.labels, raw.class_names)
    elif wanted is None:
        options.refuse("task", "unlabelled", because="no --label was given")
        return None
    elif isinstance(wanted, str) and wanted.lower().endswith(".npy"):
        path = reading.file("label", wanted)
        target = _from_rows(reading, unlabelled, read_npy(path), path.name)
    elif _names_columns(reading, wanted):
        target = _from_columns(reading, unlabelled, wanted)
    elif is_pandas(wanted) or isinstance(wanted, Mapping):
        target = _from_pandas(reading, unlabelled, wanted)
    else:
        _reserve_namesakes(reading, getattr(wanted, "columns", [getattr(wanted, "name", None)]))
        target = _from_rows(reading, unlabelled, as_array(wanted, "label"), "label")
    if target.has_classes:
        target = building.without_classes(target, unlabelled.marks(target.names))
        target = unlabelled.without_unsplit_classes(target)
        unlabelled.ask_about(target.names, target.column, could_be_classes=True)
        target = building.as_task(target, options.task)
    unlabelled.require_met(target.column)
    raw.decisions["task"] = target.kind
    if options.task is None and target.kind == "multiclass":
        sizes = target.sizes()
        if len(sizes) > FEW_CLASSES and np.count_nonzero(sizes == 1) > 0.9 * sizes.sum():
            raise InputError(
                f"label {target.column!r} has {len(sizes):,} different values in {sizes.sum():,} "
                "nodes, so it names nodes rather than classes; choose another --label"
            )
    return target


def _names_columns(reading: Reading, wanted: Any) -> bool:
    if isinstance(wanted, list | tuple):
        names = reading.column_names
        one_for_each_node = len(wanted) == reading.raw.num_nodes
        return len(wanted) <= len(names) and (not one_for_each_node or wanted[0] in names)
    return isinstance(wanted, str | int)


def _reserve_namesakes(reading: Reading, names: Iterable[Any]) -> None:
    """Keep columns named like the given labels out of the features, except the id column."""
    for name in set(names) & set(reading.column_names) - {reading.raw.id_column}:
        reading.reserve(name, "label", "the given labels have its name")


def _from_pandas(reading: Reading, unlabelled: Unlabelled, value: Any) -> Target:
    import pandas as pd

    if isinstance(value, Mapping):
        value = pd.Series(value).rename_axis("id")
    frame, rows = by_node(reading, value, "label")
    _reserve_namesakes(reading, frame.columns)
    labels = frame.to_numpy()
    if labels.shape[1] == 1:
        return _from_rows(reading, unlabelled, labels[:, 0], "label", rows)
    target = _from_rows(reading, unlabelled, labels, "label", rows)
    return replace(target, names=tuple(frame.columns[int(name)] for name in target.names))


def _from_rows(
    reading: Reading, unlabelled: Unlabelled, labels: Array, origin: str, rows: Array | None = None
) -> Target:
    if rows is None:
        rows = reading.rows_by_position(len(np.atleast_1d(labels)), origin)
    aligned = labels[rows]
    if (rows < 0).any():
        aligned = aligned.astype(np.float64 if labels.dtype.kind in "biuf" else object)
        aligned[rows < 0] = np.nan
    return _from_array(reading, unlabelled, aligned, None)


def _from_array(
    reading: Reading, unlabelled: Unlabelled, labels: Array, names: tuple[str, ...] | None
) -> Target:
    if labels.dtype.kind in "biuf":
        if (marked := unlabelled.marks(labels)).any():
            labels, names = _without(labels, names, marked)
        return building.target_from_array(labels, names, reading.options.task)
    if labels.ndim != 1:
        raise InputError(f"text labels must be one for each node, not of shape {labels.shape}")
    import pandas as pd

    return _from_column(reading, unlabelled, pd.Series(labels, name="label", dtype=object))


def _without(
    labels: Array, names: tuple[str, ...] | None, marked: Array
) -> tuple[Array, tuple[str, ...] | None]:
    """Replace the marked labels by NaN, and renumber the classes if they have names."""
    if names is None or marked.size > len(marked):
        return np.where(marked, np.nan, labels), names
    gone = np.unique(labels[marked & (labels >= 0)])
    kept = tuple(name for code, name in enumerate(names) if code not in gone)
    return np.where(marked, np.nan, labels - gone.searchsorted(labels)), kept


def _from_columns(reading: Reading, unlabelled: Unlabelled, wanted: Any) -> Target:
    names = list(dict.fromkeys(reading.find(n, "--label") for n in reading.column_list(wanted)))
    if not names:
        raise InputError("--label names no column")
    for name in names:
        reading.reserve(name, "label", "given as --label")
    reading.raw.decisions["label"] = names if names[1:] else names[0]
    if len(names) == 1:
        return _from_column(reading, unlabelled, reading.frame[names[0]])
    names.sort()
    flags = np.column_stack([_flags(reading, unlabelled, reading.frame[name]) for name in names])
    ticked = ~(flags == 0).any(axis=0)  # a column of ticks leaves its noes empty
    flags[np.isnan(flags) & ticked & ~np.isnan(flags).all(axis=1, keepdims=True)] = 0
    empty = np.isnan(flags)
    partly = np.flatnonzero(empty.any(axis=1) & ~empty.all(axis=1))
    reading.note("partial_labels", "nodes with only some labels filled in, unlabelled", partly)
    task = reading.options.task or "multilabel"
    return building.target_from_array(flags, names, task, ",".join(names))


def _flags(reading: Reading, unlabelled: Unlabelled, series: Series) -> Array:
    """Read one of several label columns as 1, 0, or NaN for no label."""
    column = Column.of(series, reading.raw.node_origin)
    texts = column.texts
    meaning = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
    meaning |= dict.fromkeys(MISSING_WORDS, np.nan)
    meaning |= {text.lower(): np.nan for text in texts[unlabelled.marks(texts)]}
    is_stray = np.array([text.lower() not in meaning for text in texts], bool)
    strays = sorted(set(texts[is_stray]))
    unlabelled.ask_about([*strays, "yes", "no"], column.name, could_be_classes=False)
    column.refuse(is_stray, "is not yes or no, as several label columns must be")
    return column.by_row(np.array([meaning[text.lower()] for text in texts]))


def _from_column(reading: Reading, unlabelled: Unlabelled, series: Series) -> Target:
    task, name = reading.options.task, str(series.name)
    series = label_lists.spelled_out(series)
    codes, texts = distinct_texts(series)
    if (marked := unlabelled.marks(texts)).any():
        series = series.astype(object).mask(np.append(marked, False)[codes])
        codes, texts = distinct_texts(series)
    if not texts:
        raise InputError(f"label {name!r} is empty in every row of {reading.raw.node_origin}")
    real = [text for text in texts if text.lower() not in MISSING_WORDS]
    numerals = [text for text in real if is_number(text)]
    if task == "numeric" or (task is None and _could_be_amounts(real, numerals)):
        unlabelled.ask_about(real, name, could_be_classes=False)
        if task is None and label_lists.are_lists(real):
            lists = zip(real, label_lists.split_lists(real), strict=True)
            example = next(text for text, items in lists if len(items) > 1)
            raise InputError(
                f"label {name!r}: {example!r} could be a number or a list; "
                "say which with --task numeric or --task multilabel"
            )
        # This raises on a stray word, which must not turn amounts into classes.
        numbers = read_numbers(series, origin=reading.raw.node_origin)
        if task == "numeric" or building.are_amounts(numbers[~np.isnan(numbers)], name):
            return building.numeric_target(numbers, name)
    if task == "multilabel" or (task is None and label_lists.are_lists(texts)):
        unlabelled.ask_about(texts, name, could_be_classes=True)
        return label_lists.to_target(series, codes >= 0)

    if real and all(text in numerals or text.lower() in YES | NO for text in real):
        place = {text: code for code, text in enumerate(real)}
        recoded = np.array([*(place.get(text, -1) for text in texts), -1])[codes]
        message = f"labels in {name!r} that say 'no value', read as unlabelled"
        reading.note("missing_labels", message, np.flatnonzero((recoded < 0) & (codes >= 0)))
        codes, texts = recoded, real
    spellings = Counter(text.casefold() for text in texts)
    doubtful = [t for t in texts if spellings[t.casefold()] > 1 or t.lower() in MISSING_WORDS]
    if doubtful:
        shown = ", ".join(map(repr, doubtful[:6]))
        reading.note("doubtful_labels", f"in {name!r}, kept as classes as typed: {shown}")
    return building.class_target(codes, texts, name)


def _could_be_amounts(real: list[str], numerals: list[str]) -> bool:
    if len(numerals) < 0.9 * len(real) or len(real) <= 2:
        return False
    if any(re.match(r"0\d", text) for text in numerals):  # codes, such as postcodes
        return False
    are_few_codes = len(real) <= FEW_CLASSES and all(re.fullmatch(r"-?\d+", t) for t in numerals)
    return len(numerals) == len(real) or not are_few_codes
