"""A row for each line and total: its size, its worst outcome and its status."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, chdtri, ndtr, ndtri

from cdrtest.options.criteria import Criteria
from cdrtest.validation.insurer.curves import TAIL
from cdrtest.validation.insurer.experience import held
from cdrtest.validation.verdict import Verdict

LINE = ["basis", "company", "triangle", "is_total"]
WORST = ("valuation", "cdr", "percentile", "q995")
COLUMNS = (
    *(*LINE, "years", "valuation", "opening_reserve", "q995", *(f"worst_{x}" for x in WORST)),
    *("breaches", "findings", "shift", "width", "p_value", "status"),
)


def segments(
    outcomes: pd.DataFrame,
    findings: pd.DataFrame,
    verdict: Verdict,
    total_test: str,
    criteria: Criteria,
) -> pd.DataFrame:
    """`outcomes` is as in `Outcomes.table`, and `verdict` is that of the whole basis.

    A line fails only if the basis does, so that testing many lines adds no false alarm.
    """
    tested = held(ndtri(outcomes["percentile"].to_numpy(np.float64)))
    outcomes = outcomes.reset_index(drop=True).assign(
        tested=tested, square=tested**2, breach=outcomes["percentile"].to_numpy() > TAIL
    )
    lines = outcomes.groupby(LINE, sort=False)
    table = lines.agg(
        years=("score", "size"),
        breaches=("breach", "sum"),
        shift=("score", "mean"),
        width=("score", "std"),
        sum=("tested", "sum"),
        squares=("square", "sum"),
    )
    latest, worst = (outcomes.loc[lines[by].idxmax()] for by in ("valuation", "score"))
    for name in ("valuation", "opening_reserve", "q995"):
        table[name] = latest[name].to_numpy()
    for name in WORST:
        table[f"worst_{name}"] = worst[name].to_numpy()
    table["findings"] = findings.groupby(LINE).size().reindex(table.index, fill_value=0)
    table = table.reset_index()

    years = table["years"]
    off_centre = 2 * ndtr(-table["sum"].abs() / np.sqrt(years))
    table["p_value"] = np.minimum(2 * np.minimum(off_centre, chdtrc(years, table["squares"])), 1)
    significant = table["p_value"] <= criteria.significance
    widest = table["width"] * np.sqrt((years - 1) / chdtri(years - 1, 0.95))
    table["status"] = np.select(
        [
            (significant & (verdict == "fail")) | (table["is_total"] & (total_test == "fail")),
            significant | (table["findings"] > 0) | (table["is_total"] & (total_test == "amber")),
            (widest < criteria.width_limit) | (verdict == "pass"),
        ],
        ["fail", "amber", "pass"],
        "inconclusive",
    )
    return table[list(COLUMNS)]
