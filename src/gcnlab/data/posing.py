"""What is to be predicted from a graph, and how its items are split."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gcnlab.data import splits
from gcnlab.data.edges import Edges
from gcnlab.data.labels import read_target
from gcnlab.data.link_splits import LinkedSplits, gives_links_away
from gcnlab.data.links import Links, Sides, pair_keys
from gcnlab.data.node_times import forward_edges, without_undated
from gcnlab.data.posed import Posed, all_true
from gcnlab.data.raw import Note
from gcnlab.data.reading import Reading
from gcnlab.data.sides import find_sides
from gcnlab.data.splits import Shares
from gcnlab.data.splitting import choose_splits, given_shares
from gcnlab.data.timed_posing import future_links, growing_nodes
from gcnlab.data.timing import Times, make_timeline
from gcnlab.errors import InputError

_LINK_SHARES: Shares = (0.85, 0.05, 0.1)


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
        if times is None and options.task == "events":
            raise InputError("--task events needs times; name their column with --time")
        sides = _read_sides(reading)
        if times is None:
            return _static_links(reading, edges, sides)
        posed = future_links(reading, make_timeline(reading, times, edges), times[1])
        return replace(posed, sides=sides)
    target = read_target(reading)
    if times is None or target is None:
        return Posed("nodes", target, *choose_splits(reading, target), edges)
    if times[1].forward_only:
        edges = forward_edges(reading, without_undated(edges, times[0], target.labelled), times[0])
    timeline = make_timeline(reading, times, edges)
    arrival = times[0] if times[1].of_nodes else timeline.arrival
    posed = Posed("growing-nodes", target, *choose_splits(reading, target, arrival), edges)
    return replace(growing_nodes(reading, posed, timeline, times[1]), edges=edges)


def _read_sides(reading: Reading) -> Sides | None:
    raw, wanted = reading.raw, reading.options.bipartite
    sides = None if wanted is False else find_sides(raw, required=bool(wanted))
    if sides is None and wanted:
        raise InputError(f"--bipartite cannot act: {raw.name} has a cycle of odd length")
    if sides is not None:
        sizes = " and ".join(f"{np.count_nonzero(sides.of_node == n):,}" for n in (0, 1))
        reading.note(
            "bipartite", f"every edge joins two sides, of {sizes} nodes, as new links will"
        )
    return sides


def make_links(edges: Edges, nodes: int, sides: Sides | None) -> Links:
    _, first, item_of_edge = np.unique(pair_keys(edges.index), True, True)
    pairs, every = edges.index[:, first], np.arange(nodes)
    if sides is None:
        return Links(pairs, item_of_edge, every, every)
    pairs = np.where(sides.of_node[pairs[0]] == 0, pairs, pairs[::-1])
    return Links(pairs, item_of_edge, every[sides.of_node == 0], every[sides.of_node == 1])


def _static_links(reading: Reading, edges: Edges, sides: Sides | None) -> Posed:
    raw, options = reading.raw, reading.options
    shares = given_shares(reading, _LINK_SHARES, "--task link")
    links = make_links(edges, raw.num_nodes, sides)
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
    if gives_links_away(links, raw.num_nodes, held_out=1 - shares[0]):
        held_out, drawn = len(drawn.test), LinkedSplits.of(drawn, links.pairs)
        if held_out and not len(drawn.test):
            raise InputError(
                "every test link has an end with no other link, which gives it away; where each "
                "node has one link, predict it as a --label"
            )
        if unscored := held_out - len(drawn.test):
            message = "test links with an end that has no link outside the test: not scored"
            raw.notes.append(Note("new_nodes", message, unscored))
    raw.decisions |= {"task": "link", "split_seed": options.split_seed}
    known = edges.where(np.isin(links.item_of_edge, drawn.pool))
    return Posed("links", target, drawn, None, known, links, sides=sides)
