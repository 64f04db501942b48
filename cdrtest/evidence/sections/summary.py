"""Page one. Every sentence follows from the results."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from cdrtest.evidence import words as w
from cdrtest.evidence.document import (
    VERDICT_TINTS,
    Block,
    Bullets,
    Heading,
    Paragraph,
    Table,
    cell,
)
from cdrtest.study.dossier import Dossier
from cdrtest.study.run import BasisResult, Study

WELL_COVERED = 0.95


def page_one(dossier: Dossier) -> list[Block]:
    first, *others = statements(dossier.study)
    return [
        first,
        _murphy(dossier.study),
        *others,
        Heading("What to do"),
        Bullets(actions(dossier)),
    ]


def statements(study: Study) -> list[Paragraph]:
    found = [
        Paragraph(_verdict(study), f"Verdict: {study.verdict}.", VERDICT_TINTS[study.verdict]),
        Paragraph(_tail(study), "The tail."),
        Paragraph(_skill(study), "The event."),
        Paragraph(better_basis(study), "Paid against incurred."),
        Paragraph(_tested(study), "How much was tested."),
    ]
    return [paragraph for paragraph in found if paragraph.text]


def event(study: Study) -> str:
    base = "opening incurred-basis" if study.config.threshold_on == "incurred" else "opening"
    return f"a CDR above {w.level(study.config.thresholds[0])} of the {base} reserve"


def fault(test: Any) -> str:
    """What a row of the register found, in plain words."""
    high = test.estimate > test.expected
    return {
        "tail": "its 99.5th percentile is passed too often",
        "spread": "it is too narrow",
        "bias": f"outcomes run {'worse' if high else 'better'} than it forecasts",
        "uniformity": "outcomes do not follow its distribution",
        "events": f"the threshold is passed {'more' if high else 'less'} often than it forecasts",
        "calibration": "its probabilities do not match the observed rates",
        "skill": "it scores worse than always forecasting the average rate",
    }[test.test]


def _verdict(study: Study) -> str:
    alike = defaultdict(list)
    for basis in study.coverage["basis"]:
        alike[_judgement(study.bases.get(basis))].append(basis)
    return " ".join(
        [
            "This pack tests a forecast of the claims development result (CDR), the change in "
            f"estimated ultimate claims over one year. The forecast is {model(study)}.",
            *(f"On {w.bases(names)} {words}" for words, names in alike.items()),
        ]
    )


def model(study: Study) -> str:
    return f"{w.FORECASTERS.get(study.model, 'a forecaster of its own')} ({study.model})"


def _judgement(result: BasisResult | None) -> str:
    if result is None:
        return "no case could be scored, so it is untested."
    tests = w.rows(result.tests)
    worst = [test for test in tests if test.verdict == result.verdict]
    faults = w.joined(map(fault, worst))
    return {
        "fail": f"it fails {len(worst)} of {len(tests)} tests: {faults}.",
        "amber": f"it fails no test, but there are signs that {faults}.",
        "inconclusive": f"there is too little data to tell. No test found a fault, but {len(worst)} "
        f"of {len(tests)} lacked the power to find a material one. This is not a pass.",
        "pass": f"it passes all {len(tests)} tests, with enough data to have found a material fault.",
    }[result.verdict]


def _murphy(study: Study) -> Table:
    lines = {
        "uncertainty": ("Uncertainty", "QPS of always forecasting the average rate"),
        "reliability": ("+ Reliability", "penalty for probabilities that miss the observed rates"),
        "resolution": ("− Resolution", "credit for telling risky cases from safe ones"),
        "remainder": ("+ Remainder", "what grouping the forecasts into bins leaves over"),
        "qps": ("= QPS", "mean squared error of the probabilities; lower is better"),
        "skill": ("Skill", "1 − QPS ÷ uncertainty; above zero beats the average rate"),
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
        f"Murphy’s decomposition of the quadratic probability score (QPS). The event is "
        f"{event(study)}; a positive CDR is adverse.",
        ["Term", "Meaning", *(w.capital(w.basis(name)) for name in study.bases)],
        [*rows, ["Verdict", f"the worst of the tests in {w.section('tests')}", *verdicts]],
        [False, False, *[True] * len(scores)],
        tints,
    )


def _tail(study: Study) -> str:
    passed, stretches, blind = [], [], []
    for name, result in study.bases.items():
        top, test = w.rows(result.levels)[-1], w.rows(result.tests.query("test == 'tail'"))[0]
        passed.append(
            f"{top.breaches:,} of {top.cases:,} ({w.percent(top.rate)}) on {w.basis(name)}"
        )
        if test.verdict == "fail" and top.sd_factor > 1:
            stretches.append(f"{w.one_place(top.sd_factor)} times as wide on {w.basis(name)}")
        if test.verdict == "inconclusive":
            least = (
                f"a rate of {w.percent(test.detectable)} or more"
                if test.detectable > 0
                else "nothing"
            )
            blind.append(f"{least} on {w.basis(name)}")
    text = (
        f"One outcome in 200 (0.5%) should pass the 99.5th percentile. Here {w.joined(passed)} did."
    )
    if stretches:
        text += f" To hold on these cases, the forecast would have had to be {w.joined(stretches)}."
    if blind:
        text += f" With so few cases the test could reliably detect only {w.joined(blind)}."
    return text.replace("only nothing", "nothing")


def _skill(study: Study) -> str:
    sentences = []
    for name, result in study.bases.items():
        score, (low, high) = result.score, result.score.skill_interval
        rates = (
            f"On {w.basis(name)} the event was forecast in {w.percent(score.event_rate.expected)} "
            f"of cases and came in {w.percent(score.event_rate.observed)}"
        )
        if not score.uncertainty:
            sentences.append(f"{rates}, so skill cannot be measured.")
            continue
        standing = "clearly better than" if low > 0 else "clearly worse than" if high < 0 else ""
        sentences.append(
            f"{rates}; the probabilities are {standing or 'not clearly better or worse than'} "
            "the average rate."
        )
    return " ".join(sentences)


def better_basis(study: Study) -> str:
    own = study.comparison[study.comparison["view"] == "own terms"]
    if own.empty:
        return ""
    merits = {
        "skill": "more skill",
        "reliability": "more reliable probabilities",
        "events less forecast": "an event rate nearer its forecast",
        "above 99.5%": "a breach rate nearer 0.5%",
    }
    wins = [
        f"{name} has {w.joined(rows['measure'].map(merits))}"
        for name, rows in own[own["better"] != ""].groupby("better")
    ]
    common = f"On the {w.some(own['cases'].iloc[0], 'case')} common to both"
    if not wins:
        return f"{common}, neither is clearly better in skill, calibration or the tail."
    return (
        f"{common}, {', while '.join(wins)}. No other measure shows a clear winner."
        if (own["better"] == "").any()
        else f"{common}, {', while '.join(wins)}."
    )


def _tested(study: Study) -> str:
    shares = [
        f"{w.portion(row.share_of_reserve)} of the reserve on {w.basis(row.basis)} "
        f"({row.scored:,} of {w.some(row.scored + row.left_out, 'case')})"
        for row in w.rows(study.coverage.fillna(0))
    ]
    text = f"The scored cases hold {w.joined(shares)}. A case is one triangle at one valuation."
    if unknown := study.coverage["reserve_unknown"].sum():
        text += f" These shares omit {w.some(unknown, 'case')} with no reserve to measure."
    return text


def actions(dossier: Dossier) -> list[str]:
    study = dossier.study
    tests = study.tests
    steps = list(_data_actions(dossier))

    def on(verdict: str, *names: str) -> str:
        found = tests[(tests["verdict"] == verdict) & (tests["test"].isin(names) | (not names))]
        return w.bases(found["basis"].unique()) if len(found) else ""

    if where := on("fail", "tail"):
        steps.append(
            f"Do not set capital from this forecast’s 99.5th percentile on {where} until it is "
            "widened or replaced."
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
        steps.append(f"Look into what is amber ({w.joined(amber)}) and test it again next year.")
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
    return steps


def _data_actions(dossier: Dossier) -> Iterator[str]:
    if slips := (dossier.checks["check"] == "out by a power of ten").sum():
        yield (
            f"Check {w.some(slips, 'cell')} that may be out by a power of ten "
            f"({w.section('data')})."
        )
    if differing := dossier.crosscheck["disagrees"].sum():
        yield (
            f"Before relying on this pack, explain {w.some(differing, 'case')} in which the "
            f"independent recomputation differs ({w.section('recomputation')})."
        )


def _challengers(study: Study) -> Iterator[str]:
    ahead = study.ranking[study.ranking["skill_gain_low"] > 0].drop_duplicates("basis")
    for name, rows in ahead.groupby("forecaster", sort=False):
        records = "; ".join(
            f"on {w.basis(row.basis)}, skill of {w.percent(row.skill)} against "
            f"{w.percent(row.skill - row.skill_gain)}, {w.percent(row.tail)} above its 99.5th "
            f"percentile, verdict {row.verdict}"
            for row in w.rows(rows)
        )
        yield (
            f"Consider the challenger “{name}”, which has clearly more skill on the cases common to "
            f"all forecasters: {records} ({w.section('challengers')})."
        )
