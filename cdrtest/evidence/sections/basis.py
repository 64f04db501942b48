"""What the study rests on: its scope, its data and its method."""

from collections.abc import Iterator

import pandas as pd

from cdrtest.evidence import words as w
from cdrtest.evidence.document import Block, Bullets, Heading, Paragraph, listing, table
from cdrtest.evidence.sections.summary import event, model, triangles_scored
from cdrtest.study.dossier import Dossier
from cdrtest.study.run import Study

NOT_STATED = "not stated"
MOST_LISTED = 15


def scope(dossier: Dossier) -> Iterator[Block]:
    study = dossier.study
    report, cases = study.config.report, study.cases
    yield Paragraph(
        "At each past valuation the forecast was set against what the next year’s claims did to "
        "the reserve. The pack asks whether those forecasts, taken together, were right."
    )
    yield listing(
        "",
        ["Item", "This study"],
        [
            ("Undertaking", report.entity or NOT_STATED),
            ("Scope", report.scope or NOT_STATED),
            ("Model under test", w.capital(model(study))),
            ("Challengers", ", ".join(study.config.forecasters[1:]) or "none"),
            ("Triangles scored", w.count(triangles_scored(study))),
            ("Opening valuations", f"{w.years(cases['valuation'])}, each judged a year later"),
            ("Bases", w.bases(study.coverage["basis"])),
            ("Amounts in", report.unit or "the unit of the input files"),
            ("Preparer", report.preparer or NOT_STATED),
            ("Reviewer", report.reviewer or NOT_STATED),
        ],
    )


def data(dossier: Dossier) -> Iterator[Block]:
    study = dossier.study
    yield Heading("As read")
    for book in study.backtest.books:
        triangles = book.triangles
        yield Paragraph(
            f"{w.some(len(triangles), 'triangle')} of {w.joined(triangles.amounts)}, with origins "
            f"from {triangles.first_origin} and a latest valuation of {triangles.last_valuation}.",
            f"{book.source}:",
        )
    if any(source.sample for source in study.config.source):
        yield Paragraph(
            "Schedule P data are from the CAS loss reserving database (Meyers and Shi, from NAIC "
            "filings), as shipped in the chainladder package."
        )
    yield from _readings(study)
    yield Heading("Checks")
    yield from _checks(dossier.checks)
    yield Heading("What was left out")
    yield from _exclusions(study)


def _readings(study: Study) -> Iterator[Block]:
    alike: dict[str, list[str]] = {}
    for book in study.backtest.books:
        for each in book.triangles.readings:
            as_at = each.as_at and f"as at {each.as_at}"
            parts = each.layout, each.measures, each.amounts, each.time_axis, as_at, *each.notes
            how = "; ".join(part.rstrip(".") for part in parts if part)
            alike.setdefault(how, []).append(each.source)
    rows = [
        ("; ".join(places[:3]) + f"; and {len(places) - 3} more" * (len(places) > 3), how)
        for how, places in alike.items()
    ]
    more = f" The first {MOST_LISTED} of {len(rows)} are shown." * (len(rows) > MOST_LISTED)
    caption = f"How each part of the input was read.{more} summary.json lists every part."
    yield listing(caption, ["Place", "Read as"], rows[:MOST_LISTED])


def _checks(checks: pd.DataFrame) -> Iterator[Block]:
    yield Paragraph(
        "Paid and incurred cells were checked for gaps, negative or falling cumulatives, paid "
        "above incurred, slips of a power of ten and outlying link ratios. "
        + (
            "A flag is a reason to look, not proof of an error; flagged cells were used as given."
            if len(checks)
            else "None was flagged."
        )
    )
    if len(checks) > MOST_LISTED:
        counts = checks.groupby(["check", "measure"], as_index=False).agg(
            cells=("age", "size"), triangles=("triangle", "nunique")
        )
        columns = {"check": ("Check", str), "measure": ("Measure", str)}
        sizes = {"cells": ("Cells", w.count), "triangles": ("Triangles", w.count)}
        yield table("Flagged cells. tables/data_checks.csv lists each.", counts, columns | sizes)
    elif len(checks):
        names = ("triangle", "measure", "origin", "age", "check")
        yield table("Flagged cells.", checks, {name: (name.title(), str) for name in names})


