"""The figures of page one: each line's one-in-200 loss, what to add to it, and its record."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from cdrtest.validation.verdict import WORST_FIRST

if TYPE_CHECKING:
    from cdrtest.study.study import Study

AMOUNTS = ["valuation", "reserve", "q995", "loading", "q995_after"]
RECORD = ["years", "breaches", "worst_valuation", "worst_cdr", "worst_percentile", "worst_q995"]


def deciding_basis(study: Study) -> str:
    """That with the worst verdict and, of those, the one that needs the most."""
    rows = study.loading.assign(
        rank=study.loading["verdict"].map(WORST_FIRST.index), need=-study.loading["loading"]
    )
    return str(rows.sort_values(["rank", "need"], kind="stable")["basis"].iloc[0])


def standing(study: Study) -> pd.DataFrame:
    """A row a basis: its verdict, and the total's `AMOUNTS`.

    They are next year's where the model forecasts it, and else those of the last year tested.
    A market has no one total, so its amounts are blank.
    """
    tested = study.loading.rename(columns={"opening_reserve": "reserve", "q995_before": "q995"})
    rows = tested.set_index("basis")[["verdict", *AMOUNTS]]
    if study.capital.market:
        return rows[["verdict"]].reindex(columns=rows.columns).reset_index()
    ahead = study.next_year.totals.rename(columns={"opening_reserve": "reserve"})
    ahead = ahead[(ahead["forecaster"] == study.model) & ahead["q995_after"].notna()]
    # Of several companies that are tested as one group, the group's total is the largest.
    for _, total in ahead.sort_values(["valuation", "lines"], kind="stable").iterrows():
        if total["basis"] in rows.index:
            rows.loc[total["basis"], AMOUNTS] = total[AMOUNTS].to_list()
    return rows.reset_index()


def _record(study: Study) -> pd.DataFrame:
    """`Study.segments`. Of a line's several breaches, the worst is here the largest in money."""
    line, above = ["basis", "triangle", "is_total"], study.findings.query("kind == 'above'")
    above = above.loc[(above["limit"] - above["cdr"]).sort_values(kind="stable").index]
    above = above.drop_duplicates(line).set_index(line).rename(columns={"limit": "q995"})
    table = study.segments.set_index(line)
    if len(above):
        table.update(above[["valuation", "cdr", "percentile", "q995"]].add_prefix("worst_"))
    return table.reset_index()


def adequacy(study: Study) -> pd.DataFrame:
    """For one insurer, a row a basis and line, the worst first, and then the total.

    Beside `AMOUNTS`, `RECORD` and `status`, it has `is_total`. A line's q995 is its own, and its
    loading is its share of the total's. The worst line is that whose outcome passed its 99.5th
    percentile by the most money or, if none did, came nearest to it.
    """
    names = {"opening_reserve": "reserve", "q995_before": "q995"}
    split = pd.concat([study.next_year.loading_by_line, study.capital.loading_by_line])
    split = split.rename(columns=names).drop_duplicates(["basis", "valuation", "triangle"])
    totals = standing(study).drop(columns="verdict").assign(triangle="Total", is_total=True)
    lines = totals[["basis", "valuation"]].merge(split.astype({"valuation": int}))
    amounts = pd.concat([lines.assign(is_total=False), totals])
    line = ["basis", "triangle", "is_total"]
    table = amounts[[*line, *AMOUNTS]].merge(
        _record(study)[[*line, *RECORD, "status"]], how="outer"
    )
    order = pd.DataFrame(
        {
            "basis": table["basis"].map(list(totals["basis"]).index),
            "is_total": table["is_total"],
            "excess": (table["worst_q995"] - table["worst_cdr"]).clip(upper=0),
            "nearness": -table["worst_percentile"],
        }
    )
    table = table.loc[order.sort_values(list(order)).index].reset_index(drop=True)
    years = dict.fromkeys(("valuation", "years", "breaches", "worst_valuation"), "Int64")
    return table.astype(dict.fromkeys(AMOUNTS[1:], float) | years)
