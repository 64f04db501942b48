"""Two halves of Student's t, joined at the mode, each with its own width and degrees of freedom.

A reserve can grow without limit but can hardly fall below nothing, so the two tails differ.
"""

import numpy as np
from scipy.special import betaln, stdtr, stdtrit

from cdrtest.arrays import Floats
from cdrtest.forecasters.protocol import Distribution


class TwoPieceT(Distribution):
    """The upper half is stretched by `skew` and the lower shrunk by it. The density is continuous.

    `upper` and `lower` are the degrees of freedom. Pairs are stacked with the upper half first.
    """

    def __init__(self, mode: Floats, scale: Floats, upper: Floats, lower: Floats, skew: Floats):
        self.mode, self.freedom = mode, np.array([upper, lower])
        self.width = np.array([scale * skew, scale / skew])
        self._log_beta = betaln(self.freedom / 2, 0.5)
        area = self.width * np.sqrt(self.freedom) * np.exp(self._log_beta) / 2
        self.chance, self.peak = area / area.sum(axis=0), 1 / area.sum(axis=0)
        self._pairs = self.chance, self.width, self.freedom
        self._reach = self.width**2 / area * self.freedom / (self.freedom - 1)
        """Each half's mean distance from the mode."""
        shift = self.chance[0] * self._reach[0] - self.chance[1] * self._reach[1]
        square = self.chance * self.width**2 * self.freedom / (self.freedom - 2)
        self.mean, self.sd = mode + shift, np.sqrt(square.sum(axis=0) - shift**2)

    def half(self, cdr: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The chance, width and freedom of the half that holds each CDR, and the CDR in widths."""
        chance, width, freedom = (np.where(cdr > self.mode, *pair) for pair in self._pairs)
        return chance, width, freedom, np.abs(cdr - self.mode) / width

    def log_density(self, cdr: Floats) -> Floats:
        *_, freedom, t = self.half(cdr)
        density: Floats = np.log(self.peak) - (freedom + 1) / 2 * np.log1p(t * t / freedom)
        return density

    def cdf(self, cdr: Floats) -> Floats:
        return 1 - self.exceedance(cdr)

    def exceedance(self, cdr: Floats) -> Floats:
        chance, _, freedom, t = self.half(cdr)
        beyond = 2 * chance * stdtr(freedom, -t)
        return np.where(cdr > self.mode, beyond, 1 - beyond)

    def quantile(self, level: float) -> Floats:
        above = level > self.chance[1]
        chance, width, freedom = (np.where(above, *pair) for pair in self._pairs)
        distance: Floats = -width * stdtrit(freedom, np.where(above, 1 - level, level) / chance / 2)
        return np.where(above, self.mode + distance, self.mode - distance)

    def crps(self, cdr: Floats) -> Floats:
        """E|X − cdr| − E|X − X'| / 2."""
        chance, width, freedom, t = self.half(cdr)
        excess = (freedom + t * t) / (freedom - 1) * np.exp(self.log_density(cdr)) * width**2
        excess -= 2 * chance * width * t * stdtr(freedom, -t)
        distance = np.where(cdr > self.mode, 1, -1) * (cdr - self.mean) + 2 * excess
        within = 2 * np.exp(betaln(0.5, self.freedom - 0.5) - self._log_beta) - 1
        apart = self.chance * self._reach * (self.chance * within + 1 - self.chance)
        crps: Floats = distance - apart.sum(axis=0)
        return crps
