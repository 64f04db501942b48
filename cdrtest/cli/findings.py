"""A study's verdicts, its comparison of paid with incurred, and its ranking, in the terminal."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from cdrtest.cli.terminal import say, show

if TYPE_CHECKING:
    import pandas as pd

    from cdrtest.study.study import Study


def show_findings(study: Study) -> None:
    for basis, result in study.bases.items():
        tests = result.tests
        table = tests[["test", "verdict", "result"]].assign(
            **{"could have detected": tests["could_detect"]}
        )
        show(table, f"{study.model} on {basis}: {result.verdict}")
        say(result.dependence + "\n")
    level = f"{study.config.analysis.confidence * 100:g}% interval"
    if len(study.comparison):
        _show_comparison(study.comparison, level)
    if len(study.config.forecasters) > 1:
        _show_ranking(study.ranking, study.model, level)
    shares = study.coverage.fillna(0).set_index("basis")["share_of_reserve"]
    tested = " and ".join(f"{share:.1%} on {basis}" for basis, share in shares.items())
    say(f"Verdict: {study.verdict}. Share of the reserve tested: {tested}.")


def interval(low: float, high: float, spec: str) -> str:
    if math.isnan(low) or math.isnan(high):
        return "-"
    return f"{low:{spec}} to {high:{spec}}" if high - low < 1000 else "unbounded"


def _intervals(low: pd.Series, high: pd.Series, spec: str) -> list[str]:
    return [interval(*bounds, spec) for bounds in zip(low, high, strict=True)]


def _show_comparison(comparison: pd.DataFrame, level: str) -> None:
    for view, rows in comparison.groupby("view", sort=False):
        table = rows[["measure", "paid", "incurred", "difference"]].assign(
            **{level: _intervals(rows["low"], rows["high"], "+.1%")}, better=rows["better"]
        )
        title = f"Paid against incurred on {view}, {rows['cases'].iloc[0]:,} common cases"
        show(table, title, {"paid": ".1%", "incurred": ".1%", "difference": "+.1%", level: ""})


def _show_ranking(ranking: pd.DataFrame, model: str, level: str) -> None:
    formats = {"rank": ".0f", "skill": ".1%", "gain": "+.1%", level: ""}
    formats |= {"CRPS": ".3f", "median": ".3f", "tail": ".1%"}
    for basis, rows in ranking.groupby("basis", sort=False):
        table = rows[["rank", "forecaster", "skill"]].assign(
            gain=rows["skill_gain"],
            **{level: _intervals(rows["skill_gain_low"], rows["skill_gain_high"], "+.1%")},
            CRPS=rows["crps_by_reserve"],
            median=rows["crps_median"],
            tail=rows["tail"],
            verdict=rows["verdict"].fillna("no common cases"),
        )
        show(table, f"Forecasters on {basis}, {rows['cases'].max():,} common cases", formats)
    say(
        f"Gain is in skill, over {model}. CRPS is a share of the opening reserve, for all cases "
        "together and for the median case. Tail is the share of outcomes above the 99.5th "
        "percentile.\n"
    )
