import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

from cdrtest.forecasters.distributions import Draws, Lognormal, Normal, Quantiles, StudentT

LEVELS = np.array([0.1, 0.5, 0.75, 0.995])
EVEN = (np.arange(200_000) + 0.5) / 200_000
one = np.atleast_1d


@pytest.mark.parametrize(
    ("ours", "peer"),
    [
        (Normal(one(2.0), one(3.0)), stats.norm(2, 3)),
        (Lognormal(one(10.0), one(5.0)), stats.lognorm(np.log(1.25) ** 0.5, -10, 10 / 1.25**0.5)),
        (StudentT(one(3.0), one(2.5)), stats.t(2.5, 0, 3)),
        (Draws(stats.gamma(3).ppf(EVEN)[None]), stats.gamma(3)),
        (Quantiles(LEVELS, stats.norm(2, 3).ppf(LEVELS)[None]), stats.norm(2, 3)),
    ],
)
@pytest.mark.parametrize("cdr", [-12.0, 1.0, 14.0])
def test_against_scipy(ours, peer, cdr):
    close = {"rel": 1e-3, "abs": 1e-5}  # the last two stand on a finite grid
    assert ours.cdf(one(cdr)) == approx(peer.cdf(cdr), **close)
    assert ours.exceedance(one(cdr)) == approx(peer.sf(cdr), **close)
    assert ours.quantile(0.99) == approx(peer.ppf(0.99), **close)
    assert ours.mean == approx(peer.mean(), **close)
    below = integrate.quad(lambda x: peer.cdf(x) ** 2, -np.inf, cdr)[0]
    above = integrate.quad(lambda x: peer.sf(x) ** 2, cdr, np.inf)[0]
    assert ours.crps(one(cdr)) == approx(below + above, **close)


def test_rows_of_draws_may_differ_in_length():
    draws = Draws(np.array([[4.0, 1, 3, 2], [9, np.nan, 7, np.nan]]))
    assert draws.mean.tolist() == [2.5, 8]
    assert draws.quantile(0.995).tolist() == [4, 9]
    assert draws.exceedance(np.array([3.0, 8])).tolist() == [0.25, 0.5]
    assert draws.crps(np.array([0.0, 8]))[1] == 0.5  # E|X − 8| − E|X − X'|/2 = 1 − 0.5


def test_simulation_errors_match_the_spread_over_repeats():
    draws = Draws(np.random.default_rng(0).gamma(4, size=(400, 5000)))
    probability = draws.exceedance(np.full(400, 7.0))
    assert draws.sd_error().mean() == approx(draws.sd.std(), rel=0.15)
    assert draws.quantile_error(0.995).mean() == approx(draws.quantile(0.995).std(), rel=0.15)
    assert draws.probability_error(probability).mean() == approx(probability.std(), rel=0.15)
