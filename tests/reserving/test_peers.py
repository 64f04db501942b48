"""Agreement with chainladder and ibnr, and with a refit written out plainly."""

import chainladder
import numpy as np
import pytest
from ibnr.kernels.cdr import one_year_cdr
from pytest import approx

import cdrtest
from benchmarks.ibnr_job import ibnr_case, ibnr_fit
from tests.synthetic import FIRST, mack_squares, messy_market, triangle_set


@pytest.mark.filterwarnings("ignore:::chainladder")
@pytest.mark.parametrize("name", ["raa", "genins", "ukmotor"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"sigma_interpolation": "mack"}),
        ({"sigma_rule": "log_linear"}, {}),
        ({"window": 4}, {"sigma_interpolation": "mack", "n_periods": 4}),
    ],
)
def test_reserves_and_mack_errors_agree_with_chainladder(name, ours, theirs):
    triangle = chainladder.load_sample(name)
    peer = chainladder.MackChainladder().fit(
        chainladder.Development(**theirs).fit_transform(triangle)
    )
    outlook = cdrtest.cdr(cdrtest.load(triangle, measure="paid"), **ours)
    summary = np.nan_to_num(peer.summary_.values[0, 0])
    assert outlook.origins.reserve.to_numpy() == approx(summary[:, 1], rel=1e-9)
    assert outlook.origins.mack_se.to_numpy() == approx(summary[:, 3], rel=1e-9)
    assert outlook.forecasts.mack_se[0] == approx(peer.total_mack_std_err_.iloc[0, 0], rel=1e-9)


@pytest.mark.parametrize("shape", [(6, 6), (10, 10), (14, 8)])
def test_one_year_sd_and_outcome_agree_with_ibnr(shape):
    origins, ages = shape
    squares = np.ascontiguousarray(mack_squares(5, origins, seed=ages)[:, :ages])
    triangles = triangle_set(paid=squares)
    cases = cdrtest.backtest(triangles, valuations="latest").cases
    by_origin = cdrtest.cdr(triangles).origins
    for k, case in enumerate(cases.itertuples()):
        assert (case.sd, case.cdr) == approx(ibnr_case(squares[..., k], origins - 2)[1:], rel=1e-9)
        peer = one_year_cdr(ibnr_fit(squares[..., k], origins - 1)).msep[-ages:] ** 0.5
        assert by_origin.mw_sd[by_origin.triangle == case.triangle].to_numpy() == approx(peer)


def plain_ultimate(cells, opening, diagonal, window, left_out):
    """The opening origins' ultimate at the opening horizon, from the cells up to `diagonal`."""
    known = {(i, j): c for (i, j), c in np.ndenumerate(cells) if c == c and i + j <= diagonal}
    first = min(i for (i, j), c in known.items() if c and i + j <= opening)
    horizon = max(j for i, j in known if i >= first and i + j <= opening)
    factors = []
    for j in range(horizon):
        links = [
            (known[i, j], known[i, j + 1])
            for i in range(len(cells))
            if known.get((i, j), 0) > 0 and (i, j + 1) in known
            if i + j + 1 > opening - window and ((i, j) != left_out or i + j == opening)
        ]
        factors.append(sum(e for _, e in links) / sum(s for s, _ in links) if links else 1)
    ages = [j for j in range(horizon + 1) if (opening - j, j) in known]
    now = [(opening - j, min(j + diagonal - opening, horizon)) for j in ages]
    return sum(known[i, j] * np.prod(factors[j:]) for i, j in now)


@pytest.mark.parametrize(("window", "left_out"), [(99, None), (3, None), (99, (4, 2))])
def test_cdr_is_the_change_in_a_plainly_refitted_ultimate(window, left_out):
    triangles = messy_market(30, seed=3)
    exclude = [{"origin": FIRST + left_out[0], "age": left_out[1] + 1}] if left_out else []
    cases = cdrtest.backtest(
        triangles, bases="paid", window=window, exclude=exclude, tail=1.07
    ).cases
    assert len(cases) > 50
    for case in cases.itertuples():
        cells, at = triangles.amounts["paid"][..., int(case.triangle[1:])], case.valuation - FIRST
        opening, closing = (plain_ultimate(cells, at, d, window, left_out) for d in (at, at + 1))
        assert case.cdr == approx(1.07 * (closing - opening), abs=1e-6)
