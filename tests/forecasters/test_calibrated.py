from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cdrtest
from cdrtest.data import load, sample_path
from cdrtest.forecasters.learned import regression, views
from cdrtest.options.method import Method
from cdrtest.options.settings import settings_from
from cdrtest.selection import Basis, skewed_t
from cdrtest.study.engine.backtest import run_backtest
from cdrtest.study.engine.books import Book
from tests.synthetic import FIRST, market, messy_market, triangle_set

FORECAST = ["mean", "sd", "probability", "q995"]


def backtest(triangles, **options):
    return cdrtest.backtest(triangles, forecasters=["calibrated"], **options)


def changed(triangles, change):
    return replace(triangles, amounts={m: change(a) for m, a in triangles.amounts.items()})


def test_the_schedule_p_targets():
    old, new = (load(sample_path(name)) for name in ("clrd", "clrd2025"))
    books = [Book(old, valuations=()), Book(new, valuations=tuple(range(2002, 2008)))]
    cases = run_backtest(books, settings_from({"forecaster": "calibrated"})).cases
    fine = (new.amounts["paid"] > 0) & (new.amounts["incurred"] > 0)
    first_fault = np.where(fine, 9999, new.valuations()[..., None]).min(axis=(0, 1))
    cases = cases[cases["valuation"] < first_fault[new.names.get_indexer(cases["triangle"])]]
    for basis, target in (("paid", 0.27), ("incurred", 0.16)):
        c = cases[cases["basis"] == basis]
        assert len(c) > 2200
        assert 1 - ((c.probability - c.event) ** 2).mean() / c.event.var(ddof=0) >= target
        assert 0.0025 <= (c.cdr > c.q995).mean() <= 0.01


def test_the_regression_recovers_known_coefficients():
    rng, n = np.random.default_rng(0), 20_000
    a, b, c = rng.normal(size=(3, n))
    yardstick = rng.lognormal(size=n)
    z = 0.1 + 0.5 * a - 0.3 * b + np.exp(-1 + 0.4 * c) * skewed_t.quantile(rng.random(n), 5, 1.3)
    location = {"a": a, "b": b, "twice a": 2 * a, regression.POOLED: a + b}
    terms = regression.Terms(yardstick, location, {"c": c})
    basis = Basis("simulated", "none", n, "cases")
    model, record = regression.choose(terms, z * yardstick, np.ones(n), basis, decision="Test")
    assert model.table["coefficient"].tolist() == pytest.approx(
        [0.1, 0.5, -0.3, -1, 0.4, 5, 1.3], rel=0.06, abs=0.015
    )
    best = record.table.iloc[0]
    assert best["k"] == 7
    # The two-piece density, from scipy's t.
    mode, scale, freedom, skew = model.parameters(terms)
    x = (z * yardstick - mode) / scale
    density = 2 / (skew + 1 / skew) * stats.t.pdf(x * skew ** -np.sign(x), freedom)
    assert best["log_likelihood"] == pytest.approx(np.log(density * yardstick / scale).sum())


def test_views_of_a_triangle_worked_by_hand():
    paid = np.array([[100, 150, 165], [200, 300, 0], [100, 0, 0]], float)[..., None]
    incurred = np.array([[160, 170, 165], [300, 340, 0], [220, 0, 0]], float)[..., None]
    book = Book(triangle_set(paid=paid, incurred=incurred))
    opening = next(book.blocks(FIRST + 2, ["paid"], Method())).opening
    found = views.signals(opening).iloc[0]
    # Factors are 1.5 and 1.1. The second origin's case reserve is in line with the first's.
    # The youngest has 120, against 0.6 × 60 + 100 that brought payments of 0.6 × 50 + 100.
    surprise = 136 / (136 + 120) * (130 / 136 * 120 - 50)
    assert found["projection from case reserves"] == pytest.approx(surprise * 1.1)
    ultimate = 220 * 510 / 460 * 165 / 170
    assert found["gap to the incurred chain ladder"] == pytest.approx(ultimate - 165)
    assert found["gap to incurred to date, latest origin aside"] == pytest.approx(340 - 330)


