"""Whether one feature was computed from all the edges, the held-out ones among them.

An honest feature may predict links well, but it leaves them to chance: given its value, a node's
degree still varies as a count does, and its neighbours scatter around it. A feature made from the
edges fits them better than chance allows. Each test measures that *scatter*, as a share of what
independent edges would show.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import gammainc, pdtr

from gcnlab.data.edges.cleaning import clean_edges
from gcnlab.data.inspection.leak_candidates import Candidate, shuffled
from gcnlab.data.raw import Array, Matrix, RawGraph

_SAMPLE = 5000  # nodes whose degrees are tested
_SAMPLED_EDGES = 40_000  # of the nodes whose neighbours are tested
_FEWEST_NODES = 20
_RAREST = 0.2  # the share of non-zero values in a number that is worth testing
_FEW_VALUES = 10
_HUB = 50


class LinkLeaks:
    def __init__(
        self, raw: RawGraph, ends: Array, chance: float, trained: int | None = None
    ) -> None:
        """Tests features against `ends`: all links, or all events, of which `trained` are past.

        `chance` is how often noise may fail one test.
        """
        self._chance, self._ids, nodes = chance, raw.ids, raw.num_nodes
        linked = np.flatnonzero(np.bincount(ends.reshape(-1), minlength=nodes))
        sample = shuffled(linked)[:_SAMPLE]
        self._all, self._past = _Graph(ends, nodes, sample, chance), None
        self._activity = None
        if trained is not None:
            self._past = _Graph(ends[:, :trained], nodes, sample, chance)
            self._activity = _first_and_last(ends, nodes)[:, sample]
        graphs = [graph for graph in (self._all, self._past) if graph]
        neighbours = np.setdiff1d(np.concatenate([graph.senders for graph in graphs]), sample)
        self.nodes = np.append(sample, neighbours) if len(sample) >= _FEWEST_NODES else sample[:0]
        self._place = np.zeros(nodes, np.int64)
        self._place[self.nodes] = np.arange(len(self.nodes))

    def worth_testing(self, nonzero: Matrix) -> Array:
        return np.asarray(nonzero.sum(axis=0) >= _RAREST * len(self.nodes))

    def evidence(self, feature: Candidate) -> str:
        """What the feature gives away, in words, or nothing."""
        if self._names_neighbours(feature):
            return "lists the nodes that each node links to, the held-out ones among them"
        if feature.is_word:
            return ""
        tests: dict[str, Callable[[_Graph], float]] = {
            "counts each node's links": lambda graph: graph.degree_scatter(feature),
            "lays the nodes out by their links": lambda g: g.position_scatter(feature, self._place),
            "groups the nodes by their links": lambda g: g.group_scatter(feature, self._place),
        }
        for finding, scatter in tests.items():
            # What was computed from the past alone fits the past best.
            if (own := scatter(self._all)) < 1 and (not self._past or own < scatter(self._past)):
                return f"{finding}, the held-out ones among them"
        return "tells when each node's last event is" if self._dates_last_event(feature) else ""

    def _names_neighbours(self, feature: Candidate) -> bool:
        if feature.cells is None or not feature.is_category or self._ids is None:
            return False
        graph = self._all
        cells = feature.cells.iloc[graph.centres].astype(str)
        words = [set(re.split(r"[\s,;|'\"\[\]{}()]+", str(cell))) for cell in cells]
        pairs = zip(graph.centre_of.tolist(), self._ids[graph.senders], strict=True)
        named = [neighbour in words[centre] for centre, neighbour in pairs]
        chance = sum(map(len, words)) / max(len(words), 1) / len(self._ids)
        return len(named) >= _FEWEST_NODES and bool(np.mean(named) > 0.2 + 3 * chance)

    def _dates_last_event(self, feature: Candidate) -> bool:
        if self._activity is None or feature.is_category:
            return False
        values = feature.values[: self._activity.shape[1]]
        if len(np.unique(values)) <= _FEW_VALUES:
            return False
        ranks = [np.sort(x).searchsorted(x) for x in (values, *self._activity)]
        with_first, with_last = 1 - np.abs(np.corrcoef(ranks)[0, 1:])
        return bool(with_last < min(0.02, with_first / 2))


class _Graph:
    """The degrees of the sampled nodes, and the neighbours of some of them."""

    def __init__(self, ends: Array, num_nodes: int, sample: Array, chance: float) -> None:
        self._sample, self._chance = sample, chance
        senders, receivers = clean_edges(ends[0], ends[1]).index
        degree = np.bincount(receivers, minlength=num_nodes)
        distinct = clean_edges(ends[0], ends[1], directed=True).index
        counts = [np.bincount(end, minlength=num_nodes) for end in (*ends, *distinct)]
        if (counts[0] * counts[1]).any():  # else the two sides' degrees are not comparable
            counts += [degree, counts[0] + counts[1], counts[2] + counts[3]]
        self._counts = np.unique(np.stack(counts)[:, sample], axis=0)

        own = degree[sample]
        chosen = np.flatnonzero((own > 0) & (own <= max(_HUB, np.median(own))))
        self.centres = chosen[own[chosen].cumsum() <= _SAMPLED_EDGES]  # places in the sample
        self._degree = own[self.centres]
        # The neighbours of a node that links to most others are a census, and scatter less.
        self._unlinked = 1 - self._degree / max(int(np.count_nonzero(degree)), 1)
        self.centre_of = np.repeat(np.arange(len(self._degree)), self._degree)  # for each edge
        first = (degree.cumsum() - degree)[sample[self.centres]]
        shift = first - (self._degree.cumsum() - self._degree)
        self.senders = senders[np.arange(len(self.centre_of)) + shift[self.centre_of]]

    def degree_scatter(self, feature: Candidate) -> float:
        """How much the degrees of nodes with like values differ. It is 1 where not clearly less.

        For two Poisson counts with one mean, (a - b)² / (a + b) is 1 on average.
        """
        ranks = feature.ranks[: len(self._sample)]
        order = np.argsort(ranks, kind="stable")
        if np.count_nonzero(filled := feature.filled[order]) >= 2 * _FEWEST_NODES:
            order = order[filled]
        is_coarse = len(np.unique(ranks)) <= _FEW_VALUES
        least = 1.0
        for counts in self._counts:
            if np.count_nonzero(counts) < _FEWEST_NODES:
                continue
            floor = int(np.quantile(counts[counts > 0], 0.05))  # a rule may give so many
            spare = np.maximum(counts - floor, 0)
            ordered = spare[order][counts[order] > 0]
            unexplained = min(_count_scatter(spare[counts > 0])[0], 1.0)
            # Noise that grows with the degree hides it at one end only.
            for part in [ordered] if is_coarse else [ordered, *np.array_split(ordered, 2)]:
                scatter, pairs = _count_scatter(part)
                limit = unexplained * (0.5 if is_coarse else 0.6)
                if scatter < limit and self._is_clear(scatter / unexplained, pairs / 1.5):
                    least = min(least, scatter)
        return least

    def position_scatter(self, feature: Candidate, place: Array) -> float:
        """How far nodes lie from the middle of their neighbours. It is 1 where not clearly less.

        For independent offsets r, (sum of r)² / (sum of r²) is 1 or more on average. A layout or
        an embedding balances them.
        """
        if feature.is_category or feature.ranks.max() < _FEW_VALUES:
            return 1.0
        centre_of, values = self.centre_of, feature.values.astype(np.float64)
        own, theirs = values[self.centres][centre_of], values[place[self.senders]]
        # An eigenvector is proportional to the mean, or to the sum, of its neighbours' entries.
        terms = np.column_stack([np.ones_like(own), own, own / self._degree[centre_of]])
        expected = terms @ np.linalg.lstsq(terms.T @ terms, terms.T @ theirs)[0]
        least = 1.0
        for offsets in (theirs - own, theirs - expected):
            sums, squares = (np.bincount(centre_of, x) for x in (offsets, offsets**2))
            tested = (self._degree > 1) & (squares > 1e-12)
            if tested.sum() >= _FEWEST_NODES:
                scatter = float(np.mean((sums**2 / self._unlinked)[tested] / squares[tested]))
                if scatter < 0.65 and self._is_clear(scatter, int(tested.sum())):
                    least = min(least, scatter)
        return least

    def group_scatter(self, feature: Candidate, place: Array) -> float:
        """How many nodes have more neighbours in another group. It is 1 where not clearly less.

        That is set against the same edges, dealt out at random within each group. Community
        detection would have moved such nodes.
        """
        groups = feature.ranks
        if not 0 < groups.max() < len(groups) / 3:
            return 1.0
        own, theirs = groups[self.centres][self.centre_of], groups[place[self.senders]]
        by_chance = np.square(np.bincount(own) / max(len(own), 1)).sum()
        if not len(own) or np.mean(own == theirs) < by_chance + 0.05:
            return 1.0
        seen = self._misplaced(own, theirs)
        # Hubs may cross groups more often than others do, so only a stark result ignores degree.
        octave = np.frexp(self._degree[self.centre_of])[1]
        for strata, limit in ((own, 0.2), (own * 64 + octave, 0.6)):
            expected = np.mean([self._misplaced(own, dealt) for dealt in _deals(theirs, strata)])
            if seen < limit * expected and pdtr(seen, expected) < self._chance:
                return float(seen / expected)
        return 1.0

    def _misplaced(self, own: Array, theirs: Array) -> int:
        """How many nodes have fewer neighbours in their own group than in some other."""
        at_home = np.bincount(self.centre_of, own == theirs)
        keys, counts = np.unique(self.centre_of << 32 | theirs, return_counts=True)
        return len(np.unique((keys >> 32)[counts > at_home[keys >> 32]]))

    def _is_clear(self, scatter: float, count: float) -> bool:
        """Whether the mean of so many squared normals would hardly ever be as small."""
        return bool(gammainc(count / 2, count * scatter / 2) < self._chance)


def _deals(values: Array, strata: Array) -> Iterator[Array]:
    """Yields a few permutations of the values within each stratum."""
    places, order = np.argsort(strata, kind="stable"), np.arange(len(values))
    for _ in range(4):
        order = shuffled(order)
        dealt = np.empty_like(values)
        dealt[places] = values[order[np.argsort(strata[order], kind="stable")]]
        yield dealt


def _count_scatter(counts: Array) -> tuple[float, int]:
    """The mean Poisson scatter of adjacent counts, and the number of pairs that it covers."""
    sums = counts[1:] + counts[:-1]
    ratios = np.diff(counts)[sums > 0] ** 2 / sums[sums > 0]
    # Hubs are few and far apart, whatever their order.
    return float(np.minimum(ratios, 4).mean()) if len(ratios) else 0.0, len(ratios)


def _first_and_last(ends: Array, num_nodes: int) -> Array:
    """[2, nodes]: the places of each node's first and last event."""
    places = np.arange(ends.shape[1])
    first, last = np.full(num_nodes, len(places)), np.zeros(num_nodes, np.int64)
    for end in ends:
        np.minimum.at(first, end, places)
        np.maximum.at(last, end, places)
    return np.stack([first, last])
