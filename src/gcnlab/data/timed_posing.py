"""Problems on a timeline: where it is cut into snapshots, and what is asked of each."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gcnlab.data import splits
from gcnlab.data.links import Clock, Timeline
from gcnlab.data.posed import Posed, all_true
from gcnlab.data.raw import Array, Note, Split
from gcnlab.data.reading import Reading
from gcnlab.data.splits import FixedSplits, Shares
from gcnlab.data.splitting import given_shares
from gcnlab.data.timing import edges_until

_TEST_PERIODS = 5
# A future link is scored from the last snapshot before it. With the default shares, snapshots are
# about as far apart in training as after it.
_TRAINING_SNAPSHOTS = 20
_EVENT_SHARES: Shares = (0.7, 0.15, 0.15)


def future_links(reading: Reading, timeline: Timeline, clock: Clock) -> Posed:
    """An event is asked about if its target was one before, as its negative's must have been:
    else being new would give the true one away."""
    reading.options.refuse("split_seed", because="the split is by time")
    shares, time = given_shares(reading, _EVENT_SHARES, "--time"), timeline.time
    whole = _by_time(timeline, shares, clock)
    early = _cuts(time[whole.train], _TRAINING_SNAPSHOTS)
    middle, late = (_cuts(time[part], _TEST_PERIODS) for part in (whole.valid, whole.test))
    cuts = (*early, *middle, *late)
    clock = replace(clock, cuts=cuts, trained=len(early) - 1, validated=len(cuts) - len(late) - 1)

    nodes, first = timeline.targets()
    since = np.empty(reading.raw.num_nodes)
    since[nodes] = time[first]
    is_new, has_past = since[timeline.ends[1]] == time, time > cuts[0]
    if count := int(np.count_nonzero(is_new & has_past)):
        message = "events whose target had never been one: they join the graph, and are not scored"
        reading.raw.notes.append(Note("new_targets", message, count))
    asked = has_past & ~is_new
    split = Split(*(part[asked[part]] for part in (whole.train, whole.valid, whole.test)))
    chosen = FixedSplits(f"events by {clock.column or 'time'}, oldest first", (split,))
    seen = np.flatnonzero(timeline.arrival <= early[-1])
    known = edges_until(timeline, early[-1], reading.options.directed)
    return Posed("events", all_true("events", asked), chosen, seen, known, None, timeline, clock)


def growing_nodes(reading: Reading, posed: Posed, timeline: Timeline, clock: Clock) -> Posed:
    """Assigns each node of `posed`, which is split by arrival, the snapshot that scores it.

    That is the first one that holds the node and, if events have times, each later one in which it
    has an event. Where messages only flow forward, the later nodes of a snapshot have no say.
    """
    assert posed.target is not None
    assert isinstance(posed.splits, FixedSplits)
    (split,), arrival, time = posed.splits.splits, timeline.arrival, timeline.time
    ends = [float(arrival[part].max()) for part in (split.train, split.valid)]
    later = np.sort(arrival[split.test])
    if not clock.of_nodes:  # the nodes may all have come early, and the events long after
        events = _by_time(timeline, given_shares(reading, splits.DEFAULT_SHARES, "--time"), clock)
        ends = np.maximum(ends, time[[events.train[-1], events.valid[-1]]]).tolist()
        later = time[time > ends[1]]
    clock = replace(clock, cuts=(*ends, *_cuts(later, _TEST_PERIODS)), validated=1)

    nodes, cuts = len(arrival), np.array(clock.cuts)
    snapshot = np.zeros(nodes, np.int64)
    snapshot[split.valid] = 1
    snapshot[split.test] = np.maximum(cuts.searchsorted(arrival[split.test]), 2)
    asked = np.stack([np.arange(nodes), snapshot])
    if not clock.of_nodes:
        period = cuts.searchsorted(time)
        again = (snapshot[timeline.ends] > 1) & (snapshot[timeline.ends] < period)
        keys = np.unique((period * nodes + timeline.ends)[again])
        asked = np.hstack([asked, [keys % nodes, keys // nodes]])
    repeats = np.arange(nodes, asked.shape[1])
    if len(repeats):
        message = (
            f"{len(split.test):,} test nodes, each scored in every period that it is active in"
        )
        reading.note("repeated_items", f"the test items are {message}")
    labelled = np.pad(posed.target.labelled, (0, len(repeats)))
    split = replace(split, test=np.concatenate([split.test, repeats]))
    return replace(
        posed,
        target=replace(posed.target, values=posed.target.values[asked[0]], labelled=labelled),
        splits=replace(posed.splits, splits=(split,)),
        known=edges_until(timeline, cuts[0], reading.options.directed or clock.forward_only),
        timeline=replace(timeline, asked=asked),
        clock=clock,
    )


def _by_time(timeline: Timeline, shares: Shares, clock: Clock) -> Split:
    every = np.ones(len(timeline.time), bool)
    return splits.by_time(timeline.time, every, shares, clock.column or "time", "events").splits[0]


def _cuts(times: Array, count: int) -> list[float]:
    """The ends of up to `count` periods that hold about as many of these ascending times."""
    cuts: list[float] = np.unique(
        times[(np.arange(1, count + 1) * len(times) - 1) // count]
    ).tolist()
    return cuts
