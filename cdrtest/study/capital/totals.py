"""Each insurer's lines joined into its total, for past years and for next year."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from cdrtest.arrays import Bools, Floats, Ints
from cdrtest.forecasters.total import StatesDependence
from cdrtest.study.analyses.sample import is_market
from cdrtest.study.capital.correlation import Correlations, correlations
from cdrtest.study.company import company_key
from cdrtest.study.engine.backtest import Backtest
from cdrtest.study.engine.cases import SCORES
from cdrtest.study.engine.outlook import Outlook
from cdrtest.validation.insurer.curves import TAIL, Curves
from cdrtest.validation.insurer.experience import Year
from cdrtest.validation.insurer.total import (
    Copula,
    Joint,
    Simulations,
    equal_correlation,
    implied_correlation,
)

DRAWS, MARKET_DRAWS = 20_000, 2_000
GROUP = "All"
"""Stands for the company in the total of two to four companies, which are tested as one."""
BANDS = {"q005": 0.005, "q05": 0.05, "q25": 0.25, "q50": 0.5, "q75": 0.75, "q95": 0.95}
LABELS = ("company", "valuation", "basis", "forecaster")
COLUMNS = (
    *(*LABELS, "opening_reserve", "cdr", "mean", "sd", "q995", "percentile"),
    *("q995_undiversified", "diversification", *BANDS),
    *("lines", "lines_missing", "reserve_covered", "dependence"),
)


@dataclass(frozen=True, eq=False)
class Total:
    """One forecaster's lines for one company, valuation and basis."""

    company: str
    basis: str
    forecaster: str
    rows: Ints
    """The lines' places in `Totals.rows`."""
    year: Year
    dependence: str


