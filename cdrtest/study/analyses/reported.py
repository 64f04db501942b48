"""A study as its report shows it: on the basis that decides, for the year and loss asked for."""

from functools import cached_property

import pandas as pd

from cdrtest.errors import InputError, suggest
from cdrtest.study.analyses.adequacy import adequacy, deciding_basis, standing, whole_book
from cdrtest.study.analyses.attribution import Attribution
from cdrtest.study.analyses.reverse_stress import ReverseStress
from cdrtest.study.analyses.worked_case import WorkedCase, worked_case
from cdrtest.study.study import Study


class Reported:
    """Every figure of a report that `Study` does not hold itself."""

    def __init__(self, study: Study) -> None:
        self.study, self.options = study, study.config.report

    @cached_property
    def standing(self) -> pd.DataFrame:
        return standing(self.study)

    @cached_property
    def basis(self) -> str:
        """The one that decides the verdict and the loading."""
        return deciding_basis(self.standing)

    @cached_property
    def lines(self) -> pd.DataFrame:
        """Page one's table, for one insurer."""
        return adequacy(self.study, self.standing)

    @cached_property
    def totals(self) -> pd.DataFrame:
        """The model's total for the whole of one insurer's book, by basis and valuation."""
        totals = self.study.totals
        return whole_book(totals[totals["forecaster"] == self.study.model])

    @cached_property
    def totals_ahead(self) -> pd.DataFrame:
        """Next year's, for each forecaster."""
        return whole_book(self.study.next_year.totals).query("valuation == valuation.max()")

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The model's at the first threshold, by basis, with the `breaches_expected`."""
        study, scores = self.study, self.study.backtest.scores
        scores = scores[scores["threshold"] == study.config.thresholds[0]]
        scores = scores[scores["forecaster"] == study.model]
        return scores.assign(breaches_expected=scores["scored"] / 200)

    @cached_property
    def above_least_loading(self) -> float:
        """How far the one-in-200 loss at the estimated shift and width exceeds the advised one."""
        loading = self.study.loading.set_index("basis")
        return float((loading["q995_estimated"] / loading["q995_after"])[self.basis] - 1)

    @cached_property
    def year(self) -> Attribution | None:
        """The year to explain. A market has none unless one is asked for."""
        cases, asked = self.study.cases, self.options.explain_year
        if asked is None:
            return None if self.study.capital.market else self.study.attribution(None, self.basis)
        tested = sorted(set(cases.loc[cases["basis"] == self.basis, "valuation"] + 1))
        if asked not in tested:
            raise InputError(
                f"--explain-year: the result of {asked} was not tested. Choose from "
                f"{', '.join(map(str, tested))}."
            )
        return self.study.attribution(asked - 1, self.basis)

    @cached_property
    def year_total(self) -> pd.Series:
        """The sums of that year's lines, and the percentile of one insurer's total."""
        assert self.year
        total = self.year.lines.drop(columns="percentile").sum(numeric_only=True, skipna=False)
        if not self.study.capital.market:
            percentiles = self.totals.set_index(["basis", "valuation"])["percentile"]
            total["percentile"] = percentiles[self.basis, self.year.valuation]
        return total

    @cached_property
    def stress(self) -> ReverseStress | None:
        """None for a market, and for one line unless a loss is named."""
        study, loss = self.study, self.options.stress_loss
        if loss and study.capital.market:
            raise InputError("--stress-loss is for one insurer. A market has no one total.")
        wanted = loss or study.cases["triangle"].nunique() > 1
        return study.reverse_stress(loss, self.basis) if wanted else None

    @cached_property
    def worked(self) -> WorkedCase | None:
        return worked_case(self.study)

    @cached_property
    def beyond_oldest_age(self) -> pd.Series:
        """By basis, what one more year of development would add, as a share of the reserve."""
        sums = self.study.movement.groupby("basis", sort=False).sum(numeric_only=True)
        return sums["beyond_horizon"] / sums["opening_reserve"]

    @cached_property
    def scored_and_left_out(self) -> pd.DataFrame:
        """basis, reason, cases, and their reserve and its share where that is known."""
        study = self.study
        ledger = study.ledger[study.ledger["forecaster"] == study.model]
        scored = study.coverage.rename(columns={"scored": "cases", "reserve_scored": "reserve"})
        scored = scored.assign(reason="scored", reserve_unknown=0)
        both = pd.concat([scored, ledger.sort_values("cases", ascending=False)], ignore_index=True)
        both["reserve"] = both["reserve"].where(both["reserve_unknown"] < both["cases"])
        both["share"] = both["reserve"] / both.groupby("basis")["reserve"].transform("sum")
        return both[["basis", "reason", "cases", "reserve", "share"]]

    @cached_property
    def not_recomputed(self) -> pd.DataFrame:
        """reason, cases and share (of the reserve), for those that chainladder was not given."""
        cases = self.study.crosscheck
        reasons = cases.groupby("reason")["reserve"].agg(cases="size", share="sum").reset_index()
        reasons["share"] /= cases["reserve"].sum()
        return reasons[reasons["reason"] != ""]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """`Study.tables` and the report's own, by the name of each file."""
        study, tables = self.study, {}
        if study.capital.market:
            # First, so that chainladder's process has ended before the study is at its largest.
            tables["recomputation"] = study.crosscheck
        if self.year:
            tables["explained_year"] = self.year.lines.assign(
                valuation=self.year.valuation, basis=self.basis
            )
        if self.stress:
            tables["reverse_stress"] = self.stress.lines
        if study.capital.market:
            return study.tables | tables
        tables["by_origin"] = study.backtest.by_origin(study.cases[study.cases["origins"] > 0])
        if study.books and len(study.outlook.forecasts):
            tables["next_year_by_origin"] = study.outlook.table()
        return {"page_one": self.lines, **study.tables, **tables}

    def name(self, line: str) -> str:
        """What the report calls a line, or a value of a key."""
        given = self._line_names
        if line in given:
            return given[line]
        if line == "all":  # a file of one triangle gives it no name
            return "All business"
        parts = line.split("/")
        if len(parts) > 1 and self._company in parts:
            parts.remove(self._company)
        return "/".join(given.get(part, part) for part in parts)

    @cached_property
    def _line_names(self) -> dict[str, str]:
        if given := self.options.line_names:
            lines = [line for book in self.study.books.all for line in book.names.tolist()]
            known = dict.fromkeys(x for line in lines for x in (line, *line.split("/")))
            for key in (key for key in given if key not in known):
                raise InputError(f"--line-name: there is no line '{key}'. {suggest(key, known)}")
        return given

    @cached_property
    def _company(self) -> str | None:
        """The one company that all the lines belong to, which their names need not repeat."""
        companies = self.study.cases[self.study.company].unique() if self.study.company else []
        return str(companies[0]) if len(companies) == 1 else None
