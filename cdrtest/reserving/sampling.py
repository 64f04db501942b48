"""Random draws for the bootstraps, several times quicker than numpy's general routines.

A draw looks up one of 65,536 equally likely values, which is far finer than a million draws can
resolve at the 99.5th percentile.
"""

from functools import cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from cdrtest.arrays import Floats

LEVELS = 2**16
NEAR_NORMAL = 20
"""From this shape on, the cube below is within 0.005 sd of the gamma's 99.5th percentile."""


def table_of(values: NDArray[Any]) -> NDArray[Any]:
    """For `draw` to resample these values. Each fills an equal share of the levels."""
    return np.repeat(values, np.diff(np.arange(len(values) + 1) * LEVELS // len(values)))


def draw(rng: np.random.Generator, table: NDArray[Any], *shape: int) -> NDArray[Any]:
    """From a table with a value for each level."""
    count = prod(shape)
    levels = np.asarray(rng.bit_generator.random_raw(-(-count // 4)), "<u8").view("<u2")
    return table.take(levels[:count], mode="wrap").reshape(shape)


@cache
def _normal_quantiles() -> Floats:
    return ndtri((np.arange(LEVELS) + 0.5) / LEVELS)


def normal(rng: np.random.Generator, draws: int) -> Floats:
    return draw(rng, _normal_quantiles(), draws)


def gamma(rng: np.random.Generator, shape: float | Floats, scale: float, out: Floats) -> None:
    """Fill `out`. A large shape takes Wilson and Hilferty's (1931) cube of a normal."""
    if (shape if isinstance(shape, float) else shape.min()) < NEAR_NORMAL:
        rng.standard_gamma(shape, out=out)
        out *= scale
        return
    variance = 1 / 9 / shape
    root = normal(rng, len(out))
    root *= variance**0.5
    root += 1 - variance
    np.multiply(root, shape * scale, out=out)
    root *= root
    out *= root
