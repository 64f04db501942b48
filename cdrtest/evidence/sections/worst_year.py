"""One year's result, split by line and accident year, with actual against expected."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from cdrtest import plots
from cdrtest.evidence import charts
from cdrtest.evidence import words as w
from cdrtest.evidence.document import Block, Columns, Figure, Paragraph, Table, table
from cdrtest.evidence.sections.context import YEAR, Context
from cdrtest.study.analyses.attribution import Attribution


def worst_year(c: Context) -> Iterator[Block]:
    study, chosen = c.study, c.study.config.report.explain_year
    if c.market and chosen is None:
        yield movement(c)
        return
    year = study.attribution(chosen and chosen - 1, c.basis)
    yield Paragraph(_story(c, year))
    options: dict[str, Any] = {
        "valuation": year.valuation,
        "height": 0.85 + 0.23 * min(len(year.lines) + 1, 8),
    }
    panels = []
    if len(year.lines) > 1:
        panels.append(charts.panel(plots.by_line, study, title="By line", left=0.1, **options))
    if year.origins["cdr"].notna().any():
        options["height"] = max(options["height"], 1.9) if not panels else options["height"]
        title = "By accident year"
        panels.append(charts.panel(plots.by_origin, study, title=title, left=0.7, **options))
    if panels:
        note = f"{c.unit}Orange is a loss and blue a release."
        yield Figure(f"Where the result of {w.year(year.valuation)} came from", panels, note)
    yield _actual_against_expected(c, year)


def _story(c: Context, year: Attribution) -> str:
    lines, total = year.lines, year.lines.sum(numeric_only=True, min_count=1)
    which = "" if c.study.config.report.explain_year else ", the worst year against its forecast,"
    text = f"In {w.year(year.valuation)}{which} the book {_moved(c, total['cdr'])}{c.on(c.basis)}."
    if len(lines) > 1 and lines["cdr"].iloc[0] > 0:
        first = lines.iloc[0]
        text += f" The largest loss was on {first['triangle']}, at {c.in_currency(first['cdr'])}."
    if pd.notna(total["actual_vs_expected"]) and c.basis != "booked":
        text += (
            f" The year’s own claims, against those expected, {_moved(c, total['actual_vs_expected'])}, "
            f"and revising the assumptions for them {_moved(c, total['re_estimation'])}. Movement "
            "that was common to all of a line’s accident years, as from inflation or a change in "
            f"claims handling, {_moved(c, total['common'])}."
        )
    return text + " This shows where the result arose. Why it arose is for the preparer to say."


def _moved(c: Context, cdr: float) -> str:
    return f"{'lost' if cdr > 0 else 'released'} {c.in_currency(abs(cdr))}"


def _actual_against_expected(c: Context, year: Attribution) -> Table:
    lines = year.lines
    if several := len(lines) > 1:
        total = lines.drop(columns="percentile").sum(numeric_only=True, skipna=False)
        lines = pd.concat([lines, pd.DataFrame([{**total, "triangle": "Total"}])])
    columns: Columns = {
        "triangle": ("Line", w.line),
        "opening_reserve": ("Opening reserve", c.money),
        "paid_actual": ("Paid: actual", c.money),
        "paid_expected": ("Paid: expected", c.money),
        "case_actual": ("Case reserves: actual", c.money),
        "case_expected": ("Case reserves: expected", c.money),
        "cdr": ("Loss", c.money),
        "percentile": ("Percentile", w.percentile),
    }
    note = f"{c.unit}A negative loss is a release."
    if lines["case_actual"].notna().any():
        note += " Case reserves are the estimates on reported claims; their movement is shown."
    expected = lines["paid_expected"].notna().any()
    title = f"{'Actual against expected' if expected else 'The result'} in {w.year(year.valuation)}"
    return table(title, lines, columns, note, total=several)


def movement(c: Context) -> Table:
    columns = c.basis_column | YEAR | {"opening_reserve": ("Opening reserve", c.money)}
    columns |= {"actual_vs_expected": ("Experience", c.money)}
    columns |= {"re_estimation": ("Assumptions", c.money), "cdr": ("Loss", c.money)}
    columns |= {"cdr_share": ("Share of reserve", w.signed_percent)}
    note = f"{c.unit}A negative loss is a release."
    rows = c.study.movement
    if c.projected:
        columns["beyond_horizon"] = "One age further", c.money
        counted = "in" if c.study.config.method.extend_horizon else "not in"
        note += (
            " Experience is the year’s claims less those expected, and assumptions is their effect "
            "on the factors. The last column is what projecting past the oldest age would add; it "
            f"is {counted} the loss."
        )
    else:
        del columns["actual_vs_expected"], columns["re_estimation"]
    return table("Each year’s result over all the cases, by cause", rows, columns, note)
