"""Bring forecasts to the CDR, adverse positive, in the unit of the reserves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cdrtest.arrays import Floats
from cdrtest.data.own_model.columns import Found
from cdrtest.data.own_model.conventions import labelled_scale, quantity_of, sign_of
from cdrtest.data.own_model.model import ANY_BASIS, CASE, Forecasts
from cdrtest.data.own_model.sheets import Sheet
from cdrtest.data.own_model.totals import lines_of_totals
from cdrtest.errors import InputError
from cdrtest.options.own_model import OwnModelOptions


def as_cdr(
    forecasts: Forecasts,
    found: Sequence[Found],
    outcomes: pd.DataFrame | None,
    outcomes_sheet: Sheet | None,
    options: OwnModelOptions,
) -> Forecasts:
    sheet = found[0].sheet
    forecasts = _without_nil(forecasts, sheet)
    scale = options.external_scale or 1.0
    if outcomes_sheet and not options.external_scale:
        scale = _alike(
            [labelled_scale(part.sheet, outcomes_sheet) for part in found], "unit", sheet
        )
    if scale != 1:
        sheet.notes.append(f"forecasts multiplied by {scale:g}")
        forecasts = _times(forecasts, scale)
    same_unit = sheet is not outcomes_sheet and options.external_of != "share"
    reserve = _opening_reserves(forecasts.cases, scale if same_unit else 1, outcomes)

    quantity = "cdr" if found[0].movement else options.external_of
    quantity = quantity or quantity_of(
        forecasts, reserve, sheet.source, bool(options.external_scale)
    )
    if quantity in ("reserve", "ultimate"):
        stated = ~np.isnan(reserve) & (quantity == "reserve")
        opening = np.where(stated, reserve, _means(forecasts))
        less = "the opening reserve" if stated.any() else "its own mean"
        sheet.notes.append(f"each forecast is of the {quantity}, so the CDR is that less {less}")
        if options.external_of is None:
            sheet.notices.append(
                "the forecasts are centred on the opening reserve, so they were read as the "
                "closing reserve plus one year's payments, and not as the whole run-off"
            )
        forecasts = _less(forecasts, opening)
        reserve = opening if quantity == "reserve" else reserve
    elif not (found[0].movement or (forecasts.form == "normal" and not _means(forecasts).any())):
        sheets = [part.sheet for part in found]
        signs = [sign_of(s, options, "external_sign", s.header.one("cdr")) for s in sheets]
        if _alike(signs, "sign", sheet) < 0:
            forecasts = _from_profits(forecasts)
    if quantity == "share":
        for place in forecasts.cases["place"][~(reserve > 0)][:1]:
            raise InputError(f"{place}: a share needs its opening reserve. Add opening_reserve.")
        sheet.notes.append("forecasts are shares of the opening reserve")
        forecasts = _times(forecasts, reserve)
    _refuse_no_spread(forecasts)
    return replace(forecasts, cases=forecasts.cases.assign(opening_reserve=reserve))


def _alike(values: Sequence[float], what: str, sheet: Sheet) -> float:
    if len(set(values)) > 1:
        raise InputError(f"{sheet.header.grid.file}: its sheets differ in {what}. Make them alike.")
    return values[0]


def _without_nil(forecasts: Forecasts, sheet: Sheet) -> Forecasts:
    """An export shows a line that is not yet written as nil throughout."""
    held = np.array([each.any() for each in forecasts.values])
    if held.all():
        return forecasts
    if not held.any():
        raise InputError(f"{sheet.source}: every forecast is nil.")
    nil = forecasts.cases[~held]
    listed = ", ".join(f"{name} {year}" for name, year in nil[CASE[:2]].head(10).to_numpy())
    sheet.notices.append(f"nil forecasts not used ({len(nil):,}): {listed}")
    values = [forecasts.values[case] for case in np.flatnonzero(held)]
    return replace(forecasts, cases=forecasts.cases[held].reset_index(drop=True), values=values)


def _opening_reserves(cases: pd.DataFrame, scale: float, outcomes: pd.DataFrame | None) -> Floats:
    """Each forecast's own, or else that in the outcomes. A total's is the sum of its lines'."""
    reserve = cases["opening_reserve"].abs() * scale
    if outcomes is not None:
        named = all((table["basis"] != ANY_BASIS).all() for table in (cases, outcomes))
        on = CASE if named else CASE[:2]
        booked = outcomes.drop_duplicates(on)[[*on, "opening_reserve"]]
        reserve = reserve.fillna(cases[on].merge(booked, how="left")["opening_reserve"])
    amounts: Floats = reserve.to_numpy(copy=True)
    for total, lines in lines_of_totals(cases).items():
        if np.isnan(amounts[total]):
            amounts[total] = amounts[lines].sum()
    return amounts


def _means(forecasts: Forecasts) -> Floats:
    if forecasts.form != "quantiles":
        return np.array(forecasts.centre_and_spread()[0])
    from scipy.interpolate import make_interp_spline

    scores, even = ndtri(forecasts.levels), ndtri((np.arange(999) + 0.5) / 999)
    curves = make_interp_spline(scores, np.transpose(forecasts.values), k=1)(even)
    return np.array(curves.mean(axis=0))


def _times(forecasts: Forecasts, factor: Floats | float) -> Forecasts:
    factors = np.broadcast_to(factor, len(forecasts.values))
    return replace(
        forecasts, values=[x * k for x, k in zip(forecasts.values, factors, strict=True)]
    )


def _less(forecasts: Forecasts, amounts: Floats) -> Forecasts:
    moves = np.array([1, 0]) if forecasts.form == "normal" else 1  # the mean, and not the sd
    each = zip(forecasts.values, amounts, strict=True)
    return replace(forecasts, values=[x - amount * moves for x, amount in each])


def _from_profits(forecasts: Forecasts) -> Forecasts:
    signs = np.array([-1, 1]) if forecasts.form == "normal" else -1
    values, levels = [x * signs for x in forecasts.values], forecasts.levels
    # A profit's 0.5th percentile is the loss's 99.5th. Some exports have turned the levels already.
    if forecasts.form == "quantiles" and np.median([x[-1] - x[0] for x in values]) < 0:
        values, levels = [x[::-1] for x in values], np.round(1 - levels[::-1], 12)
    return replace(forecasts, values=values, levels=levels)


def _refuse_no_spread(forecasts: Forecasts) -> None:
    if forecasts.form == "draws":
        faulty = np.array([not np.ptp(draws) for draws in forecasts.values])
        fault = "every draw of this case is the same."
    elif forecasts.form == "normal":
        faulty, fault = np.array(forecasts.values)[:, 1] <= 0, "the sd must be positive."
    else:
        steps = np.diff(forecasts.values)
        faulty = (steps.min(axis=1) < 0) | (steps.max(axis=1) == 0)
        fault = (
            "these quantiles do not rise. Give every level, rising with it: a positive CDR is "
            "adverse, unless you give --external-sign profit."
        )
    for place in forecasts.cases["place"][faulty][:1]:
        raise InputError(f"{place}: {fault}")
