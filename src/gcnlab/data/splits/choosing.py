"""Choosing the splits that the `split`, `group`, `time` and `inductive` options ask for."""

import re
from dataclasses import replace

import numpy as np

from gcnlab.data.raw import Array, Split
from gcnlab.data.reading import Reading
from gcnlab.data.splits import splitters as splits
from gcnlab.data.splits.folds import DEFAULT_FOLDS, MOST_FOLDS, Folds
from gcnlab.data.splits.given import column_splits, given_splits
from gcnlab.data.splits.groups import require_enough, require_together
from gcnlab.data.splits.splitters import DEFAULT_SHARES, DrawnSplits, FixedSplits, Shares, Splitter
from gcnlab.data.target import Target
from gcnlab.errors import InputError

_PER_CLASS = re.compile(r"per[-_ ]?class[:= ]*(?:(\d+)(?:,(\d+))?)?", re.IGNORECASE)
_FOLDS = re.compile(r"(\d{1,9})[-_ ]?folds?(?:[-_ ]?cv)?")
_SHARES = re.compile(r"[\d.%\s]+([/,:][\d.%\s]+)+")


def choose_splits(
    reading: Reading, target: Target | None, times: Array | None = None, groups: Array | None = None
) -> Splitter | None:
    """Return the splits that the options ask for, or a split by the nodes' `times` if given.

    `groups` gives each node's first node among those that must stay together.
    """
    options = reading.options
    own = reading.raw.splits or column_splits(reading)
    if target is None:
        if isinstance(options.split, str | int) and not is_rule(str(options.split)):
            given_splits(reading, options.split)  # so that a split column is no feature
        return None

    if times is not None:
        chosen: Splitter = _by_time(reading, target, times)
    elif _draws(options.split, has_own=bool(own)):
        return drawn_splits(reading, target, groups)
    else:
        chosen = _given(reading, target, own, groups)
    options.refuse("split_seed", because=f"the test part is not drawn ({chosen.description})")
    return _with_seen_nodes(reading, chosen, times)


def drawn_splits(reading: Reading, target: Target, groups: Array | None) -> Splitter:
    """Draw the folds or the hold-out that `--split` asks for, keeping each group together."""
    options, decisions = reading.options, reading.raw.decisions
    text, seed = rule_text(options.split) or f"{DEFAULT_FOLDS}-fold", options.split_seed
    decisions["split_seed"] = seed
    match = _FOLDS.fullmatch(text)
    count = int(match[1]) if match else 3
    if not 2 <= count <= MOST_FOLDS:
        raise InputError(f"--split {text} must have from 2 to {MOST_FOLDS} folds")
    if groups is not None and options.group is not None:
        require_enough(reading, groups, target, max(count, 3), f"--split {text}")

    if match:
        decisions["split"] = f"{count}-fold"
        folds = Folds.of(target, count, seed, groups)
        return replace(folds, hides_among=reading.raw.num_nodes if options.inductive else 0)
    if groups is None:
        return _with_seen_nodes(reading, _hold_out(reading, target, text), None)
    is_first = groups == np.arange(len(groups))
    of_groups = _hold_out(reading, replace(target, labelled=target.labelled & is_first), text)
    return _with_seen_nodes(reading, splits.GroupedSplits(of_groups, groups), None)


def _draws(wanted: object, has_own: bool) -> bool:
    text = rule_text(wanted)
    return not has_own if wanted is None else text != "own" and is_rule(text)


def _with_seen_nodes(reading: Reading, chosen: Splitter, times: Array | None) -> Splitter:
    options = reading.options
    if times is None and not options.inductive:
        return chosen

    # Encoders are fitted once, so every run must hold out the same nodes.
    split = chosen.draw(0, options.split_seed)
    several = chosen.given > 1
    description = f"the first of {chosen.description}" if several else chosen.description
    seen = np.ones(reading.raw.num_nodes, bool)
    seen[split.valid] = seen[split.test] = False
    if times is not None:
        seen &= times <= times[split.train].max()
    return FixedSplits(description, (split,), np.flatnonzero(seen))


