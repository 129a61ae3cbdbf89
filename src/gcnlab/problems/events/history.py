"""What was known of each pair and node at any moment of a stream."""

from functools import cached_property

import numpy as np

from gcnlab.data.clock import Timeline
from gcnlab.data.edges.keys import pair_keys, places_among
from gcnlab.data.raw import Array
from gcnlab.graph.event_log import EventLog


class History:
    """The earlier events of each pair and each node, at any moment of a stream.

    A moment is named by the number of events strictly before it, and ages are counted in events,
    so that neither the unit of time nor a change of pace matters. A pair's two ways are apart.
    """

    def __init__(self, timeline: Timeline, directed: bool) -> None:
        self.timeline, self.directed, self.moments = timeline, directed, timeline.earlier()
        self._keys, self._firsts, codes = np.unique(pair_keys(timeline.ends, True), True, True)
        self._of_pairs = EventLog(codes, self.moments)

    @cached_property
    def _of_nodes(self) -> list[EventLog]:
        return [EventLog(end, self.moments) for end in self.timeline.ends]

    @cached_property
    def first_meetings(self) -> Array:
        """The position of each pair's first event, in order."""
        return np.sort(self._firsts)

    def of_pairs(self, pairs: Array, now: Array) -> Array:
        """Each pair's number of earlier events, and their ages, as `EventLog.before` gives them."""
        return self._of_pairs.before(places_among(pair_keys(pairs, True), self._keys), now)

    def ages(self, pairs: Array, now: Array, either_way: bool) -> Array:
        """How long ago each pair last had an event, or inf."""
        ages = self.of_pairs(pairs, now)[:, 1]
        return np.minimum(ages, self.of_pairs(pairs[::-1], now)[:, 1]) if either_way else ages

    def have_met(self, pairs: Array, now: Array) -> Array:
        """Whether each pair has had an event, this way round."""
        met: Array = self.of_pairs(pairs, now)[:, 0] > 0
        return met

    def happen(self, pairs: Array, now: Array) -> Array:
        """Whether each pair has an event at that very moment."""
        happens: Array = self.ages(pairs, now + 1, not self.directed) == 1
        return happens

    def describe(self, pairs: Array, now: Array) -> Array:
        """The history features of pairs: counts and ages of events, for each direction and end."""
        logs = [self.of_pairs(way, now) for way in (pairs, pairs[::-1])]
        logs += [log.before(end, now) for log in self._of_nodes for end in pairs]
        logged = np.log1p(np.stack(logs, 1))
        numbers: Array = np.exp(logged * np.float32(-0.25)) * 4
        numbers[:, :, 0] = logged[:, :, 0] / 2
        return numbers.reshape(len(now), -1)
