import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cdrtest
from cdrtest.data import load, sample_path
from cdrtest.forecasters import industry
from tests.synthetic import market, messy_market, sample

IN_SAMPLE = "industry was fitted on this Schedule P triangle"


def test_the_shipped_file_is_what_a_rebuild_gives():
    shipped, rebuilt = json.loads(industry.FILE.read_bytes()), industry.build()
    assert shipped.keys() == rebuilt.keys()
    for key, entry in rebuilt.items():
        model = industry.Industry().model(entry["basis"], entry["measures"])
        assert model.record.chosen == entry["record"]["chosen"], key
        fit = entry["regression"]
        values = [c["value"] for c in (*fit["location"], *fit["scale"])]
        assert model.coefficients["coefficient"].tolist() == pytest.approx(
            [*values, fit["freedom"], fit["skew"]], abs=1e-3
        )


def test_one_triangle_is_enough_whatever_its_unit():
    triangle = sample("mw2008")
    thousands = replace(triangle, amounts={"paid": triangle.amounts["paid"] / 1000})
    one, other = (cdrtest.cdr(t, forecaster="industry").forecasts for t in (triangle, thousands))
    assert 0 < one["probability"][0] == pytest.approx(other["probability"][0])
    assert one["q995"][0] == pytest.approx(1000 * other["q995"][0])
    assert one["mean"][0] != 0


def test_a_forecast_does_not_depend_on_the_other_triangles():
    triangles = market(20)
    together = cdrtest.backtest(triangles, forecaster="industry").cases
    alone = cdrtest.backtest(triangles.select([3]), forecaster="industry").cases
    assert alone["q995"].tolist() == pytest.approx(
        together.query("triangle == 't3'")["q995"].tolist()
    )


@pytest.mark.parametrize("basis", ["paid", "incurred", "booked"])
def test_any_mix_of_measures_is_forecast(basis):
    triangles = messy_market(200, seed=3)
    amounts = dict(triangles.amounts)
    amounts |= {"booked": 1.1 * amounts["incurred"], "premium": 9e4 + 0 * amounts["paid"]}
    rng = np.random.default_rng(0)
    for cells in amounts.values():
        cells[..., rng.random(200) < 0.3] = np.nan
    result = cdrtest.backtest(
        replace(triangles, amounts=amounts), forecaster="industry", basis=basis
    )
    assert len(result.cases) > 50
    assert np.isfinite(result.cases[["mean", "sd", "probability", "crps"]]).all(axis=None)
    assert IN_SAMPLE not in set(result.exclusions["reason"])


@pytest.mark.parametrize("extract", ["clrd", "clrd2025"])
def test_schedule_p_is_never_scored(extract):
    triangles = load(sample_path(extract))
    result = cdrtest.backtest(triangles, forecasters=["mw_normal", "industry"])
    assert set(result.cases["forecaster"]) == {"mw_normal"}


def test_nor_is_it_in_disguise():
    cells = pd.read_csv(sample_path("clrd")).query("GRCODE == 86 and AccidentYear > 1989")
    disguised = pd.DataFrame(
        {
            "book": cells["LOB"].str.upper(),
            "origin": cells["AccidentYear"] + 30,
            "age": cells["DevelopmentLag"],
            "paid": cells["CumPaidLoss"] * 787.3,
        }
    )
    with pytest.raises(cdrtest.InputError, match=IN_SAMPLE):
        cdrtest.backtest(disguised, forecaster="industry")
    # The last diagonal has no outcome in the data, so a forecast from it is a true one.
    assert len(cdrtest.cdr(disguised, forecaster="industry").forecasts)
