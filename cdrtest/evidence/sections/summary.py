"""Page one. Every sentence follows from the results."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from cdrtest.evidence import charts
from cdrtest.evidence import words as w
from cdrtest.evidence.document import (
    VERDICT_TINTS,
    Block,
    Bullets,
    Figure,
    Heading,
    Paragraph,
    Table,
    cell,
)
from cdrtest.study.analyses.verdicts import WORST_FIRST
from cdrtest.study.dossier import Dossier
from cdrtest.study.study import BasisResult, Study

WELL_COVERED = 0.95
LONG_TAIL = 0.02
"""Development past the horizon, over the reserve, that is worth a place on page one."""


def page_one(dossier: Dossier) -> list[Block]:
    study = dossier.study
    verdict, *others = statements(study)
    subject = Paragraph(
        "This pack tests a forecast of the claims development result (CDR): the change in "
        f"estimated ultimate claims over one year, where a rise is adverse. The forecast is "
        f"{model(study)}. “The event” is {event(study)}."
    )
    steps = Bullets(actions(dossier))
    zones = Figure(
        "Where outcomes fell in their forecasts. A right forecast gives about the top bar.",
        charts.zones(study.cases),
    )
    return [subject, verdict, zones, _murphy(study), *others, Heading("What to do"), steps]


def statements(study: Study) -> list[Paragraph]:
    found = [
        Paragraph(_verdict(study), f"Verdict: {study.verdict}.", VERDICT_TINTS[study.verdict]),
        Paragraph(_tail(study), "The tail."),
        Paragraph(_skill(study), "The event."),
        Paragraph(better_basis(study), "Paid against incurred."),
        Paragraph(_fragile(study), "Sensitivity."),
        Paragraph(_tested(study), "How much was tested."),
        Paragraph(" ".join(study.backtest.forecasters[study.model].caveats()), "Caution."),
    ]
    return [paragraph for paragraph in found if paragraph.text]


def event(study: Study) -> str:
    base = "opening incurred-basis" if study.config.threshold_on == "incurred" else "opening"
    return f"a CDR above {w.level(study.config.thresholds[0])} of the {base} reserve"


def fault(test: Any) -> str:
    """What a row of the register found, in plain words."""
    high = test.estimate > test.expected
    return {
        "tail": "its 99.5th percentile is breached too often",
        "spread": "it is too narrow",
        "bias": f"outcomes run {'worse' if high else 'better'} than it forecasts",
        "uniformity": "outcomes do not follow its distribution",
        "events": f"the event comes {'more' if high else 'less'} often than it forecasts",
        "calibration": "its probabilities do not match the observed rates",
        "skill": "it scores worse than always forecasting the average rate",
    }[test.test]


def _verdict(study: Study) -> str:
    alike = defaultdict(list)
    worst = [name for name, result in study.bases.items() if result.verdict == study.verdict]
    for basis in sorted(study.coverage["basis"], key=lambda name: name not in worst):
        alike[_judgement(study.bases.get(basis))].append(basis)
    text = " ".join(f"On {w.bases(names)} {words}" for words, names in alike.items())
    return text + " This is not a pass." * (study.verdict == "inconclusive")


def model(study: Study) -> str:
    return f"{w.FORECASTERS.get(study.model, 'a forecaster of its own')} ({study.model})"


def _judgement(result: BasisResult | None) -> str:
    if result is None:
        return "no case could be scored, so it is untested."
    tests = w.rows(result.tests)
    worst = [test for test in tests if test.verdict == result.verdict]
    faults = w.joined(map(fault, worst))
    share = f"{len(worst)} of {len(tests)}" if len(worst) < len(tests) else f"all {len(tests)}"
    if result.verdict == "fail":
        return f"the forecast fails {share} tests: {faults}."
    if result.verdict == "amber":
        blind = sum(test.verdict == "inconclusive" for test in tests)
        rest = f"; {blind} of the {len(tests)} tests had too little data" * bool(blind)
        return f"the forecast fails no test, but there are signs that {faults}{rest}."
    if result.verdict == "pass":
        return (
            f"the forecast passes {share} tests, with enough data to have shown a material fault."
        )
    return (
        f"there is too little data to tell: no fault was found, but {share} tests lacked the power "
        "to find a material one."
    )


def _murphy(study: Study) -> Table:
    lines = {
        "uncertainty": ("Uncertainty", "QPS of always forecasting the average rate"),
        "reliability": ("+ Reliability", "penalty for probabilities that miss the observed rates"),
        "resolution": ("− Resolution", "credit for telling risky cases from safe ones"),
        "remainder": ("+ Remainder", "what grouping the forecasts into bins leaves over"),
        "qps": ("= QPS", "mean squared error of the probabilities; lower is better"),
        "skill": ("Skill", "1 − QPS / uncertainty; above zero beats the average rate"),
    }
    scores = [result.score for result in study.bases.values()]
    rows = [
        [
            *labels,
            *(cell(getattr(s, k), w.percent if k == "skill" else w.fine_percent) for s in scores),
        ]
        for k, labels in lines.items()
    ]
    rows.append(["Events", "of the cases scored", *(f"{s.events:,} of {s.n:,}" for s in scores)])
    verdicts = [result.verdict for result in study.bases.values()]
    tints = [[""] * len(row) for row in rows] + [
        ["", "", *map(VERDICT_TINTS.__getitem__, verdicts)]
    ]
    return Table(
        "Murphy’s decomposition of the quadratic probability score (QPS) for the event.",
        ["Term", "Meaning", *(w.capital(w.basis(name)) for name in study.bases)],
        [*rows, ["Verdict", f"the worst of the tests in {w.section('tests')}", *verdicts]],
        [False, False, *[True] * len(scores)],
        tints,
    )


def _tail(study: Study) -> str:
    passed, stretches, blind = [], [], []
    for name, result in study.bases.items():
        top, test = w.rows(result.levels)[-1], w.rows(result.tests.query("test == 'tail'"))[0]
        on = f"on {w.basis(name)}"
        passed.append(f"{top.breaches:,} of {top.cases:,} ({w.percent(top.rate)}) {on}")
        if test.verdict == "fail" and top.sd_factor > 1:
            stretches.append(f"{w.one_place(top.sd_factor)} times as wide {on}")
        if test.verdict == "inconclusive":
            rate = (
                f"a rate below {w.percent(test.detectable)}" if test.detectable > 0 else "any rate"
            )
            blind.append(f"{rate} {on}")
    text = (
        "One outcome in 200 (0.5%) should breach the 99.5th percentile. "
        f"Here {w.joined(passed)} did"
    )
    weighted = study.breakdowns.query("by == 'overall' and weighting == 'reserve'")["tail"]
    text += (
        f"; weighted by reserve, {w.joined(map(w.percent, weighted))}." if weighted.any() else "."
    )
    if stretches:
        text += (
            f" For only one case in 200 to breach, the forecast had to be {w.joined(stretches)}."
        )
    if blind:
        text += f" The cases are too few to be sure of detecting {w.joined(blind, 'or')}."
    return text


def _skill(study: Study) -> str:
    rates, alike = [], defaultdict(list)
    for name, result in study.bases.items():
        score, (low, high) = result.score, result.score.skill_interval
        seen, due = (w.percent(x) for x in (score.event_rate.observed, score.event_rate.expected))
        rates.append(f"{seen} of cases on {w.basis(name)}, against {due} forecast")
        standing = "above" if low > 0 else "below" if high < 0 else ""
        skill = f"is clearly {standing} zero" if standing else "cannot be told from zero"
        alike[skill if score.uncertainty else "is undefined (all outcomes are alike)"].append(name)
    skills = ", and ".join(f"on {w.bases(names)} {skill}" for skill, names in alike.items())
    return f"It came in {', and in '.join(rates)}. Skill {skills}."


def better_basis(study: Study) -> str:
    merits = {
        "skill": "more skill",
        "reliability": "more reliable probabilities",
        "events less forecast": "an event rate nearer its forecast",
        "above 99.5%": "a breach rate nearer 0.5%",
    }
    found = []
    for _, view in study.comparison.groupby("view", sort=False):
        wins = [
            f"{name} has {w.joined(rows['measure'].map(merits))}"
            for name, rows in view[view["better"] != ""].groupby("better")
        ]
        found.append(", while ".join(wins) or "neither is clearly better")
    if not found:
        return ""
    own, *equal = found
    text = f"On the {w.some(study.comparison['cases'].iloc[0], 'case')} common to both, {own}."
    for other in equal:
        verdict = "the same holds" if other == own else other
        text += f" On equal terms, with a tail on paid, {verdict}."
    return text


def _fragile(study: Study) -> str:
    changed = study.sensitivity[study.sensitivity["verdict_changed"]]
    moves = [
        f"“{verdict}” on {w.basis(name)} ({w.joined(map(w.variant, w.rows(rows)), 'or')})"
        if len(rows) <= 2
        else f"“{verdict}” on {w.basis(name)} ({len(rows)} conventions)"
        for verdict in WORST_FIRST
        for name, rows in changed[changed["verdict"] == verdict].groupby("basis", sort=False)
    ]
    lead = f"Under other conventions in {w.section('sensitivity')}, the verdict becomes"
    return f"{lead} {w.joined(moves)}." if moves else ""


def _tested(study: Study) -> str:
    shares = [
        f"{w.portion(row.share_of_reserve)} of the reserve on {w.basis(row.basis)} "
        f"({row.scored:,} of {w.some(row.scored + row.left_out, 'case')})"
        for row in w.rows(study.coverage.fillna(0))
    ]
    text = f"The scored cases hold {w.joined(shares)}. A case is one triangle at one valuation."
    if unknown := study.coverage["reserve_unknown"].sum():
        text += f" These shares omit {w.some(unknown, 'case')} with no reserve to measure."
    return text + _untested_tail(study)


def _untested_tail(study: Study) -> str:
    if study.config.method.tail != 1 or study.config.method.extend_horizon:
        return ""
    added = []
    for name, own in study.cases.groupby("basis", sort=False):
        years = own.groupby("valuation")[["beyond_horizon", "opening_reserve"]].sum()
        share, latest = (np.divide(*sums) for sums in (years.sum(), years.iloc[-1]))
        if share >= LONG_TAIL:
            lately = f" ({w.percent(latest)} at {years.index[-1]} alone)" * (len(years) > 1)
            added.append(f"{w.percent(share)} to the tested reserves on {w.basis(name)}{lately}")
    lead = " Development past a triangle’s greatest age is not tested: one more year of it"
    return f"{lead} would have added {w.joined(added)}." if added else ""


def actions(dossier: Dossier) -> list[str]:
    study = dossier.study
    tests = study.tests
    steps = []
    if differing := dossier.crosscheck["disagrees"].sum():
        steps.append(
            f"Before relying on this pack, explain {w.some(differing, 'case')} in which the "
            f"independent recomputation differs ({w.section('recomputation')})."
        )

    def on(verdict: str, *names: str) -> str:
        found = tests[(tests["verdict"] == verdict) & (tests["test"].isin(names) | (not names))]
        return w.bases(found["basis"].unique()) if len(found) else ""

    if where := on("fail", "tail"):
        steps.append(
            f"Do not set capital from this forecast’s 99.5th percentile on {where} until it is "
            "widened or replaced."
        )
    doubted = tests.query("test == 'tail' and verdict == 'amber' and material")
    if len(doubted):
        steps.append(
            f"Do not rely on the 99.5th percentile on {w.bases(doubted['basis'])} without other "
            "evidence. The breach rate would be a fail if more data bore it out."
        )
    if where := on("fail", "bias", "spread", "uniformity"):
        steps.append(
            f"Review the forecast’s centre and width on {where}. "
            f"{w.capital(w.section('surprises'))} shows which years and origins missed."
        )
    if where := on("fail", "events", "calibration", "skill"):
        steps.append(f"Do not take its probabilities of the event at face value on {where}.")
    steps += _challengers(study)
    if amber := tests.loc[tests["verdict"] == "amber", "test"].unique().tolist():
        which = f"{w.joined(amber)} test{'s' * (len(amber) > 1)}"
        steps.append(f"Look into the amber result of the {which} ({w.section('tests')}).")
    if on("inconclusive") and study.verdict != "fail":
        steps.append(
            "Do not cite this back-test as showing that the forecast is right. Add earlier "
            "valuations or more segments, and rest the validation on other evidence too."
        )
    short = study.coverage[~(study.coverage["share_of_reserve"] >= WELL_COVERED)]
    if len(short):
        steps.append(
            f"Find other evidence for the reserve that was left out on {w.bases(short['basis'])} "
            f"({w.section('data')})."
        )
    if study.verdict == "pass":
        steps.append("These tests call for no change to the forecast. Repeat them next year.")
    if slips := (dossier.checks["check"] == "out by a power of ten").sum():
        cells = w.some(slips, "cell")
        steps.append(f"Check {cells} that may be out by a power of ten ({w.section('data')}).")
    return steps


def _challengers(study: Study) -> Iterator[str]:
    ahead = study.ranking[study.ranking["skill_gain_low"] > 0].drop_duplicates("basis")
    for name, rows in ahead.groupby("forecaster", sort=False):
        skills = w.joined(
            f"{w.percent(row.skill)} against {w.percent(row.skill - row.skill_gain)} on "
            f"{w.basis(row.basis)}"
            for row in w.rows(rows)
        )
        verdicts = w.joined(f"{row.verdict} on {w.basis(row.basis)}" for row in w.rows(rows))
        yield (
            f"Consider the challenger “{name}” ({w.section('challengers')}). On common cases it "
            f"has clearly more skill: {skills}. Its 99.5th percentile was breached by "
            f"{w.joined(map(w.percent, rows['tail']))} of outcomes, and its own verdict is "
            f"{verdicts}."
        )


def triangles_scored(study: Study) -> int:
    """One name in two sources is two triangles."""
    labels = ["triangle", *["source"] * (len(study.backtest.books) > 1)]
    return len(study.cases[labels].drop_duplicates())
