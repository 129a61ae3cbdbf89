"""Loading labelled nodes with times, and cutting the graph's growth into snapshots."""

from dataclasses import replace

import numpy as np

from gcnlab.data import LoadOptions, Split
from gcnlab.data.clock import Clock, Timeline
from gcnlab.data.edges.reading import read_edges
from gcnlab.data.labels.reading import read_target
from gcnlab.data.raw import Array
from gcnlab.data.reading import Reading
from gcnlab.data.splits.choosing import choose_splits, given_shares
from gcnlab.data.splits.splitters import DEFAULT_SHARES, FixedSplits
from gcnlab.data.times.node_times import forward_edges, without_undated
from gcnlab.data.times.reading import edges_until, make_timeline, read_clock_like
from gcnlab.problems.growing.data import GrowingDataset
from gcnlab.problems.nodes.load import encode
from gcnlab.problems.source import (
    Source,
    dataset_fields,
    reading_like,
    recipe_fields,
    scoring_fields,
)
from gcnlab.problems.temporal.cuts import TEST_PERIODS, period_ends, split_events
from gcnlab.problems.temporal.data import TimedRecipe


def load_growing(source: Source) -> GrowingDataset:
    reading, times = source.reading, source.times
    edges, _ = read_edges(reading)
    target = read_target(reading)
    assert times is not None and target is not None
    stamps, clock = times
    if clock.forward_only:
        edges = forward_edges(reading, without_undated(edges, stamps, target.labelled), stamps)
        clock = replace(clock, has_undated=bool(np.isnan(stamps[edges.index[0]]).any()))
    timeline = make_timeline(reading, times, edges)
    splits = choose_splits(reading, target, stamps if clock.of_nodes else timeline.arrival)
    assert splits is not None
    split, seen = splits.draw(0, 0), splits.visible_rows(0)
    clock = _with_cuts(reading, clock, timeline, split)
    asked = _asked(clock, timeline, split)
    repeats = np.arange(len(timeline.arrival), asked.shape[1])
    if len(repeats):
        message = "test nodes, each scored in every period that it is active in"
        reading.note("repeated_items", f"the test items are {len(split.test):,} {message}")

    known = edges_until(timeline, clock.cuts[0], reading.options.directed or clock.forward_only)
    features, encoding, *_ = encode(reading, known, target, splits)
    fitted = recipe_fields(reading, encoding, target, known, seen)
    recipe = TimedRecipe(kind="growing-nodes", clock=clock, **fitted)
    labelled = np.pad(target.labelled, (0, len(repeats)))
    split = replace(split, test=np.concatenate([split.test, repeats]))
    data = GrowingDataset(
        **dataset_fields(reading, edges, features, recipe),
        target=replace(target, values=target.values[asked[0]], labelled=labelled),
        splits=FixedSplits(splits.description, (split,), seen),
        timeline=timeline,
        asked=asked,
    )
    return data.rewired(data.edge_index, data.edge_weight)  # structural features of all edges


def load_growing_with(recipe: TimedRecipe, options: LoadOptions) -> GrowingDataset:
    with reading_like(recipe, options) as reading:
        times = read_clock_like(reading, recipe.clock)
        edges, _ = read_edges(reading, relations=())
    if recipe.clock.forward_only:
        times = _with_undated_placed(reading, times[0], recipe.clock), times[1]
        edges = forward_edges(reading, edges, times[0])
    timeline, nothing = make_timeline(reading, times, edges), np.empty((2, 0), np.int64)
    return GrowingDataset(
        **scoring_fields(reading, edges, recipe), timeline=timeline, asked=nothing
    )


def _with_undated_placed(reading: Reading, stamps: Array, clock: Clock) -> Array:
    """Dates undated nodes after all others, unless training had some that were always there."""
    undated = np.isnan(stamps)
    message = f"nodes without a time, taken as the {'oldest' if clock.has_undated else 'newest'}"
    reading.note("no_time", message, np.flatnonzero(undated))
    if clock.has_undated or undated.all():
        return stamps
    return np.where(undated, np.nextafter(np.nanmax(stamps), np.inf), stamps)


def _with_cuts(reading: Reading, clock: Clock, timeline: Timeline, split: Split) -> Clock:
    """Snapshot 0 ends training, snapshot 1 validation, and each later one a test period."""
    arrival, time = timeline.arrival, timeline.time
    ends = [float(arrival[part].max()) for part in (split.train, split.valid)]
    later = np.sort(arrival[split.test])
    if not clock.of_nodes:  # the nodes may all have come early, and the events long after
        events = split_events(timeline, given_shares(reading, DEFAULT_SHARES, "--time"), clock)
        ends = np.maximum(ends, time[[events.train[-1], events.valid[-1]]]).tolist()
        later = time[time > ends[1]]
    return replace(clock, cuts=(*ends, *period_ends(later, TEST_PERIODS)), validated=1)


def _asked(clock: Clock, timeline: Timeline, split: Split) -> Array:
    """Pairs each node with the snapshots that score it, as `GrowingDataset.asked` holds them.

    That is the first one that has the node and, if events have times, each later one in which a
    test node has an event.
    """
    nodes, cuts = len(timeline.arrival), np.array(clock.cuts)
    snapshot = np.zeros(nodes, np.int64)
    snapshot[split.valid] = 1
    snapshot[split.test] = np.maximum(cuts.searchsorted(timeline.arrival[split.test]), 2)
    asked = np.stack([np.arange(nodes), snapshot])
    if clock.of_nodes:
        return asked
    period = cuts.searchsorted(timeline.time)
    again = (snapshot[timeline.ends] > 1) & (snapshot[timeline.ends] < period)
    keys = np.unique((period * nodes + timeline.ends)[again])
    return np.hstack([asked, [keys % nodes, keys // nodes]])
