"""Testing whether a single feature gives a node's label away.

The label is cut into *groups*: its classes, its labels, or the halves of its numbers. A feature is
suspect if it sorts the nodes by label, or if it marks much of one group and no one else.
"""

import math
import re

import numpy as np
from scipy.special import gammaln

from gcnlab.data.inspection.leak_candidates import Candidate, shuffled
from gcnlab.data.raw import Array, Matrix
from gcnlab.data.target import Target

_SAMPLE = 5000
_RARE_SAMPLE = 250  # of each group, so that a rare one is seen
_FEWEST_NODES = 20
_MOST_GROUPS = 50
_MOST_LEVELS = 50
_LARGE_CLASS, _LARGE_LABEL = 0.05, 0.005  # as shares of the nodes
_DISORDER = 0.1  # the most changes of label along a feature, as a share of those by chance
_AUC = 0.985
_CORRELATION = 0.99  # of ranks, with a numeric label
# The share of a group that a mark must cover. It is twice that for a group of most nodes.
_COVER_BY_FILLING = 0.1
_COVER_BY_VALUE = 0.25
_COVER_BY_WORD = 0.5
_COVER_OF_TOPIC = 0.8  # one class of many often has a value or a word of its own
_PURITY = 0.95  # of the marked nodes, the share in the group
_ODDS = 50  # how many times as often the group is marked as the rest


