import numpy as np
import pytest

from gcnlab.data.splits.dependence import by_time
from gcnlab.problems.loading import load


def test_blocks_of_time_are_consecutive_and_keep_a_moment_whole():
    times = np.random.default_rng(0).integers(200, size=3000).astype(float)
    tested = np.flatnonzero(times >= 100)
    blocks = by_time(times, tested).clusters[tested]
    order = np.argsort(times[tested])
    assert (np.diff(blocks[order]) >= 0).all()
    assert len(set(zip(times[tested], blocks, strict=True))) == 100
    assert np.bincount(blocks) == pytest.approx([150] * 10, rel=0.25)


def test_too_few_moments_are_said_to_be_so():
    clusters, description = by_time(np.arange(90.0) % 3, np.arange(90))
    assert clusters is None
    assert "too few moments" in description


def test_only_test_nodes_that_lie_together_are_cut_into_regions():
    data = load("generated:nodes=2000,classes=10,homophily=0.9", split="stratified")
    assert data.dependence(data.split(0, 0).test).clusters is None
    assert data.dependence(np.arange(2000)).clusters is None
    tested = np.flatnonzero(data.target.values < 2)
    assert len(set(data.dependence(tested).clusters[tested])) == 10
