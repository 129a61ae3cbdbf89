"""Splitting triples, so that a drawn split keeps a triple and its mirror together."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from gcnlab.data.edges.keys import pair_keys, places_among, triple_keys
from gcnlab.data.options import LoadOptions
from gcnlab.data.raw import Array, Note, Split
from gcnlab.data.splits import splitters as splits
from gcnlab.data.splits.choosing import parse_shares, rule_text
from gcnlab.data.splits.duplicates import first_connected
from gcnlab.data.splits.splitters import FixedSplits, GroupedSplits, Splitter
from gcnlab.data.target import Target
from gcnlab.errors import InputError
from gcnlab.problems.triples.files import RawTriples

_SHARES = (0.8, 0.1, 0.1)
# A relation has inverses if this share of its triples has a reverse in other relations.
_MIRRORED = 0.25
# Two relations say the same if this share of the larger one's triples is in both.
_REPEATED = 0.8
_MOST_CROWDING = 32  # triples on a triple's own pair, on average


def twins(rows: Array, entities: int) -> Array:
    """For each triple, a number that it shares only with its reverse in the same relation."""
    ends = np.minimum(rows[0], rows[2]), np.maximum(rows[0], rows[2])
    return np.unique(triple_keys(ends[0], rows[1], ends[1], entities), return_inverse=True)[1]


def mirrors(rows: Array) -> Array:
    """For each triple, a number that it shares with the triples that say the same.

    Those are its reverse in the same relation or in an inverse one, as `child_of` is of
    `parent_of`, and its copy in a relation that repeats its own.
    """
    relations, count = rows[1], rows.shape[1]
    keys = pair_keys(np.hstack([rows[::2], rows[::-2]]), directed=True)
    forth, back = np.unique(keys, return_inverse=True)[1].reshape(2, -1)
    crowding = np.bincount(forth)[forth].sum()
    if crowding > _MOST_CROWDING * count:  # too many to compare, so a pair's triples all stay
        return np.unique(np.minimum(forth, back), return_inverse=True)[1]
    on_pair, on_reverse = (
        sparse.csr_array((np.ones(count, bool), (np.arange(count), pair)), (count, 2 * count))
        for pair in (forth, back)
    )
    reversed_, repeated = (np.stack((on_pair @ m.T).tocoo().coords) for m in (on_reverse, on_pair))
    sizes, entities = np.bincount(relations), int(rows[::2].max()) + 1

    # A reverse that is also stored the same way round only shows that its relation is symmetric.
    first, second = relations[reversed_]
    stored = np.sort(triple_keys(rows[0], relations, rows[2], entities))
    same_way = triple_keys(rows[0, reversed_[0]], second, rows[2, reversed_[0]], entities)
    is_mirror = places_among(same_way, stored) < 0
    mirrored = np.bincount(relations[np.unique(reversed_[0, is_mirror])], minlength=len(sizes))
    is_inverse = is_mirror & (mirrored >= np.maximum(_MIRRORED * sizes, 2))[first]
    _, which, shared = np.unique(pair_keys(relations[repeated], True), False, True, True)
    is_synonym = shared[which] >= np.maximum(_REPEATED * sizes[relations[repeated]].max(axis=0), 2)
    ones, others = np.hstack(
        [reversed_[:, is_inverse | (first == second)], repeated[:, is_synonym]]
    )
    return np.unique(first_connected(ones, others, count), return_inverse=True)[1]


def split_triples(
    raw: RawTriples, rows: Array, parts: Array | None, target: Target, options: LoadOptions
) -> tuple[Splitter, list[Note]]:
    """Splits the distinct triples, with notes on held-out ones that are unusually hard or easy."""
    groups = mirrors(rows)
    chosen = _choose(raw, groups, parts, target, options)
    return chosen, _held_out_notes(raw, rows, groups, chosen.draw(0, 0))


def _choose(
    raw: RawTriples, groups: Array, parts: Array | None, target: Target, options: LoadOptions
) -> Splitter:
    text = rule_text(options.split)
    shares = _SHARES if text in ("stratified", "random") else parse_shares(text)
    has_own = parts is not None and (parts > 0).any()
    is_column = isinstance(options.split, str | int) and options.edges is not None and has_own
    if shares is None and options.split is not None and text != "own" and not is_column:
        raise InputError("for triples, --split takes own, a column, or shares such as 80/10/10")
    if parts is None or not has_own or shares:
        if text == "own":
            raise InputError(f"--split own cannot act: {raw.name} has no split of its own")
        shares = shares or _SHARES
        raw.decisions |= {"split": splits.shares_text(shares), "split_seed": options.split_seed}
        drawn = splits.stratified(_by_group(target, groups), shares, options.split_seed)
        return GroupedSplits(
            replace(drawn, description=f"{splits.shares_text(shares)} by relation"), groups
        )
    options.refuse("split_seed", because="the test part is not drawn (own split)")
    own = splits.from_parts(parts)
    for part in ("train", "test"):
        if not len(getattr(own, part)):
            raise InputError(f"{raw.name} has no {part} triples; --split 80/10/10 draws a split")
    if len(own.valid):
        return FixedSplits("own split", (own,))
    groups = np.unique(4 * groups + parts % 4, return_inverse=True)[1]
    grouped = Split(*(np.unique(groups[part]) for part in vars(own).values()))
    drawn = splits.with_drawn_validation("own split", grouped, _by_group(target, groups))
    return GroupedSplits(drawn, groups)


def _by_group(target: Target, groups: Array) -> Target:
    relations = np.empty(groups.max() + 1, np.int64)
    relations[groups] = target.values
    return replace(target, kind="multiclass", values=relations, labelled=relations >= 0)


def _held_out_notes(raw: RawTriples, rows: Array, groups: Array, split: Split) -> list[Note]:
    held = np.append(split.valid, split.test)
    seen = np.bincount(rows[::2, split.train].ravel(), minlength=len(raw.entities)) > 0
    taught = np.bincount(rows[1, split.train], minlength=len(raw.relations)) > 0
    unseen = raw.entities[~seen]
    message = "entities in no training triple, which start from a zero vector"
    notes = [Note("unseen_entities", message, len(unseen), tuple(unseen[:3]))] * bool(len(unseen))
    for part in ("valid", "test"):
        own = rows[:, getattr(split, part)]
        message = f"{part} triples with such an entity, ranked like the others"
        notes += raw.notes_on(f"unseen_in_{part}", message, own[:, ~seen[own[::2]].all(0)])
    message = "held-out triples of a relation that training lacks"
    notes += raw.notes_on("unseen_relations", message, rows[:, held[~taught[rows[1, held]]]])
    mirrored = held[np.isin(groups[held], groups[split.train])]
    message = "held-out triples whose mirror is in training, which a drawn --split avoids"
    return notes + raw.notes_on("reversed_triples", message, rows[:, mirrored])
