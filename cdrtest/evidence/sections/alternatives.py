"""Other forecasters, next year's forecast, and those that were locked in advance."""

from collections.abc import Iterator, Mapping

import pandas as pd

from cdrtest.evidence import charts
from cdrtest.evidence import words as w
from cdrtest.evidence.document import (
    Block,
    Bullets,
    Figure,
    Format,
    Heading,
    Paragraph,
    table,
    verdict,
)
from cdrtest.evidence.sections.appendices import SMALL_BOOK
from cdrtest.evidence.sections.causes import YEAR, names
from cdrtest.evidence.sections.results import BASIS, Columns, with_basis
from cdrtest.evidence.sections.summary import event
from cdrtest.forecasters.learned.calibrated import Model
from cdrtest.register import Evidence
from cdrtest.study.dossier import Dossier
from cdrtest.study.study import Study

LARGEST = 10
WILD = 10
YEARS_SHOWN = 5


def challengers(dossier: Dossier) -> Iterator[Block]:
    study = dossier.study
    if len(study.config.forecasters) == 1:
        yield Paragraph(
            "No challenger was run, so the pack does not say whether another forecast would do "
            "better."
        )
    else:
        yield from _ranking(study)
    for name, forecaster in study.backtest.forecasters.items():
        if caveats := forecaster.caveats():
            yield Paragraph(" ".join(caveats), f"Caution on {name}.")
        if fits := dossier.models.get(name):
            yield from _selection(name, fits)


def _ranking(study: Study) -> Iterator[Block]:
    yield Paragraph(
        "Each forecaster was scored by the same code, on the cases that all of them could "
        "forecast. Those may be fewer than in the rest of the pack, so figures and verdicts may "
        "differ from page one."
    )
    yield Bullets([f"{name}: {w.FORECASTERS[name]}." for name in study.config.forecasters])
    ranked = study.ranking[study.ranking["cases"] > 0]
    yield Figure(
        "Forecasters in order of QPS. More skill is better. An interval may run off to the left.",
        charts.challengers(ranked, "skill"),
    )
    yield Figure(
        "The same forecasters in the tail. The breach rate should be near the dashed 0.5%.",
        charts.challengers(ranked, "tail", salt="tail"),
    )
    yield Paragraph(
        f"The gain is in skill, over {study.model}. The continuous ranked probability score (CRPS) "
        "is the error of the whole distribution: lower is better, and mere width does not win. It "
        "is given as a share of the reserve, for all cases together and for the median case."
    )
    for name, rows in ranked.groupby("basis", sort=False):
        wild = rows.loc[rows["crps_by_reserve"] > WILD * rows["crps_median"], "forecaster"]
        yield table(
            f"Ranking on {w.basis(name)}, {w.some(rows['cases'].iloc[0], 'common case')}."
            + "".join(f" A few far misses rule the total CRPS of {each}." for each in wild),
            rows.assign(
                skill_gain=rows["skill_gain"].where(rows["forecaster"] != study.model),
                interval=w.intervals(rows, "skill_gain", w.signed_percent),
            ).pipe(lambda t: t.assign(interval=t["interval"].where(t["skill_gain"].notna()))),
            {"forecaster": ("Forecaster", str), "qps": ("QPS", w.fine_percent)}
            | {"skill": ("Skill", w.percent), "skill_gain": ("Gain", w.signed_percent)}
            | {"interval": ("Interval", w.right), "crps_by_reserve": ("CRPS, total", _crps)}
            | {"crps_median": ("CRPS, median", _crps)}
            | {"tail": ("Breach rate", w.percent), "tail_verdict": ("Tail test", verdict)}
            | {"verdict": ("All tests", verdict)},
        )
    ledger = study.backtest.exclusions
    for row in w.rows(study.ranking[study.ranking["cases"] == 0]):
        own = ledger[(ledger["forecaster"] == row.forecaster) & (ledger["basis"] == row.basis)]
        yield Paragraph(
            f"{row.forecaster} is not ranked on {w.basis(row.basis)}: it has no case in common "
            f"with the rest. Cases left out: {w.reasons(own)}."
        )


def _crps(share: float) -> str:
    return w.three_places(share) if share <= WILD else f">{WILD}"


def _selection(name: str, fits: Mapping[str, Model]) -> Iterator[Block]:
    yield Heading(f"Selection record of {name}")
    yield Paragraph(
        "A view is another estimate of the CDR, such as the gap between the paid and incurred "
        "ultimates. The yardstick is a case’s own scale, from its views, sd and reserve. AIC and "
        "BIC are measures of misfit that charge for each parameter."
    )
    for basis, fit in fits.items():
        record = fit.record
        yield Paragraph(
            f"Fitted to: {record.basis.observations}. {w.capital(record.rationale)} "
            f"{record.disagreement} The whole record is selection/{name}-{basis}.json.",
            f"{w.capital(w.basis(basis))}.",
        )
        yield table(
            f"Candidate forms on {w.basis(basis)}, best first by {record.criterion.upper()}, where "
            "lower is better. These fits are in-sample; the back-test is the test of the forecast.",
            record.table,
            {"model": ("Form", str), "k": ("Parameters", w.count)}
            | {"log_likelihood": ("Log-likelihood", w.one_place), "aic": ("AIC", w.one_place)}
            | {"bic": ("BIC", w.one_place), "tail": ("Tail check", str)},
        )
    terms = {
        k: fit.coefficients.set_index(["part", "term"])["coefficient"] for k, fit in fits.items()
    }
    yield table(
        "Coefficients of the forms used at the last valuation. Location terms shift the forecast, "
        "and scale terms widen it. A dash marks a term that a form does not have.",
        w.gathered(pd.concat(terms, axis=1, sort=False).reset_index(), "part"),
        {"part": ("Part", str), "term": ("Term", str)}
        | {basis: (w.capital(w.basis(basis)), w.three_places) for basis in fits},
    )