def test_a_dozen_triangles_wait_for_history_and_get_a_small_model():
    result = backtest(market(12))
    assert set(result.exclusions["reason"]) == {"too little history to calibrate on"}
    # Twelve cases a year reach thirty after three valuations.
    assert sorted(set(result.exclusions["valuation"])) == [2005, 2006, 2007]
    assert sorted(set(result.cases["valuation"])) == [2008, 2009]
    for model in result.forecasters["calibrated"].models.values():
        assert model.record.basis.n == 48
        assert model.record.table["k"].max() <= 4


def test_it_is_calibrated_on_paid_alone_from_macks_model():
    triangles = market(1500)
    result = backtest(replace(triangles, amounts={"paid": triangles.amounts["paid"]}))
    assert (result.cases["percentile"] > 0.995).mean() < 0.01
    # A little wide: it learns from shorter triangles, whose sigmas are less well estimated.
    assert 0.02 < (result.cases["percentile"] > 0.95).mean() < 0.07
    terms = result.forecasters["calibrated"].models["paid"].coefficients["term"]
    assert not terms.str.contains("incurred|booked|premium").any()


def test_the_currency_unit_changes_nothing():
    triangles = messy_market(200, seed=1)
    one, other = (backtest(changed(triangles, lambda a, u=u: a * u)).cases for u in (1, 1e6))
    assert other["probability"].to_numpy() == pytest.approx(one["probability"].to_numpy(), abs=1e-5)
    assert other["q995"].to_numpy() / 1e6 == pytest.approx(one["q995"].to_numpy(), rel=1e-4)


def test_no_forecast_sees_its_own_outcome_or_a_later_one():
    triangles = market(100)
    later = (triangles.valuations() > 2007)[..., None]
    noise = np.random.default_rng(0).uniform(1, 2, 100)
    before = backtest(triangles).cases
    after = backtest(changed(triangles, lambda a: np.where(later, a * noise, a))).cases
    early, late = (before["valuation"] == 2007), (before["valuation"] == 2008)
    pd.testing.assert_frame_equal(before.loc[early, FORECAST], after.loc[early, FORECAST])
    assert (before.loc[early, "cdr"] != after.loc[early, "cdr"]).all()
    assert (before.loc[late, "mean"] != after.loc[late, "mean"]).all()


@pytest.mark.parametrize("options", [{}, {"tail": 1.05, "window": 3}, {"tail": "implied"}])
def test_every_figure_is_finite_on_messy_triangles(options):
    cases = backtest(messy_market(300, seed=2), **options).cases
    assert len(cases) > 500
    assert np.isfinite(cases[[*FORECAST, "crps", "percentile"]]).all(axis=None)


def test_a_triangle_that_lacks_a_measure_gets_the_model_without_it():
    triangles = market(100)
    paid_alone = backtest(replace(triangles, amounts={"paid": triangles.amounts["paid"]})).cases
    triangles.amounts["incurred"][..., 0] = np.nan
    mixed = backtest(triangles, basis="paid").cases
    first = mixed["triangle"] == "t0"
    assert mixed.loc[first, "mean"].tolist() == pytest.approx(
        paid_alone.loc[first, "mean"].tolist()
    )
    assert (mixed.loc[~first, "mean"] != paid_alone.loc[~first, "mean"]).all()


def test_a_form_is_used_despite_a_failed_tail_only_with_a_warning():
    rng, n = np.random.default_rng(1), 5000
    a = rng.normal(size=n)
    cdr = a + rng.standard_cauchy(n)
    terms = regression.Terms(np.ones(n), {regression.POOLED: a}, {})
    basis = Basis("simulated", "none", n, "cases")
    _, record = regression.choose(terms, cdr, np.ones(n), basis, decision="Test")
    assert record.chosen == record.lowest
    assert "Treat its highest percentiles with caution" in record.rationale
