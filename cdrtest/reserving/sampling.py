"""Random draws for the bootstraps, several times quicker than numpy's general routines.

Each takes 16 random bits, which is far finer than a million draws can resolve at the 99.5th
percentile.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from cdrtest.arrays import Floats

LEVELS = 2**16
NEAR_NORMAL = 20
"""From this shape on, the cube below is within 0.002 sd of the gamma's 99.5th percentile."""


def _levels(rng: np.random.Generator, count: int) -> NDArray[np.uint16]:
    bits = rng.bit_generator.random_raw(-(-count // 4))
    return np.asarray(bits, "<u8").view("<u2")[:count]


@cache
def _normal_quantiles() -> Floats:
    return ndtri((np.arange(LEVELS) + 0.5) / LEVELS)


def normal(rng: np.random.Generator, draws: int) -> Floats:
    return _normal_quantiles().take(_levels(rng, draws), mode="clip")


def gamma(rng: np.random.Generator, shape: float | Floats, draws: int) -> Floats:
    """Of scale 1. A large shape takes Wilson and Hilferty's (1931) cube of a normal."""
    if np.min(shape) < NEAR_NORMAL:
        return rng.standard_gamma(shape, draws)
    variance = 1 / (9 * shape)
    root = normal(rng, draws)
    root *= np.sqrt(variance)
    root += 1 - variance
    cube: Floats = root * root
    cube *= root
    cube *= shape
    return cube


def resample(rng: np.random.Generator, values: Floats, rows: int, draws: int) -> Floats:
    """With replacement, shaped (row, draw)."""
    picks = np.multiply(_levels(rng, rows * draws), len(values), dtype=np.intp)
    picks >>= 16
    return values.take(picks, mode="clip").reshape(rows, draws)
