"""Combining the studies of several data sets: mean ranks, and a pooled verdict for each row.

The pooled quantity is the mean difference over *these* data sets. It says nothing about others,
so the spread between the data sets does not widen its interval.
"""

import hashlib
import math
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from gcnlab.data import Dataset
from gcnlab.errors import listed
from gcnlab.store import Effect, Results, Row
from gcnlab.store.multi_results import MultiResults, Part, Pooled
from gcnlab.study.verdicts import verdict_of

# Metrics that are no fractions, and yet have the same unit on all data.
_SAME_UNIT_EVERYWHERE = ("log_loss",)
# A row that stops when it is decided overstates its difference, by a small part of its
# half-width. No number of data sets averages that away, so they are taken to be this correlated.
_STOPPING_CORRELATION = 0.15
_TIE_DECIMALS = 12  # equal scores can differ in the last bit, from the order of a sum

type Found = list[tuple[Part, Row | Effect]]


def graph_key(data: Dataset) -> str:
    """Hash the graph and its labels so that their order, the split and the features do not count.

    Data sets with the same key test the same items, so they are not independent evidence.
    """
    degrees = sum(np.bincount(ends, minlength=data.num_nodes) for ends in data.edge_index)
    target = data.labels
    labels = target.sizes() if target.has_classes else target.values[target.labelled]
    digest = hashlib.sha256(np.sort(degrees).tobytes())
    digest.update(np.sort(labels, axis=None).tobytes())
    return digest.hexdigest()[:16]


def pool(parts: Sequence[Part]) -> MultiResults:
    not_pooled = _why_not_pooled([part.results for part in parts])
    variants = _pool_entries(parts, is_effect=False, in_one_unit=not not_pooled)
    effects = _pool_entries(parts, is_effect=True, in_one_unit=not not_pooled)
    ranks = _mean_ranks(parts)
    for pooled in variants:
        pooled.mean_rank = ranks.get(pooled.name)
    return MultiResults(list(parts), variants, effects, not_pooled)


def pooled_interval(
    groups: Sequence[Sequence[tuple[float, float, float]]], stops_early: bool
) -> tuple[float, float]:
    """Give the interval of a mean, from each data set's (low, difference, high).

    Groups are independent, so their distances to each end add as squares. Within a group the
    distances are averaged, which holds however much its members depend on each other.
    """
    shared = _STOPPING_CORRELATION if stops_early else 0.0

    def reach(distances: list[float]) -> float:
        squares = sum(distance**2 for distance in distances)
        return math.sqrt((1 - shared) * squares + shared * sum(distances) ** 2) / len(distances)

    means = [[fmean(column) for column in zip(*group, strict=True)] for group in groups]
    centre = fmean(difference for _, difference, _ in means)
    below = reach([difference - low for low, difference, _ in means])
    above = reach([high - difference for _, difference, high in means])
    return centre - below, centre + above


def _why_not_pooled(studies: Sequence[Results]) -> str:
    metrics = list(dict.fromkeys(results.metric for results in studies))
    kinds = {(results.in_percent, results.lower_is_better) for results in studies}
    if len(metrics) > 1 and (len(kinds) > 1 or not studies[0].in_percent):
        return f"the metrics ({listed(metrics, 6)}) are on different scales"
    if len(studies) > 1 and not studies[0].in_percent and metrics[0] not in _SAME_UNIT_EVERYWHERE:
        return f"{metrics[0]} need not have the same unit on every data set"
    return ""


def _pool_entries(parts: Sequence[Part], is_effect: bool, in_one_unit: bool) -> list[Pooled]:
    found: dict[str, Found] = {}
    orders = []
    for part in parts:
        entries = part.results.effects if is_effect else part.results.variants
        orders.append([entry.name for entry in entries])
        for entry in entries:
            found.setdefault(entry.name, []).append((part, entry))
    pooled = [_tally(found[name]) for name in _merged_order(orders)]
    if in_one_unit:
        for one in pooled:
            _judge(one, found[one.name])
    return pooled


def _merged_order(orders: Iterable[list[str]]) -> list[str]:
    """Put a row that only later data sets have before the known row that follows it there."""
    merged: list[str] = []
    for order in orders:
        place = len(merged)
        for name in reversed(order):
            if name in merged:
                place = merged.index(name)
            else:
                merged.insert(place, name)
    return merged


def _tally(found: Found) -> Pooled:
    """Record on which data sets a row won, lost or failed. That needs no common unit."""
    first = found[0][1]
    role = first.role if isinstance(first, Row) else first.kind
    pooled = Pooled(first.name, role, [part.name for part, _ in found])
    by_verdict = {"better": pooled.better, "worse": pooled.worse, "failed": pooled.failed}
    for part, entry in found:
        if entry.verdict in by_verdict:
            by_verdict[entry.verdict].append(part.name)
        if entry.difference:
            is_ahead = (entry.difference < 0) == part.results.lower_is_better
            (pooled.ahead if is_ahead else pooled.behind).append(part.name)
    if pooled.failed:
        pooled.verdict = "failed"
    return pooled


def _judge(pooled: Pooled, found: Found) -> None:
    """Add the mean difference. It has none if any is missing, as the rest would flatter the row."""
    differences, margins, spans = [], [], []
    for part, entry in found:
        if entry.difference is None or pooled.failed:
            return
        differences.append((part, entry.difference))
        margins.append((part, part.results.margin))
        if entry.interval:
            spans.append((part, (entry.interval[0], entry.difference, entry.interval[1])))
    pooled.difference = _mean(differences)
    pooled.margin = _mean(margins)
    verdict: str = "cannot tell"
    if len(spans) == len(found):
        stops_early = any(part.results.max_runs for part, _ in found)
        low, high = pooled_interval(_by_graph(spans), stops_early)
        pooled.interval = [low, high]
        gain = (-high, -low) if found[0][0].results.lower_is_better else (low, high)
        verdict = verdict_of(*gain, pooled.margin)
    if pooled.role != "chosen":
        pooled.verdict = verdict


def _mean_ranks(parts: Sequence[Part]) -> dict[str, float]:
    """Rank the rows that every data set has. Ties share their ranks, and failures come last."""
    keys = [
        {
            row.name: _rank_key(row, part.results)
            for row in part.results.variants
            if row.role != "chosen"
        }
        for part in parts
    ]
    names = [name for name in keys[0] if all(name in own for own in keys)]
    if len(names) < 2:
        return {}

    def rank(name: str, own: dict[str, float]) -> float:
        ahead = sum(own[other] < own[name] for other in names)
        tied = sum(own[other] == own[name] for other in names)
        return ahead + (tied + 1) / 2

    pairs = list(zip(parts, keys, strict=True))
    return {name: _mean([(part, rank(name, own)) for part, own in pairs]) for name in names}


def _rank_key(row: Row, results: Results) -> float:
    if row.mean is None:
        return math.inf
    return round(-results.sign * row.mean, _TIE_DECIMALS)


def _by_graph[T](values: Iterable[tuple[Part, T]]) -> list[list[T]]:
    groups: dict[str, list[T]] = {}
    for part, value in values:
        groups.setdefault(part.graph, []).append(value)
    return list(groups.values())


def _mean(values: Iterable[tuple[Part, float]]) -> float:
    """Average over data sets, where those that hold the same graph count once."""
    return fmean(fmean(group) for group in _by_graph(values))
