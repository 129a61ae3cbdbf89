"""What is to be predicted from a graph, and how its items are split."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gcnlab.data import splits
from gcnlab.data.edges import Edges, clean_edges
from gcnlab.data.labels import read_target
from gcnlab.data.link_splits import LinkedSplits
from gcnlab.data.links import Clock, Links, Timeline, pair_keys
from gcnlab.data.options import Kind
from gcnlab.data.raw import Array, Note, Split
from gcnlab.data.reading import Reading
from gcnlab.data.splits import FixedSplits, Shares, Splits
from gcnlab.data.splitting import choose_splits, given_shares
from gcnlab.data.targets import Target
from gcnlab.data.timing import Times, make_timeline
from gcnlab.errors import InputError

TEST_PERIODS = 5
# A future link is scored from the last snapshot before it. With the default shares, snapshots are
# about as far apart in training as after it.
_TRAINING_SNAPSHOTS = 20
_EVENT_SHARES: Shares = (0.7, 0.15, 0.15)
_LINK_SHARES: Shares = (0.85, 0.05, 0.1)
_USER_WORDS = frozenset({"user", "userid", "customer", "buyer", "reviewer"})
_ITEM_WORDS = frozenset(
    {"item", "itemid", "movie", "movieid", "product", "book", "song", "track", "artist", "business"}
)


@dataclass(frozen=True)
class Posed:
    kind: str
    target: Target | None
    splits: Splits | None
    # What encoders and scales may learn from: nodes (None for all), and edges.
    seen: Array | None
    known: Edges
    links: Links | None = None
    timeline: Timeline | None = None
    clock: Clock | None = None


def edges_until(timeline: Timeline, time: float, directed: bool) -> Edges:
    count = timeline.count_until(time)
    weight = None if timeline.weight is None else timeline.weight[:count]
    source, target = timeline.ends[:, :count]
    return clean_edges(source, target, weight, directed=directed)


def pose(reading: Reading, times: Times | None, edges: Edges) -> Posed:
    """Links are predicted if `--task link` says so, or if edges have times and nodes no labels."""
    raw, options = reading.raw, reading.options
    unlabelled = options.label is None and raw.labels is None and options.task is None
    of_links = options.task in ("link", "events") or (
        unlabelled and times and not times[1].of_nodes
    )
    if times or of_links:
        cause = "--time" if times else "--task link"
        options.refuse("relation", because=f"{cause} takes edges without types")
        options.refuse("inductive", because=f"{cause} decides what training sees")
    if of_links:
        options.refuse("label", because="--task link predicts edges")
        _refuse_shared_ids(reading)
        if times is None and options.task == "events":
            raise InputError("--task events needs times; name their column with --time")
        if times is None:
            return _static_links(reading, edges)
        return _future_links(reading, make_timeline(reading, times, edges), times[1])
    target = read_target(reading)
    if times is None or target is None:
        return Posed("nodes", target, *choose_splits(reading, target), edges)
    timeline = make_timeline(reading, times, edges)
    arrival = times[0] if times[1].of_nodes else timeline.arrival
    posed = Posed("growing-nodes", target, *choose_splits(reading, target, arrival), edges)
    return _growing_nodes(reading, posed, timeline, times[1])


def _nodes_are_ends(reading: Reading) -> bool:
    return reading.options.edges is not None and reading.options.nodes is None


def _refuse_shared_ids(reading: Reading) -> None:
    """Users and items are often numbered apart, and user 1 would become item 1."""
    if not _nodes_are_ends(reading):
        return
    from gcnlab.data.tables.names import name_words

    raw = reading.raw
    names = [str(raw.decisions.get(end)) for end in ("source", "target")]
    words = [set(name_words(name)) for name in names]
    kinds = {(bool(own & _USER_WORDS), bool(own & _ITEM_WORDS)) for own in words}
    if kinds == {(True, False), (False, True)} and (both := np.isin(raw.source, raw.target)).any():
        raise InputError(
            f"{raw.edge_origin}: the id {reading.id_at(raw.source[both.argmax()])!r} is in both "
            f"{names[0]!r} and {names[1]!r}, and would be one node; give one column's ids a "
            "prefix, or if it is one node, call the columns source and target"
        )


def read_links(reading: Reading, edges: Edges) -> Links:
    raw = reading.raw
    starts, stops = (np.bincount(e, minlength=raw.num_nodes) > 0 for e in (raw.source, raw.target))
    _, first, item_of_edge = np.unique(pair_keys(edges.index), True, True)
    pairs, every = edges.index[:, first], np.arange(raw.num_nodes)
    if (starts & stops).any() or not len(first):
        return Links(pairs, item_of_edge, every, every)
    reading.note("bipartite", "no node is both a source and a target, so new links join the two")
    pairs = np.where(starts[pairs[0]], pairs, pairs[::-1])
    return Links(pairs, item_of_edge, every[starts], every[stops])


def _static_links(reading: Reading, edges: Edges) -> Posed:
    raw, options = reading.raw, reading.options
    shares, links = given_shares(reading, _LINK_SHARES, "--task link"), read_links(reading, edges)
    count, possible = links.pairs.shape[1], len(links.sources) * len(links.targets)
    if links.sources is links.targets:
        possible = (possible - raw.num_nodes) // 2
    if not 0 < count <= 0.9 * possible:
        raise InputError(
            f"{count:,} of the {possible:,} possible pairs are linked; "
            "--task link needs some that are, and a tenth that are not"
        )
    target = _all_true("link", np.ones(count, bool))
    drawn = splits.stratified(replace(target, kind="binary"), shares, options.split_seed)
    drawn = replace(drawn, description=f"unordered pairs, {splits.shares_text(shares)}")
    if _nodes_are_ends(reading):
        held_out, drawn = len(drawn.test), LinkedSplits.of(drawn, links.pairs)
        if unscored := held_out - len(drawn.test):
            message = "test links with an end that has no link outside the test: not scored"
            raw.notes.append(Note("new_nodes", message, unscored))
    raw.decisions |= {"task": "link", "split_seed": options.split_seed}
    kept = np.isin(links.item_of_edge, drawn.pool)
    known = Edges(edges.index[:, kept], None if edges.weight is None else edges.weight[kept])
    return Posed("links", target, drawn, None, known, links)


def _future_links(reading: Reading, timeline: Timeline, clock: Clock) -> Posed:
    """An event is asked about if its target was one before, as its negative's must have been:
    else being new would give the true one away."""
    reading.options.refuse("split_seed", because="the split is by time")
    shares, time = given_shares(reading, _EVENT_SHARES, "--time"), timeline.time
    whole = _by_time(timeline, shares, clock)
    early = _cuts(time[whole.train], _TRAINING_SNAPSHOTS)
    middle, late = (_cuts(time[part], TEST_PERIODS) for part in (whole.valid, whole.test))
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
    return Posed("events", _all_true("events", asked), chosen, seen, known, None, timeline, clock)


def _growing_nodes(reading: Reading, posed: Posed, timeline: Timeline, clock: Clock) -> Posed:
    """`posed` has the nodes split by their arrival. A test node is scored at the end of the first
    test period that it is there for and, if events have times, of each later one that it has an
    event in."""
    assert posed.target is not None
    assert isinstance(posed.splits, FixedSplits)
    (split,), arrival, time = posed.splits.splits, timeline.arrival, timeline.time
    ends = [float(arrival[part].max()) for part in (split.train, split.valid)]
    later = np.sort(arrival[split.test])
    if not clock.of_nodes:  # the nodes may all have come early, and the events long after
        events = _by_time(timeline, given_shares(reading, splits.DEFAULT_SHARES, "--time"), clock)
        ends = np.maximum(ends, time[[events.train[-1], events.valid[-1]]]).tolist()
        later = time[time > ends[1]]
    clock = replace(clock, cuts=(*ends, *_cuts(later, TEST_PERIODS)), validated=1)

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
        known=edges_until(timeline, cuts[0], reading.options.directed),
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


def _all_true(kind: Kind, asked: Array) -> Target:
    return Target(kind, np.zeros(len(asked), np.int8), asked, (), "links")
