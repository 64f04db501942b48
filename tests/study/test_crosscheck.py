import numpy as np
import pytest

from cdrtest.options.settings import settings_from
from cdrtest.reserving.chain_ladder import risk
from cdrtest.study.analyses.crosscheck import crosscheck
from cdrtest.study.engine.books import Book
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
