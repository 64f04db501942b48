"""Each segment of a small book, or a market's cases; and how to check the pack."""

from collections.abc import Iterator

import pandas as pd

from cdrtest.evidence import charts
from cdrtest.evidence import words as w
from cdrtest.evidence.document import (
    Block,
    Explorer,
    Figure,
    Paragraph,
    Section,
    Table,
    listing,
    table,
)
from cdrtest.evidence.integrity.manifest import Manifest
from cdrtest.evidence.sections.basis import MOST_LISTED
from cdrtest.evidence.sections.causes import YEAR, by_columns, names
from cdrtest.evidence.sections.results import BANDS, BASIS, Columns, with_basis
from cdrtest.output import plain
from cdrtest.study.study import Study

SMALL_BOOK = 30
WORST = 30
MOST_EXPLORED = 50_000


def cases(study: Study) -> Iterator[Section]:
    books = study.backtest.books
    labels = dict.fromkeys(name for book in books for name in book.triangles.names.tolist())
    if len(labels) > SMALL_BOOK:
        yield Section("A", "Cases", list(_market(study)), new_page=True)
        return
    for number, name in enumerate(labels, 1):
        title = "The triangle" if list(labels) == ["all"] else f"Segment: {name}"
        yield Section(f"A{number}", title, list(_segment(study, name, str(number))), new_page=True)


def _figures(rows: pd.DataFrame) -> Columns:
    money = w.money(rows["opening_reserve"])
    return (
        {"opening_reserve": ("Reserve", money), "mean": ("Mean", money), "sd": ("sd", money)}
        | {"q995": ("99.5th percentile", money), "probability": ("Event chance", w.chance)}
        | {"cdr": ("CDR", money), "standardised": ("In sds", w.signed)}
        | {"event": ("Event", lambda happened: "yes" if happened else "no")}
    )


def _segment(study: Study, name: str, salt: str) -> Iterator[Block]:
    own = study.cases[study.cases["triangle"] == name]
    if len(own):
        yield Figure(BANDS, charts.bands(own, salt=salt))
        own = w.gathered(own, "basis")
        yield table("", with_basis(own), BASIS | YEAR | _figures(own))
    ledger = study.backtest.exclusions.query("triangle == @name and forecaster == @study.model")
    for (basis, reason), rows in ledger.groupby(["basis", "reason"], sort=False):
        yield Paragraph(f"Left out on {w.basis(basis)} at {w.years(rows['valuation'])}: {reason}.")
    if study.config.report.withhold_inputs:
        yield Paragraph("The triangle is withheld.")
        return
    bases = study.coverage["basis"].tolist()
    for book in study.backtest.books:
        cells = book.triangles.select(book.triangles.names == name).cells()
        for measure in cells.columns.intersection(["paid", "incurred", "booked"]):
            if measure == "paid" or any(basis.startswith(measure) for basis in bases):
                grid = cells.set_index(["origin", "age"])[measure].dropna().unstack()
                yield from _triangle(measure, grid) if len(grid) else ()


def _triangle(measure: str, grid: pd.DataFrame) -> Iterator[Table]:
    money = w.amount(grid)
    what = "Booked ultimates" if measure == "booked" else f"Cumulative {measure} claims"
    for part in by_columns(grid, 145 // (len(money(grid.abs().max(axis=None))) + 3)):
        rows = [
            [str(origin), *(money(x) if x == x else "" for x in amounts)]
            for origin, *amounts in part.itertuples()
        ]
        header = ["Origin", *map(str, part.columns)]
        numeric = [False, *[True] * part.shape[1]]
        yield Table(f"{what} as read, by age in years.", header, rows, numeric)


def _market(study: Study) -> Iterator[Block]:
    excess = (study.cases["cdr"] - study.cases["q995"]).sort_values(ascending=False, kind="stable")
    ordered, case = with_basis(study.cases).loc[excess.index], names(study) | YEAR | BASIS
    yield table(
        "The worst cases, by the amount of the CDR less its 99.5th percentile. cases.csv has "
        "every case, and report.html sorts and filters them.",
        ordered.head(WORST),
        case | _figures(ordered),
    )
    places = len(w.amount(ordered["opening_reserve"])(0).partition(".")[2])
    columns: dict[str, int | None] = dict.fromkeys(case)
    columns |= {"opening_reserve": places, "sd": places + 1, "cdr": places, "standardised": 1}
    columns |= {"probability": 3, "event": 0, "percentile": 3}
    shown = ordered.head(MOST_EXPLORED)[list(columns)]
    shown = shown.round({name: places for name, places in columns.items() if places is not None})
    yield Explorer(
        ("Every case" if len(shown) == len(ordered) else f"The {len(shown):,} worst cases")
        + " of the model under test. Chance and percentile run from 0 to 1, and the event is 1 "
        "if it happened. Click a heading to sort.",
        [
            *(heading for heading, _ in case.values()),
            *("Reserve", "sd", "CDR", "In sds", "Event chance", "Event", "Percentile"),
        ],
        list(columns.values()),
        plain(shown.to_numpy(object)),
    )


def checking(study: Study, manifest: Manifest) -> Iterator[Block]:
    withheld = study.config.report.withhold_inputs
    yield Paragraph(
        "The command “cdrtest verify”, given this folder, checks the hash of every file"
        + (
            ". The inputs are withheld from this pack, so it cannot recompute the results."
            if withheld
            else ", runs the study again from the pack alone, and names anything that differs."
        )
    )
    files = [
        ("workbook.xlsx", "The tables, with formulas that recompute the scores from the cases"),
        ("cases.csv, exclusions.csv", "Every case, scored or left out, at full precision"),
        ("tables/", "The figures behind each section"),
        ("summary.json, summary.md", "Page one, the scores and the verdicts"),
        *[("inputs/", "The cells as read, and any other input")] * (not withheld),
        ("manifest.json", "Settings, seeds, versions and hashes"),
    ]
    yield listing("The files beside this report.", ["File", "Holds"], files)
    more = " manifest.json has the rest." * (len(manifest.inputs) > MOST_LISTED)
    hashes = [(each.name, each.sha256) for each in manifest.inputs[:MOST_LISTED]]
    yield listing(f"The input files.{more}", ["File", "SHA-256"], hashes)
    versions = [f"{name} {manifest.software[name]}" for name in ("cdrtest", "chainladder", "numpy")]
    yield Paragraph(f"Made with {w.joined(versions)}.")
