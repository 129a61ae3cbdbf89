"""The groups of `--group`: labelled nodes that must lie in the same part of a split."""

import numpy as np

from gcnlab.data.raw import Array, Split
from gcnlab.data.reading import Reading
from gcnlab.data.splits.duplicates import first_connected
from gcnlab.data.tables.ids import distinct, id_text
from gcnlab.data.target import Target
from gcnlab.errors import InputError

_UNEVEN_SHARE = 0.3  # of the labels, in one group


def read_groups(reading: Reading, target: Target | None) -> Array | None:
    """Return, for each node, the first labelled node of its group, or else the node itself."""
    wanted = reading.options.group
    if wanted is None:
        return None
    name = reading.raw.decisions["group"] = reading.find(wanted, "--group")
    reading.reserve(name, "group", "given as --group")
    if target is None:
        return None

    # Joining two groups by mistake costs little, while parting one is a leak.
    codes, values = distinct(id_text(reading.frame[name]))
    texts = np.array([" ".join(value.casefold().split()) for value in values], object)[codes]
    is_empty = texts == ""
    if is_empty[target.labelled].all():
        raise InputError(f"--group {name} cannot act: no labelled node has a value there")
    message = f"labelled nodes with no value in {name!r}, each taken as a group of its own"
    reading.note("no_group", message, np.flatnonzero(target.labelled & is_empty))
    members = np.flatnonzero(target.labelled & ~is_empty)
    _, first, group = np.unique(distinct(texts[members])[0], return_index=True, return_inverse=True)
    leaders = np.arange(len(texts))
    leaders[members] = members[first[group]]
    _note_sizes(reading, name, np.bincount(leaders[target.labelled]))
    return leaders


def _note_sizes(reading: Reading, name: str, sizes: Array) -> None:
    count, largest = np.count_nonzero(sizes), sizes.max()
    message = f"{name!r} makes {count:,} groups, with up to {largest:,} labelled nodes"
    if largest > _UNEVEN_SHARE * sizes.sum():
        message += "; so test parts differ much in size, though each counts the same in a score"
    reading.note("groups", message)


def joined(groups: Array | None, others: Array) -> Array:
    """Merge two groupings, each given as every node's first node."""
    if groups is None:
        return others
    nodes = np.arange(len(groups))
    return first_connected(np.tile(nodes, 2), np.concatenate([groups, others]), len(nodes))


def require_enough(reading: Reading, groups: Array, target: Target, needed: int, why: str) -> None:
    count = len(np.unique(groups[target.labelled]))
    if count < needed:
        raise InputError(
            f"the labelled nodes form {count} group{'s' * (count != 1)} by --group "
            f"{reading.raw.decisions['group']}, but {why} needs {needed} or more"
        )


def require_together(reading: Reading, groups: Array, split: Split, origin: str) -> None:
    """Raise if a given split tests a group that it also trains or validates on."""
    known = groups[np.concatenate([split.train, split.valid])]
    parted = split.test[np.isin(groups[split.test], known)]
    if len(parted):
        name = reading.raw.decisions["group"]
        value = id_text(reading.frame[name])[parted[0]]
        raise InputError(
            f"the split ({origin}) has the {name} {value!r} both in and outside its test part; "
            "--split 5-fold draws folds that keep each group together"
        )
