"""How much of the book was tested, and what was left out."""

import pandas as pd

from cdrtest.forecasters.opening import ZERO_VARIANCE
from cdrtest.study.engine.backtest import Backtest


def ledger(backtest: Backtest) -> pd.DataFrame:
    """A negative reserve counts as none, so that it cannot offset what else was left out."""
    left_out = backtest.exclusions.assign(
        reserve=lambda rows: rows["opening_reserve"].clip(lower=0),
        unknown=lambda rows: rows["opening_reserve"].isna(),
        moved=lambda rows: (rows["reason"] == ZERO_VARIANCE) & (rows["cdr"].abs() > 0),
    )
    return left_out.groupby(["forecaster", "basis", "reason"], sort=False, as_index=False).agg(
        cases=("reason", "size"),
        reserve=("reserve", "sum"),
        reserve_unknown=("unknown", "sum"),
        moved=("moved", "sum"),
    )


def coverage(cases: pd.DataFrame, left_out: pd.DataFrame) -> pd.DataFrame:
    """From one forecaster's cases and its part of the ledger."""
    scored = cases.groupby("basis", sort=False).agg(
        triangles=("triangle", "nunique"),
        valuations=("valuation", "nunique"),
        scored=("triangle", "size"),
        reserve_scored=("opening_reserve", "sum"),
    )
    rest = left_out.groupby("basis", sort=False).agg(
        left_out=("cases", "sum"),
        reserve_left_out=("reserve", "sum"),
        reserve_unknown=("reserve_unknown", "sum"),
        zero_variance_moved=("moved", "sum"),
    )
    table = (
        pd.concat([scored, rest], axis=1).fillna(0).astype(pd.concat([scored.dtypes, rest.dtypes]))
    )
    reserve = table["reserve_scored"] + table["reserve_left_out"]
    return table.assign(
        share_of_cases=table["scored"] / (table["scored"] + table["left_out"]),
        share_of_reserve=table["reserve_scored"] / reserve,
    ).reset_index()


def movement(cases: pd.DataFrame) -> pd.DataFrame:
    """Reserves and CDRs, summed by basis and valuation. A sum with an unknown part is unknown."""
    columns = ["opening_reserve", "paid_in_year", "closing_reserve", "cdr", "actual_vs_expected"]
    years = cases.groupby(["basis", "valuation"])
    table = years[[*columns, "re_estimation", "beyond_horizon"]].sum(skipna=False)
    table = table.assign(cases=years.size(), cdr_share=table["cdr"] / table["opening_reserve"])
    return table.loc[list(cases["basis"].unique())].reset_index()