def _exclusions(study: Study) -> Iterator[Block]:
    ledger = study.ledger[study.ledger["forecaster"] == study.model]
    if ledger.empty:
        yield Paragraph("Nothing: every case was scored.")
        return
    yield Paragraph(
        "Whether a case is scored depends on its opening data alone, unless its next diagonal is "
        "absent. exclusions.csv gives each case that was left out, with its reason."
    )
    scored = study.coverage.rename(columns={"scored": "cases", "reserve_scored": "reserve"})
    both = pd.concat(
        [
            scored.assign(reason="Scored", reserve_unknown=0),
            ledger.sort_values("cases", ascending=False),
        ]
    )
    both = w.gathered(both, "basis")
    total = both.groupby("basis")["reserve"].transform("sum")
    known = both["reserve_unknown"] < both["cases"]
    yield table(
        "Cases by count and by opening reserve, summed over valuations. A negative reserve counts "
        "as nil; a dash means that no reserve could be worked out.",
        both.assign(
            basis=both["basis"].map(w.basis),
            reason=both["reason"].map(w.capital),
            reserve=both["reserve"].where(known),
            share=(both["reserve"] / total).where(known),
        ),
        {
            "basis": ("Basis", str),
            "reason": ("Scored, or why not", str),
            "cases": ("Cases", w.count),
            "reserve": ("Reserve", w.money(study.cases["opening_reserve"])),
            "share": ("Share of reserve", w.portion),
        },
    )
    if moved := study.coverage["zero_variance_moved"].sum():
        yield Paragraph(
            f"In {w.some(moved, 'case')} left out for zero variance the ultimate then moved. "
            "Merz-Wüthrich gave that no chance, so leaving such cases out flatters it."
        )


def method(dossier: Dossier) -> Iterator[Block]:
    study = dossier.study
    yield Bullets(
        [
            "The opening reserve is the chain-ladder ultimate less paid claims, whether paid or "
            "incurred claims are projected. Factors are weighted by volume.",
            "The forecast is a distribution for next year’s CDR. Merz-Wüthrich gives it a mean of "
            "zero and a standard deviation (sd) from Mack’s model, using no later cell.",
            "The outcome comes from adding the next diagonal, estimating every factor again, and "
            "projecting the same origins to the same age. New business is no part of it.",
            "CDR = closing reserve + paid in the year − opening reserve. A positive CDR is "
            "adverse, which is the opposite of Merz and Wüthrich’s sign.",
            f"The event is {event(study)}. The QPS, or Brier score, is the mean of (probability − "
            "event)², where the event counts as 1 or 0. It is shown here as a percentage.",
            "A breach is an outcome above the forecast’s 99.5th percentile.",
            *(_BASES[name] for name in study.bases if name in _BASES),
        ]
    )
    yield listing(
        "Conventions. manifest.json holds every setting.",
        ["Choice", "Setting"],
        _conventions(study),
    )


_BASES = {
    "incurred_ibnr": "Where there is no paid triangle, the reserve is the ultimate less incurred "
    "claims. That is IBNR only, so it is scored apart and the event is easier to reach.",
    "booked": "On the booked basis the ultimate is the one that was booked, and the CDR is its "
    "movement over the year.",
}


def _conventions(study: Study) -> Iterator[tuple[str, str]]:
    config = study.config
    chosen, bins = config.method, config.analysis.bins
    window = f"the last {chosen.window} diagonals" if chosen.window else "all diagonals"
    yield "Links used", f"those on {window} that start from a positive amount"
    links = [
        f"{link.triangle or 'every triangle'}, {link.basis or 'every basis'}, "
        f"origin {link.origin} from age {link.age}"
        for link in chosen.exclude
    ]
    yield "Links left out by name", "; ".join(links) or "none"
    rule = "Mack’s rule" if chosen.sigma_rule == "mack" else "log-linear extrapolation"
    yield "Variance of a step with one link", rule
    if isinstance(chosen.tail, dict):
        yield "Tail factor", w.joined([f"{x:g} on {k}" for k, x in chosen.tail.items()] or ["none"])
    else:
        named = {1: "none", "implied": "on paid, the oldest origin’s ratio of incurred to paid"}
        yield "Tail factor", named.get(chosen.tail, str(chosen.tail))
    further = "one age further than the forecast" if chosen.extend_horizon else ""
    yield "Closing projection runs to", further or "the greatest age seen at opening"
    edges = f"edges at {', '.join(map(w.level, bins))}" if isinstance(bins, tuple) else ""
    counts = w.joined(f"{len(r.score.bins)} on {w.basis(k)}" for k, r in study.bases.items())
    yield "Probability bins", f"{edges or counts}, each standing at its {config.analysis.represent}"
    yield (
        "Intervals",
        f"{w.level(config.analysis.confidence)}, by a jackknife over clusters of cases",
    )
    if any(name.endswith("bootstrap") for name in config.forecasters):
        yield "Bootstraps", f"{config.draws:,} draws a case, seed {config.seed}"
