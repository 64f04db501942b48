"""The conventions that turn a verdict round: the sign, the quantity, the unit and the year."""

import numpy as np

from cdrtest.arrays import Floats
from cdrtest.data.own_model.headings import named_signs, stated_signs
from cdrtest.data.own_model.labels import year_heading
from cdrtest.data.own_model.model import Forecasts
from cdrtest.data.own_model.sheets import Sheet
from cdrtest.data.parse.vocabulary import terms_of
from cdrtest.data.questions import AmbiguousInput, Choice
from cdrtest.options.own_model import OwnModelOptions, Quantity

_PLAIN = {
    "triangle",
    "valuation",
    "basis",
    "mean",
    "sd",
    "cdr",
    "level",
    "opening_reserve",
    "actual",
}
_UNITS = {"thousands": 1e3, "millions": 1e6}
PLAUSIBLE_SPREAD = (0.002, 5.0)
"""An sd over the reserve. One of 0.5% to 200%, if out by a factor of 1,000, falls outside."""


def sign_of(sheet: Sheet, options: OwnModelOptions, option: str, heading: str | None) -> int:
    """1 if a positive amount is a loss, or -1. It is never inferred from the numbers."""
    stated = {sign for text in (*sheet.title, *sheet.header.roles) for sign in stated_signs(text)}
    stated = (named_signs(heading) if heading else set()) or stated
    sign, why = getattr(options, option), "as you said"
    if sign is None and len(stated) == 1:
        sign, why = stated.pop(), "as labelled"
    if sign is None and sheet.header.has_forecasts:
        sign = options.external_sign  # one table has one convention
    if sign is None and not stated and _is_plain(sheet, heading):
        sign, why = "loss", "as in the plain layout"
    if sign is None:
        raise AmbiguousInput(
            f"{sheet.source}: no label says whether a positive amount is a loss or a profit, and "
            "the wrong sign would turn the verdict round.",
            Choice("if a positive amount is adverse", {option: "loss"}),
            Choice("if it is favourable, as in Merz and Wüthrich", {option: "profit"}),
        )
    sheet.notes.append(f"a positive amount is a {sign}, {why}")
    return 1 if sign == "loss" else -1


def _is_plain(sheet: Sheet, heading: str | None) -> bool:
    """Whether the table has cdrtest's own headings, whose sign is documented."""
    if heading and heading.casefold() == "actual":
        return True
    read = sheet.used - {*sheet.header.levels, *sheet.header.all("simulation")}
    return {each.casefold() for each in read} <= _PLAIN and year_heading(sheet) is not None


def years_back(sheet: Sheet, options: OwnModelOptions, option: str) -> int | None:
    """1 if the table is dated by the closing valuation, 0 if by the opening, None if unsaid."""
    heading = year_heading(sheet)
    role = sheet.header.roles[heading] if heading else "valuation"
    given = getattr(options, option)
    if given == "closing" or (given is None and role == "closing_valuation"):
        sheet.notes.append("dated by the closing valuation, so each year opens one before")
        return 1
    return None if role == "year" and given is None else 0


def which_years(doubt: str, option: str) -> AmbiguousInput:
    return AmbiguousInput(
        doubt,
        Choice("if 2021 is the year that follows the 2021 valuation", {option: "opening"}),
        Choice("if 2021 is the year that ends with it", {option: "closing"}),
    )


def labelled_scale(sheet: Sheet, reserves: Sheet) -> float:
    """The factor from one table's unit to the other's, where both state theirs."""
    ours, theirs = (terms_of([*each.title, *each.header.roles]) for each in (sheet, reserves))
    if len({terms["currency"] for terms in (ours, theirs) if "currency" in terms}) > 1:
        raise AmbiguousInput(
            f"{sheet.source} is in {ours['currency']} and {reserves.source} in "
            f"{theirs['currency']}. Give the rate, with any change of unit, as --external-scale.",
            "external_scale",
        )
    if "unit" in ours and "unit" in theirs:
        return _UNITS[ours["unit"]] / _UNITS[theirs["unit"]]
    return 1.0


def quantity_of(forecasts: Forecasts, reserve: Floats, source: str, scaled: bool) -> Quantity:
    """Whether the forecasts are of the CDR or of the reserve, in the reserves' unit; or ask.

    Only opening figures are looked at. `scaled` says that the user has settled the unit.
    """
    held = reserve > 0
    if not held.any():
        return "cdr"
    centre, spread = np.median(forecasts.centre_and_spread()[:, held] / reserve[held], axis=1)
    spread = abs(spread)
    if 0.8 < centre < 1.25 and centre > spread:
        return "reserve"
    odd = not PLAUSIBLE_SPREAD[0] < spread < PLAUSIBLE_SPREAD[1]
    if odd and not scaled and held.sum() > 1:  # one odd forecast is no sign of a unit
        factor = 1000.0 ** np.round(np.log10(0.1 / spread) / 3 + np.copysign(0.1, 0.1 - spread))
        raise AmbiguousInput(
            f"{source}: the typical forecast's sd is {spread:.2g} times the opening reserve, so "
            "their units seem to differ.",
            Choice(f"to multiply the forecasts by {factor:g}", {"external_scale": f"{factor:g}"}),
            Choice("if they are shares of the reserve", {"external_of": "share"}),
            Choice("if they are right as they stand", {"external_scale": 1}),
        )
    if abs(centre) > max(0.25, 1.5 * spread):
        raise which_quantity(source, centre)
    return "cdr"


def which_quantity(source: str, centre: float) -> AmbiguousInput:
    return AmbiguousInput(
        f"{source}: the typical forecast is centred on {centre:.0%} of the opening reserve, and a "
        "CDR's is near 0. A closing reserve without the year's payments cannot give a CDR.",
        Choice("if it is of the closing reserve plus those payments", {"external_of": "reserve"}),
        Choice("if it is of the closing ultimate", {"external_of": "ultimate"}),
        Choice("if it is of the CDR", {"external_of": "cdr"}),
    )
