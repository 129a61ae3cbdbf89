import numpy as np
import pytest
from scipy import stats

from gcnlab.study.verdicts.max_t import error_per_interval


def equicorrelated(count, rho):
    return np.where(np.eye(count, dtype=bool), 1.0, rho)


def test_one_interval_or_copies_of_it_need_no_correction():
    assert error_per_interval(0.05, np.eye(1), 0) == 0.05
    assert error_per_interval(0.05, np.ones((6, 6)), 0) == pytest.approx(0.05)
    assert error_per_interval(0.05, equicorrelated(2, -1), 0) == pytest.approx(0.05)


def test_independent_intervals_get_sidaks_level():
    assert error_per_interval(0.05, np.eye(8), 0) == pytest.approx(1 - 0.95 ** (1 / 8), rel=0.02)


@pytest.mark.parametrize(("count", "rho"), [(2, 0.5), (8, 0.5), (8, 0.9), (40, 0.5)])
def test_the_largest_statistic_errs_close_to_but_not_above_the_rate(count, rho):
    threshold = stats.norm.isf(error_per_interval(0.05, equicorrelated(count, rho), 0) / 2)
    # Given the factor that they share, the statistics are independent.
    shared, weights = np.polynomial.hermite_e.hermegauss(101)
    each = stats.norm(np.sqrt(rho) * shared, np.sqrt(1 - rho))
    all_hold = (each.cdf(threshold) - each.cdf(-threshold)) ** count @ weights / weights.sum()
    assert 0.04 < 1 - all_hold < 0.051
