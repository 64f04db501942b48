"""A study with the further figures that only an evidence pack shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cdrtest.forecasters.learned.calibrated import Model, Modelled
from cdrtest.study.analyses.crosscheck import crosscheck
from cdrtest.study.analyses.market import Position, position
from cdrtest.study.config import Config
from cdrtest.study.engine.backtest import Progress
from cdrtest.study.engine.books import Book
from cdrtest.study.engine.outlook import Outlook, run_outlook
from cdrtest.study.study import Study, run_study

MOVEMENT = (
    *("opening_reserve", "paid_in_year", "closing_reserve", "cdr", "actual_vs_expected"),
    *("re_estimation", "beyond_horizon"),
)


@dataclass(frozen=True, eq=False)
class Dossier:
    study: Study
    checks: pd.DataFrame
    """source, triangle, measure, origin, age, check and, unless inputs are withheld, value."""
    crosscheck: pd.DataFrame
    outlook: Outlook
    """By the model under test and the challenger that ranks first on each basis."""
    market: Position | None
    """None for a study of that market itself."""

    @property
    def models(self) -> dict[str, dict[str, Model]]:
        """The fits behind each learned forecaster, by basis."""
        forecasters = self.study.backtest.forecasters.items()
        return {name: each.models for name, each in forecasters if isinstance(each, Modelled)}

    @cached_property
    def movement(self) -> pd.DataFrame:
        """The scored cases' reserves and CDRs, summed by basis and valuation."""
        years = self.study.cases.groupby(["basis", "valuation"])
        table = years[list(MOVEMENT)].sum().assign(cases=years.size())
        table["cdr_share"] = table["cdr"] / table["opening_reserve"]
        return table.loc[list(self.study.bases)].reset_index()

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, but for the cases and the exclusions, by the name of its file."""
        study = self.study
        return {
            "tests": study.tests,
            "scores": study.summary.scores,
            "bins": study.by_basis(lambda result: result.score.bins),
            "levels": study.by_basis(lambda result: result.levels),
            "breakdowns": study.breakdowns,
            "comparison": study.comparison,
            "movement": self.movement,
            "surprises": study.surprises.largest,
            "surprises_by_origin": study.surprises.by_origin,
            **({"market": self.market.summary} if self.market else {}),
            "assumptions": study.assumptions.triangles,
            "sensitivity": study.sensitivity,
            "ranking": study.ranking,
            "next_year": self.outlook.forecasts,
            "run_off": self.outlook.run_off,
            "coverage": study.coverage,
            "left_out": study.ledger,
            "data_checks": self.checks,
            "recomputation": self.crosscheck,
        }


def compile_dossier(config: Config, books: Sequence[Book], progress: Progress) -> Dossier:
    study = run_study(config, books, progress)
    checks = study.summary.checks
    best = study.ranking.loc[study.ranking["rank"] == 1, "forecaster"]
    ahead = {"forecasters": tuple(dict.fromkeys([study.model, *best])), "threshold_on": "own"}
    outlook = run_outlook(books, config.model_copy(update=ahead), progress)
    progress("Recomputing with chainladder")
    return Dossier(
        study,
        checks.drop(columns=["value"] if config.report.withhold_inputs else []),
        crosscheck(books, config),
        outlook,
        None if any(source.sample for source in config.source) else position(study.cases),
    )
