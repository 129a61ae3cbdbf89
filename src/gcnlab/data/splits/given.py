"""Splits that the user supplies: node columns, a table, an npz file, or arrays."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np

from gcnlab.data.columns.column import Column
from gcnlab.data.names import find_column
from gcnlab.data.raw import Array, Series, Split
from gcnlab.data.reading import Reading, by_node, is_pandas, node_mask
from gcnlab.data.sources.arrays import PART_WORDS, Npz, part_keys, read_splits
from gcnlab.data.splits.splitters import from_parts
from gcnlab.data.tables.ids import distinct, spell_ids
from gcnlab.data.tables.sources import read_table
from gcnlab.data.target import NO, YES
from gcnlab.errors import InputError, unknown
from gcnlab.files import absolute

_UNUSED = {"", "none", "unused", "unlabelled", "unlabeled", "-", "na", "n/a"}
_RULES = ("own", "5-fold", "stratified", "per-class:20")


def column_splits(reading: Reading) -> tuple[Split, ...]:
    """Find splits in the node columns without `--split`. Such columns never become features."""
    frame, found = reading.frame, []
    taken = {*reading.columns, *(reading.options.roles or ())}
    free = [name for name in reading.column_names if name not in taken]
    for name in free:
        if _could_name_parts(frame[name]):
            parts = [PART_WORDS.get(word) for word in _words(frame[name]) if word not in _UNUSED]
            # Allow a few typos here, so that they are refused and the column is no feature.
            few_typos = parts.count(None) <= max(1, len(parts) // 20)
            if name.lower() == "split" or (few_typos and {0, 2} <= set(parts)):
                reading.reserve(name, "split", "it holds train, valid and test")
                found.append(from_parts(row_parts(frame[name], reading.raw.node_origin)))
    keys = part_keys(free)
    masks = {key: _words(frame[key]) for key in keys if key}
    if keys[0] and len(masks) > 1 and all(set(m) <= YES | NO | {""} for m in masks.values()):
        for name in masks:
            reading.reserve(name, "split", "it marks one part of the split")
        flags = {name: np.isin(mask, list(YES)) for name, mask in masks.items()}
        found += read_splits(flags, len(frame), reading.raw.node_origin)
    return tuple(found)


def given_splits(reading: Reading, wanted: Any) -> tuple[tuple[Split, ...], str]:
    """Read the splits that `wanted` names or holds, and say where they came from."""
    if isinstance(wanted, Split):
        wanted = vars(wanted)
    if isinstance(wanted, Mapping):
        arrays = {str(key): part for key, part in wanted.items()}
        return _from_arrays(reading, arrays, "the given arrays"), "the given arrays"
    if isinstance(wanted, str) and wanted not in reading.column_names:
        path = absolute(wanted)
        if path.suffix.lower() == ".npz":
            return _from_arrays(reading, Npz(reading.file("split", wanted)), path.name), path.name
        if path.suffix or path.is_file():
            return _from_table(reading, str(reading.file("split", wanted)), path.name), path.name
        if reading.frame is None:
            raise unknown("split", wanted, _RULES)
    if hasattr(wanted, "columns"):
        return _from_table(reading, wanted, "the split table"), "the split table"
    if is_pandas(wanted):
        frame, rows = by_node(reading, wanted, "split")
        parts = row_parts(frame.iloc[:, 0], "split")
        return (from_parts(np.append(parts, -1)[rows]),), "the given series"
    if not isinstance(wanted, str | int):
        raise InputError("split must be a rule, a column, a file, or a dict of train, valid, test")
    name = reading.raw.decisions["split"] = reading.find(wanted, "--split")
    reading.reserve(name, "split", "given as --split")
    return (from_parts(row_parts(reading.frame[name], reading.raw.node_origin)),), f"column {name}"


def _from_arrays(reading: Reading, arrays: Mapping[str, Any], origin: str) -> tuple[Split, ...]:
    keys = [key for key in part_keys(list(arrays)) if key]
    parts = {key: np.asarray(arrays[key]) for key in keys}
    masks = {key: node_mask(reading, arrays[key], f"split {key!r}") for key in keys}
    if marked := {key: mask for key, mask in masks.items() if mask is not None}:
        if len(marked) < len(keys):
            raise InputError("give every part of the split in one form: masks, positions or ids")
        parts, rows = marked, np.arange(reading.raw.num_nodes)
    elif _lists_ids(parts):
        rows = reading.rows_by_id(np.concatenate(list(parts.values())), origin)
        owner = np.repeat(np.arange(len(keys)), [len(part) for part in parts.values()])
        parts = {key: (rows >= 0) & (owner[rows] == place) for place, key in enumerate(keys)}
        rows = np.arange(len(rows))
    else:
        named = None  # the node numbers, unless the parts are masks
        if parts and all(part.dtype.kind in "iu" for part in parts.values()):
            numbers = np.concatenate([part.reshape(-1) for part in parts.values()])
            named = numbers if numbers.max(initial=0) > 1 else None
        rows = reading.rows_by_position(None, origin, named)
    found = read_splits(parts, int(rows.max()) + 1, origin)
    if not found:
        names = ", ".join(arrays) or "nothing"
        raise InputError(f"{origin} needs arrays named train, valid and test, but has {names}")
    return tuple(Split(*(np.flatnonzero(np.isin(rows, p)) for p in s.parts)) for s in found)


def _lists_ids(parts: Mapping[str, Array]) -> bool:
    """Whether the parts list text ids. Empty lists are ignored, since NumPy calls them floats."""
    filled = [part for part in parts.values() if part.size] or list(parts.values())
    return bool(filled) and all(part.dtype.kind in "UO" for part in filled)


def _from_table(reading: Reading, source: Any, origin: str) -> tuple[Split, ...]:
    options = reading.options
    table = read_table(source, what="split", encoding=options.encoding, header=options.header)
    names = list(table.columns)
    part_columns = [name for name in names if _could_name_parts(table[name])]
    others = [name for name in names if name not in part_columns]
    if not part_columns or not others:
        raise InputError(f"{origin} needs a column of ids and one that says train, valid or test")
    key = find_column(others, reading.raw.id_column, origin=origin) if others[1:] else others[0]
    rows = reading.rows_by_id(table[key], origin)
    return tuple(
        from_parts(np.where(rows >= 0, row_parts(table[name], origin)[rows], -1))
        for name in part_columns
    )


def _could_name_parts(series: Series) -> bool:
    """Whether the first filled cells name parts. A table may be too wide to read them all."""
    if series.dtype.kind != "O":
        return False
    words = (cell.strip().lower() for cell in np.asarray(series) if isinstance(cell, str))
    first = list(islice((word for word in words if word not in _UNUSED), 20))
    return 2 * sum(word in PART_WORDS for word in first) > len(first)


def _words(series: Series) -> Array:
    codes, values = distinct(series)
    return np.array([*(text.lower() for text in spell_ids(values)), ""], object)[codes]


def row_parts(series: Series, origin: str) -> Array:
    """Read a split column as 0 for train, 1 for valid, 2 for test and -1 for none."""
    column = Column.of(series, origin)
    words = [text.lower() for text in column.texts]
    is_stray = np.array([word not in PART_WORDS and word not in _UNUSED for word in words], bool)
    column.refuse(is_stray, "is not train, valid or test")
    return column.by_row(np.array([PART_WORDS.get(word, -1) for word in words], np.int64), -1)
