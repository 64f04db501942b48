"""The whole study: every figure that an evidence pack shows, each computed when first asked for.

In the tables, `x_low` and `x_high` bound the interval of `x`. `tail` is the share of outcomes above
the 99.5th percentile. NaN is undefined, and an infinite bound means that the data cannot bound it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cdrtest.data.own_model import OwnModel
from cdrtest.display import Display, Displayed
from cdrtest.options.criteria import Criteria
from cdrtest.study.analyses.assumptions import AssumptionTests, assumption_tests
from cdrtest.study.analyses.breakdowns import breakdowns, with_interval
from cdrtest.study.analyses.comparison import paid_against_incurred
from cdrtest.study.analyses.coverage import coverage, ledger, movement
from cdrtest.study.analyses.crosscheck import crosscheck
from cdrtest.study.analyses.market import Position, position
from cdrtest.study.analyses.ranking import ranking
from cdrtest.study.analyses.sample import Sample, company_key
from cdrtest.study.analyses.sensitivity import sensitivity
from cdrtest.study.analyses.summary import Summary
from cdrtest.study.analyses.surprises import Surprises, surprises
from cdrtest.study.analyses.verdicts import Verdict, judge, overall
from cdrtest.study.config import Config
from cdrtest.study.engine.backtest import Backtest, run_backtest
from cdrtest.study.engine.books import Book
from cdrtest.study.engine.cases import LEVELS
from cdrtest.study.engine.forecasting import Progress, silent
from cdrtest.study.engine.inputs import Books
from cdrtest.study.engine.outlook import Outlook, run_outlook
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


class Study(Displayed):
    """A back-test with its verdict, totals, loading and all else that an evidence pack shows."""

    def __init__(
        self, config: Config, books: Sequence[Book] | None = None, progress: Progress = silent
    ) -> None:
        self.config, self.progress = config, progress
        self.books = config.books() if books is None else Books.of(books, config)

    @property
    def model(self) -> str:
        """The name of the model under test."""
        return self.config.forecasters[0]

    @cached_property
    def company(self) -> str | None:
        """The key that names the company."""
        return company_key(self.books, self.config.analysis)

    @cached_property
    def backtest(self) -> Backtest:
        return run_backtest(self.books, self.config, self.progress).require_cases()

    @cached_property
    def summary(self) -> Summary:
        """Murphy's table for every forecaster and threshold, and the text of the case files."""
        return Summary(self.backtest, self.backtest.scores)

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The model's cases at the first threshold, with standardised: (cdr − mean) / sd.

        Where the sd is infinite, that of the normal with the same upper quartile stands in.
        """
        headline = self.backtest.headline
        cases = headline[headline["forecaster"] == self.model].reset_index(drop=True)
        sd = cases["sd"].where(cases["sd"] < np.inf, (cases["q75"] - cases["mean"]) / ndtri(0.75))
        return cases.assign(standardised=(cases["cdr"] - cases["mean"]) / sd)

    @property
    def own(self) -> OwnModel | None:
        """The user's own forecasts and outcomes, as they were read."""
        return self.books.own

    @property
    def notices(self) -> list[str]:
        """What a reader must be told before any result."""
        return self.backtest.notices

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self.cases, self.config.analysis, self.company)

    @cached_property
    def bases(self) -> Mapping[str, BasisResult]:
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
    def ledger(self) -> pd.DataFrame:
        """The cases left out: forecaster, basis, reason, cases, reserve, reserve_unknown, moved."""
        return ledger(self.backtest)

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """By basis, how many cases and how much reserve were tested and left out."""
        return coverage(self.cases, self.ledger[self.ledger["forecaster"] == self.model])

    @cached_property
    def movement(self) -> pd.DataFrame:
        """The scored cases' reserves and CDRs, summed by basis and valuation."""
        return movement(self.cases)

    @cached_property
    def breakdowns(self) -> pd.DataFrame:
        """Scores by year, key and reserve size, by count and weighted by reserve."""
        return breakdowns(self.backtest, self._sample)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Paid against incurred over all lines, on the cases that both can score."""
        calibration = self.tests.loc[self.tests["test"] == "calibration", "verdict"]
        conclusive = bool((calibration != "inconclusive").any())
        return paid_against_incurred(self.backtest, self._sample, conclusive)

    @cached_property
    def assumptions(self) -> AssumptionTests:
        """Mack's assumptions, tested on each triangle."""
        return assumption_tests(self.backtest, self.config.criteria.false_discovery_rate)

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
    def surprises(self) -> Surprises:
        return surprises(self.backtest, self.cases)

    @cached_property
    def checks(self) -> pd.DataFrame:
        """source, triangle, measure, origin, age, check and, unless inputs are withheld, value."""
        withheld = ["value"] if self.config.report.withhold_inputs else []
        return self.summary.checks.drop(columns=withheld)

    @cached_property
    def crosscheck(self) -> pd.DataFrame:
        """The reserves and errors, worked out again by the chainladder package."""
        self.progress("Recomputing with chainladder")
        return crosscheck(self.books, self.config)

    @cached_property
    def outlook(self) -> Outlook:
        """Next year, by the model under test and the challenger that ranks first on each basis."""
        best = self.ranking.loc[self.ranking["rank"] == 1, "forecaster"]
        ahead = {"forecasters": tuple(dict.fromkeys([self.model, *best])), "threshold_on": "own"}
        return run_outlook(self.books, self.config.model_copy(update=ahead), self.progress)

    @cached_property
    def market(self) -> Position | None:
        """The book's surprises among those of Schedule P. None for a study of that market,
        and for the user's own outcomes, which have no Merz-Wüthrich sd to be measured in."""
        whole_market = any(source.sample and not source.select for source in self.config.source)
        return None if whole_market or not self.cases["origins"].all() else position(self.cases)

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

    def display(self) -> Display:
        tests = self.tests[["basis", "test", "verdict", "result"]]
        return Display(f"{self.model}: {self.verdict}", tests)


def run_study(config: Config, books: Sequence[Book], progress: Progress = silent) -> Study:
    study = Study(config, books, progress)
    _ = study.company
    return study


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
