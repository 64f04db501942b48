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


def test_quantiles_at_normal_scores_are_the_quantiles_at_their_levels():
    scores, two = np.linspace(-3, 3, 7), np.array([2.0, 5.0])
    draws = np.random.default_rng(0).normal(size=(2, 500))
    draws[1, 300:] = np.nan
    given = Quantiles(np.array([0.1, 0.5, 0.9]), np.array([[-1.0, 0, 3], [-2, 1, 2]]))
    for forecast in (
        Normal(two, two),
        Lognormal(9 * two, two),
        StudentT(two, two),
        Draws(draws),
        given,
    ):
        expected = np.transpose([forecast.quantile(level) for level in stats.norm.cdf(scores)])
        assert forecast.at_scores(scores) == pytest.approx(expected)


def test_the_sd_of_a_t_is_not_its_scale():
    freedom = np.array([1.5, 2.0, 3.0, 30.0])
    assert StudentT(np.full(4, 3.0), freedom).sd == pytest.approx(stats.t(freedom, 0, 3).std())


@pytest.mark.parametrize("rounding", [0, 9])
def test_a_right_model_of_100_draws_has_uniform_percentiles(rounding):
    draws = np.random.default_rng(1).normal(size=(40_000, 101)).round(rounding)
    found = Draws(draws[:, 1:]).percentile(draws[:, 0], map(str, range(len(draws))))
    assert stats.kstest(found, "uniform").pvalue > 0.01
    assert (found > 0.995).mean() == pytest.approx(0.005, abs=0.001)


def test_a_percentile_depends_on_no_other_case():
    draws, cdr = np.random.default_rng(2).normal(size=(3, 100)), np.zeros(3)
    together = Draws(draws).percentile(cdr, "abc")
    assert Draws(draws[2:]).percentile(cdr[2:], "c") == together[2]


@pytest.mark.parametrize(
    ("values", "low", "high"),
    [([-1, 0, 0, 2], 0.25, 0.75), ([0, 0, 0, 2], 0, 0.75), ([-1, 0, 0, 0], 0.25, 1)],
)
def test_an_outcome_on_equal_quantiles_is_spread_over_their_levels(values, low, high):
    forecast = Quantiles(np.array([0.1, 0.25, 0.75, 0.9]), np.tile(values, (300, 1)).astype(float))
    found = forecast.percentile(np.zeros(300), map(str, range(300)))
    assert stats.kstest(found, stats.uniform(low, high - low).cdf).pvalue > 0.01