class Totals:
    """Joins the lines among `rows`, which are cases or forecasts of `run` at one threshold."""

    def __init__(
        self,
        run: Backtest | Outlook,
        rows: pd.DataFrame,
        market: bool | None = None,
    ) -> None:
        self.run, analysis = run, run.settings.analysis
        self.rows = rows.rename(columns={"reserve": "opening_reserve"}).reset_index(drop=True)
        self.company_key = company_key(run.books.all, analysis)
        self.market = is_market(self.rows, self.company_key, analysis) if market is None else market

    @cached_property
    def correlations(self) -> Correlations:
        return correlations(self.run.settings, self.run.books.all)

    @cached_property
    def names(self) -> Any:
        return self.rows["triangle"].to_numpy(object)

    @cached_property
    def curves(self) -> Curves:
        moments = (self.rows[name].to_numpy(np.float64) for name in ("mean", "sd"))
        return Curves.of(SCORES, self.run.curves(self.rows), *moments)

    @cached_property
    def weights(self) -> Floats:
        return self._weights_of(self.rows)

    @cached_property
    def companies(self) -> Any:
        return self._companies_of(self.rows)

    @cached_property
    def whole(self) -> str:
        """What stands for the company in the total of everything."""
        companies = set(self.companies)
        return GROUP if len(companies) > 1 else next(iter(companies), "")

    def of_everything(self) -> Iterator[Total]:
        """The totals that one insurer is tested on."""
        groups: dict[Any, Any] = self.rows.groupby(list(LABELS[1:]), sort=False).indices
        for valuation, basis, forecaster in sorted(groups, key=lambda key: key[0]):
            rows = groups[valuation, basis, forecaster]
            yield self.join(self.whole, valuation, basis, forecaster, rows)

    def of_companies(self, wanted: Bools | None = None) -> Iterator[Total]:
        """For a market, only where a company has several lines."""
        labels = self.rows[list(LABELS[1:])].assign(company=self.companies)
        groups: dict[Any, Any] = labels.groupby(list(LABELS), sort=False).indices
        # By valuation, so that neighbours share their random numbers.
        for key in sorted(groups, key=lambda key: key[1]):
            company, valuation, basis, forecaster = key
            rows = groups[key]
            several = bool(company) and len(rows) > 1
            if (several or not self.market) and (wanted is None or wanted[rows[0]]):
                yield self.join(company, valuation, basis, forecaster, rows)

    def every(self) -> Iterator[Total]:
        if self.market or self.whole == GROUP:
            yield from self.of_companies()
        if not self.market:
            yield from self.of_everything()

    def join(
        self, company: str, valuation: int, basis: str, forecaster: str, rows: Ints, draws: int = 0
    ) -> Total:
        names, lines, weights = list(self.names[rows]), self.curves[rows], self.weights[rows]
        model, settings = self.run.forecasters[forecaster], self.run.settings
        amounts = own = None
        if isinstance(model, StatesDependence):
            amounts = model.joint(names, valuation, basis)
            if total := model.total(names, valuation, basis):
                own = Curves.of(SCORES, total.at_scores(SCORES), total.mean, total.sd)
        joint: Joint
        if amounts is not None:
            joint = Simulations(amounts * weights[:, None])
            words = "the model's own joint simulations"
        else:
            matrix = self.correlations.between(names)
            words = f"a normal copula with {self.correlations.words}"
            if own is not None and settings.correlation is None:
                implied = implied_correlation(lines.sd * weights, own.sd[0])
                matrix = equal_correlation(len(rows), implied)
            draws = draws or (MARKET_DRAWS if self.market else DRAWS)
            joint = Copula(matrix, lines.sd * weights, draws, (settings.seed, int(valuation)))
        if own is not None and amounts is None:
            words = "the model's own total"
        year = Year(int(valuation), lines, weights, joint, own)
        return Total(company, basis, forecaster, rows, year, words)

    def table(self, totals: Iterable[Total]) -> pd.DataFrame:
        """One row a total. Without outcomes, `cdr` and `percentile` are left out."""
        past = "cdr" in self.rows
        summed = ["opening_reserve", "q995", *(["cdr"] if past else [])]
        money = self.rows[summed].to_numpy() * self.weights[:, None]
        sd, scores = self.rows["sd"].to_numpy(), ndtri([[*BANDS.values(), TAIL]])
        records = []
        for each in totals:
            year, rows, total = each.year, each.rows, each.year.total
            reserve, undiversified, *cdr = money[rows].sum(axis=0)
            record = {
                **{"company": each.company, "valuation": year.valuation, "basis": each.basis},
                **{"forecaster": each.forecaster, "dependence": each.dependence},
                **{"opening_reserve": reserve, "lines": len(rows), "mean": total.mean[0]},
                "sd": total.sd[0] if np.isfinite(sd[rows]).all() else np.inf,
                "q995_undiversified": undiversified,
                **dict(zip([*BANDS, "q995"], total.at(scores)[0], strict=True)),
            }
            if past:
                record |= {"cdr": cdr[0], "percentile": ndtr(total.score_of(np.array(cdr))[0])}
            if year.alone:
                record["q995"] = undiversified
                if past:
                    record["percentile"] = self.rows["percentile"].iloc[rows[0]]
            records.append(record)
        table = pd.DataFrame(records, columns=list(COLUMNS))
        if records:
            table["diversification"] = table["q995_undiversified"] - table["q995"]
            table[["lines_missing", "reserve_covered"]] = self._coverage(table)
        table = table.astype({"lines_missing": int})
        return table if past else table.drop(columns=["cdr", "percentile"])

    def _coverage(self, table: pd.DataFrame) -> Floats:
        """How many lines with a reserve each total lacks, and the share of reserve that it has."""
        columns = ["triangle", *LABELS[1:], "opening_reserve"]
        left_out = self.run.exclusions.rename(columns={"reserve": "opening_reserve"})
        lines = pd.concat(
            part[columns].assign(company=self._companies_of(part))
            for part in (self.rows, left_out)
            if len(part)
        )
        line = ["company", "basis", "forecaster", "triangle"]
        reserves = lines.pivot_table("opening_reserve", "valuation", line, dropna=True)
        # A line that is absent for a year between two others had a reserve then too.
        reserves = reserves.interpolate(limit_area="inside").T
        held = reserves.melt(value_name="reserve", ignore_index=False).reset_index()
        held = held[held["reserve"] > 0]
        held["reserve"] *= self._weights_of(held)
        if self.whole == GROUP and not self.market:
            held = pd.concat([held, held.assign(company=GROUP)])
        whole = held.groupby(list(LABELS))["reserve"].agg(["size", "sum"])
        whole = whole.reindex(pd.MultiIndex.from_frame(table[list(LABELS)]))
        missing = (whole["size"].fillna(0).to_numpy() - table["lines"].to_numpy()).clip(0)
        covered = table["opening_reserve"].to_numpy() / whole["sum"].to_numpy()
        return np.column_stack([missing, np.where(missing > 0, covered, 1)])

    def _weights_of(self, rows: pd.DataFrame) -> Floats:
        """Above 1 for a line of which another, left out as a copy, is a share."""
        books = self.run.books
        weights = {} if books.own_book else books.distinct.weights
        return np.array([weights.get(name, 1.0) for name in rows["triangle"].tolist()])

    def _companies_of(self, rows: pd.DataFrame) -> Any:
        if self.company_key is None:
            return np.full(len(rows), "", object)
        return rows[self.company_key].astype(str).to_numpy(object)


def first_threshold(outlook: Outlook) -> pd.DataFrame:
    forecasts = outlook.forecasts
    return forecasts[forecasts["threshold"] == outlook.settings.thresholds[0]]


def outlook_totals(outlook: Outlook, _: object = None) -> pd.DataFrame:
    """Next year's total for each company, basis and forecaster, as in `Capital.totals`."""
    totals = Totals(outlook, first_threshold(outlook))
    return totals.table(totals.every())


def joint_draws(run: Backtest | Outlook, rows: pd.DataFrame, draws: int = 100_000) -> pd.DataFrame:
    """Equally likely CDRs in money, with a column a line. Each row's sum is a draw of the total.

    `rows` are the cases or forecasts of `run` for one valuation, basis and forecaster. A model's
    own joint simulations come as they are, however many.
    """
    totals = Totals(run, rows.drop_duplicates("triangle"))
    valuation, basis, forecaster = totals.rows.iloc[0][list(LABELS[1:])]
    joined = totals.join("", valuation, basis, forecaster, np.arange(len(totals.rows)), draws)
    return pd.DataFrame(joined.year.amounts().T, columns=totals.names)
