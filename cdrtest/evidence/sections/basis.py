"""What the study rests on: its scope and its data."""

from collections.abc import Iterator

import pandas as pd

from cdrtest.evidence import words as w
from cdrtest.evidence.document import Block, Heading, Paragraph, listing, table
from cdrtest.evidence.sections.summary import model, triangles_scored
from cdrtest.study.dossier import Dossier
from cdrtest.study.study import Study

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
        "The cells were checked for gaps, negative or falling cumulatives, paid "
        "above incurred where both are given, slips of a power of ten and outlying link "
        "ratios. "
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
