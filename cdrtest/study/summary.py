"""The back-test in one table and a sentence."""

from dataclasses import dataclass

import pandas as pd

from cdrtest.forecasters.opening import ZERO_VARIANCE
from cdrtest.output import csv_text, json_text
from cdrtest.study.backtest import Backtest
from cdrtest.study.criteria import Analysis
from cdrtest.validation import murphy

FIGURES = ("events", "qps", "uncertainty", "reliability", "resolution", "remainder", "skill")
FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Summary:
    backtest: Backtest
    scores: pd.DataFrame
    """One row a forecaster, threshold and basis."""

    @property
    def sentence(self) -> str:
        """What the model under test did at the first threshold."""
        model, threshold = (
            self.backtest.settings.forecasters[0],
            self.backtest.settings.thresholds[0],
        )
        rows = self.scores[
            (self.scores["forecaster"] == model) & (self.scores["threshold"] == threshold)
        ]
        skill = " and ".join(_skill(row) for _, row in rows.iterrows())
        cases, breaches = rows["scored"].sum(), rows["breaches_995"].sum()
        return (
            f"Against always forecasting the average rate, {model} is {skill}; {breaches:,} of "
            f"{cases:,} outcomes passed its 99.5th percentile, "
            f"where about {cases / 200:,.{0 if cases >= 1000 else 1}f} should."
        )

    def files(self) -> dict[str, str]:
        """The text of each result file."""
        backtest = self.backtest
        ledger = backtest.exclusions.groupby(["forecaster", "basis", "reason"], as_index=False)
        summary = {
            "format_version": FORMAT_VERSION,
            "conclusion": self.sentence,
            "scores": self.scores,
            "exclusions": ledger.agg(cases=("reason", "size"), reserve=("opening_reserve", "sum")),
            "method": backtest.settings.method.model_dump(),
            "readings": [vars(r) for book in backtest.books for r in book.triangles.readings],
        }
        return {
            "cases.csv": csv_text(backtest.cases),
            "exclusions.csv": csv_text(backtest.exclusions),
            "summary.json": json_text(summary),
        }


def summarise(backtest: Backtest, analysis: Analysis) -> Summary:
    ledger, rows = backtest.exclusions, []
    moved = (ledger["reason"] == ZERO_VARIANCE) & (ledger["cdr"].abs() > 0)
    for _, cases in backtest.cases.groupby(["forecaster", "threshold", "basis"], sort=False):
        labels = cases[["forecaster", "threshold", "basis"]].iloc[0].to_dict()
        left_out = (ledger["forecaster"] == labels["forecaster"]) & (
            ledger["basis"] == labels["basis"]
        )
        parts = murphy(
            probability=cases["probability"],
            event=cases["event"],
            bins=analysis.bins,
            represent=analysis.represent,
        )
        breaches = cases["cdr"] > cases["q995"]
        rows.append(
            labels
            | {"scored": len(cases), "left_out": left_out.sum()}
            | {"zero_variance_moved": (left_out & moved).sum()}
            | {name: getattr(parts, name) for name in FIGURES}
            | {"breaches_995": breaches.sum(), "share_above_995": breaches.mean()}
        )
    return Summary(backtest, pd.DataFrame(rows))


def _skill(row: pd.Series) -> str:
    if pd.isna(row["skill"]):
        return f"untested on {row['basis']} (all outcomes alike)"
    return f"{abs(row['skill']):.0%} {'better' if row['skill'] > 0 else 'worse'} on {row['basis']}"
