"""Solvency II reserve risk: Delegated Regulation 2015/35, Annexes II and XVII."""

from collections.abc import Mapping

import numpy as np

from cdrtest.arrays import Floats, Ints
from cdrtest.forecasters.distributions import Lognormal
from cdrtest.forecasters.opening import MIN_ORIGINS, Opening
from cdrtest.forecasters.protocol import Declined, Forecaster

# By segment, from 1. Entry 0 stands for a triangle that has none.
RESERVE_SD = np.array([np.nan, 9, 8, 11, 10, 11, 17.2, 5.5, 22, 20, 20, 20, 20]) / 100
# Credibility for 5, 6, ... years of data.
LONG_TAIL_SEGMENTS = (1, 5, 6)
LONG_TAIL_CREDIBILITY = np.array([34, 43, 51, 59, 67, 74, 81, 87, 92, 96, 100]) / 100
OTHER_CREDIBILITY = np.array([34, 51, 67, 81, 92, 100]) / 100
# The lognormal with this coefficient of variation has its 99.5th percentile at 3 sd.
THREE_SD_VARIATION = 0.14504696531525196


class StandardFormula(Forecaster):
    """The segment's sd times the reserve, skewed to put the 99.5th percentile at 3 sd."""

    def __init__(self, segments: Mapping[str, int]) -> None:
        self.by_name = segments

    def segments(self, opening: Opening) -> Ints:
        return np.array([self.by_name.get(name, 0) for name in opening.names.tolist()], np.intp)

    def decline(self, opening: Opening) -> Declined:
        if opening.basis == "incurred_ibnr":
            return Declined.all("the standard formula needs the whole reserve", opening)
        return Declined("no Solvency II segment is named", self.segments(opening) == 0)

    def forecast(self, opening: Opening) -> Lognormal:
        sd = RESERVE_SD[self.segments(opening)] * opening.reserve
        return Lognormal(sd / THREE_SD_VARIATION, sd)

    def specific_parameter(self, opening: Opening) -> Floats:
        """The undertaking-specific parameter. NaN without five origins of paid claims."""
        written = np.zeros(opening.cells(opening.measure).columns[0].shape, bool)
        for column in opening.cells(opening.measure).columns:
            written[: len(column)] |= column > 0
        segments, years = self.segments(opening), written.sum(axis=0) - MIN_ORIGINS
        credibility = np.where(
            np.isin(segments, LONG_TAIL_SEGMENTS),
            LONG_TAIL_CREDIBILITY.take(years, mode="clip"),
            OTHER_CREDIBILITY.take(years, mode="clip"),
        )
        own = np.where(
            (years >= 0) & (opening.basis == "paid"), opening.sd / opening.reserve, np.nan
        )
        blend: Floats = credibility * own + (1 - credibility) * RESERVE_SD[segments]
        return blend
