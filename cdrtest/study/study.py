"""The whole study: every figure that an evidence pack shows.

In the tables, `x_low` and `x_high` bound the interval of `x`, which allows for shared companies and
years. `tail` is the share of outcomes above the 99.5th percentile. NaN is undefined, and an
infinite bound means that the data cannot bound it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from cdrtest.options.criteria import Criteria
from cdrtest.study.analyses.assumptions import AssumptionTests, assumption_tests
from cdrtest.study.analyses.breakdowns import breakdowns, with_interval
from cdrtest.study.analyses.comparison import paid_against_incurred
from cdrtest.study.analyses.coverage import coverage
from cdrtest.study.analyses.ranking import ranking
from cdrtest.study.analyses.sample import Sample, company_key
from cdrtest.study.analyses.sensitivity import sensitivity
from cdrtest.study.analyses.summary import Summary, summarise
from cdrtest.study.analyses.surprises import Surprises, surprises
from cdrtest.study.analyses.verdicts import Verdict, judge, overall
from cdrtest.study.config import Config
from cdrtest.study.engine.backtest import Backtest, Progress, run_backtest
from cdrtest.study.engine.books import Book
from cdrtest.study.engine.forecasting import LEVELS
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


@dataclass(frozen=True, eq=False)
class Study:
    config: Config
    backtest: Backtest
    summary: Summary
    """Murphy's table for every forecaster and threshold, and the text of the case files."""
    verdict: Verdict
    """The worst of the bases. One with no scored case is inconclusive."""
    bases: Mapping[str, BasisResult]
    """Those with a scored case."""
    cases: pd.DataFrame
    """The model's headline cases, with standardised: (cdr − mean) / sd."""
    company: str | None
    """The key that names the company."""
    coverage: pd.DataFrame
    """By basis: triangles, valuations, scored, left_out, reserve_scored, reserve_left_out (summed
    over valuations), reserve_unknown (cases), zero_variance_moved, share_of_cases and
    share_of_reserve."""
    ledger: pd.DataFrame
    """forecaster, basis, reason, cases, reserve, reserve_unknown (cases) and moved."""
    breakdowns: pd.DataFrame
    """basis, by (overall, valuation, a key, reserve size, total), group, weighting (count or
    reserve); then cases, effective_n, reserve, events, event_rate, forecast_rate, Murphy's terms,
    skill, historic_cases, historic_skill, breaches, tail, mean_percentile and bias (the CDR less
    its mean, over the reserve)."""
    comparison: pd.DataFrame
    """view (own terms or equal terms), measure, cases, paid, incurred, difference, low, high,
    effective_n and better (a basis, or empty). No rows without cases common to both."""
    assumptions: AssumptionTests
    sensitivity: pd.DataFrame
    """basis, setting, variant, cases, events, qps, reliability, skill, tail, verdict,
    verdict_changed, changes (in words) and each test's verdict. Starts with `as configured`."""
    ranking: pd.DataFrame
    """basis, rank, forecaster, cases (common to all), qps, skill, skill_gain and crps_change (less
    the model's), behind_best (clearly), crps (over the reserve; tiny reserves can rule this mean),
    crps_median, crps_by_reserve (weighted), tail, tail_verdict, verdict and own_cases. A forecaster
    with no common case has `cases` 0 and no figures."""
    surprises: Surprises

    @property
    def model(self) -> str:
        return self.config.forecasters[0]

    @property
    def tests(self) -> pd.DataFrame:
        """The registers of all bases."""
        return self.by_basis(lambda result: result.tests)

    def by_basis(self, table: Callable[[BasisResult], pd.DataFrame]) -> pd.DataFrame:
        """One table of each basis, stacked under a first column that names it."""
        tables = {basis: table(result) for basis, result in self.bases.items()}
        return pd.concat(tables, names=["basis"]).reset_index("basis").reset_index(drop=True)


def run_study(config: Config, books: Sequence[Book], progress: Progress = lambda _: None) -> Study:
    company = company_key(books, config.analysis)
    backtest = run_backtest(books, config, progress).require_cases()
    progress("Testing")
    name, criteria, headline = config.forecasters[0], config.criteria, backtest.headline
    cases = headline[headline["forecaster"] == name].reset_index(drop=True)
    cases["standardised"] = (cases["cdr"] - cases["mean"]) / cases["sd"]
    model = Sample(cases, config.analysis, company)
    bases = {basis: _basis_result(sample, criteria) for basis, sample in model.by("basis")}
    summary = summarise(backtest, config.analysis)
    left_out = summary.ledger
    tested = coverage(cases, left_out[left_out["forecaster"] == name])
    calibration = [
        each.tests.set_index("test")["verdict"]["calibration"] for each in bases.values()
    ]
    return Study(
        config=config,
        backtest=backtest,
        summary=summary,
        verdict=overall(
            bases[b].verdict if b in bases else "inconclusive" for b in tested["basis"]
        ),
        bases=bases,
        cases=cases,
        company=company,
        coverage=tested,
        ledger=left_out,
        breakdowns=breakdowns(backtest, model),
        comparison=paid_against_incurred(
            backtest, model, any(v != "inconclusive" for v in calibration)
        ),
        assumptions=assumption_tests(backtest, criteria.false_discovery_rate),
        sensitivity=sensitivity(backtest, model, criteria, progress),
        ranking=ranking(Sample(headline, config.analysis, company), config.forecasters, criteria),
        surprises=surprises(backtest, cases),
    )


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
