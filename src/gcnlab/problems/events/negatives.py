"""Pairs that are not links, for the true ones to be ranked against."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from gcnlab.data.edges.sides import Sides
from gcnlab.data.raw import Array
from gcnlab.problems.events.history import History

type _OfArrays = Callable[[Array, Array], Array]

_ATTEMPTS = 16


class StreamNegatives:
    """Draws a negative for each event. No later event has a say in the draw."""

    def __init__(self, history: History, sides: Sides | None = None) -> None:
        self._history, self._ends = history, history.timeline.ends
        self._sides = None if sides is None or sides.one_way else sides.of_node

    @cached_property
    def _targets(self) -> tuple[Array, Array]:
        return self._history.timeline.targets()

    def random(self, events: Array, seed: int) -> Array:
        """The event's source, with any node on its target's side that has been a target before."""
        return self._draw(events, seed, self._any_target, self._is_no_negative)

    def historical(self, events: Array, seed: int) -> Array:
        """For a pair that has met before, another that has; for a new pair, another new one.

        Poursafaei et al. (2022) set old pairs against every event. New pairs then win just by
        being new, even where events are random.
        """
        history, pairs = self._history, np.empty((2, len(events)), np.int32)
        met = history.have_met(self._ends[:, events], history.moments[events])

        def is_not_new(drawn: Array, now: Array) -> Array:
            unfit: Array = self._is_no_negative(drawn, now) | history.have_met(drawn, now)
            return unfit

        pairs[:, met] = self._draw(events[met], seed, self._any_old_pair, self._is_no_negative)
        pairs[:, ~met] = self._draw(events[~met], seed, self._any_target, is_not_new)
        return pairs

    def _any_target(self, events: Array, chance: Array) -> Array:
        nodes, first_seen = self._targets
        if self._sides is None:
            return np.stack([self._ends[0, events], nodes[self._seen(first_seen, events, chance)]])
        pairs = self._ends[:, events]
        for side in (0, 1):
            chosen, own = self._sides[self._ends[1, events]] == side, self._sides[nodes] == side
            places = self._seen(first_seen[own], events[chosen], chance[chosen])
            pairs[1, chosen] = nodes[own][places]
        return pairs

    def _any_old_pair(self, events: Array, chance: Array) -> Array:
        first_seen = self._history.first_meetings
        return self._ends[:, first_seen[self._seen(first_seen, events, chance)]]

    def _seen(self, first_seen: Array, events: Array, chance: Array) -> Array:
        """Samples a candidate seen before each event. `first_seen` has their first events."""
        return (chance * first_seen.searchsorted(self._history.moments[events])).astype(np.int64)

    def _is_no_negative(self, pairs: Array, now: Array) -> Array:
        unfit: Array = (pairs[0] == pairs[1]) | self._history.happen(pairs, now)
        return unfit

    def _draw(self, events: Array, seed: int, pick: _OfArrays, is_unfit: _OfArrays) -> Array:
        """Samples negatives by rejection. An event that finds none gets its own pair, for a tie."""
        pairs, open_ = self._ends[:, events], np.arange(len(events))
        for attempt in range(_ATTEMPTS):
            if not len(open_):
                break
            own = events[open_]
            drawn = pick(own, np.random.default_rng([seed, attempt]).random(own[-1] + 1)[own])
            unfit = is_unfit(drawn, self._history.moments[own])
            pairs[:, open_[~unfit]] = drawn[:, ~unfit]
            open_ = open_[unfit]
        return pairs
