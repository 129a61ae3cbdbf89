"""Loading a graph whose missing links are to be predicted."""

from dataclasses import replace
from functools import partial

import numpy as np

from gcnlab.data import LoadOptions, Note
from gcnlab.data.edges.cleaning import Edges
from gcnlab.data.edges.keys import pair_keys
from gcnlab.data.edges.reading import read_edges
from gcnlab.data.edges.sides import Sides, find_sides, sides_by_direction
from gcnlab.data.features.encoding import fit_features
from gcnlab.data.inspection.leaks import LeakSearch, find_leaks
from gcnlab.data.raw import Array, RawGraph
from gcnlab.data.reading import Reading
from gcnlab.data.splits import splitters as splits
from gcnlab.data.splits.choosing import given_shares
from gcnlab.data.splits.splitters import DrawnSplits, Shares
from gcnlab.errors import InputError
from gcnlab.problems.links.data import LinkDataset, LinkedPairs, PairRecipe, all_true
from gcnlab.problems.links.splits import LinkedSplits, gives_links_away
from gcnlab.problems.source import (
    Source,
    dataset_fields,
    reading_like,
    recipe_fields,
    scoring_fields,
)

_SHARES: Shares = (0.85, 0.05, 0.1)


def load_links(source: Source) -> LinkDataset:
    reading, raw, options = source.reading, source.raw, source.options
    options.refuse("relation", because="--task link takes edges without types")
    options.refuse("inductive", because="--task link decides what training sees")
    options.refuse("label", "unlabelled", "group", because="--task link predicts edges")
    edges, _ = read_edges(reading)
    sides = read_sides(reading)
    links = _linked_pairs(edges, raw.num_nodes, sides)
    drawn = _split(reading, links)
    known = edges.where(np.isin(links.item_of_edge, drawn.pool))
    features, encoding = fit_features(reading, known.index, None)
    search = partial(leak_search, raw, np.stack([raw.source, raw.target]), None)
    raw.notes += find_leaks(reading, features, encoding, search)
    target = all_true("link", np.ones(links.pairs.shape[1], bool))
    fitted = recipe_fields(reading, encoding, target, known, None)
    recipe = PairRecipe(kind="links", bipartite=sides is not None, **fitted)
    fields = dataset_fields(reading, edges, features, recipe)
    data = LinkDataset(**fields, target=target, splits=drawn, links=links, sides=sides)
    return data.rewired(data.edge_index, data.edge_weight)  # structural features of all edges


def load_links_with(recipe: PairRecipe, options: LoadOptions) -> LinkDataset:
    with reading_like(recipe, options) as reading:
        edges, _ = read_edges(reading, relations=())
    sides = sides_like(recipe, reading.raw)
    links = _linked_pairs(edges, reading.raw.num_nodes, sides)
    return LinkDataset(**scoring_fields(reading, edges, recipe), links=links, sides=sides)


def leak_search(raw: RawGraph, ends: Array, trained: int | None, chance: float) -> LeakSearch:
    from gcnlab.problems.links.leaks import LinkLeaks

    return LinkLeaks(raw, ends, chance, trained)


def read_sides(reading: Reading) -> Sides | None:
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


def sides_like(recipe: PairRecipe, raw: RawGraph) -> Sides | None:
    """The sides of a graph to score, if training's had any."""
    if recipe.bipartite is None:
        return sides_by_direction(raw)
    return find_sides(raw, required=True) if recipe.bipartite else None


def _linked_pairs(edges: Edges, nodes: int, sides: Sides | None) -> LinkedPairs:
    _, first, item_of_edge = np.unique(pair_keys(edges.index), True, True)
    pairs, every = edges.index[:, first], np.arange(nodes)
    if sides is None:
        return LinkedPairs(pairs, item_of_edge, every, every)
    pairs = np.where(sides.of_node[pairs[0]] == 0, pairs, pairs[::-1])
    return LinkedPairs(pairs, item_of_edge, every[sides.of_node == 0], every[sides.of_node == 1])


def _split(reading: Reading, links: LinkedPairs) -> DrawnSplits:
    raw, options = reading.raw, reading.options
    shares = given_shares(reading, _SHARES, "--task link")
    count, possible = links.pairs.shape[1], len(links.sources) * len(links.targets)
    if links.sources is links.targets:
        possible = (possible - raw.num_nodes) // 2
    if not 0 < count <= 0.9 * possible:
        raise InputError(
            f"{count:,} of the {possible:,} possible pairs are linked; "
            "--task link needs some that are, and a tenth that are not"
        )
    drawn = splits.stratified(all_true("binary", np.ones(count, bool)), shares, options.split_seed)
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
    return drawn
