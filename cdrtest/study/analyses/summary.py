"""The back-test in one table and a sentence."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cdrtest.display import Display
from cdrtest.output import csv_text, json_text
from cdrtest.study.analyses.coverage import ledger
from cdrtest.study.analyses.sample import Sample
from cdrtest.study.company import company_key
from cdrtest.study.engine.backtest import Backtest
from cdrtest.study.engine.books import data_checks
from cdrtest.validation import murphy
from cdrtest.validation.scoring import relative_qps, skill_interval

FIGURES = ("events", "qps", "uncertainty", "reliability", "resolution", "remainder", "skill")
FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Summary:
    backtest: Backtest

    @cached_property
    def checks(self) -> pd.DataFrame:
        """The data checks' findings."""
        return data_checks(self.backtest.books)

    @property
    def sentence(self) -> str:
        """What the model under test did at the first threshold."""
        settings, scores = self.backtest.settings, self.backtest.scores
        model = settings.forecasters[0]
        rows = scores[
            (scores["forecaster"] == model) & (scores["threshold"] == settings.thresholds[0])
        ]
        skill = " and ".join(_skill(row) for _, row in rows.iterrows())
        cases, breaches = rows["scored"].sum(), rows["breaches_995"].sum()
        return (
            f"Against always forecasting the average rate, {model} is {skill}; {breaches:,} of "
            f"{cases:,} outcomes passed its 99.5th percentile, "
            f"where about {cases / 200:,.{0 if cases >= 1000 else 2}f} should."
        )

    def files(self, **more: object) -> dict[str, str]:
        """The text of each result file. `more` is added to summary.json."""
        backtest = self.backtest
        summary = {
            "format_version": FORMAT_VERSION,
            "conclusion": self.sentence,
            "notices": backtest.notices,
            "caveats": backtest.caveats,
            "scores": backtest.scores,
            "exclusions": ledger(backtest),
            "method": backtest.settings.method.model_dump(mode="json"),
            "readings": [vars(reading) for reading in backtest.books.readings],
            "data_checks": self.checks["check"].value_counts().to_dict(),
        }
        return {
            "cases.csv": csv_text(backtest.cases),
            "exclusions.csv": csv_text(backtest.exclusions),
            "summary.json": json_text(summary | more),
        }


def scores(backtest: Backtest) -> pd.DataFrame:
    """One row a forecaster, threshold and basis."""
    analysis = backtest.settings.analysis
    left_out, company, rows = ledger(backtest), company_key(backtest.books.all, analysis), []
    group = ["forecaster", "threshold", "basis"]
    for labels, cases in backtest.cases.groupby(group, sort=False):
        own = left_out[(left_out["forecaster"] == labels[0]) & (left_out["basis"] == labels[2])]
        sample = Sample(cases, analysis, company)
        probability, event = sample["probability"], sample["event"]
        parts = murphy(
            probability=probability, event=event, bins=analysis.bins, represent=analysis.represent
        )
        relative = relative_qps(probability, event, sample.dependence)
        low, high = skill_interval(relative, analysis.confidence)
        rows.append(
            dict(zip(group, labels, strict=True))
            | {"scored": len(cases), "left_out": own["cases"].sum()}
            | {"zero_variance_moved": own["moved"].sum()}
            | {name: getattr(parts, name) for name in FIGURES}
            | {"skill_low": low, "skill_high": high}
            | {"breaches_995": sample.breach.sum(), "share_above_995": sample.breach.mean()}
        )
    return pd.DataFrame(rows)


def display(backtest: Backtest) -> Display:
    if backtest.cases.empty:
        return Display("No case was scored", ledger(backtest))
    columns = ["forecaster", "basis", "threshold", "scored", "left_out", "qps", "skill"]
    table = backtest.scores[[*columns, "share_above_995"]]
    return Display(Summary(backtest).sentence, table, [*backtest.notices, *backtest.caveats])


def _skill(row: pd.Series) -> str:
    if pd.isna(row["skill"]):
        return f"untested on {row['basis']} (all outcomes alike)"
    clear = row["skill_low"] > 0 or row["skill_high"] < 0
    side = "better" if row["skill"] > 0 else "worse"
    return f"{abs(row['skill']):.1%} {side} on {row['basis']}" + (
        "" if clear else " (could be chance)"
    )
