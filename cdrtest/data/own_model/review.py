"""Hold the user's forecasts against the cases that a study put to them."""

import numpy as np
import pandas as pd

from cdrtest.data.own_model import units
from cdrtest.data.own_model.model import ANY_BASIS, CASE, Dating, OwnModel
from cdrtest.data.own_model.years import refuse_doubtful_years
from cdrtest.errors import InputError
from cdrtest.options.own_model import OwnModelOptions

MOST_NAMED = 6


def review(own: OwnModel, asked: pd.DataFrame, options: OwnModelOptions) -> list[str]:
    """What a reader must know of how the files were used. Stops where the test would be unfair.

    `asked` has a row for each case that was scored or excluded, with `triangle`, `valuation`,
    `basis` and `opening_reserve`.
    """
    notices = list(own.notices)
    if own.forecasts is None:
        return notices
    forecasts, source = own.forecasts, own.readings[0].source
    asked = asked[[*CASE, "opening_reserve"]].drop_duplicates(CASE)
    lines = forecasts.cases[~forecasts.cases["total"]]
    on = CASE[:2] if (lines["basis"] == ANY_BASIS).all() else CASE
    pairs = lines.reset_index(names="case").merge(asked, on=on, suffixes=("_own", ""))
    if own.outcomes is None:  # else the reader has held the two files against each other
        refuse_doubtful_years(lines, forecasts.dating, asked, source, "external_years")
    _refuse_other_reserves(pairs, own.outcomes is None, options.reserve_tolerance, source)
    refuse_other_amounts(own, asked, options)
    if on != CASE and len(bases := sorted(set(pairs["basis"]))) > 1:
        notices.append(
            f"Your forecasts name no basis, so each is tested on {' and on '.join(bases)}."
        )
    unused_rows = lines.drop(index=pairs["case"].unique())
    last = lines["valuation"].max()
    if last == asked["valuation"].max() + 1:
        unused_rows = unused_rows[unused_rows["valuation"] < last]
        # A file that is a year late looks just like one that starts late and has the open year.
        if forecasts.dating < Dating.STATED and lines["valuation"].min() > asked["valuation"].min():
            notices.append(
                f"Your forecasts dated {last} are taken to be of {last + 1}, which has no outcome "
                "yet. If each is dated by the end of its year, give --external-years closing."
            )
    if len(unused_rows):
        notices.append(_unused(unused_rows, len(lines), asked))
    return notices


def refuse_other_amounts(own: OwnModel, asked: pd.DataFrame, options: OwnModelOptions) -> None:
    """Forecasts that came with no reserves must fit the study's, in unit and in kind."""
    forecasts, source = own.forecasts, own.readings[0].source
    if forecasts is None or forecasts.cases["opening_reserve"].notna().any():
        return
    study = asked.groupby(CASE[:2], as_index=False)["opening_reserve"].mean()
    reserve = forecasts.cases[CASE[:2]].merge(study, how="left")["opening_reserve"].to_numpy(float)
    if options.external_scale != 1:
        units.refuse_other_unit(forecasts, reserve, source)
    if not options.external_of and units.quantity_of(forecasts, reserve, source) != "cdr":
        raise units.which_quantity(source, "the opening reserve")


def _refuse_other_reserves(pairs: pd.DataFrame, ours: bool, tolerance: float, source: str) -> None:
    """A forecast for one reserve says nothing of the movement in quite another."""
    both = pairs.dropna(subset=["opening_reserve_own", "opening_reserve"])
    mean = both.groupby(["triangle", "basis"])[["opening_reserve_own", "opening_reserve"]].mean()
    mean = mean[mean["opening_reserve_own"] > 0]
    gap = (mean["opening_reserve"] / mean["opening_reserve_own"] - 1).abs()
    if not (gap > tolerance).any():
        return
    name, basis, own, other = mean.reset_index().iloc[int(gap.argmax())]
    whose = f"the reserving method's on {basis}" if ours else "that in your outcomes"
    remedy = "Give --outcomes FILE, or choose a closer reserving method or basis. " if ours else ""
    raise InputError(
        f"{source}: your opening reserve for {name} averages {own:,.0f}, and {whose} {other:,.0f}. "
        f"Lines that are over {tolerance:.0%} apart: {gap[gap > tolerance].index.unique(0).size}. "
        f"Your forecasts would be judged by the movement in a different reserve. {remedy}"
        f"If the units differ, give --external-scale. To go on regardless, give "
        f"--reserve-tolerance {np.ceil(gap.max() * 100 + 1) / 100:g}."
    )


def _unused(rows: pd.DataFrame, count: int, asked: pd.DataFrame) -> str:
    """Whole years, lines and bases first, since those are the likely slips."""
    parts = []
    for column, word in (("valuation", "valuation "), ("triangle", "line "), ("basis", "basis ")):
        absent = ~rows[column].isin([*asked[column].unique(), ANY_BASIS])
        parts += [f"{word}{value}" for value in sorted(set(rows[column][absent]))]
        rows = rows[~absent]
    parts += [" ".join(map(str, case)).strip() for case in rows[CASE].to_numpy()]
    more = f", and {len(parts) - MOST_NAMED:,} more" if len(parts) > MOST_NAMED else ""
    return (
        f"Of your {count:,} forecasts, these were not tested, having no outcome in this study: "
        f"{', '.join(parts[:MOST_NAMED])}{more}. "
        "Each is dated by the valuation that opens its year."
    )
