"""The verdict on the model under test, its totals and its loading, each computed when asked for."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from cdrtest.study.capital import conclusions, money
from cdrtest.study.capital.basis import Basis
from cdrtest.study.capital.insurer import InsurerBasis
from cdrtest.study.capital.market import MarketBasis
from cdrtest.study.capital.totals import Totals, first_threshold
from cdrtest.study.capital.words import listed
from cdrtest.study.config import Config
from cdrtest.study.engine.backtest import Backtest
from cdrtest.study.engine.outlook import Outlook
from cdrtest.validation.insurer.total import Copula
from cdrtest.validation.verdict import Verdict, overall

TABLES = (
    *("tests", "findings", "segments", "totals", "loading", "loading_by_line", "correlation"),
    "levels",
)


@dataclass(frozen=True, eq=False)
class NextYear:
    totals: pd.DataFrame
    """As `Capital.totals`, with no outcome. The model's rows have `loading` and `q995_after`."""
    loading_by_line: pd.DataFrame
    warnings: dict[str, str]
    """By basis, where the loading on next year's total is too large to be a remedy."""


class Capital:
    """The answer to the capital question. docs/validation.md describes each table.

    `cases` are those to be judged: by default the first forecaster's, at the first threshold.
    `market` keeps a part of a study's cases under the tests of the whole.
    """

    def __init__(
        self,
        backtest: Backtest,
        config: Config,
        cases: pd.DataFrame | None = None,
        market: bool | None = None,
    ) -> None:
        self.backtest, self.config = backtest, config
        if cases is None:
            cases = backtest.headline
            cases = cases[cases["forecaster"] == backtest.settings.forecasters[0]]
        self._model = Totals(backtest, cases, market)
        if market is None:
            config.criteria.refuse_unused(self.market)
        self.cases = self._model.rows
        self.model = str(cases["forecaster"].iloc[0])

    @property
    def market(self) -> bool:
        """Whether the cases are tested as a market's, and not as one insurer's."""
        return self._model.market

    @cached_property
    def bases(self) -> dict[str, Basis]:
        """Those with a scored case."""
        names = list(self._model.rows["basis"].unique())
        setting = self._model, self.config.criteria, self.config.analysis
        if self.market:
            return {name: MarketBasis(name, *setting) for name in names}
        years = list(self._model.of_everything())
        return {
            name: InsurerBasis(name, *setting, [y for y in years if y.basis == name], len(names))
            for name in names
        }

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """By basis. One with no scored case is inconclusive."""
        left_out = self.backtest.exclusions
        untested = left_out["basis"][left_out["forecaster"] == self.model].unique()
        verdicts = {name: basis.verdict for name, basis in self.bases.items()}
        return verdicts | {name: "inconclusive" for name in untested if name not in verdicts}

    @property
    def verdict(self) -> Verdict:
        """The worst of the bases'."""
        return overall(self.verdicts.values())

    @cached_property
    def sentence(self) -> str:
        """The verdict, with the money."""
        return conclusions.headline(self.verdicts, self.bases)

    @cached_property
    def conclusions(self) -> dict[str, list[str]]:
        """By basis: what failed or what a pass rules out, the loading, and any prudence."""
        return {name: conclusions.conclusions(basis) for name, basis in self.bases.items()}

    @cached_property
    def dependence(self) -> str:
        """What the totals assume of the dependence between lines."""
        joined = [each for basis in self.bases.values() for each in basis.joined]
        ways = dict.fromkeys(each.dependence for each in joined if not each.year.alone)
        if not ways:
            return "No total has more than one line, so no dependence between lines is assumed."
        sentence = f"The total comes from {listed(ways)}"
        if len(ways) > 1:
            sentence += ", each in some years"
        if self.backtest.settings.correlation is not None and "copula" not in sentence:
            sentence += ", and not from the correlation given"
            if any(isinstance(each.year.joint, Copula) for each in joined):
                sentence += ", which still joins the lines in their tests and so moves the loading"
        return sentence + "."

    @cached_property
    def tests(self) -> pd.DataFrame:
        return _by_basis({name: basis.tests for name, basis in self.bases.items()})

    @cached_property
    def findings(self) -> pd.DataFrame:
        return _stacked(basis.findings for basis in self.bases.values())

    @cached_property
    def segments(self) -> pd.DataFrame:
        return _stacked(basis.segments for basis in self.bases.values())

    @cached_property
    def totals(self) -> pd.DataFrame:
        """Of every forecaster."""
        totals = Totals(self.backtest, self.backtest.headline, self.market)
        return totals.table(totals.every())

    @cached_property
    def loading(self) -> pd.DataFrame:
        return pd.DataFrame(basis.loading for basis in self.bases.values())

    @cached_property
    def loading_by_line(self) -> pd.DataFrame:
        """At the last valuation that was tested. A market has no rows."""
        bases = () if self.market else self.bases.values()
        return money.by_line(self._model, ((basis.latest[0], basis.advice) for basis in bases))

    @cached_property
    def correlation(self) -> pd.DataFrame:
        return pd.DataFrame(basis.correlation for basis in self.bases.values())

    @cached_property
    def levels(self) -> pd.DataFrame:
        """Breaches of the 75th to the 99.5th percentiles, each with its traffic light."""
        return _by_basis({name: basis.levels for name, basis in self.bases.items()})

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in TABLES}

    def next_year(self, outlook: Outlook) -> NextYear:
        """The outlook's totals, and what the advised loading adds to those of the model."""
        totals = Totals(outlook, first_threshold(outlook), self.market)
        joined = list(totals.every())
        advice = {
            each: self.bases[each.basis].advice
            for each in joined
            if each.forecaster == self.model and each.basis in self.bases
        }
        table = totals.table(joined)
        added = [money.added_by(advice[each], each) if each in advice else None for each in joined]
        table["loading"] = pd.Series(added, dtype=float)
        table["q995_after"] = table["q995"] + table["loading"]
        whole = [pair for pair in advice.items() if pair[0].company == totals.whole]
        lines = money.by_line(totals, () if self.market else whole)
        warnings = {
            str(basis): warning
            for basis, rows in lines.groupby("basis")
            if (warning := conclusions.next_year_warning(self.bases[str(basis)], rows))
        }
        return NextYear(table, lines, warnings)


def _stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)


def _by_basis(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["basis"]).reset_index("basis").reset_index(drop=True)
