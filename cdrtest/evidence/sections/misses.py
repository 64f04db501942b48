"""Where it missed: the questions asked, the heat map of lines by years, and the named findings."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cdrtest.evidence import words as w
from cdrtest.evidence.document import Block, Columns, Format, Paragraph, Table, cell, status, table
from cdrtest.evidence.sections.context import MOST_LISTED, YEAR, Context

HEAT = ("#5fa8d8", "#a9d0ea", "#e3eff8", "", "#fceadb", "#f6c197", "#e98c47")
PERCENTILES = (0.005, 0.05, 0.25, 0.75, 0.95, 0.995)
SDS = (-2, -1, -0.5, 0.5, 1, 2)
MOST_YEARS = 16
KINDS = {
    "above": "Loss above the 99.5th",
    "below": "Below the 0.5th",
    "adverse_run": "Worse than expected each year",
    "favourable_run": "Better than expected each year",
}


def misses(c: Context) -> Iterator[Block]:
    yield _questions(c)
    if c.market:
        for name in c.bases:
            yield from _market_map(c, name)
        yield _largest(c)
        return
    # A long book's other bases are in the annex.
    for name in c.bases if c.lines <= MOST_LISTED else c.bases[:1]:
        yield from heat_map(c, name)
    yield _findings(c)


def _questions(c: Context) -> Table:
    tests = c.study.tests
    tests = tests[tests["decides"] | (tests["test"] == "tail")]
    if c.lines == 1:
        tests = tests[tests["test"] != "lines"]
    rows = tests[tests["basis"] == c.basis].join(
        tests.pivot(index="test", columns="basis", values="verdict"), on="test"
    )
    columns: Columns = {
        "purpose": ("Question", str),
        "result": (f"Result{c.on(c.basis)}", w.with_minus),
    }
    columns |= {name: (f"Status{c.on(name)}", status) for name in c.bases}
    note = (
        "An sd is the forecast’s standard deviation, and brackets give the range that the data "
        "leave open. A fail is more than chance could explain, and amber is a sign of a fault. "
        f"{w.capital(c.place('tests'))} has the criteria."
    )
    return table("The questions asked of the model", rows, columns, note)


def heat_map(c: Context, basis: str) -> Iterator[Table]:
    study = c.study
    cases = study.cases[study.cases["basis"] == basis]
    grid = cases.pivot(index="triangle", columns="valuation", values="percentile")
    order = c.adequacy.query("basis == @basis and not is_total")["triangle"]
    grid = grid.loc[order[order.isin(grid.index)]].rename(index=w.line)
    if c.lines > 1:
        totals = study.totals.query("basis == @basis and forecaster == @study.model")
        totals = totals.sort_values("lines").drop_duplicates("valuation", keep="last")
        grid = pd.concat([grid, totals.set_index("valuation")["percentile"].to_frame("Total").T])
    note = (
        "Orange is worse than forecast, deepening at 75, 95 and 99.5; blue is better. A column of "
        "one colour suggests a bad year for all, and a row of one colour a biased line."
    )
    title = f"Percentile of each outcome{c.on(basis)}"
    for part in by_columns(grid, MOST_YEARS):
        yield _tinted(
            title,
            "Line",
            part,
            PERCENTILES,
            w.percentile,
            note if basis == c.basis else "",
            c.lines > 1,
        )


def _market_map(c: Context, basis: str) -> Iterator[Table]:
    cells = c.study.surprises.heat_map.query("basis == @basis")
    grid = cells.pivot(index="segment", columns="valuation", values="standardised")
    title = f"The median case’s outcome less its forecast{c.on(basis)}, in sds"
    note = "Orange is worse than forecast and blue better, deepening at 0.5, 1 and 2."
    by = w.capital(c.study.surprises.segmented_by)
    for part in by_columns(grid.loc[cells["segment"].unique()], MOST_YEARS):
        yield _tinted(title, by, part, SDS, w.signed, note if basis == c.basis else "", False)


def _tinted(
    title: str,
    corner: str,
    grid: pd.DataFrame,
    steps: tuple[float, ...],
    form: Format,
    note: str,
    total: bool,
) -> Table:
    shades = np.searchsorted(steps, grid.fillna(np.mean(steps)).to_numpy())
    return Table(
        title,
        [corner, *map(w.year, grid.columns)],
        [[str(k) or "none", *(cell(x, form) for x in row)] for k, row in grid.iterrows()],
        [False, *[True] * grid.shape[1]],
        note,
        [["", *(HEAT[k] for k in row)] for row in shades],
        total,
    )


def by_columns(grid: pd.DataFrame, most: int) -> Iterator[pd.DataFrame]:
    """In parts that are narrow enough for a page."""
    for columns in np.array_split(np.arange(grid.shape[1]), -(-grid.shape[1] // most)):
        yield grid.iloc[:, columns].dropna(how="all")


def _findings(c: Context) -> Block:
    found = c.study.findings
    found = found[~found["is_total"]] if c.lines == 1 else found
    if found.empty:
        return Paragraph(
            "No outcome lay above its 99.5th percentile or below its 0.5th, and no line ran to one "
            "side of its forecast year after year.",
            "Unusual results.",
        )
    found = found.assign(
        order=found["kind"].map(list(KINDS).index),
        size=-(found["cdr"] - found["limit"].fillna(0)).abs(),
        what=found["kind"].map(KINDS),
        when=[
            w.year(row.valuation)
            if row.years == 1
            else f"{w.year(row.first_valuation)}–{w.year(row.valuation)}"
            for row in w.rows(found)
        ],
    ).sort_values(["order", "size"], kind="stable")
    columns: Columns = c.line_column | c.basis_column | {"when": ("Year", str)}
    columns |= {"what": ("What happened", str), "cdr": ("Outcome", c.money)}
    columns |= {"limit": ("That percentile", c.money), "chance": ("Chance", w.one_in)}
    columns |= {"chance_anywhere": ("Chance anywhere", w.one_in)}
    note = (
        f"{c.unit}A negative outcome is a release. The chance is that of this result if the model "
        "is right; the chance anywhere is that of one like it somewhere in the book. None of "
        "these decides the verdict alone, but each needs an explanation."
    )
    return table("Unusual results", found, columns, note)


def _largest(c: Context) -> Table:
    largest = c.study.surprises.largest.query("ranked_by == 'amount'")
    columns = c.line_column | c.basis_column | YEAR | {"opening_reserve": ("Reserve", c.money)}
    columns |= {"q995": ("One-in-200 loss", c.money), "cdr": ("Outcome", c.money)}
    columns |= {
        "standardised": ("In sds", w.signed),
        "main_origin": ("Main accident year", w.right),
    }
    note = f"{c.unit}A negative outcome is a release. tables/findings.csv lists every breach."
    return table("The outcomes furthest from their forecasts, in money", largest, columns, note)
