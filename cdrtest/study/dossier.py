"""The figures of the older report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from cdrtest.forecasters.learned.calibrated import Model, Modelled
from cdrtest.options.criteria import Criteria
from cdrtest.study.analyses.breakdowns import with_interval
from cdrtest.study.analyses.ranking import ranking
from cdrtest.study.analyses.sample import Sample
from cdrtest.study.analyses.sensitivity import sensitivity
from cdrtest.study.analyses.verdicts import Verdict, judge, overall
from cdrtest.study.config import Config
from cdrtest.study.engine.books import Book
from cdrtest.study.engine.cases import LEVELS
from cdrtest.study.engine.forecasting import Progress
from cdrtest.study.study import Study
from cdrtest.validation import Percentiles, Score
from cdrtest.validation.distribution import quantile_score, sd_factor

FEW_YEARS = 10


@dataclass(frozen=True, eq=False)
class BasisResult:
    """The model under test on one basis, at the headline threshold."""

    verdict: Verdict
    tests: pd.DataFrame
    """The register. In words: test, purpose, criterion (the material fault), result, could_detect
    and verdict. In figures: estimate, low, high, expected, detectable, effective_n, p_value,
    adjusted_p_value, material and powerful."""
    score: Score
    """Murphy and CORP, the bin table, the classical tests, and the data of their diagrams."""
    percentiles: Percentiles
    """The histogram, the p-p plot and the tests on the whole distribution."""
    levels: pd.DataFrame
    """`percentiles.breaches` with quantile_score (over the reserve) and sd_factor, low and high."""
    crps: float
    """The mean of CRPS over the opening reserve."""
    dependence: str
    """What the intervals allow for and what they are conditional on, in sentences."""


class Dossier(Study):
    @property
    def study(self) -> Study:
        return self

    @property
    def models(self) -> dict[str, dict[str, Model]]:
        forecasters = self.backtest.forecasters.items()
        return {name: each.models for name, each in forecasters if isinstance(each, Modelled)}

    @cached_property
    def bases(self) -> Any:
        """Those with a scored case."""
        self.progress("Testing")
        return {k: _basis_result(s, self.config.criteria) for k, s in self._sample.by("basis")}

    @cached_property
    def verdict(self) -> Verdict:
        """The worst of the bases. One with no scored case is inconclusive."""
        bases, tested = self.bases, self.coverage["basis"]
        return overall(bases[b].verdict if b in bases else "inconclusive" for b in tested)

    @property
    def tests(self) -> pd.DataFrame:
        """Each test on each basis, with its result and verdict."""
        return self.by_basis(lambda result: result.tests)

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """The verdicts under other thresholds, bins and conventions."""
        return sensitivity(self.backtest, self._sample, self.config.criteria, self.progress)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The challengers beside the model under test."""
        everyone = Sample(self.backtest.headline, self.config.analysis, self.company)
        return ranking(everyone, self.config.forecasters, self.config.criteria)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, but for the cases and the exclusions, by the name of its file."""
        return {
            "tests": self.tests,
            "scores": self.backtest.scores,
            "bins": self.by_basis(lambda result: result.score.bins),
            "levels": self.by_basis(lambda result: result.levels),
            "breakdowns": self.breakdowns,
            "comparison": self.comparison,
            "movement": self.movement,
            "surprises": self.surprises.largest,
            "surprises_by_origin": self.surprises.by_origin,
            **({"market": self.market.summary} if self.market else {}),
            "assumptions": self.assumptions.triangles,
            "sensitivity": self.sensitivity,
            "ranking": self.ranking,
            "next_year": self.outlook.forecasts,
            "run_off": self.outlook.run_off,
            "coverage": self.coverage,
            "left_out": self.ledger,
            "data_checks": self.checks,
            "recomputation": self.crosscheck,
        }

    def by_basis(self, table: Callable[[BasisResult], pd.DataFrame]) -> pd.DataFrame:
        """One table of each basis, stacked under a first column that names it."""
        tables = {basis: table(result) for basis, result in self.bases.items()}
        return pd.concat(tables, names=["basis"]).reset_index("basis").reset_index(drop=True)


def compile_dossier(config: Config, books: Sequence[Book], progress: Progress) -> Dossier:
    return Dossier(config, books, progress)


def _basis_result(sample: Sample, criteria: Criteria) -> BasisResult:
    tests = judge(sample.score, sample.percentiles, criteria)
    cdr, reserve, rows = sample["cdr"], sample["opening_reserve"], []
    for column, level in LEVELS.items():
        loss = quantile_score(quantile=sample[column], outcome=cdr, level=level) / reserve
        factor, low, high = sd_factor(
            quantile=sample[column],
            mean=sample["mean"],
            outcome=cdr,
            level=level,
            dependence=sample.dependence,
            confidence=sample.analysis.confidence,
        )
        figures = {"level": level, "quantile_score": loss.mean()}
        rows.append(figures | with_interval("sd_factor", factor, (low, high)))
    return BasisResult(
        verdict=overall(tests["verdict"]),
        tests=tests,
        score=sample.score,
        percentiles=sample.percentiles,
        levels=sample.percentiles.breaches.merge(pd.DataFrame(rows)),
        crps=float((sample["crps"] / reserve).mean()),
        dependence=_dependence(sample),
    )


def _dependence(sample: Sample) -> str:
    plural = {"company": "companies", "triangle": "triangles", "year": "calendar years"}
    counts = {name: labels.nunique() for name, labels in sample.clusters.items()}
    ignored = sample.score.conditional_on
    allowed = " and ".join(f"{n:,} {plural[k]}" for k, n in counts.items() if k not in ignored)
    sentences = [
        f"Allowing for {allowed}, the {len(sample):,} cases count for as much as "
        f"{sample.score.effective_n:,.0f} independent ones."
        if allowed
        else "There are too few triangles and years to allow for dependence."
    ]
    if (years := counts["year"]) < FEW_YEARS:
        which = f"these {years} years" if years > 1 else "this one year"
        why = "another kind of year is untested"
        if "year" in ignored:
            why = "a shock shared within a year cannot be told from a fault of the model"
        sentences.append(f"The result is conditional on {which}: {why}.")
    return " ".join(sentences)
