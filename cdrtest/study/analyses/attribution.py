"""Where a past year's result came from: by line and accident year, actual against expected."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cdrtest.arrays import Bools, Floats
from cdrtest.display import Display, Displayed
from cdrtest.errors import InputError
from cdrtest.study.capital import Capital
from cdrtest.study.capital.totals import Totals
from cdrtest.study.engine.backtest import Backtest
from cdrtest.study.engine.books import Block
from cdrtest.study.engine.cases import ATTRIBUTION
from cdrtest.study.engine.rows import Rows

FEWEST_ORIGINS = 3
"""With fewer on the diagonal, what is common cannot be told from what is not."""


@dataclass(frozen=True, eq=False, repr=False)
class Attribution(Displayed):
    valuation: int
    """The opening year. The result emerged in the year after."""
    basis: str
    lines: pd.DataFrame
    """A row a line, the most adverse first, with its `percentile` and the sums of `origins`."""
    origins: pd.DataFrame
    """A row a line and accident year. Empty without triangles. With the user's own outcomes only
    the payments and case movements are given, since the CDR by accident year is not known."""

    def display(self) -> Display:
        title = f"The CDR in {self.valuation + 1} on {self.basis}, by line"
        return Display(title, self.lines.dropna(axis="columns", how="all"))


def attribute(
    backtest: Backtest, capital: Capital, valuation: int | None, basis: str | None
) -> Attribution:
    cases = _chosen_cases(capital, valuation, basis)
    valuation, basis = int(cases["valuation"].iloc[0]), str(cases["basis"].iloc[0])
    own = backtest.on_own_outcomes
    rows = Rows(ATTRIBUTION)
    for step in backtest.books.steps_at(valuation, backtest.settings):
        block = step.block
        if isinstance(block, Block) and (own or block.opening.basis == basis):
            unknown = np.full_like(block.opening.fit.latest, np.nan)
            figures = dict.fromkeys(_CDR, unknown) if own else _cdr(block)
            rows.add_origins(step.places, block.opening, figures | _movements(block))
    origins = rows.frame(backtest.books.labels, by_triangle=True)[list(ATTRIBUTION)]
    origins = origins[origins["triangle"].isin(cases["triangle"])]
    origins = origins.drop_duplicates(["triangle", "origin"], ignore_index=True).assign(basis=basis)
    summed = origins.columns.drop(["triangle", "valuation", "basis", "origin", *_CDR[:2]])
    sums = origins.groupby("triangle")[list(summed)].sum(min_count=1)
    lines = cases[["triangle", "opening_reserve", "cdr", "percentile"]].join(sums, on="triangle")
    lines["paid_actual"] = lines["paid_actual"].fillna(cases["paid_in_year"])
    # As in the total, a line counts with any shares of it that are not tested again.
    weights = Totals(backtest, cases, capital.market).weights
    for table in (lines, origins):
        money = ["opening_reserve", "cdr", *summed]
        weight = table["triangle"].map(dict(zip(cases["triangle"], weights, strict=True)))
        table[money] = table[money].mul(weight.astype(float), axis="index")
    lines = lines.sort_values("cdr", ascending=False, kind="stable", ignore_index=True)
    return Attribution(valuation, basis, lines, origins)


def _chosen_cases(capital: Capital, valuation: int | None, basis: str | None) -> pd.DataFrame:
    cases = capital.cases
    for name, wanted in (("basis", basis), ("valuation", valuation)):
        if wanted is not None:
            if wanted not in (tested := cases[name].unique().tolist()):
                listed = ", ".join(map(str, tested))
                raise InputError(f"The {name} {wanted} was not tested. Choose from {listed}.")
            cases = cases[cases[name] == wanted]
    years = cases.groupby(["basis", "valuation"], sort=False)
    sums = years[["cdr", "opening_reserve"]].sum()
    badness = sums["cdr"] / sums["opening_reserve"]
    if not capital.market:
        totals = capital.totals[capital.totals["forecaster"] == capital.model]
        whole = totals.drop_duplicates(["basis", "valuation"], keep="last")
        badness = whole.set_index(["basis", "valuation"])["percentile"].reindex(sums.index)
    return years.get_group(badness.idxmax())


_CDR = (
    *("opening_reserve", "cdr", "actual_vs_expected", "re_estimation", "beyond_horizon"),
    *("common", "specific"),
)


def _cdr(block: Block) -> dict[str, Floats]:
    """The common part is what the year would have cost had every origin had the median surprise,
    each in its own standard deviations. So one large claim does not pass for a calendar effect."""
    opening, fit = block.opening, block.opening.fit
    outcome = opening.outcome(block.closing)
    moved = outcome.by_origin
    cdr, beyond = moved.cdr, np.full_like(moved.cdr, np.nan)
    if opening.method.extend_horizon:  # one more factor, which every origin's ultimate takes
        ultimate = opening.ultimate + cdr
        whole = ultimate.sum(axis=0)
        beyond = outcome.beyond_horizon * ultimate / np.where(whole == 0, 1, whole)
        cdr = cdr + beyond
    latest = np.where(fit.developing, np.maximum(fit.latest, 0), 0)
    share = np.divide(latest, fit.volume, out=np.zeros_like(latest), where=fit.volume > 0)
    sd = np.sqrt(fit.sigma2 * latest * (1 + share))
    surprise = opening.following(block.closing, opening.measure) - opening.expected
    scores = pd.DataFrame(surprise / np.where(sd > 0, sd, np.nan))
    typical = np.where(scores.count() >= FEWEST_ORIGINS, scores.median(), 0)
    common = typical * sd * opening.weights
    figures = (opening.reserve_by_origin, cdr, moved.actual_vs_expected, moved.re_estimation)
    return dict(zip(_CDR, (*figures, beyond, common, cdr - common), strict=True))


def _movements(block: Block) -> dict[str, Floats]:
    """Payments and case movements, beside those that each measure's chain ladder expected."""
    counted: Bools = block.opening.fit.developing  # of an older origin nothing is expected
    actual, expected = {}, {}
    for measure in ("paid", "incurred"):
        actual[measure] = expected[measure] = np.full(counted.shape, np.nan)
        if measure in block.opening.known:
            opening = block.opening.on(measure)
            latest, fit = opening.cells(measure).latest, opening.fit
            actual[measure] = np.where(
                counted, opening.following(block.closing, measure) - latest, 0
            )
            step = np.where(counted & fit.developing, opening.expected - latest, 0)
            expected[measure] = np.where(fit.lacks_factor | (fit.origins == 0), np.nan, step)
    return {
        "paid_actual": actual["paid"],
        "paid_expected": expected["paid"],
        "case_actual": actual["incurred"] - actual["paid"],
        "case_expected": expected["incurred"] - expected["paid"],
    }
