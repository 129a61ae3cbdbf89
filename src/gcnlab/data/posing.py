"""What is to be predicted from a graph, and how its items are split."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gcnlab.data import splits
from gcnlab.data.edges import Edges
from gcnlab.data.labels import read_target
from gcnlab.data.link_splits import LinkedSplits
from gcnlab.data.links import Links, pair_keys
from gcnlab.data.node_times import forward_edges, without_undated
from gcnlab.data.posed import Posed, all_true
from gcnlab.data.raw import Note
from gcnlab.data.reading import Reading
from gcnlab.data.splits import Shares
from gcnlab.data.splitting import choose_splits, given_shares
from gcnlab.data.timed_posing import future_links, growing_nodes
from gcnlab.data.timing import Times, make_timeline
from gcnlab.errors import InputError

_LINK_SHARES: Shares = (0.85, 0.05, 0.1)
_USER_WORDS = frozenset({"user", "userid", "customer", "buyer", "reviewer"})
_ITEM_WORDS = frozenset(
    {"item", "itemid", "movie", "movieid", "product", "book", "song", "track", "artist", "business"}
)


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
        return future_links(reading, make_timeline(reading, times, edges), times[1])
    target = read_target(reading)
    if times is None or target is None:
        return Posed("nodes", target, *choose_splits(reading, target), edges)
    if times[1].forward_only:
        edges = forward_edges(reading, without_undated(edges, times[0], target.labelled), times[0])
    timeline = make_timeline(reading, times, edges)
    arrival = times[0] if times[1].of_nodes else timeline.arrival
    posed = Posed("growing-nodes", target, *choose_splits(reading, target, arrival), edges)
    return replace(growing_nodes(reading, posed, timeline, times[1]), edges=edges)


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
    target = all_true("link", np.ones(count, bool))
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
