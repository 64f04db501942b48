import numpy as np
import pytest
from scipy import stats

from cdrtest.data import load, sample_path
from cdrtest.reserving.cells import Cells
from cdrtest.reserving.chain_ladder.assumptions import assumptions


def simulated(n=1500, intercept=0.0, power=0.5, inflation=0.0, persistence=0.0):
    """Ten-year triangles from Mack's model, or with one of its assumptions broken."""
    random = np.random.default_rng(0)
    amounts, noise = np.empty((10, 10, n)), random.normal(size=(10, n))
    amounts[:, 0] = 1000 * random.lognormal(0, 0.8, (10, n))
    calendar = random.normal(0, inflation, (20, n))
    for age in range(9):
        start = amounts[:, age]
        noise = persistence * noise + random.normal(size=(10, n))
        shock = 30 * (start / 1000) ** power * (noise + calendar[age : age + 10])
        amounts[:, age + 1] = start * (1 + 0.5 / (age + 1)) + intercept + shock
    return Cells.cut(amounts, 9)


def test_macks_two_tests_on_the_raa_triangle():
    found = assumptions(Cells.cut(load(sample_path("raa"), measure="paid").amounts["paid"], 9))
    # From the chainladder package: T = 0.070 with variance 1/28; Z = 14, mean 12.875, var 3.9785.
    assert found.factor_correlation[0] == pytest.approx(0.070 * 28**0.5, abs=0.003)
    assert found.calendar_year[0] == pytest.approx((14 - 12.875) / 3.9785**0.5, abs=1e-4)


def test_one_step_agrees_with_weighted_least_squares():
    start, end = (column[:9] for column in simulated(n=1, intercept=40).columns[:2])
    line, covariance = np.polyfit(start[:, 0], end[:, 0], 1, w=start[:, 0] ** -0.5, cov=True)
    expected = stats.norm.ppf(stats.t.cdf(line[1] / covariance[1, 1] ** 0.5, 7))
    assert assumptions(Cells((start, end), 9)).proportional_mean[0] == pytest.approx(expected)


def test_each_test_keeps_its_size_under_macks_model():
    for statistic in vars(assumptions(simulated())).values():
        assert 0.02 < np.mean(np.abs(statistic) > 1.96) < 0.08


@pytest.mark.parametrize(
    ("fault", "test", "sign"),
    [
        ({"inflation": 3}, "calendar_year", -1),
        ({"persistence": 0.9}, "factor_correlation", 1),
        ({"intercept": 100}, "proportional_mean", 1),
        ({"power": 1.5}, "proportional_variance", 1),
    ],
)
def test_each_test_finds_its_fault(fault, test, sign):
    assert np.median(sign * getattr(assumptions(simulated(200, **fault)), test)) > 1.96


@pytest.mark.parametrize("cell", [0.0, 7.0, np.nan])
def test_a_triangle_that_never_moves_cannot_be_tested(cell):
    found = assumptions(Cells.cut(np.full((6, 6, 1), cell), 5))
    assert np.isnan(list(vars(found).values())).all()
