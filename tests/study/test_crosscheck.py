import numpy as np
import pytest

from cdrtest.options.settings import Settings, settings_from
from cdrtest.reserving.chain_ladder import risk
from cdrtest.study.analyses import crosscheck as module
from cdrtest.study.analyses.crosscheck import crosscheck, sample_note
from cdrtest.study.engine.books import Book
from tests.reserving.test_methods import BF, EVERY, with_premium
from tests.synthetic import mack_squares, market, messy_market, triangle_set


def recomputed(triangles, **options):
    return crosscheck([Book(triangles)], settings_from({"valuations": "latest", **options}))


@pytest.mark.parametrize(
    "options", [{}, {"window": 4, "tail": "implied"}, {"sigma_rule": "log_linear"}]
)
def test_chainladder_agrees_wherever_it_can_do_the_case(options):
    table = recomputed(messy_market(150, 0), **options)
    done = table[table["reason"] == ""]
    assert 10 < len(done) < len(table)
    assert done[["reserve_difference", "mack_se_difference"]].to_numpy().max() < 1e-10
    assert table.drop(done.index)["chainladder_reserve"].isna().all()


def test_it_agrees_with_more_origins_than_ages():
    table = recomputed(triangle_set(last=2010, paid=mack_squares(2)[:, :6].copy()))
    assert np.allclose(table["chainladder_mack_se"], table["mack_se"], rtol=1e-10)


def test_a_wrong_engine_is_found_out(monkeypatch):
    right = risk.mack_total
    monkeypatch.setattr(risk, "mack_total", lambda fit: right(fit) * 1.001)
    assert recomputed(market(2))["disagrees"].all()


@pytest.mark.parametrize(
    "options",
    [
        {**BF, "youngest": 3, "tail": "implied", "last_years": 5, "drop_high": True},
        {"reserving": "cape_cod", "tail": "inverse_power", "average": "simple"},
        EVERY["by segment"],
    ],
)
def test_it_follows_the_reserving_method(options):
    triangles = with_premium(messy_market(150, 0))
    table, plain = recomputed(triangles, **options), recomputed(triangles)
    done = table[table["reason"] == ""]
    assert len(done) > 10
    assert done[["reserve_difference", "mack_se_difference"]].to_numpy().max() < 1e-10
    assert table["reserve"].sum() != pytest.approx(plain["reserve"].sum())


def test_a_large_study_is_sampled_and_says_so(monkeypatch):
    books, settings = [Book(market(40))], Settings()
    assert sample_note(books, settings) == ""
    monkeypatch.setattr(module, "MOST_VALUATIONS", 1)
    monkeypatch.setattr(module, "MOST_CELLS", 2000)
    monkeypatch.setattr(module, "CELLS_AT_ONCE", 700)
    table = crosscheck(books, settings)
    assert "10 of its 40 triangles and 1 of its 6 valuations" in sample_note(books, settings)
    assert (len(table), table["triangle"].nunique(), table["disagrees"].sum()) == (20, 10, 0)


def test_with_no_triangles_there_is_nothing_to_check():
    assert crosscheck([], Settings()).empty
