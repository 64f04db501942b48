"""Solvency II reserve risk: Delegated Regulation 2015/35, Annexes II and XVII."""

from collections.abc import Mapping

import numpy as np

from cdrtest.arrays import Floats
from cdrtest.forecasters.distributions import Lognormal
from cdrtest.forecasters.opening import MIN_ORIGINS, Opening
from cdrtest.forecasters.protocol import Declined, Forecaster
from cdrtest.options.segments import SEGMENTS

# Credibility for 5, 6, ... years of data.
LONG_TAIL_SEGMENTS = ("motor vehicle liability", "general liability", "credit and suretyship")
LONG_TAIL_CREDIBILITY = np.array([34, 43, 51, 59, 67, 74, 81, 87, 92, 96, 100]) / 100
OTHER_CREDIBILITY = np.array([34, 51, 67, 81, 92, 100]) / 100
# The lognormal with this coefficient of variation has its 99.5th percentile at 3 sd.
THREE_SD_VARIATION = 0.14504696531525196


class StandardFormula(Forecaster):
    """The segment's sd times the reserve, skewed to put the 99.5th percentile at 3 sd."""

    needs_mack_variance = False
    needs_triangles = False

    def __init__(self, segments: Mapping[str, str]) -> None:
        """`segments` gives the name of each triangle's segment, by the triangle's name."""
        self.segments = segments

    def _standard_sd(self, opening: Opening) -> Floats:
        found = (SEGMENTS.get(self.segments.get(name, "")) for name in opening.names.tolist())
        return np.array([segment.reserve_sd if segment else np.nan for segment in found])

    def decline(self, opening: Opening) -> Declined:
        if opening.basis == "incurred_ibnr":
            return Declined.all("the standard formula needs the whole reserve", opening)
        return Declined("no Solvency II segment is named", np.isnan(self._standard_sd(opening)))

    def forecast(self, opening: Opening) -> Lognormal:
        sd = self._standard_sd(opening) * opening.reserve
        return Lognormal(sd / THREE_SD_VARIATION, sd)

    def specific_parameter(self, opening: Opening) -> Floats:
        """The undertaking-specific parameter. NaN without five origins of paid claims."""
        written = np.zeros(opening.cells(opening.measure).columns[0].shape, bool)
        for column in opening.cells(opening.measure).columns:
            written[: len(column)] |= column > 0
        years = written.sum(axis=0) - MIN_ORIGINS
        credibility = np.where(
            [self.segments.get(name) in LONG_TAIL_SEGMENTS for name in opening.names.tolist()],
            LONG_TAIL_CREDIBILITY.take(years, mode="clip"),
            OTHER_CREDIBILITY.take(years, mode="clip"),
        )
        own = np.where(
            (years >= 0) & (opening.basis == "paid"), opening.sd / opening.reserve, np.nan
        )
        blend: Floats = credibility * own + (1 - credibility) * self._standard_sd(opening)
        return blend
