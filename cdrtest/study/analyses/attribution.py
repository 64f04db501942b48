"""Where a past year's result came from: by line and accident year, actual against expected."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cdrtest.arrays import Bools, Floats
from cdrtest.display import Display, Displayed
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
    """A row a line and accident year. None without triangles. With the user's own outcomes only
    the payments and case movements are given, since the CDR by accident year is not known."""

    def display(self) -> Display:
        title = f"The CDR in {self.valuation + 1} on {self.basis}, by line"
        return Display(title, self.lines.dropna(axis="columns", how="all"))


def attribute(backtest: Backtest, cases: pd.DataFrame) -> Attribution:
    """Split these cases, which are of one valuation and basis."""
    valuation, basis = int(cases["valuation"].iloc[0]), str(cases["basis"].iloc[0])
    own = bool((cases["origins"] == 0).all())
    rows = Rows(ATTRIBUTION)
    for step in backtest.books.steps_at(valuation, backtest.settings):
        block = step.block
        if isinstance(block, Block) and (own or block.opening.basis == basis):
            figures = _movements(block) | (dict.fromkeys(_CDR, None) if own else _cdr(block))
            unknown = np.full_like(block.opening.fit.latest, np.nan)
            figures = {name: unknown if x is None else x for name, x in figures.items()}
            rows.add_origins(step.places, block.opening, figures)
    origins = rows.frame(backtest.books.labels, by_triangle=True)[list(ATTRIBUTION)]
    origins = origins[origins["triangle"].isin(cases["triangle"])]
    origins = origins.drop_duplicates(["triangle", "origin"], ignore_index=True).assign(basis=basis)
    summed = origins.columns.drop(["triangle", "valuation", "basis", "origin", *_CDR[:2]])
    sums = origins.groupby("triangle")[summed].sum(min_count=1)
    lines = cases[["triangle", "opening_reserve", "cdr", "percentile"]].join(sums, on="triangle")
    lines["paid_actual"] = lines["paid_actual"].fillna(cases["paid_in_year"])
    lines = lines.sort_values("cdr", ascending=False, kind="stable", ignore_index=True)
    return Attribution(valuation, basis, lines, origins)


_CDR = ("opening_reserve", "cdr", "actual_vs_expected", "re_estimation", "common", "specific")


def _cdr(block: Block) -> dict[str, Floats | None]:
    """The common part is what the year would have cost had every origin had the median surprise,
    each in its own standard deviations. So one large claim does not pass for a calendar effect."""
    opening, fit = block.opening, block.opening.fit
    moved = opening.outcome(block.closing).by_origin
    latest = np.where(fit.developing, np.maximum(fit.latest, 0), 0)
    share = np.divide(latest, fit.volume, out=np.zeros_like(latest), where=fit.volume > 0)
    sd = np.sqrt(fit.sigma2 * latest * (1 + share))
    surprise = opening.following(block.closing, opening.measure) - opening.expected
    scores = np.ma.masked_invalid(surprise / np.where(sd > 0, sd, np.nan))
    typical = np.where(scores.count(axis=0) >= FEWEST_ORIGINS, np.ma.median(scores, axis=0), 0)
    common = typical * sd * opening.weights
    figures = (opening.reserve_by_origin, moved.cdr, moved.actual_vs_expected, moved.re_estimation)
    return dict(zip(_CDR, (*figures, common, moved.cdr - common), strict=True))


def _movements(block: Block) -> dict[str, Floats | None]:
    """Payments and case movements, beside those that each measure's chain ladder expected."""
    counted: Bools = block.opening.outcome(block.closing).counted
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