def outlook(dossier: Dossier) -> Iterator[Block]:
    study, ahead = dossier.study, dossier.outlook
    forecasts = ahead.forecasts[ahead.forecasts["threshold"] == study.config.thresholds[0]]
    caution = {
        "fail": "It failed the back-test, so do not take its figures at face value.",
        "amber": "Read its figures with the amber tests in mind.",
        "inconclusive": "The back-test could neither confirm nor reject it.",
        "pass": "It passed the back-test.",
    }
    if (forecasts["forecaster"] == study.model).any():
        yield Paragraph(
            f"From each triangle’s latest diagonal, {study.model} forecasts the coming year’s CDR "
            f"as below. {caution[study.verdict]} Triangles are forecast singly: their sds and "
            "percentiles do not add up."
        )
    left_out = ahead.exclusions[ahead.exclusions["forecaster"] == study.model]
    if len(left_out):
        yield Paragraph(f"Cases that {study.model} cannot forecast: {w.reasons(left_out)}.")
    if forecasts.empty:
        return
    money = w.money(forecasts["reserve"])
    sizes = forecasts.groupby(["valuation", "triangle"], as_index=False)[["reserve"]].max()
    shown = sizes.sort_values(["valuation", "reserve"], ascending=False)
    shown = shown.head(LARGEST) if len(shown) > SMALL_BOOK else shown
    part = f" The {LARGEST} latest and largest are shown; tables/next_year.csv has all."
    case = names(study) | BASIS | YEAR
    columns: Columns = {
        "reserve": ("Reserve", money),
        "mean": ("Mean CDR", money),
        "sd": ("sd", money),
    }
    columns |= {"q995": ("99.5th percentile", money), "probability": ("Event chance", w.chance)}
    forecasts = shown[["valuation", "triangle"]].merge(forecasts)
    for name in dict.fromkeys([study.model, *forecasts["forecaster"]]):
        rows, own = forecasts[forecasts["forecaster"] == name], name == study.model
        leads = study.ranking.query("rank == 1 and forecaster == @name")["basis"]
        rows = rows if own else rows[rows["basis"].isin(leads)]
        usp = own and bool(rows["usp"].notna().any())
        if len(rows):
            yield table(
                f"Next year by {name}{'' if own else ', where it had the best QPS'}. "
                f"The event is {event(study).replace('incurred-basis ', '')}."
                + " USP is an indication of the undertaking-specific parameter, on paid claims; "
                "confirm its formula against Annex XVII before use."
                * usp
                + " The sd is the scale of the t distribution." * (name == "mw_t")
                + part * (len(shown) < len(sizes)),
                with_basis(rows),
                case | columns | ({"usp": ("USP", w.percent)} if usp else {}),
            )
    stated = {c for each in study.backtest.forecasters.values() for c in each.caveats()}
    if further := [caveat for caveat in ahead.caveats if caveat not in stated]:
        yield Paragraph(" ".join(further), "Caution on next year’s fit.")
    years = shown[["valuation", "triangle"]].merge(ahead.run_off.query("basis != 'booked'"))
    if len(years):
        yield Heading("How the risk runs off")
        yield _run_off(years, case, money)


def _run_off(years: pd.DataFrame, case: Columns, money: Format) -> Block:
    step = (years["year"] - years["valuation"]).clip(upper=YEARS_SHOWN + 1).rename("step")
    keys = [years[key] for key in ("triangle", "basis", "valuation")]
    variance = (years["mw_sd"] ** 2).groupby([*keys, step], sort=False).sum().unstack(sort=False)
    total = variance.sum(axis=1)
    sds = (variance.assign(total=total) ** 0.5).assign(first=variance[1] / total)
    steps = {str(k): (f"Year {k}" if k <= YEARS_SHOWN else "Later", money) for k in step.unique()}
    return table(
        "The Merz-Wüthrich sd of the CDR in each coming year. Their squares sum to the square of "
        "Mack’s standard error, which covers the whole run-off. The last column is the share of "
        "that variance which falls in the first year.",
        with_basis(sds.rename(columns=str).reset_index()),
        {name: column for name, column in case.items() if name != "valuation"}
        | steps
        | {"total": ("Mack", money), "first": ("Share", w.percent)},
    )


def register(locked: Evidence | None) -> Iterator[Block]:
    if locked is None:
        yield Paragraph(
            "No register of forecasts was given, so nothing in this pack is shown to have been "
            "forecast before its outcome was known."
        )
        return
    yield Paragraph(
        f"The register holds {w.some(locked.entries, 'entry', 'entries')}, the last made on "
        f"{locked.recorded[:10]}. Each is hashed with the one before, and the chain is intact. "
        "Quoting its head commits the preparer to every entry so far."
    )
    yield Paragraph(locked.head, "Head of the chain:")
    if locked.scores.empty:
        yield Paragraph("No probability in it has been resolved yet.")
    else:
        terms = ("uncertainty", "reliability", "resolution", "remainder")
        yield table(
            "Scores of the resolved forecasts. They do not enter the verdict.",
            locked.scores,
            {"forecaster": ("Forecaster", str), "n": ("Resolved", w.count)}
            | {"events": ("Events", w.count), **{k: (k.title(), w.fine_percent) for k in terms}}
            | {"qps": ("QPS", w.fine_percent), "skill": ("Skill", w.percent)},
        )
    if locked.notes:
        yield Bullets(locked.notes)
