import numpy as np
import pytest
from pytest import approx
from scipy import stats

from cdrtest.reserving import sampling


@pytest.mark.parametrize("shape", [sampling.NEAR_NORMAL, 1e6])
def test_the_cube_of_a_normal_has_the_gammas_quantiles(shape, monkeypatch):
    monkeypatch.setattr(sampling, "draw", lambda rng, table, count: table.copy())
    every = np.empty(sampling.LEVELS)
    sampling.gamma(None, float(shape), 1, every)
    levels = [0.05, 0.5, 0.95, 0.995]
    exact = stats.gamma.ppf(levels, shape)
    assert np.quantile(every, levels, method="hazen") == approx(exact, abs=0.005 * shape**0.5)
    assert (every.mean(), every.var()) == approx((shape, shape), rel=1e-3)


def test_draws_follow_their_distributions():
    rng, draws = np.random.default_rng(0), 20_001
    assert stats.kstest(sampling.normal(rng, draws), "norm").pvalue > 0.01
    for least in (0.2, 30):
        shape = np.linspace(least, 3 * least, draws)
        sampling.gamma(rng, shape, 3, drawn := np.empty(draws))
        levels = stats.gamma.cdf(drawn, shape, scale=3)
        assert stats.kstest(levels, "uniform").pvalue > 0.01
    picks = sampling.draw(rng, sampling.table_of(np.arange(55.0)), 3, draws)
    assert stats.chisquare(np.bincount(picks.ravel().astype(int), minlength=55)).pvalue > 0.01
