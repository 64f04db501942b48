"""The user's own model: its forecasts, and the outcomes that judge them."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import WrapValidator

from cdrtest.options.base import Options, option

Form = Literal["normal", "quantiles", "draws"]
Sign = Literal["loss", "profit"]
Quantity = Literal["cdr", "reserve", "ultimate", "share"]
YearLabel = Literal["opening", "closing"]

OWN_ROLES = (
    *("line", "triangle", "year", "basis", "simulation", "level", "cdr", "mean", "sd", "total"),
    *("opening_reserve", "paid_in_year", "closing_reserve", "actual", "omit"),
)
"""What `--column` can name in these files alone."""
SHARED_ROLES = ("valuation", "origin", "ignore")
"""What it can name in these files and in triangles."""


def _path_or_table(given: Any, as_path: Any) -> Any:
    in_memory = not isinstance(given, str | PathLike) and (
        hasattr(given, "columns") or hasattr(given, "outcomes")
    )
    return given if in_memory else as_path(given)


OwnFile = Annotated[Path | None, WrapValidator(_path_or_table)]
"""A path. In Python it may also be a DataFrame, or an `OwnModel` that has been read."""


class OwnModelOptions(Options):
    external: OwnFile = option(
        None, "Your model's forecasts", "Test your own model's forecasts.", metavar="FILE"
    )
    outcomes: OwnFile = option(
        None,
        "Your outcomes",
        "Your own opening reserves and what became of them. No triangles are then needed.",
        metavar="FILE",
    )
    external_form: Form | None = option(
        None, "Form of the forecasts", "Where that file holds more than one."
    )
    external_sign: Sign | None = option(
        None, "A positive forecast is a", "What a positive forecast is, where no label says."
    )
    outcomes_sign: Sign | None = option(
        None, "A positive outcome is a", "What a positive outcome is, where no label says."
    )
    external_of: Quantity | None = option(
        None,
        "Forecasts are of the",
        "The CDR; the closing reserve plus the year's payments; the closing ultimate; "
        "or the CDR as a share of the opening reserve.",
    )
    outcomes_of: Literal["cdr", "reserve", "share"] | None = option(
        None,
        "Actual results are the",
        "The CDR; the closing reserve plus the year's payments; or the CDR as a share of the "
        "opening reserve.",
    )
    external_scale: float | None = option(
        None,
        "Multiply the forecasts by",
        "Brings the forecasts to the unit of the reserves, as 1000 or 0.001.",
        metavar="FACTOR",
        gt=0,
    )
    external_years: YearLabel | None = option(
        None, "Forecasts are dated by", "The valuation that opens the year, or that closes it."
    )
    outcomes_years: YearLabel | None = option(
        None, "Outcomes are dated by", "The valuation that opens the year, or that closes it."
    )
    external_sheet: str | None = option(
        None, "Sheet of forecasts", "Read the forecasts from this sheet alone.", metavar="NAME"
    )
    outcomes_sheet: str | None = option(
        None, "Sheet of outcomes", "Read the outcomes from this sheet alone.", metavar="NAME"
    )
    reserve_tolerance: float = option(
        0.25,
        "Reserve tolerance",
        "Stop if your opening reserve differs from that of the method which gives the outcome "
        "by more than this share.",
        metavar="SHARE",
        gt=0,
    )
