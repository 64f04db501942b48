"""A table of what happened: each opening reserve, and its movement over the year."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cdrtest.arrays import Floats
from cdrtest.data.own_model.conventions import sign_of
from cdrtest.data.own_model.labels import is_sum, label_rows
from cdrtest.data.own_model.model import MOVEMENT
from cdrtest.data.own_model.sheets import Sheet
from cdrtest.data.parse.codes import distinct
from cdrtest.errors import InputError
from cdrtest.options.own_model import OwnModelOptions

_AMOUNTS = (*MOVEMENT[:3], "opening_ultimate", "closing_ultimate")


@dataclass(eq=False)
class Outcomes:
    sheet: Sheet
    cases: pd.DataFrame
    """`Labelled.cases`, with the columns of `MOVEMENT`."""
    keys: list[str]


def rounding(*amounts: Floats) -> Floats:
    """How far a sum of these amounts may miss, if each was rounded to be shown."""
    whole = all((np.nan_to_num(each) % 1 == 0).all() for each in amounts)
    size: Floats = np.nanmax(np.abs([np.nan_to_num(each) for each in amounts]), axis=0)
    return 0.001 * size + len(amounts) * (0.5 if whole else 0.05)


def read_outcomes(sheet: Sheet, options: OwnModelOptions, several_sheets: bool) -> Outcomes:
    header = sheet.header
    if not header.all("opening_reserve"):
        raise InputError(
            f"{sheet.source}: outcomes need the opening reserve. Add a column opening_reserve, "
            "or name it with --column opening_reserve=NAME."
        )
    origin = header.one("origin")
    if origin and not header.has_forecasts:
        sheet.used.add(origin)
        sheet.leave_out(np.array(list(map(is_sum, sheet.table.texts(origin)))), "totals of origins")
    if year := next(iter(header.all("opening_valuation", "valuation", "year")), None):
        sheet.leave_out(np.array(list(map(is_sum, sheet.table.texts(year)))), "totals of years")
    rows = label_rows(sheet, several_sheets)
    headings = {role: heading for role in _AMOUNTS if (heading := header.one(role))}
    if actual := header.one("actual") or (None if header.has_forecasts else header.one("cdr")):
        headings["actual"] = actual
    amounts = pd.DataFrame(dict(zip(headings, sheet.numbers([*headings.values()]), strict=True)))
    if header.has_forecasts:
        amounts = _once_a_case(sheet, amounts, rows.case)
    else:
        origins = distinct(sheet.table.column(origin))[0] if origin else 0
        repeated = pd.DataFrame({"case": rows.case, "origin": origins}).duplicated()
        for row in np.flatnonzero(repeated)[:1]:
            raise sheet.fault(
                row,
                "this outcome is given twice. Remove one, or name all the columns that tell lines "
                "apart with --column line=NAME.",
            )
        if origin:
            amounts = _over_origins(sheet, origin, amounts, rows.cases["valuation"], rows.case)
    amounts = amounts.reindex(columns=[*_AMOUNTS, "actual"])
    _settle_signs(sheet, amounts)
    cdr = _cdr(sheet, amounts, rows.cases["row"], actual, options)
    return Outcomes(sheet, rows.cases.join(amounts[MOVEMENT[:3]]).assign(cdr=cdr), rows.keys)


def _once_a_case(sheet: Sheet, amounts: pd.DataFrame, case: np.ndarray) -> pd.DataFrame:
    """Beside draws or quantiles, the outcome stands on one row of its case or on all."""
    first = amounts.groupby(case).first()
    differs = amounts.notna().to_numpy() & (amounts.to_numpy() != first.to_numpy()[case])
    for row in np.flatnonzero(differs.any(axis=1))[:1]:
        raise sheet.fault(row, "this case has two opening reserves or two outcomes. Keep one.")
    return first


def _over_origins(
    sheet: Sheet, heading: str, amounts: pd.DataFrame, valuation: pd.Series, case: np.ndarray
) -> pd.DataFrame:
    """The origin that begins in the year had no opening reserve, and is no part of the CDR."""
    origin = pd.to_numeric(pd.Series(sheet.table.texts(heading)), errors="coerce")
    newest = origin == origin.groupby(case).transform("max")
    new = (
        newest
        & (origin >= valuation.to_numpy()[case])
        & (amounts["opening_reserve"].fillna(0) == 0)
    )
    sheet.notes.append(f"summed over '{heading}', without new business ({new.sum():,} rows)")
    return amounts.mask(new, axis=0).groupby(case).sum(min_count=1)


def _settle_signs(sheet: Sheet, amounts: pd.DataFrame) -> None:
    """Accounts may show reserves or payments as negative throughout."""
    for roles, name in (
        (("opening_reserve", "closing_reserve"), "reserves"),
        (("paid_in_year",), "payments"),
    ):
        column = amounts[roles[0]]
        if (column < 0).sum() > 0.75 * (column.abs() > 0).sum():
            amounts[list(roles)] *= -1
            sheet.notes.append(f"{name} are shown as negative")


def _cdr(
    sheet: Sheet,
    amounts: pd.DataFrame,
    rows: pd.Series,
    actual: str | None,
    options: OwnModelOptions,
) -> Floats:
    opening, paid, closing, before, after, stated = amounts.to_numpy(float).T
    moved: Floats = np.where(np.isnan(after - before), closing + paid - opening, after - before)
    begun = ~np.isnan([paid, closing, after, stated]).all(axis=0)
    for case in np.flatnonzero(begun & np.isnan(np.fmax(moved, stated) + opening))[:1]:
        raise sheet.fault(
            rows[case],
            "an outcome needs the opening reserve, with either the actual CDR, or the amount paid "
            "in the year and the closing reserve. Name columns with --column ROLE=NAME.",
        )
    if actual is None or np.isnan(stated).all():
        sheet.notes.append("the CDR is the closing reserve plus payments, less the opening reserve")
        return moved
    if 0.8 < (pd.Series(stated) / opening).median() < 1.25:
        raise InputError(
            f"{sheet.source}: '{actual}' is about the size of the opening reserve, so it is no "
            "CDR. Give the closing reserve plus the year's payments, less the opening reserve."
        )
    both = ~np.isnan(moved + stated)
    slack = rounding(opening, paid, closing, stated)
    if both.any() and not options.outcomes_sign:
        sign = 1 if np.nansum(moved * stated) >= 0 else -1  # by arithmetic, not by fit
    else:
        sign = sign_of(sheet, options, "outcomes_sign", actual)
    for case in np.flatnonzero(np.abs(sign * stated - moved) > slack)[:1]:
        raise sheet.fault(
            rows[case],
            f"'{actual}' is {stated[case]:,.6g}, but the reserves and payments moved by "
            f"{moved[case]:,.6g}. Correct one, or leave a column out with --column omit=NAME.",
        )
    cdr: Floats = np.where(both | np.isnan(stated), moved, sign * stated)
    return cdr
