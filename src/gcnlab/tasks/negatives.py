"""Pairs that are not links, for the true ones to be ranked against."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gcnlab.data.links import Links, pair_keys, places_among
from gcnlab.data.raw import Array
from gcnlab.errors import InputError
from gcnlab.tasks.heuristics import History

# Where nearly every candidate has an event at the same moment, the last one drawn must do.
_ATTEMPTS = 16
_MOST_DRAWS = 10_000


def unlinked_pairs(links: Links, avoided: Array, count: int, seed: int) -> Array:
    """[2, count] pairs, drawn evenly from all but those whose `pair_keys` are in `avoided`."""
    random, pairs = np.random.default_rng(seed), np.empty((2, count), np.int32)
    open_ = np.arange(count)
    for _ in range(_MOST_DRAWS):
        drawn = np.stack(
            [random.choice(side, len(open_)) for side in (links.sources, links.targets)]
        )
        pairs[:, open_] = drawn
        open_ = open_[(drawn[0] == drawn[1]) | (places_among(pair_keys(drawn), avoided) >= 0)]
        if not len(open_):
            return pairs
    raise InputError("nearly all pairs of the nodes in training are linked, leaving no negatives")


class StreamNegatives:
    """One for each event, after Poursafaei et al. (2022). No later event has a say in the draw."""

    def __init__(self, history: History) -> None:
        self._history, self._ends = history, history.timeline.ends

    @cached_property
    def _targets(self) -> tuple[Array, Array]:
        return self._history.timeline.targets()

    def random(self, events: Array, seed: int) -> Array:
        """The event's source, with any node that has been a target before."""
        nodes, firsts = self._targets
        return self._draw(events, seed, firsts, lambda own, n: [self._ends[0, own], nodes[n]])

    def historical(self, events: Array, seed: int) -> Array:
        """Any pair that has had an event before."""
        firsts = self._history.first_meetings
        return self._draw(events, seed, firsts, lambda _, n: list(self._ends[:, firsts[n]]))

    def _draw(
        self, events: Array, seed: int, firsts: Array, pick: Callable[[Array, Array], list[Array]]
    ) -> Array:
        """Candidate n is there from the event `firsts[n]` on."""
        pairs, open_ = np.empty((2, len(events)), np.int32), np.arange(len(events))
        for attempt in range(_ATTEMPTS):
            own = events[open_]
            now = self._history.moments[own]
            chance = np.random.default_rng([seed, attempt]).random(own[-1] + 1)[own]
            drawn = np.stack(pick(own, (chance * firsts.searchsorted(now)).astype(np.int64)))
            pairs[:, open_] = drawn
            open_ = open_[(drawn[0] == drawn[1]) | self._history.happen(drawn, now)]
            if not len(open_):
                break
        return pairs
