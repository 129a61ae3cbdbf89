import math
import runpy
from pathlib import Path

import networkx as nx
import pytest
from report.several import changed, effect, part, three_sets
from report.studies import row

import gcnlab
from gcnlab.study.pooling import graph_key, pool, pooled_interval

RMSE = {"metric": "rmse", "in_percent": False, "lower_is_better": True}
LOG_LOSS = RMSE | {"metric": "log_loss"}


def by_name(pooled):
    return {one.name: one for one in pooled.variants}


def test_half_widths_add_as_squares_at_each_end():
    groups = [[(-3.0, 0.0, 6.0)], [(-2.0, 2.0, 10.0)]]
    assert pooled_interval(groups, stops_early=False) == pytest.approx((1 - 2.5, 1 + 5))


def test_stopping_early_widens_a_mean_but_not_a_single_interval():
    one = [[(-1.0, 0.0, 1.0)]]
    assert pooled_interval(one, stops_early=True) == pytest.approx((-1, 1))
    assert pooled_interval(one * 10_000, stops_early=True)[1] > 0.2
    parts = [part(name, changed("a", 0.0), max_runs=30) for name in "xy"]
    assert by_name(pool(parts))["a"].interval[1] > 0.01 / math.sqrt(2)


def test_data_sets_decide_together_what_none_decides_alone():
    parts = [part(name, changed("a", 0.015, 0.02)) for name in "wxyz"]
    assert {one.find("a").verdict for one in parts} == {"cannot tell"}
    pooled = by_name(pool(parts))["a"]
    assert pooled.interval == pytest.approx([0.005, 0.025])
    assert pooled.verdict == "better"


def test_the_same_graph_counts_once():
    cora = [part(name, changed("a", 0.02), graph="cora") for name in ("public", "folds")]
    other = part("other", changed("a", -0.04))
    twice, once = by_name(pool([*cora, other])), by_name(pool([cora[0], other]))
    for figure in ("difference", "interval", "mean_rank"):
        assert getattr(twice["a"], figure) == pytest.approx(getattr(once["a"], figure))
    assert pool([*cora, other]).same_graphs() == [["public", "folds"]]


def test_a_graph_is_known_in_another_order_with_another_split():
    graph = nx.karate_club_graph()
    turned = nx.Graph()
    turned.add_nodes_from(reversed(list(graph.nodes(data=True))))
    turned.add_edges_from(graph.edges)
    fewer = graph.copy()
    fewer.remove_edge(0, 1)
    keys = [
        graph_key(gcnlab.load(given, label="club", split_seed=seed))
        for seed, given in enumerate((graph, turned, fewer))
    ]
    assert keys[0] == keys[1] != keys[2]


def test_disagreements_failures_and_missing_rows():
    rows = by_name(three_sets())
    assert list(rows) == ["baseline", "skip", "wild", "deep", "mlp"]
    skip, wild, deep = rows["skip"], rows["wild"], rows["deep"]
    assert (skip.better, skip.worse) == (["cora", "citeseer"], ["chameleon"])
    assert (skip.difference, skip.verdict) == (pytest.approx(0.02), "better")
    assert (wild.verdict, wild.difference, wild.failed) == ("failed", None, ["citeseer"])
    assert (deep.data_sets, deep.verdict, deep.mean_rank) == (["cora", "citeseer"], "worse", None)
    assert rows["baseline"].verdict is None


def test_ranks_share_ties_and_put_failures_last():
    first = part("x", changed("a", 0.1 + 0.2 - 0.3), changed("b", 0.1), changed("c", -0.1))
    second = part("y", row("a", "failed"), changed("b", -0.5), row("c", "failed"))
    ranks = {name: one.mean_rank for name, one in by_name(pool([first, second])).items()}
    assert ranks == {"baseline": 1.75, "a": 3.0, "b": 1.5, "c": 3.75}


def test_the_chosen_row_has_an_interval_but_no_verdict_or_rank():
    parts = [part(name, changed("a", 0.02), changed("c", 0.05, role="chosen")) for name in "xy"]
    rows = by_name(pool(parts))
    assert rows["c"].interval and (rows["c"].verdict, rows["c"].mean_rank) == (None, None)
    assert rows["a"].mean_rank == 1


@pytest.mark.parametrize(
    ("difference", "half_width", "verdict"),
    [(-0.05, 0.01, "better"), (0.05, 0.01, "worse"), (0.01, 0.02, "no gain")],
)
def test_a_lower_loss_is_better(difference, half_width, verdict):
    rows = (changed("a", difference, half_width, sign=-1),)
    pooled = by_name(pool([part(name, *rows, **LOG_LOSS) for name in "xy"]))["a"]
    assert (pooled.verdict, pooled.difference) == (verdict, pytest.approx(difference))
    assert (pooled.mean_rank == 1) == (verdict == "better") == (pooled.ahead == ["x", "y"])


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [(RMSE, RMSE, "same unit"), ({}, RMSE, "different scales"), (LOG_LOSS, RMSE, "different")],
)
def test_different_units_are_ranked_but_not_pooled(first, second, reason):
    pooled = pool([part("x", changed("a", 0.05), **first), part("y", changed("a", 0.05), **second)])
    one = by_name(pooled)["a"]
    assert reason in pooled.not_pooled
    assert (one.difference, one.verdict) == (None, None)
    assert one.mean_rank


def test_one_missing_interval_leaves_the_mean_without_one():
    parts = [part("x", changed("a", 0.05)), part("y", changed("a", 0.03, interval=None))]
    pooled = by_name(pool(parts))["a"]
    assert pooled.difference == pytest.approx(0.04)
    assert (pooled.interval, pooled.verdict) == (None, "cannot tell")


def test_effects_are_pooled_apart_from_rows_of_the_same_name():
    parts = [part(name, changed("a", 0.05), effects=[effect("a", -0.03)]) for name in "xy"]
    (pooled,) = pool(parts).effects
    assert (pooled.role, pooled.verdict, pooled.mean_rank) == ("main effect", "worse", None)


def test_pooled_intervals_keep_their_error_rate_when_rows_stop_early():
    script = Path(__file__).parents[2] / "benchmarks" / "pooling_simulation.py"
    simulation = runpy.run_path(script)
    cell = simulation["Cell"]("runs", 1, None)
    banks = {0.01: simulation["bank"](cell, 0.01, studies=250)}
    for data_sets in (2, 30):
        missed, false = simulation["error_rates"](banks, [0.01] * data_sets, True, draws=1000)
        assert false <= missed <= 0.05
    # The allowance for stopping is needed: without it, the same studies miss too often.
    assert simulation["error_rates"](banks, [0.01] * 30, False, draws=1000)[0] > 0.05
