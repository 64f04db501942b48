"""Figures from papers and from R ChainLadder."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import cdrtest
from cdrtest.data import sample_path
from tests.synthetic import sample

# Merz and Wüthrich (2008), origins 2 to 9. The printed cells are within 3 of exact arithmetic.
NEXT_DIAGONAL = [3906738, 3902130, 3564470, 3624784, 3679909, 3511860, 3376375, 3218196]
RESERVE = [4378, 9348, 28392, 51444, 111811, 187084, 411864, 1433505]
ONE_YEAR_SD = [567, 1488, 3923, 9723, 28443, 20954, 28119, 53320]
MACK_SE = [567, 1566, 4157, 10536, 30319, 35967, 45090, 69552]
CDR = [-65, -1698, -4347, 15050, -18360, 2767, -10731, 57458]


def test_merz_wuthrich_2008_forecast():
    outlook = cdrtest.cdr(sample("mw2008"))
    origins = outlook.origins[1:]
    assert origins.reserve.tolist() == approx(RESERVE, abs=3)
    assert origins.mw_sd.tolist() == approx(ONE_YEAR_SD, abs=3)
    assert origins.mack_se.tolist() == approx(MACK_SE, abs=3)
    total = outlook.forecasts.iloc[0]
    # R ChainLadder, to the four decimals quoted.
    exact = [2237826.1069, 81080.5468, 108401.3875]
    assert [total.reserve, total.sd, total.mack_se] == approx(exact, abs=1e-4)
    assert total.probability == approx(0.00289, abs=5e-6)


def test_merz_wuthrich_2008_realised_cdr():
    later = pd.DataFrame({"origin": range(2002, 2010), "valuation": 2010, "paid": NEXT_DIAGONAL})
    result = cdrtest.backtest(pd.concat([sample("mw2008").to_frame(), later]), valuations="latest")
    assert result.by_origin().cdr.tolist() == approx([0, *CDR], abs=3)
    (case,) = result.cases.itertuples()
    assert (case.valuation, case.event) == (2009, 0)
    assert case.cdr == approx(40075, abs=3)


def test_merz_wuthrich_2014_run_off():
    outlook = cdrtest.cdr(sample("mw2014"))
    # R ChainLadder.
    assert outlook.forecasts.reserve[0] == approx(24134.87, abs=0.005)
    assert outlook.forecasts.mack_se[0] == approx(3233.681, abs=5e-4)
    years = [1842.851, 1485.119, 1208.277, 1071.101]
    assert outlook.run_off.mw_sd[:4].tolist() == approx(years, abs=5e-4)
    assert np.linalg.norm(outlook.run_off.mw_sd) == approx(3233.681, abs=5e-4)


def test_mack_on_taylor_ashe():
    assert cdrtest.cdr(sample("genins")).forecasts.mack_se[0] == approx(2447094.86, abs=0.005)


def test_schedule_p_cases(reference):
    """From an implementation that agrees with R ChainLadder."""
    expected = pd.read_csv(reference("schedule_p_cases.csv"), dtype={"GRCODE": str})
    cases = pd.concat(
        cdrtest.backtest(sample_path(name), valuations=years).cases
        for name, years in (("clrd", [1996]), ("clrd2025", [2002, 2007]))
    )
    found = expected[["GRCODE", "LOB", "valuation", "basis"]].merge(cases)
    assert len(found) == len(expected) == 958
    for column in ("opening_reserve", "sd", "cdr", "probability", "event"):
        assert found[column].to_numpy() == approx(expected[column], rel=1e-7, abs=1e-9)


@pytest.mark.parametrize("basis", ["paid", "incurred"])
def test_meyers_2019_mack_results(reference, basis):
    """CAS Monograph 8, which floors cells at 1 and prints whole numbers."""
    lines = {"CA": "comauto", "PA": "ppauto", "WC": "wkcomp", "OL": "othliab"}
    printed = pd.read_csv(reference("meyers2019.csv")).query(f"model == 'mack_{basis}'")
    names = printed.group.astype(str) + "/" + printed.line.map(lines)
    cells = cdrtest.load(sample_path("clrd")).to_frame()
    cells = cells[["GRCODE", "LOB", "origin", "valuation"]].assign(paid=cells[basis].clip(lower=1))
    totals = cdrtest.cdr(cells).forecasts.set_index("triangle").reindex(names)
    paid = cells.query("valuation == 1997").groupby(cells.GRCODE + "/" + cells.LOB).paid.sum()
    # The rest have a negative reserve when incurred is read as paid, so they are in the ledger.
    scored = totals.reserve.notna().to_numpy()
    assert scored.sum() == {"paid": 200, "incurred": 164}[basis]
    ultimate = (totals.reserve + paid.reindex(names)).to_numpy()
    assert ultimate[scored] == approx(printed.estimate[scored], abs=1)
    assert totals.mack_se.to_numpy()[scored] == approx(printed.se[scored], abs=1)