class LabelLeaks:
    def __init__(self, target: Target, chance: float) -> None:
        """Sample the labelled nodes. `chance` is the false-alarm rate allowed for one test."""
        self._target, self._log_chance = target, math.log(chance)
        labelled = shuffled(np.flatnonzero(target.labelled))
        groups, self._names = _groups(target, labelled)
        chosen = np.arange(len(labelled)) < _SAMPLE
        for members in (*groups.T, *~groups.T):
            chosen[np.flatnonzero(members)[:_RARE_SAMPLE]] = True
        chosen = shuffled(np.flatnonzero(chosen & (len(labelled) >= _FEWEST_NODES)))
        self.nodes, self._groups = labelled[chosen], groups[chosen].astype(np.float32)
        self._shares = groups.sum(axis=0) / max(len(labelled), 1)
        self._has_topics = target.has_classes and len(target.names) > 2
        self._labels = target.values[self.nodes]
        if target.kind == "numeric":
            self._labels = np.searchsorted(np.sort(self._labels), self._labels)

    def worth_testing(self, nonzero: Matrix) -> Array:
        cover = nonzero.T @ self._groups / self._groups.sum(axis=0)
        is_common = nonzero.sum(axis=0) >= _COVER_BY_FILLING * len(self.nodes)
        return np.asarray(is_common | (cover >= _COVER_BY_FILLING).any(axis=1))

    def evidence(self, feature: Candidate) -> str:
        """Describe what the feature gives away, or return ""."""
        return self._by_order(feature) or self._by_filling(feature) or self._by_value(feature)

    def _by_order(self, feature: Candidate) -> str:
        if feature.is_word and np.mean(feature.values != 0) < _COVER_BY_WORD:
            return ""
        return self._sorts(feature, np.ones(len(self.nodes), bool)) or self._spells_out(feature)

    def _by_filling(self, feature: Candidate) -> str:
        if (filled := feature.filled).all():
            return ""
        return (
            self._marks(filled, "is filled in for", _COVER_BY_FILLING, or_rest=True)
            or self._marks(~filled, "is empty for", _COVER_BY_FILLING)
            or self._sorts(feature, filled, ", where it is filled in")
        )

    def _by_value(self, feature: Candidate) -> str:
        cover: Array | float = _COVER_BY_WORD if feature.is_word else _COVER_BY_VALUE
        if self._has_topics:
            cover = np.where(self._shares < _LARGE_CLASS, np.inf, _COVER_OF_TOPIC)
        if feature.is_word:
            return self._marks(feature.values != 0, "is non-zero for", cover)
        counts = np.bincount(feature.ranks)
        unusual = feature.ranks != counts.argmax()
        found = self._marks(unusual, "differs from its usual value for", cover)
        for level in range(len(counts) if len(counts) <= _MOST_LEVELS else 0):
            found = found or self._marks(feature.ranks == level, "has one value for", cover)
        return found

    def _sorts(self, feature: Candidate, among: Array, remark: str = "") -> str:
        """Test whether nodes that are adjacent in the feature's order share their label."""
        nodes = np.flatnonzero(among)
        if len(nodes) < _FEWEST_NODES:
            return ""
        order = nodes[np.argsort(feature.ranks[nodes], kind="stable")]
        labels, target = self._labels[order], self._target
        whole = f"gives the label {target.column!r} away{remark}"
        if target.kind == "numeric":
            gaps = np.square(np.diff(labels), dtype=np.float64).mean()
            return whole if gaps < 2 * (1 - _CORRELATION**2) * labels.var() else ""
        if target.has_classes and self._is_sorted(labels, _DISORDER):
            return whole
        if feature.is_category and self._has_topics:  # as a region tells one country of many
            return ""

        groups = self._groups[order] > 0
        changes = np.count_nonzero(groups[1:] != groups[:-1], axis=0)
        sizes = groups.sum(axis=0)
        is_large = sizes >= len(order) * (_LARGE_CLASS if target.has_classes else _LARGE_LABEL)
        for group in np.flatnonzero(is_large & (changes <= 2 + _DISORDER * sizes)):
            if self._is_sorted(groups[:, group].astype(np.int64), _DISORDER / 2):
                return f"gives away which nodes are {self._names[group]}{remark}"
        if feature.is_category or self._has_topics:
            return ""
        return self._ranks_first(feature.ranks[order], groups, remark)

    def _is_sorted(self, classes: Array, disorder: float) -> bool:
        sizes = np.bincount(classes)
        sizes, count = sizes[sizes > 0], len(classes)
        changes, unavoidable = int(np.count_nonzero(np.diff(classes))), len(sizes) - 1
        by_chance = count - sizes @ sizes / count
        if not unavoidable or changes - unavoidable > disorder * (by_chance - unavoidable):
            return False
        # Of all sequences with these class sizes, at most so many have as few changes: each
        # change has its next class, and a place unless it ends a class.
        as_sorted = math.log(len(sizes)) + changes * math.log(unavoidable)
        as_sorted += _log_choose(count, changes - unavoidable)
        return bool(as_sorted - gammaln(count + 1) + gammaln(sizes + 1).sum() < self._log_chance)

    def _ranks_first(self, ranks: Array, groups: Array, remark: str) -> str:
        """Test each group's ROC AUC, less its standard error. `ranks` must be ascending."""
        places = (ranks.searchsorted(ranks, "left") + ranks.searchsorted(ranks, "right") - 1) / 2
        for group, members in enumerate(groups.T):
            inside, outside = int(members.sum()), int((~members).sum())
            if not inside or not outside:
                continue
            auc = (places[members].mean() - (inside - 1) / 2) / outside
            auc = max(auc, 1 - auc)
            error = math.sqrt(max(auc * (1 - auc), 0) / min(inside, outside)) / 2
            z = (auc - 0.5) / math.sqrt((len(ranks) + 1) / (12 * inside * outside))
            if auc - error >= _AUC and -z * z / 2 < self._log_chance:
                name = self._names[group]
                return f"alone tells which nodes are {name}, with a ROC AUC of {auc:.3f}{remark}"
        return ""

    def _marks(
        self, marked: Array, how: str, least_cover: Array | float, or_rest: bool = False
    ) -> str:
        """Test whether the marked nodes are much of one group, and hardly anyone else.

        With `or_rest`, all the nodes outside a class count as a group too.
        """
        count, total = int(marked.sum()), len(marked)
        hits, sizes = marked.astype(np.float32) @ self._groups, self._groups.sum(axis=0)
        shares, names = self._shares, self._names
        if or_rest:
            hits, sizes = np.append(hits, count - hits), np.append(sizes, total - sizes)
            shares, names = np.append(shares, 1 - shares), names + [f"not {n}" for n in names]
        cover, stray = hits / sizes, (count - hits) / (total - sizes)
        is_wide = cover >= least_cover * np.where(shares > 0.6, 2, 1)
        is_pure = cover * shares >= _PURITY * (cover * shares + stray * (1 - shares))
        for group in np.flatnonzero(is_wide & is_pure & (cover >= _ODDS * stray)):
            hit, size = int(hits[group]), int(sizes[group])
            ways = _log_choose(size, hit) + _log_choose(total - size, count - hit)
            if ways - _log_choose(total, count) < self._log_chance:
                others = "hardly anyone" if hit < count else "nobody"
                return (
                    f"{how} {cover[group]:.0%} of the nodes that are {names[group]}, "
                    f"and for {others} else"
                )
        return ""

    def _spells_out(self, feature: Candidate) -> str:
        """Test whether free text mostly names its node's class, and no other."""
        target = self._target
        if not feature.is_text or not target.has_classes or len(target.names) > 100:
            return ""
        assert feature.cells is not None
        patterns = [re.compile(rf"\b{re.escape(name)}\b", re.I) for name in target.names]
        texts = map(str, feature.cells.iloc[:500])
        found = np.array([[bool(p.search(text)) for p in patterns] for text in texts])
        own = found[np.arange(len(found)), self._labels[:500]] & (found.sum(axis=1) == 1)
        return f"spells out the label {target.column!r}" if own.mean() > 1 - _DISORDER else ""


def _groups(target: Target, nodes: Array) -> tuple[Array, list[str]]:
    """Return a membership mask of shape [nodes, groups], and the groups' names."""
    values = target.values[nodes]
    if target.kind == "numeric":
        is_high = values > np.median(values)
        members = np.column_stack([is_high, ~is_high])
        names = [f"{side} the median of {target.column!r}" for side in ("above", "up to")]
    else:
        largest = np.argsort(-target.sizes(), kind="stable")[:_MOST_GROUPS][::-1]
        members = values[:, None] == largest if target.has_classes else values[:, largest] > 0
        prefix = f"{target.column}=" * target.has_classes
        names = [repr(prefix + target.names[code]) for code in largest]
    varies = members.any(axis=0) & ~members.all(axis=0)
    return members[:, varies], [name for name, kept in zip(names, varies, strict=True) if kept]


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
