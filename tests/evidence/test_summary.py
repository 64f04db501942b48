"""Page one, for a pass, a fail and too little data."""

from pathlib import Path

from cdrtest.data import load
from cdrtest.evidence.sections.summary import actions, statements
from cdrtest.study.config import Config
from cdrtest.study.dossier import compile_dossier
from cdrtest.study.engine.books import Book
from tests.synthetic import mack_squares, market, triangle_set


def page_one(triangles, **options):
    given = {"source": [{"files": "x.csv"}], "analysis": {"sensitivity": False}}
    dossier = compile_dossier(Config.checked(given | options), [Book(triangles)], lambda _: None)
    said = {each.lead: each.text for each in statements(dossier.study)}
    return said, " ".join(actions(dossier)), dossier.study.cases


def test_a_right_model_with_enough_data_passes():
    triangles = triangle_set(paid=mack_squares(400, size=20, seed=1))
    said, steps, _ = page_one(
        triangles, forecasters="mw_t", thresholds=0.01, valuations="2011-2019"
    )
    assert said["Verdict: pass."].startswith("On paid the forecast passes all 7 tests")
    assert "Paid against incurred." not in said
    assert steps == "These tests call for no change to the forecast. Repeat them next year."


def test_a_fail_names_its_direction_and_counts_its_breaches():
    triangles = market(80)
    triangles.amounts["paid"][triangles.valuations() == 2010] *= 1.015
    said, steps, cases = page_one(triangles, valuations="latest", bases="paid")
    assert "its 99.5th percentile is breached too often" in said["Verdict: fail."]
    assert "outcomes run worse than it forecasts" in said["Verdict: fail."]
    assert f"Here {(cases['cdr'] > cases['q995']).sum()} of 80 " in said["The tail."]
    assert steps.startswith("Do not set capital from this forecast’s 99.5th percentile on paid")


def test_a_few_quiet_years_do_not_make_one_basis_the_better():
    said, _, cases = page_one(market(12, size=11, seed=3).select([9]))
    assert not cases["event"].any()
    assert "neither is clearly better" in said["Paid against incurred."]


def test_too_little_data_is_not_called_a_pass():
    triangles = market(1, size=7)
    triangles.amounts["incurred"][:] = 0
    said, steps, _ = page_one(triangles)
    assert "This is not a pass." in said["Verdict: inconclusive."]
    assert "On incurred no case could be scored" in said["Verdict: inconclusive."]
    assert "too few to be sure of detecting" in said["The tail."]
    assert "100% of the reserve on paid (2 of 2 cases)" in said["How much was tested."]
    assert "Find other evidence for the reserve that was left out on incurred" in steps


def test_untested_development_past_the_horizon_is_on_page_one_unless_a_tail_covers_it():
    triangles = market(2, size=6)
    triangles.amounts["paid"][:, 5] *= 1.1
    said, _, cases = page_one(triangles, bases="paid")
    share = cases["beyond_horizon"].sum() / cases["opening_reserve"].sum()
    assert f"added {share:.1%} to the tested reserves on paid" in said["How much was tested."]
    said, *_ = page_one(triangles, bases="paid", method={"tail": 1.1})
    assert "would have added" not in said["How much was tested."]


def test_an_amber_tail_far_above_its_due_is_not_to_be_relied_on():
    example = load(Path(__file__).parents[2] / "triangles/insurer.xlsx")
    said, steps, _ = page_one(example, bases="paid")
    assert "breached too often" in said["Verdict: amber."]
    assert steps.startswith("Do not rely on the 99.5th percentile on paid")
