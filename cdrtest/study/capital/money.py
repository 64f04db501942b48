"""The loading in money, split among the lines."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cdrtest.study.capital.totals import Total, Totals
from cdrtest.validation.insurer.curves import TAIL
from cdrtest.validation.insurer.loading import Loading, total_tail
from cdrtest.validation.insurer.total import shares_of_tail

COLUMNS = (
    *("basis", "valuation", "triangle", "opening_reserve", "q995_before", "q995_after"),
    *("share_before", "share_after", "loading"),
)


def added_by(loading: Loading, total: Total) -> float:
    """To the total's 99.5th percentile. Taken as a difference, so that none is exactly nothing."""
    return max(total_tail(total.year, loading) - total_tail(total.year, Loading()), 0)


def by_line(totals: Totals, loaded: Iterable[tuple[Total, Loading]]) -> pd.DataFrame:
    """Each line's 99.5th percentile alone, and its share of the total's, before and after."""
    parts = [_split(totals, total, loading) for total, loading in loaded]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=list(COLUMNS))


def _split(totals: Totals, total: Total, loading: Loading) -> pd.DataFrame:
    year, heavier = total.year, total.year.with_tail(loading.tail_df)
    rows = totals.rows.iloc[total.rows]
    alone = rows["q995"].to_numpy() * year.weights
    lines, after = year.counted, heavier.counted.loaded(loading.shift, loading.width)
    whole = alone[0] if year.alone else total_tail(year, Loading())
    before = shares = shares_of_tail(year.amounts(), lines.mean, whole)
    if added := added_by(loading, total):
        spread = loading.width * (heavier.amounts() - lines.mean[:, None])
        shares = shares_of_tail(after.mean[:, None] + spread, after.mean, whole + added)
    return rows[["basis", "valuation", "triangle"]].assign(
        opening_reserve=rows["opening_reserve"] * year.weights,
        q995_before=alone,
        q995_after=alone + np.maximum(after.quantile(TAIL) - lines.quantile(TAIL), 0) * bool(added),
        share_before=before,
        share_after=shares,
        loading=shares - before,
    )