def _by_time(reading: Reading, target: Target, times: Array) -> FixedSplits:
    shares = given_shares(reading, DEFAULT_SHARES, "--time")
    undated = np.flatnonzero(target.labelled & np.isnan(times))
    reading.note("no_time", "labelled nodes without a time, left out of the split", undated)
    name = re.split(r"[/\\]", reading.raw.decisions.get("time", "time"))[-1]
    return splits.by_time(times, target.labelled, shares, name)


def _hold_out(reading: Reading, target: Target, text: str) -> DrawnSplits:
    seed = reading.options.split_seed
    if shares := parse_shares(text):
        reading.raw.decisions["split"] = splits.shares_text(shares)
        return splits.stratified(target, shares, seed)
    match = _PER_CLASS.fullmatch(text)
    assert match is not None
    train, valid = int(match[1] or 20), match[2] and int(match[2])
    if train < 1 or valid == 0:
        raise InputError(f"--split {reading.options.split} leaves a part empty")
    return splits.per_class(target, train, valid or None, seed)


def _given(
    reading: Reading, target: Target, own: tuple[Split, ...], groups: Array | None
) -> Splitter:
    wanted = reading.options.split
    if wanted is None or rule_text(wanted) == "own":
        if not own:
            raise InputError(f"--split own cannot act: {reading.raw.name} has no split of its own")
        reading.raw.decisions["split"] = "own"
        given, name = own, f"{len(own)} own splits" if own[1:] else "own split"
    else:
        given, origin = given_splits(reading, wanted)
        name = f"from {origin}"
    if groups is not None:
        for split in given:
            require_together(reading, groups, split, name)
    return _checked(reading, given, target, name)


def given_shares(reading: Reading, usual: Shares, cause: str) -> Shares:
    """Read `--split` as shares, since the option `cause` allows no other form."""
    text = rule_text(reading.options.split)
    if reading.options.split is not None and not _SHARES.fullmatch(text):
        raise InputError(f"with {cause}, --split can only give shares, such as 70/15/15")
    shares = parse_shares(text) or usual
    reading.raw.decisions["split"] = splits.shares_text(shares)
    return shares


def rule_text(split: object) -> str:
    """Return the `split` option as lower-case text, or "" if it is neither text nor shares."""
    if isinstance(split, tuple | list) and all(isinstance(v, int | float) for v in split):
        return "/".join(map(str, split))
    return split.strip().lower() if isinstance(split, str) else ""


def is_rule(text: str) -> bool:
    text = text.strip().lower()
    rules = _PER_CLASS, _FOLDS
    return text == "own" or bool(parse_shares(text)) or any(rule.fullmatch(text) for rule in rules)


def parse_shares(text: str) -> Shares | None:
    if text in ("stratified", "random"):
        return DEFAULT_SHARES
    if not _SHARES.fullmatch(text):
        return None
    try:
        train, valid, test = (float(part) for part in re.split("[/,:]", text.replace("%", "")))
    except ValueError:
        train = valid = test = 0
    total = train + valid + test
    if min(train, valid, test) <= 0 or not np.isclose(total, (1, 100), rtol=0.011).any():
        raise InputError(f"--split {text} must be three shares that add up to 100, as in 80/10/10")
    return round(train / total, 9), round(valid / total, 9), round(test / total, 9)


def _checked(reading: Reading, given: tuple[Split, ...], target: Target, name: str) -> Splitter:
    """Check that the given splits' parts are disjoint, and drop their unlabelled nodes."""
    kept, unlabelled = [], np.zeros(len(target.labelled), bool)
    for split in given:
        uses = np.bincount(np.concatenate(split.parts), minlength=len(unlabelled))
        if uses.max() > 1:
            node = reading.id_at(int(uses.argmax()))
            raise InputError(f"{name}: node {node} is in more than one of train, valid and test")
        unlabelled |= (uses > 0) & ~target.labelled
        kept.append(Split(*(part[target.labelled[part]] for part in split.parts)))
        for part in ("train", "test"):
            if not len(getattr(kept[-1], part)):
                raise InputError(
                    f"{name}: no labelled node is in the {part} part; "
                    "--split 5-fold draws new splits"
                )
    message = "nodes in the split that have no label, left out of it"
    reading.note("unlabelled_in_split", message, np.flatnonzero(unlabelled))
    if len(kept) == 1 and not len(kept[0].valid):
        return splits.with_drawn_validation(name, kept[0], target)
    return FixedSplits(name, tuple(kept))
