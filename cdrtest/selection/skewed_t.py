"""The two-piece skewed t: a Student t stretched by `skew` above its mode and shrunk by it below."""

import numpy as np
from scipy.special import betaln, stdtr, stdtrit

from cdrtest.arrays import Floats

Shape = Floats | float


def logpdf(x: Floats, df: Shape, skew: Shape) -> Floats:
    t = np.where(x > 0, x / skew, x * skew)
    constant = np.log(2 / (skew + 1 / skew)) - betaln(df / 2, 0.5) - np.log(df) / 2
    return np.asarray(constant - (df + 1) / 2 * np.log1p(t * t / df))


def sf(x: Floats, df: Shape, skew: Shape) -> Floats:
    below = 1 / (1 + skew**2)
    beyond = 2 * stdtr(df, np.where(x > 0, -x / skew, x * skew))
    return np.where(x > 0, (1 - below) * beyond, 1 - below * beyond)


def quantile(q: Floats, df: Shape, skew: Shape) -> Floats:
    below = 1 / (1 + skew**2)
    t = stdtrit(df, np.where(q > below, (1 - q) / (1 - below), q / below) / 2)
    return np.where(q > below, -t * skew, t / skew)


def mean(df: Shape, skew: Shape) -> Floats:
    return _mean_absolute(df) * (skew - 1 / skew)


def variance(df: Shape, skew: Shape) -> Floats:
    return np.asarray(df / (df - 2) * (skew**2 - 1 + skew**-2) - mean(df, skew) ** 2)


def crps(x: Floats, df: Shape, skew: Shape) -> Floats:
    """E|X − x| − E|X − X'| / 2, from the two half-t pieces."""
    absolute, above = _mean_absolute(df), skew**2 / (1 + skew**2)
    t = np.where(x > 0, x / skew, -x * skew)
    excess = (df + t * t) / (df - 1) * np.exp(logpdf(t, df, 1.0)) - t * stdtr(df, -t)
    piece = np.where(x > 0, above * skew, (1 - above) / skew)
    distance = np.where(x > 0, 1, -1) * (x - mean(df, skew)) + 4 * piece * excess
    same_piece = absolute * (2 * np.exp(betaln(0.5, df - 0.5) - betaln(0.5, df / 2)) - 1)
    within = (above**2 * skew + (1 - above) ** 2 / skew) * same_piece
    return np.asarray(distance - within - above * (1 - above) * absolute * (skew + 1 / skew))


def _mean_absolute(df: Shape) -> Floats:
    return np.asarray(2 * np.sqrt(df) / (df - 1) * np.exp(-betaln(df / 2, 0.5)))
