"""What the body of the report shows, against the cases."""

import re
from datetime import UTC, datetime

import numpy as np
import pytest

from cdrtest.evidence import words
from cdrtest.evidence.document import Figure, Paragraph, Table
from cdrtest.evidence.integrity.manifest import Manifest, software
from cdrtest.evidence.report import report
from cdrtest.forecasters.merz_wuthrich import MwNormal, MwT
from cdrtest.study.config import Config
from cdrtest.study.dossier import compile_dossier
from cdrtest.study.engine.books import Book
from tests.synthetic import market, triangle_set


def written(triangles, **options):
    given = {"source": [{"files": "x.csv"}], "analysis": {"sensitivity": False}}
    dossier = compile_dossier(Config.checked(given | options), [Book(triangles)], lambda _: None)
    facts = {"config": {}, "seeds": {}, "software": software(), "inputs": []}
    return dossier, report(dossier, None, Manifest(created=datetime.now(UTC), **facts))


def blocks(document, topic, kind):
    (section,) = (each for each in document.sections if each.title == words.SECTIONS[topic])
    return [block for block in section.blocks if isinstance(block, kind)]


def figures(table, *headings):
    def number(text):
        return float(text.replace(",", "").replace("−", "-").replace("–", "nan"))

    columns = dict(zip(table.header, zip(*table.rows, strict=True), strict=True))
    return [np.array([number(text) for text in columns[name]]) for name in headings]


@pytest.fixture(scope="module")
def with_tail():
    return written(market(3, size=9), method={"tail": 1.05, "window": 5})


def test_the_printed_formulas_take_the_worked_case_to_its_results(with_tail):
    dossier, document = with_tail
    case = dossier.study.cases.sort_values(["valuation", "opening_reserve"]).iloc[-1]
    steps = blocks(document, "method", Table)[1]
    d, s, f, sigma, m, n = (x[:-1] for x in figures(steps, "D", "S", "f", "σ", "M", "N"))
    opening, closing = (
        np.append(x[::-1].cumprod()[::-1], 1) * 1.05 for x in (f, (s * f + n) / (s + d))
    )
    variance = sigma**2 * (d + d**2 / s) * (1 + m / (s + d)) ** 2 * opening[1:] ** 2
    assert figures(steps, "F")[0] == pytest.approx(opening, rel=1e-3)
    assert m[1:] == pytest.approx(((m + d) * f)[:-1], rel=1e-3)
    assert variance.sum() ** 0.5 == pytest.approx(case["sd"], rel=2e-3)
    cdr = (n * closing[1:] - d * opening[:-1]).sum()
    assert cdr == pytest.approx(case["cdr"], abs=0.02 * case["sd"])


def test_the_run_off_starts_at_next_years_sd_and_sums_to_macks(with_tail):
    dossier, document = with_tail
    run_off = blocks(document, "outlook", Table)[-1]
    forecasts = dossier.outlook.forecasts.set_index(["triangle", "basis"])
    forecasts = forecasts.loc[[row[:2] for row in run_off.rows]]
    first, mack = figures(run_off, "Year 1", "Mack")
    assert first == pytest.approx(forecasts["sd"].to_numpy(), abs=0.5)
    assert mack == pytest.approx(forecasts["mack_se"].to_numpy(), abs=0.5)


def test_page_ones_chart_shows_the_cases_shares(with_tail):
    dossier, document = with_tail
    (chart,) = (block for block in document.front if isinstance(block, Figure))
    labels = re.findall(r">([\d.]+%)<", chart.svg)
    by_basis = dossier.study.cases.groupby("basis", sort=False)["percentile"]
    assert labels[-3:] == ["0.5%", *by_basis.agg(lambda p: f"{(p > 0.995).mean():.1%}")]
    assert set(by_basis.agg(lambda p: f"{p.between(0.1, 0.9).mean():.1%}")) <= set(labels)


def test_every_caveat_is_stated_and_the_models_own_on_page_one(monkeypatch):
    monkeypatch.setattr(MwNormal, "caveats", lambda _: ["Mind the model."])
    monkeypatch.setattr(MwT, "caveats", lambda _: ["Mind the challenger."])
    _, document = written(market(1, size=6), forecasters=["mw_normal", "mw_t"], bases="paid")
    assert Paragraph("Mind the model.", "Caution.") in document.front
    said = Paragraph("Mind the challenger.", "Caution on mw_t.")
    assert said in blocks(document, "challengers", Paragraph)


def test_booked_ultimates_are_not_described_as_a_chain_ladder():
    amounts = market(1, size=7).amounts
    triangles = triangle_set(paid=amounts["paid"], booked=amounts["incurred"] * 1.2)
    dossier, document = written(triangles, bases="booked", analysis={})
    assert "chain ladder" not in str(blocks(document, "method", object)).lower()
    assert "could recompute none" in blocks(document, "recomputation", Paragraph)[0].text
    assert "tail" not in set(dossier.study.sensitivity["setting"])


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.0123456, "0.01235"), (12_345_678, "12,345,678"), (-2.5e8, "−250.0m"), (7e13, "70,000bn")],
)
def test_money_is_legible_in_any_unit(value, text):
    assert words.money([value])(value) == text


def test_a_surprise_over_a_vanishing_sd_is_capped():
    assert [words.signed(z) for z in (62_093_341, -4190, -3.04)] == [">+100", "<−100", "−3.0"]
