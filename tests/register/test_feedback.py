from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from cdrtest import InputError, register
from cdrtest.register import Judgement, Outcome


def many(path, rows, start=0):
    """Each row is a judgement's fields, with its outcome if it has one."""
    common = {"forecaster": "Ann", "due": "2007-12-31"}
    outcomes = [row.pop("outcome", None) for row in rows]
    given = [common | {"wording": f"Event {start + k}"} | row for k, row in enumerate(rows)]
    events = register.add(path, [Judgement(**row) for row in given]).events
    known = [(e, x) for e, x in zip(events, outcomes, strict=False) if x is not None]
    register.settle(path, [Outcome(event=event, outcome=int(x)) for event, x in known])


def test_every_cut_by_hand(path, judge, decide, clock):
    one, two = judge("One", 0.5), judge("Two", 0.4)
    judge(one, 0.6, "Bob")
    clock("2007-12-15")
    judge(one, 0.9)
    decide(one, "yes")
    decide(two, "no")
    judge("Three", 0.5, due="2008-06-30")
    ann, team = register.feedback(path, "ann", "quarter"), register.feedback(path)

    def qps(table):
        return dict(zip(table.iloc[:, 0], table["qps"].round(10), strict=True))

    assert qps(team.forecasters) == {"Ann": 0.085, "Bob": 0.16, "The team": 0.11}
    assert team.score.qps == pytest.approx(0.11)
    assert qps(ann.by_lead) == {"up to a month": 0.01, "6 to 12 months": 0.205}
    assert qps(ann.revisions) == {"first": 0.25, "revised": 0.01}
    assert qps(ann.by_period) == {"2007Q1": 0.16, "2007Q4": 0.01}
    assert ann.by_period["change"].iloc[1] == pytest.approx(-0.15)
    assert "too few" in ann.sentence
    assert ann.notes[0] == "Forecasts still open: 1."
    with pytest.raises(InputError, match="Did you mean 'Ann'"):
        register.feedback(path, "Anne")


def test_cookes_weights_of_1906_are_hit_rates(path):
    # Lo (2013), slide 6: 675 of 685 at weight 5, and 233 of 296 at weight 3.
    counts = [(3, 233, 296), (5, 675, 685)]
    many(path, [{"weight": w, "outcome": k < hits} for w, hits, n in counts for k in range(n)])
    result = register.feedback(path)
    assert result.score is None
    for row, (weight, hits, n) in zip(result.weights.to_numpy(), counts, strict=True):
        assert row == pytest.approx(
            [weight, n, hits, hits / n, *binomtest(hits, n).proportion_ci()]
        )


def test_feedback_tells_an_overconfident_year_from_a_calibrated_one(path, clock):
    random = np.random.default_rng(1)
    truth = random.choice([0.3, 0.7], 400)
    many(
        path,
        [{"probability": round(p) * 0.9 + 0.05, "outcome": random.random() < p} for p in truth],
    )
    assert "more or less often than was said" in register.feedback(path).sentence
    clock("2008-02-01")
    later = [{"probability": p, "outcome": random.random() < p, "due": "2008-12-31"} for p in truth]
    many(path, later)
    last = register.feedback(path).by_period.iloc[1]
    assert last["change_low"] < -(0.25**2) < last["change_high"] < 0


def cued(random, n, noise):
    size, court = random.normal(50, 10, n), random.random(n) < 0.3
    odds = -5 + 0.08 * size + 1.5 * court
    return [
        {
            "probability": expit(x + random.normal(0, noise)),
            "cues": {"size": s, "court": "Yes" if c else "no", "file": f"F{s}"},
            "outcome": random.random() < expit(x),
        }
        for x, s, c in zip(odds, size, court, strict=True)
    ]


def test_the_model_of_a_forecaster_recovers_their_rule(path):
    many(path, cued(np.random.default_rng(2), 200, noise=0))
    terms = dict(register.feedback(path, "Ann").cues.terms.to_numpy())
    assert terms == pytest.approx({"size": 0.08, "court: yes": 1.5}, rel=1e-3)


def test_the_model_beats_a_noisy_forecaster_and_learns_nothing_from_hindsight(path):
    random = np.random.default_rng(3)
    many(path, cued(random, 600, noise=1.5))
    before = register.feedback(path, "Ann").cues.scores
    assert before["change_high"][1] < 0
    many(path, [{"probability": 1, "cues": {"size": 0}} for _ in range(300)], start=600)
    after = register.feedback(path, "Ann").cues.scores
    assert after["qps"].tolist() == pytest.approx(before["qps"].tolist(), rel=1e-9)


def level(claim, amount, probability, **rest):
    return {"claim": claim, "amount": amount, "probability": probability, **rest}


def test_large_claims_against_enumeration(path):
    ladders = [
        level("A", 100, 0.5),
        level("A", 300, 0.2),
        level("B", 200, 0.1),
        level("C", 50, 0.4),
    ]
    others = [level("D", 900, 0.9, outcome=True), level("E", 7, 0.5, basis="USD")]
    many(path, ladders + others)
    result, dollars = register.large_claims(path)
    worlds = list(
        product([(0, 0.5), (100, 0.3), (300, 0.2)], [(0, 0.9), (200, 0.1)], [(0, 0.6), (50, 0.4)])
    )
    amounts, chance = np.array(worlds)[..., 0], np.array(worlds)[..., 1].prod(axis=1)
    counts = np.bincount((amounts > 0).sum(axis=1), chance)
    assert result.count["probability"].tolist() == pytest.approx(counts)
    totals = amounts.sum(axis=1)
    assert result.total["total"].tolist() == sorted(set(totals))
    for total, at_least in result.total.to_numpy():
        assert at_least == pytest.approx(chance[totals >= total].sum())
    assert result.summary.loc[1, ["mean", "q995"]].tolist() == pytest.approx([130, 550])
    assert (dollars.basis, dollars.claims) == ("USD", 1)


def test_awkward_amounts_keep_their_moments(path):
    random = np.random.default_rng(4)
    amounts, chances = random.lognormal(11, 1.5, 500), random.random(500)
    many(path, [level(str(a), a, p) for a, p in zip(amounts, chances, strict=True)])
    total = register.large_claims(path)[0].summary.iloc[1]
    assert total["mean"] == pytest.approx(amounts @ chances, rel=1e-9)
    assert total["sd"] ** 2 == pytest.approx(amounts**2 @ (chances * (1 - chances)), rel=1e-5)


def test_large_claims_stand_beside_their_own_triangles_tail(path, study, cells):
    register.lock(path, study(cells, 2006, basis="paid", threshold=[0.1, 0.2]))
    q995 = register.event(path, 1).forecasts[0].detail["q995"] * 1000
    rungs = [level("A", round(q995 / 2), 0.01), level("A", round(q995 * 2), 0.03)]
    many(path, [rung | {"group": "Motor"} for rung in rungs])
    (result,) = register.large_claims(path, unit=1000)
    model = result.summary.iloc[2:].to_dict("records")
    assert [row["of"] for row in model] == ["CDR of motor, mw_normal on paid"]
    assert (model[0]["q995"], model[0]["beyond_q995"]) == pytest.approx((q995, 0.03))
    assert "raised to it: 1" in result.notes[1]


def test_forecasts_that_share_nothing_get_the_bands_of_independent_ones(path, judge, decide):
    for k in range(4):
        decide(judge(f"Event {k}", 0.05), "yes")
    # Four of four at 5% has a chance of 0.05 ** 4, doubled for the two-sided test.
    assert register.feedback(path).score.calibration_p_value == pytest.approx(2 * 0.05**4)
