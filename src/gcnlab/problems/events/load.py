"""Loading a stream of events, and cutting it into snapshots."""

from dataclasses import replace
from functools import partial

import numpy as np

from gcnlab.data import LoadOptions, Note, Split
from gcnlab.data.clock import Clock, Timeline
from gcnlab.data.edges.reading import read_edges
from gcnlab.data.features.encoding import fit_features
from gcnlab.data.inspection.leaks import find_leaks
from gcnlab.data.raw import Array
from gcnlab.data.reading import Reading
from gcnlab.data.splits.choosing import given_shares
from gcnlab.data.splits.splitters import FixedSplits, Shares
from gcnlab.data.times.reading import edges_until, make_timeline, read_clock_like
from gcnlab.errors import InputError
from gcnlab.problems.events.data import EventDataset, EventRecipe
from gcnlab.problems.links.data import all_true
from gcnlab.problems.links.load import leak_search, read_sides, sides_like
from gcnlab.problems.source import (
    Source,
    dataset_fields,
    reading_like,
    recipe_fields,
    scoring_fields,
)
from gcnlab.problems.temporal.cuts import TEST_PERIODS, period_ends, split_events

# A future link is scored from the last snapshot before it. With the default shares, snapshots are
# about as far apart in training as after it.
_TRAINING_SNAPSHOTS = 20
_SHARES: Shares = (0.7, 0.15, 0.15)


def load_events(source: Source) -> EventDataset:
    reading, raw, options = source.reading, source.raw, source.options
    options.refuse("label", "unlabelled", because="--task link predicts edges")
    if source.times is None:
        raise InputError("--task events needs times; name their column with --time")
    options.refuse("split_seed", because="the split is by time")
    edges, _ = read_edges(reading)
    sides = read_sides(reading)
    timeline, clock = make_timeline(reading, source.times, edges), source.times[1]
    whole = split_events(timeline, given_shares(reading, _SHARES, "--time"), clock)
    clock = _with_cuts(clock, timeline.time, whole)
    asked = _scored_events(reading, timeline, clock)
    split = Split(*(part[asked[part]] for part in (whole.train, whole.valid, whole.test)))

    training_end = clock.cuts[clock.trained]
    seen = np.flatnonzero(timeline.arrival <= training_end)
    known = edges_until(timeline, training_end, options.directed)
    features, encoding = fit_features(reading, known.index, seen)
    search = partial(leak_search, raw, timeline.ends, timeline.count_until(training_end))
    raw.notes += find_leaks(reading, features, encoding, search)
    target = all_true("events", asked)
    fitted = recipe_fields(reading, encoding, target, known, seen)
    recipe = EventRecipe(kind="events", clock=clock, bipartite=sides is not None, **fitted)
    column = clock.column or "time"
    column = f"column {column}" if column.isdecimal() else column
    splits = FixedSplits(f"events by {column}, oldest first", (split,), seen)
    fields = dataset_fields(reading, edges, features, recipe)
    data = EventDataset(**fields, target=target, splits=splits, timeline=timeline, sides=sides)
    return data.rewired(data.edge_index, data.edge_weight)  # structural features of all edges


def load_events_with(recipe: EventRecipe, options: LoadOptions) -> EventDataset:
    with reading_like(recipe, options) as reading:
        times = read_clock_like(reading, recipe.clock)
        edges, _ = read_edges(reading, relations=())
    timeline, sides = make_timeline(reading, times, edges), sides_like(recipe, reading.raw)
    return EventDataset(**scoring_fields(reading, edges, recipe), timeline=timeline, sides=sides)


def _with_cuts(clock: Clock, time: Array, split: Split) -> Clock:
    early = period_ends(time[split.train], _TRAINING_SNAPSHOTS)
    middle, late = (period_ends(time[part], TEST_PERIODS) for part in (split.valid, split.test))
    trained, validated = len(early) - 1, len(early) + len(middle) - 1
    return replace(clock, cuts=(*early, *middle, *late), trained=trained, validated=validated)


def _scored_events(reading: Reading, timeline: Timeline, clock: Clock) -> Array:
    """Marks the events after the first snapshot whose target has been a target before.

    A negative's target always has, so being new would give the true one away.
    """
    nodes, first = timeline.targets()
    since, time = np.empty(reading.raw.num_nodes), timeline.time
    since[nodes] = time[first]
    is_new, has_past = since[timeline.ends[1]] == time, time > clock.cuts[0]
    if count := int(np.count_nonzero(is_new & has_past)):
        message = "events whose target had never been one: they join the graph, and are not scored"
        reading.raw.notes.append(Note("new_targets", message, count))
    scored: Array = has_past & ~is_new
    return scored
