"""The register of tests, the results behind it, and paid against incurred."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cdrtest.evidence import charts
from cdrtest.evidence import words as w
from cdrtest.evidence.document import (
    BLANK,
    Block,
    Bullets,
    Figure,
    Format,
    Heading,
    Paragraph,
    cell,
    listing,
    table,
    verdict,
)
from cdrtest.evidence.sections.summary import better_basis, event
from cdrtest.study.dossier import Dossier
from cdrtest.study.study import Study

Columns = dict[str, tuple[str, Format]]
BANDS = (
    "Each year’s forecast with its outcome. About two in three should be in the bar, and one in "
    "200 above the dash."
)
MEASURES = {"events less forecast": "event rate less forecast", "above 99.5%": "breach rate"}


def tests(dossier: Dossier) -> Iterator[Block]:
    study = dossier.study
    criteria = study.config.criteria
    yield Paragraph(
        "Each test asks one question of the model under test, and ends in one of four verdicts."
    )
    yield Bullets(
        [
            f"Fail: the fault is as large as the criterion, and significant at "
            f"{w.level(criteria.significance)} after allowing for the other tests (Holm’s method).",
            "Amber: the fault is significant taken alone, but is smaller than the criterion, or is "
            "not significant after allowing for the other tests.",
            "Inconclusive: no fault was found, but the test had less than "
            f"{w.level(criteria.power)} power to find one as large as the criterion.",
            "Pass: no fault was found, and the test had that power or showed the opposite of a "
            "fault.",
        ]
    )
    for name, result in study.bases.items():
        yield Heading(f"{w.capital(w.basis(name))}: {result.verdict}")
        yield table(
            f"Tests on {w.basis(name)}, with {w.level(1 - criteria.significance)} intervals in "
            "brackets. “Could detect” is the smallest fault that the test had the power to find. "
            "The p-value is before allowing for the other tests.",
            result.tests.replace(r"-(?=\d)", "−", regex=True).assign(
                purpose=result.tests["test"].str.title() + ". " + result.tests["purpose"]
            ),
            {
                "purpose": ("Test and purpose", str),
                "criterion": ("Criterion for a fail", str),
                "result": ("Result", str),
                "could_detect": ("Could detect", str),
                "p_value": ("p-value", w.p_value),
                "verdict": ("Verdict", verdict),
            },
        )
        yield Paragraph(result.dependence)


def results(dossier: Dossier) -> Iterator[Block]:
    study = dossier.study
    yield Heading("The forecast of the event")
    yield Figure(
        f"Reliability for {event(study)}. A point above the dashed line means that the event came "
        "more often than forecast; one outside its grey bar is unlikely to be chance.",
        charts.reliability(study.bases),
    )
    yield Figure(
        "From the baseline’s score to the forecast’s. Orange adds error and blue removes it. The "
        "forecast has skill when the last bar is shorter than the first.",
        charts.decomposition(study.bases),
    )
    yield Figure(
        "The Murphy diagram. Someone who acts whenever the probability exceeds a trigger loses "
        "less by this forecast than by the average rate wherever the blue line is the lower.",
        charts.triggers(study.bases),
    )
    yield from _bins(dossier)
    yield _other_scores(study)
    if len(study.config.thresholds) > 1:
        yield table(
            "The same model at each threshold. The verdicts rest on the first.",
            with_basis(study.summary.scores.query("forecaster == @study.model")),
            BASIS
            | {"threshold": ("Threshold", w.level), "events": ("Events", w.count)}
            | {k: (k.title(), w.fine_percent) for k in ("uncertainty", "reliability", "resolution")}
            | {"qps": ("QPS", w.fine_percent), "skill": ("Skill", w.percent)},
        )
    yield Heading("The whole distribution")
    yield Figure(
        "Where outcomes fell in their forecasts. A right forecast keeps the p-p plot (top) on the "
        "diagonal and the histogram (bottom) flat. Peaks at both ends mean too narrow a forecast, "
        "a hump too wide a one, and a slope a biased one.",
        charts.distribution(study.bases),
    )
    levels = with_basis(dossier.tables["levels"])
    informative = (levels["expected"] >= 1) | (levels["breaches"] > 0)
    yield table(
        "Outcomes above each percentile. The light is amber at a p-value of 0.05 and red at "
        "0.0001; green only means that no excess was shown. The stretch is how many times as "
        "wide the forecast had to be for that percentile to hold; it has a dash where the cases "
        "are too few to say.",
        levels.assign(
            interval=w.intervals(levels, "", w.percent),
            sd_factor=levels["sd_factor"].where(informative),
            range=np.where(informative, w.intervals(levels, "sd_factor", w.one_place), BLANK),
        ),
        BASIS
        | {"level": ("Percentile", w.level), "expected": ("Due", w.due)}
        | {"breaches": ("Seen", w.count), "rate": ("Rate", w.percent)}
        | {"interval": ("Interval", w.right), "light": ("Light", verdict)}
        | {"sd_factor": ("Stretch", w.one_place), "range": ("Interval", w.right)},
    )
    yield Heading("By year and by part of the book")
    yield from _breakdowns(study)


BASIS: Columns = {"basis": ("Basis", str)}


def with_basis(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(basis=frame["basis"].map(w.basis))


def _bins(dossier: Dossier) -> Iterator[Block]:
    bins = with_basis(dossier.tables["bins"])
    yield table(
        "The bins behind the reliability diagram. A small p-value marks a bin whose events are far "
        "from the number forecast.",
        bins.assign(range=[w.interval(b.lower, b.upper, w.chance) for b in w.rows(bins)]),
        BASIS
        | {"range": ("Probability", w.right), "cases": ("Cases", w.count)}
        | {"expected": ("Events forecast", w.one_place), "events": ("Events seen", w.count)}
        | {"forecast": ("Rate forecast", w.percent), "observed": ("Rate seen", w.percent)}
        | {"p_value": ("p-value", w.p_value)},
    )


def _other_scores(study: Study) -> Block:
    overall = study.breakdowns.query("by == 'overall' and weighting == 'count'").set_index("basis")
    columns = [
        {
            "QPS, interval": w.interval(*result.score.qps_interval, w.fine_percent),
            "Skill, interval": w.interval(*result.score.skill_interval, w.percent),
            "Skill against the event rate of earlier valuations": cell(
                overall.loc[name, "historic_skill"], w.percent
            ),
            "Reliability without bins (CORP); lower is better": w.fine_percent(result.score.mcb),
            "Resolution without bins (CORP); higher is better": w.fine_percent(result.score.dsc),
            "Area under the ROC curve; 0.5 is chance": cell(result.score.roc_area, w.three_places),
            "Chi-squared test on the bins, p-value if cases were independent": cell(
                result.score.chi_squared.p_value, w.p_value
            ),
        }
        for name, result in study.bases.items()
    ]
    rows = [(label, *(column[label] for column in columns)) for label in columns[0]]
    header = ["Measure", *(w.capital(w.basis(name)) for name in study.bases)]
    caption = (
        "Other measures. CORP fits a rising curve in place of bins. The ROC area is the chance "
        "that a case with the event had a higher probability than one without. A dash means that "
        "the data cannot give a figure."
    )
    other = listing(caption, header, rows)
    return replace(other, numeric=[False, *[True] * len(columns)])


def _breakdowns(study: Study) -> Iterator[Block]:
    parts = study.breakdowns
    years = parts.query("by == 'valuation' and weighting == 'count'")
    if years["cases"].max() == 1:  # one case has no rate and no skill
        yield Figure(BANDS, charts.bands(study.cases))
    else:
        yield Figure(
            "Year by year. Breaches (top) should lie near the dashed 0.5%, and skill (bottom) "
            "above zero. Skill has no point in a year whose outcomes were all alike. An interval "
            "may run on below the chart.",
            charts.by_year(years),
        )
    # By count, a few cases with next to no reserve would swamp the mean.
    weighted = parts[parts["weighting"] == "reserve"][["basis", "by", "group", "bias"]]
    parts = parts.drop(columns="bias").merge(weighted)
    parts = parts[(parts["weighting"] == "count") | (parts["by"] == "overall")]
    labels = list(map(_part, w.rows(parts)))
    parts = parts.assign(part=labels, interval=w.intervals(parts, "skill", w.percent))
    for name, rows in parts.groupby("basis", sort=False):
        yield table(
            f"Results on {w.basis(name)}, by part. Bias is the total CDR less its forecast mean, "
            "over the total reserve. Skill has a dash where outcomes were all alike. Small parts "
            "vary widely by chance.",
            rows,
            {"part": ("Part", str), "cases": ("Cases", w.count)}
            | {
                "forecast_rate": ("Event forecast", w.percent),
                "event_rate": ("Event seen", w.percent),
            }
            | {"skill": ("Skill", w.percent), "interval": ("Interval", w.right)}
            | {"tail": ("Breach rate", w.percent), "bias": ("Bias", w.signed_percent)},
        )


def _part(part: Any) -> str:
    named = {
        "overall": "All cases" if part.weighting == "count" else "All, weighted by reserve",
        "valuation": f"Valuation {part.group}",
        "reserve size": f"{w.capital(part.group)} by reserve",
        "total": w.capital(part.group),
    }
    return named.get(part.by, f"{w.capital(part.by)}: {part.group or 'none'}")


def comparison(dossier: Dossier) -> Iterator[Block]:
    study = dossier.study
    if study.comparison.empty:
        yield Paragraph(
            "No case was scored on both paid and incurred, so the two cannot be compared."
        )
        return
    yield Paragraph(better_basis(study))
    both = study.cases.query("basis in ('paid', 'incurred')").pivot(
        index=["valuation", "triangle"], columns="basis", values=["standardised", "opening_reserve"]
    )
    yield Figure(
        "The cases common to both. Left: on the dashed line the two bases were equally surprised, "
        "and a point far from it missed on one alone. Points beyond 5 sds are drawn at 5. Right: "
        "the further the total is from 100%, the more the two disagree on the reserve itself.",
        charts.paid_and_incurred(both.dropna()),
    )
    yield Paragraph(
        "The two bases have different reserves, and so different events: their raw QPS cannot be "
        "compared. Each is therefore measured against its own baseline, on the cases that both can "
        "score. With no tail, paid also tends to a smaller ultimate than incurred. The view on "
        "equal terms gives paid the tail implied by the oldest origin’s ratio of incurred to paid, "
        "and gives both the same threshold in money."
    )
    views = study.comparison
    yield table(
        "Paid less incurred. A basis is called better only where the interval leaves out zero and "
        "both err on the same side, and more reliable only where calibration could be tested.",
        views.assign(
            interval=w.intervals(views, "", w.signed_percent),
            measure=views["measure"].replace(MEASURES),
            better=views["better"].replace("", "neither"),
        ),
        {"view": ("View", str), "measure": ("Measure", str), "cases": ("Cases", w.count)}
        | {"paid": ("Paid", w.percent), "incurred": ("Incurred", w.percent)}
        | {"difference": ("Difference", w.signed_percent), "interval": ("Interval", w.right)}
        | {"better": ("Better", str)},
    )
