import numpy as np

from cdrtest.data import load, sample_path
from cdrtest.data.blind_spots import blind_spots
from tests.synthetic import mack_squares, market, sample, triangle_set


def test_sound_triangles_have_none():
    assert blind_spots(market(5)) == blind_spots(sample("raa")) == []


def test_each_kind_names_its_cells():
    paid = mack_squares(2)
    paid[1, 0, 0] = paid[9, 0, 1] = 0
    paid[7, 2, 1] = -5
    links, zero, negative = blind_spots(triangle_set(paid=paid))
    assert links.endswith("too low: t0 paid, origin 2002 at age 1.")
    assert zero.endswith("is zero: t1 paid, origin 2010 at age 1.")
    assert negative.endswith("is negative: t1 paid, origin 2008 at age 3.")
    assert blind_spots(triangle_set(paid=paid, incurred=mack_squares(2)), ["incurred"]) == []


def test_the_booked_basis_is_checked_when_it_is_tested():
    booked = mack_squares(1)
    booked[1, 0] = 0
    book = triangle_set(paid=mack_squares(1), booked=booked)
    assert blind_spots(book) == []
    assert blind_spots(book, ["booked"])[0].endswith("t0 booked, origin 2002 at age 1.")


def test_years_without_business_hide_nothing():
    paid, premium = mack_squares(1), np.ones((10, 10, 1))
    paid[:2] = paid[8:] = premium[8:] = 0
    assert blind_spots(triangle_set(paid=paid, premium=premium)) == []


def test_a_market_gets_a_count_and_two_examples():
    sentences = blind_spots(load(sample_path("clrd")))
    assert len(sentences) == 3
    assert all(" of 779 triangles, such as " in s and len(s) < 260 for s in sentences)


def test_a_dropped_part_year_is_named(tmp_path):
    rows = [
        f"{origin},{year}-{month:02}-30,{100 * (year - origin) + month}"
        for origin in range(2018, 2024)
        for year in range(origin, 2024)
        for month in (6, 12)
    ]
    kept = [row for row in rows if ",2023-12" not in row]
    (tmp_path / "half.csv").write_text("\n".join(["origin,valuation,paid", *kept]))
    (sentence,) = blind_spots(load(tmp_path / "half.csv"))
    assert "part year" in sentence
