"""Deciding whether sources and targets share their ids, or user 1 and item 1 are two nodes."""

import re

import numpy as np

from gcnlab.data.edges.keys import pair_keys, places_among
from gcnlab.data.edges.sides import is_bipartite_either_way
from gcnlab.data.names import ID_WORDS, SOURCE_WORDS, TARGET_WORDS, name_words, quoted
from gcnlab.data.raw import Array, Note, RawGraph
from gcnlab.data.tables.graph import with_empty_rows
from gcnlab.errors import InputError

# Words for the two ends of an edge between nodes of one kind.
_ROLES = SOURCE_WORDS | TARGET_WORDS | {"node", "vertex", "subject", "object", "in", "out"}
_ROLES |= {"parent", "child", "friend", "neighbor", "neighbour", "peer", "partner", "contact"}
_ROLES |= {"winner", "loser", "home", "away", "other", "follower", "followee", "followed"}
# Words that do not say what a column's nodes are.
_FILLERS = ID_WORDS | {"col", "column", "var", "unnamed", "index", "key", "name", "code", "no"}
_FILLERS |= {"number", "left", "right", "first", "second"}


def settle_id_spaces(raw: RawGraph, bipartite: bool | None) -> None:
    """Give sources and targets separate nodes where their ids are separate, or ask if in doubt."""
    apart = raw.numbered_apart if bipartite is None else bipartite
    if apart is False or raw.published or not (raw.numbered_apart or "source" in raw.decisions):
        return
    names = raw.decisions.get("source", "source"), raw.decisions.get("target", "target")
    shared = np.flatnonzero(raw.node_mask(raw.source) & raw.node_mask(raw.target))
    if not len(shared):
        raw.numbered_apart = bool(apart) or name_different_things(*names)
        return
    evidence = None if apart else _evidence_of_two_kinds(raw, names, shared)
    if not (apart or evidence):
        return
    if not raw.numbered_apart and is_bipartite_either_way(raw, len(shared)):
        return
    if not apart:
        raise InputError(
            f"{raw.edge_origin}: the id {raw.id_texts[shared[0]]!r} is in both columns "
            f"{quoted(names)} ({len(shared):,} ids are), but {evidence}. Say --bipartite if these "
            "are different things with separate ids, or --no-bipartite if an id means one node"
        )
    _separate(raw, names)


def name_different_things(first: str, second: str) -> bool:
    """Whether two names are of different kinds, as `user_id` and `movieId` are.

    The names `user_1` and `user_2` are not, and nor are `payer` and `payee`.
    """
    nouns = _noun(first), _noun(second)
    return all(nouns) and nouns[0] != nouns[1]


def _noun(name: str) -> str:
    """Return the stem of a name's last informative word: `product` for `reviewed_product_id`."""
    words = (word for word in name_words(name) if word not in _ROLES | _FILLERS)
    stems = [re.sub(r"(ids?|ing|e[der]|or|s)$", "", word) for word in words if word.isalpha()]
    return next((stem for stem in reversed(stems) if len(stem) > 1), "")


def _name_one_kind(first: str, second: str) -> bool:
    """Whether the names say that both ends are of one kind, as `from` and `to` do."""
    words = [set(name_words(name)) for name in (first, second)]
    is_telling = all(own & (_ROLES | ID_WORDS) for own in words) or bool(_noun(first))
    return is_telling and _noun(first) == _noun(second)


