"""The columns that hold a table's forecasts: one of amounts, or one for each line or year."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats
from cdrtest.data.own_model.headings import role_of
from cdrtest.data.own_model.labels import Labelled, label_rows, year_heading, year_of
from cdrtest.data.own_model.sheets import Sheet
from cdrtest.errors import InputError
from cdrtest.options.own_model import Form

NO_FORECASTS = (
    "no forecasts found. Give columns mean and sd; or percentiles, such as 50% and 99.5%; or a "
    "row for each simulation. Name columns with --column ROLE=NAME."
)
TWICE = (
    "this forecast is given twice. Remove one, or name all the columns that tell lines apart "
    "with --column line=NAME."
)


@dataclass(eq=False)
class Found:
    """The forecasts of one sheet, still in the file's own sign and unit."""

    sheet: Sheet
    layout: str
    form: Form
    cases: pd.DataFrame
    """`Labelled.cases`, with `opening_reserve` and `run`."""
    keys: list[str]
    values: list[Floats]
    levels: Floats
    movement: bool = False
    """Whether the CDR was worked out from payments and reserves, so that its sign is known."""


def value_columns(
    sheet: Sheet, several_sheets: bool
) -> tuple[Labelled, Iterator[tuple[pd.DataFrame, Floats]]]:
    """Each column of amounts, with the cases that it holds. Lines or years may run across."""
    header = sheet.header
    across = sheet.numeric(header.all(None)) + header.all("total")
    across = [heading for heading in across if heading not in sheet.used]
    if single := header.one("cdr"):
        across = [single]
    elif is_movement(sheet):
        rows = label_rows(sheet, several_sheets)
        roles = ("opening_reserve", "paid_in_year", "closing_reserve")
        opening, paid, closing = sheet.numbers([str(header.one(role)) for role in roles])
        return rows, iter([(rows.cases, closing + paid - opening)])
    if not across:
        raise InputError(f"{sheet.source}: {NO_FORECASTS}")
    years = not year_heading(sheet) and all((year_of(h) or 0) > 1900 for h in across)
    rows = label_rows(sheet, several_sheets and (years or bool(single)), years)
    if years:
        labels = [rows.cases.assign(valuation=year_of(heading)) for heading in across]
    elif single or (rows.keys and len(across) == 1):
        labels = [rows.cases]
    else:
        if header.all("opening_reserve"):
            raise InputError(
                f"{sheet.source}: one column of opening reserves cannot serve several lines. "
                "Name the column of forecasts with --column cdr=NAME."
            )
        names = ["Total" if h in header.all("total") else n for h, n in _line_names(across).items()]
        lines = rows.cases["line"]
        labels = [rows.cases.assign(line=pd.Series([(*x, name) for x in lines])) for name in names]
        rows.keys.append("line")
    return rows, zip(labels, sheet.numbers(across), strict=True)


def opening_reserve(sheet: Sheet, rows: Labelled) -> Floats:
    heading = sheet.header.one("opening_reserve")
    if heading is None:
        return np.full(len(rows.cases), np.nan)
    return next(sheet.numbers([heading]))[rows.cases["row"].to_numpy()]


def is_movement(sheet: Sheet) -> bool:
    roles = ("opening_reserve", "paid_in_year", "closing_reserve")
    return all(map(sheet.header.all, roles)) and not sheet.header.all("cdr")


def _line_names(headings: list[str]) -> dict[str, str]:
    """Without a word such as CDR that they all have: Motor from `CDR_Motor` or `Motor CDR`."""
    parts = [re.split(r"[\s_:-]+", heading) for heading in headings]
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        shared = len({each[end] for each in parts}) == 1 and min(map(len, parts)) > 1
        if shared and role_of(parts[0][end]) == "cdr" and len(parts) > 1:
            return {h: " ".join(each[rest]) for h, each in zip(headings, parts, strict=True)}
    return {heading: heading for heading in headings}
