"""One insurer's forecasts and outcomes on one basis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from cdrtest.arrays import Floats, Ints
from cdrtest.validation.insurer.curves import Curves
from cdrtest.validation.insurer.total import Copula, Joint, Simulations, curve_of, normal_total

SCORE_LIMIT = 3.5
"""Scores are held within this, so that one wild outcome cannot rule a test."""


@dataclass(frozen=True, eq=False)
class Year:
    """The lines forecast at one valuation, and their total."""

    valuation: int
    lines: Curves
    weights: Floats
    """How many times each line counts in the total."""
    joint: Joint
    own_total: Curves | None = None
    """The model's own forecast of the total, which is taken as it stands."""
    tail_df: float = np.inf
    """Of the heavier tail that a loading gives to every forecast."""

    @property
    def alone(self) -> bool:
        """The total is just one line."""
        return len(self.lines) == 1 and self.own_total is None

    @cached_property
    def counted(self) -> Curves:
        """The lines as they count in the total."""
        lines, weights = self.lines.with_tail(self.tail_df), self.weights
        values = lines.values * weights[:, None]
        return Curves(lines.knots, values, lines.mean * weights, lines.sd * weights)

    def amounts(self) -> Floats:
        """Equally likely outcomes of the lines, shaped (line, draw)."""
        if isinstance(self.joint, Simulations) and np.isinf(self.tail_df):
            return self.joint.amounts
        return self.counted.at(self.joint.scores)

    @cached_property
    def total(self) -> Curves:
        if self.own_total is not None:
            return self.own_total.with_tail(self.tail_df)
        if self.alone:
            return self.counted
        lines = self.counted
        if isinstance(self.joint, Copula) and lines.normal:
            return normal_total(lines, self.joint.matrix)
        return curve_of(self.amounts().sum(axis=0), lines)

    @property
    def total_shift(self) -> float:
        """What a shift of one sd in every line adds to the total."""
        return float(self.lines.sd @ self.weights)

    def with_tail(self, df: float) -> Self:
        if df != self.tail_df and df not in self._heavier:
            self._heavier[df] = replace(self, tail_df=df)
        return self._heavier.get(df, self)

    @cached_property
    def _heavier(self) -> dict[float, Self]:
        """Kept, since each has to simulate its total."""
        return {}

    def loaded_total(self, shift: float, width: float) -> Curves:
        return self.total.loaded(shift * self.total_shift / self.total.sd, width)


@dataclass(frozen=True, eq=False)
class Experience:
    """The cases are those of the years, in order."""

    years: Sequence[Year]
    line: Ints
    """Each case's line, numbered from 0."""
    outcome: Floats
    percentile: Floats

    @cached_property
    def year(self) -> Ints:
        """Each case's place in `years`."""
        return np.repeat(np.arange(len(self.years)), [len(year.lines) for year in self.years])

    @cached_property
    def curves(self) -> Curves:
        return Curves.stacked([year.lines.with_tail(year.tail_df) for year in self.years])

    @cached_property
    def totals(self) -> Curves:
        """One a year. Its `sd` is the unit of a shift, which does not diversify."""
        totals = Curves.stacked([year.total for year in self.years])
        return replace(totals, sd=np.array([year.total_shift for year in self.years]))

    @cached_property
    def total_outcome(self) -> Floats:
        weights = np.concatenate([year.weights for year in self.years])
        return np.bincount(self.year, self.outcome * weights).astype(np.float64)

    @cached_property
    def scores(self) -> Floats:
        return held(ndtri(self.percentile))

    @cached_property
    def total_scores(self) -> Floats:
        """Not held within the limit, since they also give the totals' percentiles."""
        scores = Curves.stacked([year.total for year in self.years]).score_of(self.total_outcome)
        alone = [year.alone for year in self.years]
        return np.where(alone, ndtri(self.percentile[np.unique(self.year, True)[1]]), scores)

    def scores_if(self, shift: float, width: float) -> tuple[Floats, Floats]:
        """The normal scores of the cases and of the totals, had the forecasts been loaded."""
        return (
            loaded_scores(self.curves, self.outcome, shift, width),
            loaded_scores(self.totals, self.total_outcome, shift, width),
        )

    def with_tail(self, df: float) -> Self:
        return replace(self, years=[year.with_tail(df) for year in self.years])


def held(scores: Floats) -> Floats:
    return scores.clip(-SCORE_LIMIT, SCORE_LIMIT)


def loaded_scores(
    curves: Curves, outcome: Floats, shift: float | Floats, width: float | Floats
) -> Floats:
    return held(curves.score_of(curves.unload(outcome, shift, width)))