def _evidence_of_two_kinds(raw: RawGraph, names: tuple[str, str], shared: Array) -> str | None:
    """Describe the evidence that sources and targets are different things, or return None."""
    differ = name_different_things(*names)
    if not differ and _name_one_kind(*names):
        return None
    sample = raw.id_texts[shared[:: len(shared) // 100 + 1]]
    numbered = all(text.isdecimal() for text in sample)
    if not (differ or (numbered and _ranges_differ(raw))):
        return None
    pairs = _Pairs(raw)
    if pairs.are_mutual():
        return None
    many_shared = len(shared) > 0.2 * min(len(np.unique(end)) for end in pairs.ends)
    if not differ:
        is_sorted = many_shared and pairs.are_ordered()
        if is_sorted or pairs.loops_defy_chance() or _sparse_ids_recur(raw, shared):
            return None
        spans = [" to ".join(raw.id_texts[[end.min(), end.max()]]) for end in pairs.ends]
        return f"one column runs from {spans[0]} and the other from {spans[1]}"
    if not numbered and many_shared and not pairs.loops:
        return None  # so many names are no coincidence
    return "the columns' names differ"


def _ranges_differ(raw: RawGraph) -> bool:
    """Whether many of one end's ids lie outside the other's range. Nodes are ordered by id."""
    for end, other in ((raw.source, raw.target), (raw.target, raw.source)):
        nodes = np.flatnonzero(raw.node_mask(end))
        outside = np.count_nonzero((nodes < other.min()) | (nodes > other.max()))
        if outside >= max(5, 0.05 * len(nodes)):
            return True
    return False


def _sparse_ids_recur(raw: RawGraph, shared: Array) -> bool:
    """Whether far more ids are shared than two numberings with so many gaps would share."""
    low, high = raw.id_texts[shared[[0, -1]]]
    if not (low.isdecimal() and high.isdecimal()):
        return True
    within = slice(shared[0], shared[-1] + 1)
    sources, targets = (int(raw.node_mask(end)[within].sum()) for end in (raw.source, raw.target))
    return len(shared) > 3 * sources * targets / (abs(int(high) - int(low)) + 1) + 8


class _Pairs:
    """The distinct edges, compared with edges whose two ends are drawn independently."""

    def __init__(self, raw: RawGraph) -> None:
        ends = raw.ends
        self._keys, first = np.unique(pair_keys(ends, directed=True), return_index=True)
        self.ends = ends[:, first]
        self._sent, self._received = (np.bincount(e, minlength=raw.num_nodes) for e in self.ends)
        self.loops = int(np.count_nonzero(self.ends[0] == self.ends[1]))

    def _chance(self, sources: Array, targets: Array) -> float:
        """Return the expected number of these pairs that are edges by chance."""
        expected = self._sent[sources] * self._received[targets] / len(self._keys)
        return float(-np.expm1(-expected).sum())

    def are_mutual(self) -> bool:
        """Whether far more edges have a reverse than chance gives."""
        back = self.ends[::-1, self.ends[0] != self.ends[1]]
        found = np.count_nonzero(places_among(pair_keys(back, directed=True), self._keys) >= 0)
        return bool(found > 3 * self._chance(*back) + 8 or found == back.shape[1] > 2)

    def loops_defy_chance(self) -> bool:
        """Whether there are far fewer self loops than chance gives, or else far more."""
        nodes = np.arange(len(self._sent))
        expected = self._chance(nodes, nodes)
        too_few = self.loops < expected / 5 and expected > 5
        return too_few or self.loops > 3 * expected + 8

    def are_ordered(self) -> bool:
        """Whether the smaller id always comes first, or last, and the ranges do not explain it."""
        source, target = self.ends
        rising = (source < target).all()
        if not (rising or (source > target).all()):
            return False
        smaller, larger = (self._sent, self._received) if rising else (self._received, self._sent)
        exceptions_by_chance = smaller @ larger.cumsum().astype(float) / len(source)
        return bool(exceptions_by_chance > 3 or len(source) < 50)


def _separate(raw: RawGraph, names: tuple[str, str]) -> None:
    """Give each end its own nodes. The end without the node table gets the ids `column:id`."""
    ends, ids = [raw.source, raw.target], raw.id_texts
    own = 0 if raw.node_columns is None else _side_of_node_table(raw, names)
    other = 1 - own
    kept = raw.node_mask(ends[own])
    if raw.node_columns is not None:
        has_row = raw.node_columns.index.to_numpy() >= 0
        raw.notes = [note for note in raw.notes if note.kind != "unknown_ids"]
        message = f"ids with no row in {raw.node_origin} were added as featureless nodes"
        raw.note_cases("unknown_ids", message, ids[kept & ~has_row])
        kept |= has_row
    near, far = np.flatnonzero(kept), np.flatnonzero(raw.node_mask(ends[other]))
    prefix = (("source", "target")[other] if names[other].isdecimal() else names[other]) + ":"
    if any(text.startswith(prefix) for text in ids[near]):
        raise InputError(f"{raw.edge_origin}: ids start with {prefix!r}; rename that column")
    ends[own] = near.searchsorted(ends[own]).astype(np.int32)
    ends[other] = (len(near) + far.searchsorted(ends[other])).astype(np.int32)
    raw.source, raw.target = ends
    raw.ids = np.concatenate([ids[near], prefix + ids[far]])
    raw.num_nodes, raw.numbered_apart = len(raw.ids), True
    raw.prefixes = (prefix, "") if own else ("", prefix)
    if raw.node_columns is not None:
        rows = np.append(near, np.full(len(far), -1))
        raw.node_columns = with_empty_rows(raw.node_columns, rows)
    message = f"the ends are numbered apart: {ids[far[0]]!r} in column {names[other]!r} is the node"
    raw.notes.append(Note("numbered_apart", f"{message} {raw.ids[len(near)]!r}"))


def _side_of_node_table(raw: RawGraph, names: tuple[str, str]) -> int:
    """Find the end that the node table describes, by its id column's name or else by its ids."""
    assert raw.node_columns is not None
    named = [name == raw.id_column or _noun(name) == _noun(raw.id_column) != "" for name in names]
    if sum(named) == 1:
        return named.index(True)
    has_row = raw.node_columns.index.to_numpy() >= 0
    used = [raw.node_mask(end) for end in (raw.source, raw.target)]
    shares = [np.mean(side[has_row]) for side in used]
    if max(shares) > 0.9 and min(shares) < 0.8:
        return int(np.argmax(shares))
    raise InputError(
        f"{raw.node_origin} could list the nodes of {names[0]!r} or those of {names[1]!r}; "
        f"rename its column {raw.id_column!r} to the one that it lists"
    )
