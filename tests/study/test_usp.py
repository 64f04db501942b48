from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats

from cdrtest.data import load, sample_path
from cdrtest.study.analyses.lognormal_fit import lognormal_sd
from cdrtest.study.analyses.usp import specific_parameters
from cdrtest.study.config import config_for
from cdrtest.study.engine.backtest import run_backtest
from cdrtest.study.engine.books import Book
from cdrtest.study.engine.inputs import Books
from tests.synthetic import mack_squares, sample, triangle_set


def parameters(triangles, segment=5, **options):
    settings = config_for(None, {}, {"segments": {"*": segment}, **options})
    books = Books([Book(triangles)] if triangles else [], settings)
    return specific_parameters(books, settings).set_index("method")


def history(years, cdr):
    return pd.DataFrame(
        {"triangle": "Motor", "valuation": years, "opening_reserve": 100.0, "actual": cdr}
    )


def likelihood_fit(x, y):
    """The model that the Annex states in words, fitted by scipy with none of its algebra."""

    def loss(point):
        mean, sigma, delta = np.exp(point[0]) * x, np.exp(point[1]), point[2]
        variance = sigma**2 * ((1 - delta) * x.mean() * x + delta * x**2)
        s2 = np.log1p(variance / mean**2)
        return -stats.norm.logpdf(np.log(y), np.log(mean) - s2 / 2, np.sqrt(s2)).sum()

    starts = ([np.log(y / x).mean(), np.log((y / x).std()), delta] for delta in (0, 1))
    bounds = [(-5, 5), (-9, 5), (0, 1)]
    fits = [optimize.minimize(loss, start, bounds=bounds, tol=1e-12) for start in starts]
    return np.exp(min(fits, key=lambda fit: fit.fun).x[1])


@pytest.mark.parametrize(
    ("name", "ages", "usp"),
    [
        ("mw2008", None, 0.0606),
        ("genins", None, 0.0991),
        ("raa", None, 0.3860),
        ("mw2014", None, 0.0764),
        ("mw2014", 7, 0.0825),
    ],
)
def test_method_2_matches_an_independent_calculation_whatever_the_method(name, ages, usp):
    triangles = sample(name)
    triangles = replace(triangles, amounts={"paid": triangles.amounts["paid"][:, :ages]})
    row = parameters(triangles, tail=1.2, window=3).loc[2]
    assert row.usp == approx(usp, abs=5e-5)
    assert (row.segment, row.standard_sd, row.barred) == ("general liability", 0.11, "")


@pytest.mark.parametrize(("segment", "credibility"), [(1, 0.59), (4, 0.81), ("income", 0.81)])
def test_credibility_follows_the_segment(segment, credibility):
    row = parameters(triangle_set(paid=mack_squares(1, 8)), segment).loc[2]
    assert (row.years, row.credibility) == (8, credibility)


@pytest.mark.parametrize(
    ("cells", "value", "reason"),
    [
        (np.s_[:6], 0, "fewer than five accident years"),
        (np.s_[:, 4:], np.nan, "fewer than five development years"),
        (np.s_[8:], np.nan, "fewer accident years than development years"),
        (np.s_[3, 2], np.nan, "a paid amount is unknown"),
        (np.s_[3, 0], 0, "a link starts from zero"),
        (np.s_[9, 0], -1, "a latest paid amount is negative"),
        (np.s_[0, 9], 1e6, "not fully paid"),
    ],
)
def test_method_2_names_the_condition_that_bars_it(cells, value, reason):
    paid = mack_squares(1)
    paid[cells] = value
    row = parameters(triangle_set(paid=paid)).loc[2]
    assert reason in row.barred
    assert np.isnan(row.usp)


def test_case_reserves_on_the_first_year_bar_method_2():
    paid = mack_squares(1)
    assert "not fully paid" in parameters(triangle_set(paid=paid, incurred=1.1 * paid)).barred[2]


@pytest.mark.parametrize("seed", range(6))
def test_method_1_is_the_maximum_likelihood_estimate(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(8, 0.7, 5 + 3 * seed)
    y = x * rng.lognormal(0.02, 0.05 * (1 + seed) * (x.mean() / x) ** 0.25)
    assert lognormal_sd(x[:, None], y[:, None])[0] == approx(likelihood_fit(x, y), rel=1e-3)


def test_method_1_on_the_booked_basis_uses_the_back_tests_cases():
    market = load(sample_path("clrd"))
    triangles = market.select(market.names == "1767/othliab")
    cases = run_backtest([Book(triangles)], config_for(None, {}, {"bases": "booked"})).cases
    x, y = cases.opening_reserve.to_numpy(), (cases.opening_reserve + cases.cdr).to_numpy()
    row = parameters(triangles).loc[1]
    assert (row.data, row.years) == ("booked", 5)
    assert row.usp == approx(0.34 * likelihood_fit(x, y) * np.sqrt(6 / 4) + 0.66 * 0.11, rel=1e-4)


def test_method_1_takes_the_latest_unbroken_run_of_own_outcomes():
    years = [2010, 2011, *range(2013, 2020)]
    cdr = np.array([50, -40, 5, -3, 8, 1, -6, 2, np.nan])
    outcomes = history(years, cdr)
    table = parameters(None, outcomes=outcomes)
    # With equal reserves the estimate is the lognormal's own: mean × sqrt(exp(s²) - 1).
    logs = np.log1p(cdr[2:-1] / 100)
    sd = np.exp(logs.mean() + logs.var() / 2) * np.sqrt(np.expm1(logs.var()))
    assert table.own_sd[1] == approx(sd * np.sqrt(7 / 5), rel=1e-5)
    assert table.barred.tolist() == ["", "no paid triangle"]
    assert "fewer than five" in parameters(None, outcomes=outcomes[:6]).barred[1]


def test_a_reserve_that_never_moves_gives_no_estimate():
    row = parameters(None, outcomes=history(range(2010, 2016), 0.0)).loc[1]
    assert np.isnan(row.usp)
    assert "same proportion" in row.barred
